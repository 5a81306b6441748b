"""A build under test finds no secret in the command that runs it, nor in that command's other children."""

import ctypes
import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from support.faults import wait_until
from support.fleet import running_fleet
from support.programs import require
from support.redis import Redis

ADAPTER = Path(__file__).parents[1] / "support" / "prying_adapter.py"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")


@pytest.fixture
def config(tmp_path, tiny_section):
    return f"""{tiny_section}
[alerts]
secret = "${{SIGNING}}"

[backends.prying]
adapter = "{ADAPTER}"
env = {{ TEST_PID = "{os.getpid()}", FOUND = "{tmp_path}/found", GIVEN_TOKEN = "made-up-given" }}
"""


def assert_only_what_it_was_given(tmp_path):
    found = tmp_path / "found"
    assert json.loads(found.read_text()) == ["made-up-given in environ", "made-up-given in mem"]
    found.unlink()


def like_any_user():
    """Root without capabilities. Another user has none to drop."""
    for capability in range(64):
        ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)


@pytest.mark.parametrize("prepare", [None, like_any_user])
def test_run(cli, config, tmp_path, prepare):
    cli.configure(config)
    secrets = {"OPVERDICT_TOKEN": "made-up-token", "GITHUB_TOKEN": "made-up-job", "SIGNING": "made-up-alert"}
    ended = cli("run", "tiny", "-e", "prying", "-n", "case_0", env=secrets, preexec_fn=prepare)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert_only_what_it_was_given(tmp_path)


def test_a_worker_and_a_service_that_runs_checks_itself(new_cli, postgres, config, tmp_path):
    secrets = {"SIGNING": "made-up-alert", "PGPASSWORD": "made-up-database"}
    with closing(Redis("--user", "worker", "on", ">made-up-broker", "~*", "&*", "+@all")) as redis:
        redis.start()
        with running_fleet(new_cli, postgres, redis, config=config) as fleet:
            broker = redis.url.replace("//", "//worker:made-up-broker@")
            fleet.start_worker("prying", env={"OPVERDICT_BROKER_URL": broker, **secrets})
            fleet.concluded(fleet.trigger("prying", suites=["tiny"]))
            assert_only_what_it_was_given(tmp_path)

            fleet.stop_workers()
            fleet.web.terminate()
            fleet.web.wait()
            fleet.host.env |= {"OPVERDICT_BROKER_URL": None, **secrets}
            fleet.start_web("--processes", 2, preexec_fn=like_any_user)
            fleet.concluded(fleet.trigger("prying", suites=["tiny"]))
            assert_only_what_it_was_given(tmp_path)


@pytest.mark.slow
def test_the_first_process_of_a_container_reaps_orphans_and_passes_sigterm_on(cli):
    isolated = [require("unshare"), "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this host allows no namespaces")
    script = '(sleep 600 &); exec "$0" serve --port 0'
    program, cli.program = cli.program, isolated[0]
    outer = cli.start(*isolated[1:], "sh", "-c", script, program)
    assert "Dashboard" in outer.stdout.readline()
    [first] = psutil.Process(outer.pid).children()
    [orphan] = [each for each in first.children() if each.name() == "sleep"]
    orphan.kill()
    wait_until(lambda: not psutil.pid_exists(orphan.pid))
    first.send_signal(signal.SIGTERM)
    assert outer.wait(60) == 128 + signal.SIGTERM
