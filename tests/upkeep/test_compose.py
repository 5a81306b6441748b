import json
import os
import re
import shlex
import shutil
import time
import tomllib
from contextlib import closing

import httpx2
import psycopg
import pytest

from opverdict.backends.catalog import BUILT_IN
from support.faults import wait_until
from upkeep.composed import ROOT, Composed, compose_config

pytestmark = pytest.mark.slow

PASSWORDS = {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two"}
CASES = """
import numpy as np
from opverdict.cases import node_case
x = np.array([-1, 2], np.float32)
node_case("test_right", "Abs", [x], [abs(x)])
node_case("test_wrong", "Abs", [x], [x])
"""


@pytest.mark.parametrize("name", PASSWORDS)
def test_it_does_not_start_without_a_password(tmp_path, name):
    process = compose_config(tmp_path, **{other: "x" for other in PASSWORDS if other != name})
    assert process.returncode != 0
    assert name in process.stderr


def test_the_gpu_worker_comes_with_its_profile_and_no_worker_reaches_the_database(tmp_path):
    plain, whole = (
        json.loads(compose_config(tmp_path, *options, **PASSWORDS).stdout)["services"]
        for options in ([], ["--profile", "gpu"])
    )
    assert whole.keys() - plain.keys() == {"gpu-worker"}
    gpu = whole["gpu-worker"]
    assert gpu["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert gpu["command"][:3] == whole["worker"]["command"][:3]
    assert BUILT_IN[gpu["command"][3]].needs_nvidia
    assert gpu["environment"] == whole["worker"]["environment"]
    assert gpu["command"][-2:] == whole["worker"]["command"][-2:]  # the file that the health check reads
    assert "OPVERDICT_DATABASE_URL" not in gpu["environment"]
    for worker in (gpu, whole["worker"]):
        assert not worker["networks"].keys() & whole["postgres"]["networks"].keys()
    assert [port["host_ip"] for each in whole.values() for port in each.get("ports", [])] == ["127.0.0.1"]


def test_the_image_gets_all_that_the_wheel_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {path.split("/")[0] for path in (*wheel["packages"], *wheel["force-include"])}
    needed |= {"pyproject.toml", "constraints.txt", "LICENSE", project["project"]["readme"]}
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert set(" ".join(copies).split()) == needed
    assert set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)) == needed


@pytest.fixture
def composed(tmp_path, postgres):
    with closing(Composed(tmp_path, postgres)) as composed:
        given = composed.model["services"]["postgres"]["environment"]
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"CREATE ROLE {given['POSTGRES_USER']} LOGIN SUPERUSER")
            connection.execute(f"CREATE DATABASE {given['POSTGRES_DB']}")
        yield composed


def follow_the_docs(composed, redirection_or_program):
    """Runs the documented commands, among those that enter a container without a terminal, that match."""
    docs = (ROOT / "docs/deployment.md").read_text()
    lines = [
        line for line in re.findall(r"compose \w+ .*-T (.+)", docs) if re.search(redirection_or_program, line)
    ]
    for line in lines:
        command, arrow, name = re.fullmatch(r"(.+?)(?: ([<>]) (\S+))?", line).groups()
        given = (composed.folder / name).read_bytes() if arrow == "<" else b""
        process = composed.exec(*shlex.split(command), input=given)
        assert process.returncode == 0, process.stderr
        if arrow == ">":
            (composed.folder / name).write_bytes(process.stdout)
    return len(lines)


def test_its_commands_run_a_check_that_survives_backup_and_restore(composed, cli):
    def token(scope):
        process = composed.exec("web", "opverdict", "token", "create", scope, "--scope", scope, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    assert composed.is_healthy("postgres")
    for service in ("redis", "web"):
        assert not composed.is_healthy(service)
        composed.up(service)
    assert composed.exec(
        "redis", "redis-cli", "-e", "-p", "6379", "ping", env={"REDISCLI_AUTH": "x"}
    ).returncode
    secrets = [token("worker"), admin := token("admin"), *composed.passwords.values()]
    composed.read(OPVERDICT_WORKER_TOKEN=secrets[0])
    assert not composed.is_healthy("worker")
    composed.up("worker")
    (cli.cwd / "tiny.py").write_text(CASES)
    pushed = cli("suite", "push", "tiny.py", env={"OPVERDICT_URL": composed.url, "OPVERDICT_TOKEN": admin})
    assert pushed.returncode == 0, pushed.stderr
    assert httpx2.get(f"{composed.url}/metrics").status_code == 401

    with httpx2.Client(
        base_url=composed.url, headers={"Authorization": f"Bearer {admin}"}, timeout=30
    ) as web:
        body = {"project": "ort", "commit": "c0ffee", "backends": ["cpu", "reference"], "suites": ["tiny"]}
        path = f"/api/v1/checks/{web.post('/api/v1/checks', json=body).raise_for_status().json()['id']}"
        wait_until(lambda: web.get(path).json()["conclusion"], 120, pause=0.2)
        check = web.get(path).json()
        assert [run["counts"] for run in check["runs"]] == [{"pass": 1, "wrong": 1}] * 2
        assert "opverdict_workers 1.0" in web.get("/metrics").text
        assert composed.stop("worker") == 0
        os.utime(composed.folder / "worker.heartbeat", (time.time() - 31,) * 2)
        assert not composed.is_healthy("worker")

        assert follow_the_docs(composed, ">") == 2
        web.post(f"{path}/rerun").raise_for_status()
        composed.stop("web")
        shutil.rmtree(composed.home("web"))
        assert follow_the_docs(composed, "<|db ") == 4
        composed.up("web")
        assert web.get("/api/v1/checks").json()["checks"] == [check]
        assert (composed.home("web") / "packs" / check["runs"][0]["pack_digest"]).is_dir()

    for service, event in (("web", "check 1 concluded: success"), ("worker", "is taking work")):
        assert re.search(rf"^\d{{4}}-\S+Z INFO .*{event}", composed.log(service), re.MULTILINE)
        assert not [secret for secret in secrets if secret in composed.log(service)]
