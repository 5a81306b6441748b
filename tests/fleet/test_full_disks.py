"""A service that is its own worker, on file systems that really fill."""

import hashlib
import shutil
import sqlite3
from contextlib import closing

import httpx2
import pytest

from support.faults import faulty_section, wait_until
from support.small_disks import small_disks
from support.wheels import make_wheel


@pytest.mark.slow
def test_a_full_disk_is_named_judges_nothing_and_passes(cli, tiny_section):
    cli.unshare()
    (temporary := cli.folder / "tmp").mkdir()
    cli.env["TMPDIR"] = temporary
    compiler = faulty_section({"case_3": "compile_to_disk"}, cli.folder, "compiler")
    greedy = faulty_section({"case_0": "outgrow_the_disk"}, cli.folder, "greedy")
    cli.configure(tiny_section + compiler + greedy)
    wheel = make_wheel(cli.folder, "toy", "1").read_bytes()
    with small_disks(cli, {cli.home: 48, temporary: 40}) as disks, httpx2.Client(timeout=60) as api:
        token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
        url = cli.listen()
        api.base_url, api.headers = f"{url}/api/v1", {"Authorization": f"Bearer {token}"}

        def trigger(backend):
            body = {"project": "runtime", "commit": "a" * 40, "backends": [backend], "suites": ["tiny"]}
            return api.post("/checks", json=body)

        def run_of(answer):
            path = f"/checks/{answer.json()['id']}"
            wait_until(lambda: api.get(path).json()["conclusion"], 180, pause=0.2)
            return api.get(path).json()["runs"][0]

        def upload(content=wheel):
            path = f"/uploads/wheels/{hashlib.sha256(content).hexdigest()}"
            return api.put(path, params={"name": "toy-1-py3-none-any.whl"}, content=content)

        assert upload(bytes(20 << 20)).status_code == 507  # it would fit, but leave the database too little
        with disks.full(cli.home, of_inodes=True):
            assert [api.get(f"{url}/healthz").status_code, upload().status_code] == [503, 507]
        with disks.full(cli.home):
            for _ in range(5):
                health, stored, triggered = api.get(f"{url}/healthz"), upload(), trigger("compiler")
            assert (health.status_code, stored.status_code, triggered.status_code) == (503, 507, 503)
            assert "the data folder is full" in health.text
            assert all("full" in each.text and str(cli.home) not in each.text for each in (stored, triggered))
            assert 'opverdict_disk_free_bytes{folder="data"} 0.0' in api.get(f"{url}/metrics").text
            process = cli("run", "tiny", "-e", "compiler")
            assert (process.returncode, process.stderr.splitlines()[-1]) == (
                2,
                f"error: the disk of {cli.home}/packs is full (no space left on device)",
            )
        assert [api.get(f"{url}/healthz").status_code, upload().status_code] == [200, 200]

        (cli.folder / "gate").touch()
        answer = trigger("compiler")
        wait_until(lambda: any(cli.folder.glob("waiting-*")), 180)
        with disks.full(temporary):
            (cli.folder / "gate").unlink()
            wait_until(
                lambda: "handed back" in cli.logs() and "once there is room" in api.get("/workers").text
            )
        run = run_of(answer)
        assert (run["state"], run["counts"]["pass"]) == ("finished", 8)

        run = run_of(trigger("greedy"))
        assert run["state"] == "broken"
        assert f"the disk of {temporary} ran out of room (" in run["reason"]
        assert "MB are free now) during case_0, and the failure said" in run["reason"]
        assert cli.logs().count("are free now) during case_0") >= 3  # each try that was set aside

        home = disks.seen_from_outside(cli.home)
        cli.close()
        assert not list(disks.seen_from_outside(temporary).iterdir())
        with closing(sqlite3.connect(shutil.copy(home / "opverdict.sqlite3", cli.folder))) as alone:
            assert alone.execute("SELECT count(*) FROM checks").fetchone() == (2,)
    assert "Traceback" not in cli.logs()
    assert cli.logs().count("ERROR   the disk of") == 2  # for each cause, and not for each upload
