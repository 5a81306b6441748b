"""Damaged packs, wheels and environments are replaced or break the check. They never fail it."""

import json

import httpx2
import pytest

from opverdict.process.stamps import record_of
from support.damage import as_if_rotten, overwrite, weighted_suite, zero
from support.faults import wait_until
from support.fleet import running_fleet
from support.wheels import make_wheel, upload

pytestmark = pytest.mark.slow

RUNTIME = """
import numpy as np
from opverdict.executor.adapter import Adapter, Session, Unsupported

class Doubling(Session):
    def run(self, inputs):
        with open(__file__.replace("toy_runtime.py", "factor.txt")) as file:
            return [inputs["x"] * np.float32(file.read())]

class Toy(Adapter):
    def describe(self):
        return {"toy": "1"}

    def load(self, model):
        if not isinstance(model.source, str):
            raise Unsupported("only models in files")
        return Doubling()
"""


def test_a_local_run_rebuilds_its_pack(cli):
    cli.unshare()
    weighted_suite(cli.cwd / "suite")
    assert cli("run", "suite", "-j", 1).returncode == 0
    zero(*cli.home.rglob("weights.bin"))

    again = cli("run", "suite", "-j", 1)

    assert (again.returncode, "is damaged" in again.stderr) == (0, True), again.stdout


def test_a_worker_and_the_service_replace_their_packs_or_break_the_check(new_cli, postgres, redis, tmp_path):
    suite = weighted_suite(tmp_path / "suite")
    with running_fleet(
        new_cli, postgres, redis, config=f"[suites.built]\npath = {json.dumps(str(suite))}\n"
    ) as fleet:
        job, host = fleet.new_host(), fleet.new_host()
        job.env = {"OPVERDICT_URL": fleet.url, "OPVERDICT_TOKEN": fleet.token("trigger")}
        for each in (fleet.host, job, host):
            each.unshare("packs")
        assert job("suite", "push", suite, "--as", "pushed").returncode == 0
        fleet.start_worker("cpu", host=host)

        def check(suite):
            return fleet.concluded(fleet.trigger("cpu", suites=[suite], branch="main"))

        def rot(host):
            [weights] = host.home.rglob("weights.bin")
            zero(weights)
            as_if_rotten(weights, weights.parents[2], record_of(weights.parents[2]))

        assert check("pushed")["conclusion"] == "success"
        rot(host)  # under the worker's warm executor
        assert check("pushed")["runs"][0]["counts"] == {"pass": 1}

        rot(host), rot(fleet.host)
        lost = check("pushed")
        assert (lost["conclusion"], lost["runs"][0]["reason"].endswith("push the suite pushed again")) == (
            "broken",
            True,
        )
        assert "Uploading" in job("suite", "push", suite, "--as", "pushed").stderr
        assert check("pushed")["runs"][0]["counts"] == {"pass": 1}

        rot(host), rot(fleet.host)
        assert check("built")["runs"][0]["counts"] == {"pass": 1}
        assert fleet.query("select count(*) from regressions") == [(0,)]
        assert "Traceback" not in fleet.logs()


def test_a_damaged_environment_or_wheel_is_never_blamed_on_its_commit(cli, tmp_path):
    cli.unshare()
    cli.configure(
        f"[suites.built]\npath = {json.dumps(str(weighted_suite(tmp_path / 'suite')))}\n"
        '[backends.toy]\nadapter = "toy_runtime:Toy"\nallow_builds = true\n'
    )
    token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
    # The test writes into installed files, and so into the cache that they are linked from.
    own_cache = {"UV_CACHE_DIR": tmp_path / "uv", "UV_LINK_MODE": "hardlink"}
    url = cli.listen(env=own_cache)
    wheel = make_wheel(tmp_path, "toy-runtime", "1.0", files={"toy_runtime.py": RUNTIME, "factor.txt": "2"})
    commits = (f"{number:040x}" for number in range(1, 100))
    with httpx2.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"}) as api:
        digest = upload(api, wheel)

        def check():
            body = {"project": "p", "commit": next(commits), "branch": "main", "wheels": [digest]}
            answer = api.post("/checks", json={**body, "backends": ["toy"], "suites": ["built"]})
            path = f"/checks/{answer.raise_for_status().json()['id']}"
            wait_until(lambda: api.get(path).json()["conclusion"], 300, pause=0.1)
            found = api.get(path).json()
            return found["conclusion"], found["runs"][0]["reason"] or found["runs"][0]["counts"]

        assert check() == ("success", {"pass": 1})
        [factor] = cli.home.glob("environments/*/lib/*/site-packages/factor.txt")
        overwrite(factor, b"3")
        zero(factor.parent / "numpy" / "version.py")  # which is linked from the cache
        assert check() == ("success", {"pass": 1})
        assert "without uv's cache" in cli.logs()

        overwrite(factor, b"3")
        as_if_rotten(factor, factor.parents[3], factor.parents[3] / "seal.stamps")
        conclusion, reason = check()
        assert (conclusion, "factor.txt has changed" in reason) == ("broken", True)

        zero(*cli.home.glob("wheels/*/*.whl"))
        conclusion, reason = check()
        assert (conclusion, "upload it again" in reason) == ("broken", True)
        assert api.get(f"/uploads/wheels/{digest}").json() == {"is_stored": False}
        upload(api, wheel)
        assert api.get(f"/uploads/wheels/{digest}").json() == {"is_stored": True}
    assert "Traceback" not in cli.logs()

    def run(*options):
        return cli.run_json("built", "-e", "toy", "--wheel", wheel, *options, env=own_cache)

    run_id = run()[1]["runs"][0]["id"]
    overwrite(factor, b"3")
    as_if_rotten(factor, factor.parents[3], factor.parents[3] / "seal.stamps")
    process, report = run("--baseline", run_id)
    assert (process.returncode, report["runs"][0]["state"]) == (2, "broken"), process.stdout
    assert "factor.txt has changed" in cli("verify", "--repair").stdout
    assert not factor.exists()
