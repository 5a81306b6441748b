"""Wrote this folder, but for `project/`, with the code of commit 2b5bb82. What it wrote is frozen.

For the next format, copy this file and `project/` to a new folder, add what is new to `live`, and run it
in a checkout of the release. It needs PostgreSQL and a package index:

    make setup
    PYTHONPATH=tests:NEWER/tests .venv/bin/python NEWER/tests/released/format-1/write.py

It lives through one history on each database and dumps it, with this machine's name and paths replaced.
Then it opens each dump as the test does, and records what the release answers.
"""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path

import onnx

from released.opening import content_of, serving, unpack
from support.command import Cli
from support.postgres import Postgres

HERE = Path(__file__).parent
STILL_BAD = {"Abs": "wrong", "Neg": "crash", "Sin": "slow", "Tan": "slow"}
BUILDS = {
    "1.0": {},
    "2.0": STILL_BAD | {"Floor": "wrong", "Ceil": "flaky"},
    "3.0": STILL_BAD,
    "4.0": STILL_BAD | {"Sign": "wrong"},
}
MODEL = '<ir_version: 8, opset_import: ["": 17]> m (float[2] x) => (float[2] y) { a = Neg(x) y = Abs(a) }'


def wheel(folder, version):
    info = f"toy_build-{version}.dist-info"
    files = {
        "toy_build.py": f"__version__ = {version!r}\nFAULTS = {BUILDS[version]!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: toy-build\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path := folder / f"toy_build-{version}-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return path


def live(cli):
    """Returns the tokens by name."""

    def do(status, command, build=None):
        process = cli(*command.split(), *(["--wheel", wheel(cli.cwd, build)] if build else []), timeout=900)
        assert process.returncode == status, process.stdout + process.stderr
        return process.stdout.strip()

    shutil.copytree(HERE / "project", cli.cwd, dirs_exist_ok=True)
    (cli.cwd / "known.toml").write_text("version = 1\n")
    scopes = {"ci": "trigger", "viewer": "read", "host": "worker", "root": "admin", "former": "trigger"}
    tokens = {name: do(0, f"token create {name} --scope {scope}") for name, scope in scopes.items()}
    do(0, "token revoke former")
    do(1, "run ops.py -e cpu")
    do(0, "expect --ticket BUG-1")
    do(0, "run ops.py -e cpu -n abs -o 0")
    do(2, "run ops.py -e absent")
    with serving(cli, tokens["ci"]) as (client, received):
        do(0, "suite push ops.py --as ops")
        check = "-e toy --project acme/rt --wait"
        do(0, f"trigger ops timed {check} --branch main --commit A", "1.0")
        do(0, "register-build --project acme/rt --commit B --parent A", "2.0")
        do(1, f"trigger ops timed {check} --branch main --commit C --parent B", "2.0")
        do(0, f"trigger ops {check} --branch main --commit D --parent C --idempotency-key job-3", "3.0")
        pull_request = "--pull-request 7 --merge-base D"
        do(1, f"trigger ops {check} --branch sign --commit P --parent D {pull_request}", "4.0")
        do(0, "run timed -e reference --submit --wait --project acme/npu --branch main --commit N")

        found = client.get("/api/v1/regressions").json()["regressions"]
        [neg] = [each["id"] for each in found if each["case"] == "neg"]
        note = {"note": "Mended upstream – soon", "ticket": "BUG-2"}
        client.put(f"/api/v1/regressions/{neg}/acknowledgement", json=note).raise_for_status()
        found = client.get("/api/v1/slowdowns").json()["slowdowns"]
        [tan] = [each["id"] for each in found if each["finding"]["case"] == "tan"]
        client.put(f"/api/v1/slowdowns/{tan}/acceptance").raise_for_status()
        model = onnx.parser.parse_model(MODEL).SerializeToString()
        client.post("/api/v1/models?name=m.onnx", content=model).raise_for_status()
        while received.qsize() < client.get("/api/v1/alerts").json()["total"]:
            time.sleep(1)
        time.sleep(2)  # for the last delivery to be noted
    return tokens


def addresses(client):
    runs = client.get("/api/v1/runs").json()["runs"]
    base, head = (client.get(f"/api/v1/checks/{n}").json()["runs"] for n in (1, 2))
    ops, timed = ([run["id"] for run in base + head if run["suite"] == name] for name in ("ops", "timed"))
    yield from ("runs", "checks", "flaky", "slowdowns", "alerts", "deliveries/failing")
    yield from ("regressions?pull_requests=true", "regressions?state=fixed", "slowdowns?state=accepted")
    yield from (f"runs/{run['id']}{part}" for run in runs for part in ("", "/results"))
    yield from (f"checks/{n}{part}" for n in range(1, 6) for part in ("", "/summary", "/summary.md"))
    yield from (f"diff{form}?base={a}&head={b}" for a, b in (ops, timed) for form in ("", ".csv"))
    for case in ("run=1&name=mistaken", f"run={ops[1]}&name=abs", f"run={ops[1]}&name=neg"):
        yield from (f"{route}?{case}" for route in ("case", "reproducer", "reproducer.md"))
    for form in ("", ".csv"):
        yield from (f"matrix{form}?suite=ops", f"search{form}?suite=ops&q=toy:fail")
        yield f"support{form}?operator=Abs&dtype=float32&opset=17"
    yield from (f"runs/{ops[1]}/results.csv", f"timings?run={timed[1]}&case=sin", "speed?suite=timed")
    yield from ("support/cases?operator=Abs&dtype=float32&opset=17", "trends?suite=ops")
    yield from (f"models/{path.stem}" for path in (HERE / "home/models").iterdir())
    for kind in ("packs", "wheels"):
        for path in sorted((HERE / "home" / kind).iterdir()):
            yield f"uploads/{kind}/{path.name}"
            if kind == "wheels":  # a pack's tar holds the times of its files
                yield f"worker/wheels/{path.name}"


def dump(cli, postgres_url):
    if postgres_url:
        command = ["pg_dump", "--no-owner", "--rows-per-insert=100", postgres_url]
        text = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
        text = re.sub(r"(?m)^(--( .*)?|\\(un)?restrict .*)\n+", "", text)  # comments, and psql's own commands
    else:
        with closing(sqlite3.connect(cli.home / "opverdict.sqlite3")) as connection:
            text = "\n".join(connection.iterdump()) + "\n"
    for private, public in ((cli.folder, "/srv"), (Path.cwd(), "/opt/opverdict"), (sys.base_prefix, "/usr")):
        text = text.replace(str(private), public)
    return re.sub(rf"\b{re.escape(socket.gethostname())}\b", "ci-host", text)


def write(name, url):
    with tempfile.TemporaryDirectory() as folder, Cli(Path(folder)) as cli:
        cli.env["OPVERDICT_DATABASE_URL"] = url
        tokens = live(cli)
        cli.close()
        (HERE / f"{name}.sql").write_text(dump(cli, url), encoding="utf-8")
        (HERE / f"{name}-tokens.json").write_text(json.dumps(tokens, indent=2) + "\n")
        shutil.copy(cli.cwd / "known.toml", HERE / "project")
        for kind in ("packs", "wheels", "models"):  # named by their digests, so both databases share them
            local = shutil.ignore_patterns("recipes", "*.lock")
            shutil.copytree(cli.home / kind, HERE / "home" / kind, ignore=local, dirs_exist_ok=True)


def record(name, url):
    tokens = json.loads((HERE / f"{name}-tokens.json").read_text())
    with tempfile.TemporaryDirectory() as folder, Cli(Path(folder), caches=Path(folder, "unused")) as cli:
        unpack(HERE, cli, url)
        with serving(cli, tokens["root"]) as (client, _):
            answers = {each: content_of(client.get(f"/api/v1/{each}")) for each in addresses(client)}
    lines = (f"{json.dumps(key)}:{json.dumps(value, separators=',:')}" for key, value in answers.items())
    (HERE / f"{name}-answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with closing(Postgres()) as server:
        server.start()
        for step in (write, record):
            step("sqlite", None)
            step("postgresql", server.url(server.create_database()))
