"""Replays onnxruntime's history through the service: one check of `onnx` for each minor release.

Prints what each check announced, and exits with 1 if that is not what is known of those releases, or
if a webhook receiver on this host did not get exactly those alerts.
"""

import json
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2

sys.path.append(str(Path(__file__).absolute().parents[1] / "tests"))

from opverdict.core.result import ANSWERED
from support.command import Cli
from support.faults import wait_until

RELEASES = (
    *("1.19.2", "1.20.1", "1.21.1", "1.22.1", "1.23.2", "1.24.4", "1.25.1"),
    *("1.26.0", "1.27.0", "1.28.0", "1.29.0", "1.30.0", "1.31.1", "1.32.0"),
)
KNOWN = {  # regressions and recoveries
    "1.21.1": (3, 0),
    "1.23.2": (10, 0),
    "1.24.4": (14, 3),
    "1.25.1": (2, 2),
    "1.27.0": (0, 6),
    "1.28.0": (0, 9),
    "1.32.0": (0, 3),
}
BROKE_WHAT_WORKED = ["1.24.4"]  # the other regressions are of cases that had no right answer before
CONFIG = '[backends.cpu]\nallow_builds = true\n[alerts]\nwebhooks = ["http://127.0.0.1:{port}/"]\n'
DELIVERY_SECONDS = 5  # for an alert of the last check, if it were to raise one

received: list[dict] = []


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None: ...


def check_release(api: httpx2.Client, release: str, parent: str | None) -> dict:
    commit = {"project": "onnxruntime", "branch": "main", "commit": release, "parents": parent and [parent]}
    body = {**commit, "backends": ["cpu"], "suites": ["onnx"], "packages": [f"onnxruntime=={release}"]}
    path = f"/checks/{api.post('/checks', json=body).raise_for_status().json()['id']}"
    wait_until(lambda: api.get(path).json()["conclusion"], 1800, pause=0.5)
    return api.get(path).json()


def news_of(check: dict, kind: str) -> list[dict]:
    return [finding for finding in check[kind] if finding["is_new"]]


def describe(check: dict, seconds: float) -> None:
    print(f"{check['commit']}: {check['conclusion']} in {seconds:.0f} s {check['reason'] or ''}", flush=True)
    for each in check["less_accurate"]:
        print(f"  less accurate: {each['case']}, {each['base']} to {each['head']}")
    for kind in ("regressions", "environmental", "recovered", "flaky"):
        for each in news_of(check, kind):
            print(f"  {kind}: {each['case']}, {each['base']} to {each['head']}, {each['attempts']} attempts")


def main() -> int:
    announced, breaking, receiver = {}, [], ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, Cli(Path(folder)) as cli:
        cli.configure(CONFIG.format(port=receiver.server_port))
        token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
        headers = {"Authorization": f"Bearer {token}"}
        with httpx2.Client(base_url=f"{cli.listen()}/api/v1", headers=headers, timeout=60) as api:
            for parent, release in zip((None, *RELEASES), RELEASES, strict=False):
                started = time.monotonic()
                check = check_release(api, release, parent)
                describe(check, time.monotonic() - started)
                news = [news_of(check, kind) for kind in ("regressions", "recovered")]
                if any(news) or check["broken"] or check["environmental"]:
                    announced[release] = tuple(map(len, news))
                if any(each["base"] in ANSWERED for each in news[0]):
                    breaking.append(release)
        time.sleep(DELIVERY_SECONDS)
    for alert in received:
        print(f"webhook: {alert['title']}")
    print(f"announced (regressions, recoveries): {announced}")
    print(f"broke a case that worked: {breaking}")
    alerted = [alert["commit"] for alert in received]
    return int((announced, alerted, breaking) != (KNOWN, list(KNOWN), BROKE_WHAT_WORKED))


if __name__ == "__main__":
    sys.exit(main())
