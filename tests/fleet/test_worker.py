"""`opverdict worker`, with the real service, PostgreSQL and Redis."""

import json
import re
import signal
import socket
from contextlib import closing

import psutil
import pytest

from gate.pages.story import text_of
from opverdict_app.access.rules import Scope
from opverdict_app.access.store import create_token
from opverdict_app.base.database import Database
from support.faults import faulty_section, processes_of, wait_until
from support.fleet import running_fleet
from support.nvml import compile_nvml
from support.wheels import publish, toy_wheel, upload

TOY = """
[backends.toy]
adapter = "onnx-backend"
module = "toy_runtime"
packages = ["toy-runtime==1.0"]
allow_builds = true
"""


@pytest.fixture(scope="module")
def shared_fleet(new_cli, postgres, redis, tiny_section):
    config = "".join(
        tiny_section.replace("suites.tiny", f"suites.{each}") for each in ("tiny", "twin", "triplet")
    )
    with running_fleet(new_cli, postgres, redis, config=config) as fleet:
        yield fleet


@pytest.fixture
def fleet(shared_fleet):
    yield shared_fleet
    shared_fleet.stop_workers()
    print(logs := shared_fleet.logs())
    shared_fleet.workers.clear()
    assert not re.search(r"^\s*Traceback", logs, re.MULTILINE)  # a runtime's own is quoted within a line


def faulty_host(fleet, name, faults, **settings):
    """The service's own configuration knows none of these backends."""
    host = fleet.new_host()
    host.configure(faulty_section(faults, host.folder, name, **settings))
    return host


def workers_page(fleet, **headers):
    return text_of(fleet.api.get(f"{fleet.url}/workers", headers=headers).raise_for_status())


def run_of(fleet, check_id):
    [run] = fleet.concluded(check_id)["runs"]
    return run


def reported(fleet, name):
    statuses = [status for (status,) in fleet.query("select status from workers order by last_seen")]
    return [each for status in statuses for each in status["backends"] if each["name"] == name]


def test_a_busy_worker_hands_its_shard_back_on_sigterm_and_its_like_finishes_the_run(fleet):
    stuck, sound = faulty_host(fleet, "shared", {"case_0": "hang_with_gil"}), faulty_host(fleet, "shared", {})
    sound.unshare("packs")
    leaving = fleet.start_worker("shared", host=stuck)
    check_id = fleet.trigger("shared", suites=["tiny"])
    wait_until((stuck.folder / "hanging").exists)
    behind = fleet.trigger("shared", suites=["twin"], branch="topic", priority="low")
    told = (
        f"Check {check_id} running runtime tiny on shared",
        f"Check {behind} waiting runtime · topic twin on shared",
        "1 worker, 1 slot",
        f"{socket.gethostname()}seen",
        "1 of 1 slot busy",
    )
    wait_until(lambda: all(each in workers_page(fleet) for each in told), 60, pause=0.3)
    with closing(Database(fleet.database_url)) as database, database.write() as connection:
        outsider = create_token(connection, "other", Scope.READ, ["other"])
    limited = workers_page(fleet, Authorization=f"Bearer {outsider}")
    assert "busy with another project" in limited
    assert not re.search("Check |topic|twin", limited)
    fleet.api.post(f"/checks/{behind}/cancel").raise_for_status()
    fleet.start_worker("shared", host=sound)
    wait_until(lambda: "cases in" in fleet.workers[-1].log.read_text())  # both are now at work on one run

    leaving.send_signal(signal.SIGTERM)

    assert leaving.wait(10) == 0
    assert "handed back" in leaving.log.read_text()
    wait_until(lambda: not processes_of(stuck), 10)
    run = run_of(fleet, check_id)
    assert (run["state"], run["counts"]["pass"]) == ("finished", 8)
    assert list(sound.home.glob(f"packs/**/{run['pack_digest']}*"))


def test_a_build_that_fails_breaks_its_run_but_not_the_worker(fleet, tmp_path):
    host = fleet.new_host()
    host.configure(TOY)
    fleet.start_worker("toy", host=host, env=publish(tmp_path / "index", toy_wheel(tmp_path, "1.0")))
    runs = []
    for version, then in (("6.0", "FAULTS['*'] = 'segfault'"), ("6.1", "")):
        digest = upload(fleet.api, toy_wheel(tmp_path, version, then=then))
        runs.append(run_of(fleet, fleet.trigger("toy", suites=["tiny"], wheels=[digest])))

    assert [run["state"] for run in runs] == ["broken", "finished"]
    assert "a trivial" in runs[0]["reason"]
    assert (runs[1]["environment"]["toy_runtime"], runs[1]["counts"]["pass"]) == ("6.1", 8)
    assert not list(fleet.host.folder.rglob("calls"))  # the service ran neither


def test_each_device_has_a_pinned_child_that_is_replaced_after_a_device_error(fleet, tmp_path):
    faults = {"case_1": "break_device_and_fail", "case_2": "note_environment"}
    host = faulty_host(fleet, "gpu", faults, devices=[0, 2])
    worker = fleet.start_worker(
        "gpu", host=host, env={"LD_LIBRARY_PATH": compile_nvml(tmp_path), "DEVICES": 3}
    )
    children = psutil.Process(worker.pid).children()
    pinned = {child.environ().get("CUDA_VISIBLE_DEVICES") for child in children} - {None}

    run = run_of(fleet, fleet.trigger("gpu", suites=["tiny"]))

    assert pinned == {"GPU-a0f0", "GPU-a2f0"}
    results = fleet.get(f"/runs/{run['id']}/results")["results"]
    assert [each["case"] for each in results if each["outcome"] != "pass"] == ["case_1"]
    assert run["environment"].items() >= {"gpu": "Stand-in", "driver": "580.1", "cuda": "13.2"}.items()
    [status] = reported(fleet, "gpu")
    assert (status["slots"], status["devices"]) == (2, ["0: Stand-in", "2: Stand-in"])
    seen = json.loads((host.folder / "environment").read_text())
    assert not {"OPVERDICT_TOKEN", "OPVERDICT_BROKER_URL"} & seen.keys()


def test_a_worker_whose_canary_fails_leaves_that_backend_to_others(fleet):
    host = faulty_host(fleet, "frail", {"case_0": "unplug_device_and_fail"})
    frail = fleet.start_worker("frail", "cpu", host=host)
    check_id = fleet.trigger("frail", suites=["tiny"])
    wait_until(lambda: "frail is not served" in frail.log.read_text())

    fleet.start_worker("frail", host=faulty_host(fleet, "frail", {}))

    assert run_of(fleet, check_id)["counts"]["pass"] == 8
    assert "handed back" in frail.log.read_text()
    assert run_of(fleet, fleet.trigger("cpu", suites=["tiny"]))["counts"]["pass"] == 8
    wait_until(
        lambda: any("fallen off the bus" in (each["fault"] or "") for each in reported(fleet, "frail"))
    )


def test_short_checks_overtake_a_long_one_that_has_the_only_core(fleet):
    worker = fleet.start_worker("slow", "cpu", host=faulty_host(fleet, "slow", {"*": "dawdle"}))
    nightly = fleet.trigger("slow", suites=["tiny", "twin", "triplet"])
    wait_until(lambda: "cases in" in worker.log.read_text())

    short = [fleet.trigger("cpu", suites=["tiny"], project=name) for name in ("runtime", "another")]

    assert [fleet.concluded(each)["conclusion"] for each in short] == ["success"] * 2
    assert fleet.api.post(f"/checks/{nightly}/cancel").is_success  # so it had not finished


def test_a_run_is_left_to_workers_with_its_environment(fleet):
    stuck = faulty_host(fleet, "mixed", {"case_0": "hang"})
    fleet.start_worker("mixed", host=stuck)
    check_id = fleet.trigger("mixed", suites=["tiny"])
    wait_until((stuck.folder / "hanging").exists)
    other = fleet.new_host()
    other.configure('[backends.mixed]\nadapter = "onnxruntime"')

    unlike = fleet.start_worker("mixed", host=other)

    wait_until(lambda: "is left to the workers that started it" in unlike.log.read_text())
    assert fleet.get(f"/checks/{check_id}")["runs"][0]["done"] == 0


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "no backend works on this host"),
        ({"OPVERDICT_TOKEN": "mistyped"}, "token"),
        ({"OPVERDICT_BROKER_URL": "sentinel://127.0.0.1:1"}, "Sentinel is not supported"),
        ({"OPVERDICT_URL": None}, "set OPVERDICT_URL"),
    ],
)
def test_a_worker_that_cannot_work_says_why(fleet, variables, message):
    host = faulty_host(fleet, "wrong", {"*": "add_fifty"})

    worker = fleet.start_worker("wrong", host=host, env=variables, wait=False)

    assert worker.wait(60) == 2
    assert message in worker.log.read_text()
