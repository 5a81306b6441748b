"""One fault at a time in the middle of a run, on one fleet with two workers."""

import signal

import pytest

from support.drills import CASES, Gate, recorded
from support.faults import wait_until
from support.fleet import running_fleet

LEASE_SECONDS = 3
OUTCOMES = ["wrong", "unsupported", *["pass"] * (CASES - 2)]


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return Gate(tmp_path_factory.mktemp("gate"))


@pytest.fixture(scope="module")
def shared_fleet(new_cli, postgres, redis, gate):
    with running_fleet(new_cli, postgres, redis, config=gate.config, lease_seconds=LEASE_SECONDS) as fleet:
        yield fleet


@pytest.fixture
def fleet(shared_fleet, gate):
    for _ in range(2 - len(shared_fleet.live_workers())):
        shared_fleet.start_worker("gated", wait=False)
    shared_fleet.wait_for_workers()
    yield shared_fleet
    gate.open()
    shared_fleet.redis.start()
    print(shared_fleet.logs())  # shown when the test fails
    assert "Traceback" not in shared_fleet.web.log.read_text()


def assert_recorded_once(fleet, check_id):
    check = fleet.concluded(check_id, 60)
    [run] = check["runs"]
    assert (run["state"], run["done"], sum(run["counts"].values())) == ("finished", CASES, CASES)
    assert check["conclusion"] == "success"
    rows = fleet.query("SELECT position FROM results WHERE run_id = %s ORDER BY 1", run["id"])
    assert [position for (position,) in rows] == list(range(CASES))
    assert [result["outcome"] for result in fleet.get(f"/runs/{run['id']}/results")["results"]] == OUTCOMES


def failures(fleet, check_id):
    query = "SELECT sum(failures) FROM shards JOIN runs ON runs.id = run_id WHERE check_id = %s"
    return fleet.query(query, check_id)[0][0]


def test_a_frozen_worker_wakes_late(fleet, gate):
    check_id = gate.halfway(fleet)
    sleeper = fleet.live_workers()[0]
    sleeper.send_signal(signal.SIGSTOP)  # its executor goes on, so it wakes with an answer in hand
    try:
        gate.open()
        assert_recorded_once(fleet, check_id)
    finally:
        sleeper.send_signal(signal.SIGCONT)
    wait_until(lambda: "dropped" in sleeper.log.read_text())
    assert_recorded_once(fleet, check_id)
    assert failures(fleet, check_id) >= 1


def test_redis_restarts_empty(fleet, gate):
    check_id = gate.halfway(fleet)
    wait_until(lambda: fleet.redis.client.llen("opverdict.gated"))
    behind = fleet.trigger("gated", suites=["halves"])
    fleet.redis.restart()
    wait_until(lambda: fleet.redis.client.llen("opverdict.gated"))
    gate.open()
    assert_recorded_once(fleet, check_id)
    assert_recorded_once(fleet, behind)
    after = gate.halfway(fleet)  # which takes both workers, so neither has gone deaf
    gate.open()
    assert_recorded_once(fleet, after)


def test_work_goes_on_while_redis_is_down(fleet):
    seen = len(fleet.web.log.read_text())
    fleet.redis.stop()
    assert_recorded_once(fleet, fleet.trigger("gated", suites=["halves"]))
    wait_until(lambda: "cannot reach the broker" in fleet.web.log.read_text()[seen:])


@pytest.mark.parametrize("part", ["web", "postgres"])
def test_an_outage_longer_than_the_lease(fleet, gate, part):
    check_id = gate.halfway(fleet)
    before = {worker: len(worker.log.read_text()) for worker in fleet.live_workers()}
    fleet.kill_web() if part == "web" else fleet.postgres.stop(crash=True)
    try:
        gate.open()
        # A worker says so after three seconds of trying.
        wait_until(lambda: all("cannot deliver" in each.log.read_text()[at:] for each, at in before.items()))
    finally:
        fleet.start_web() if part == "web" else fleet.postgres.start()
    assert_recorded_once(fleet, check_id)
    assert failures(fleet, check_id) == 0
    assert fleet.live_workers() == list(before)


def test_a_worker_is_killed(fleet, gate):
    check_id = gate.halfway(fleet)
    fleet.live_workers()[0].kill()
    gate.open()
    assert_recorded_once(fleet, check_id)
    assert failures(fleet, check_id) >= 1


def test_a_shard_that_keeps_killing_its_worker_breaks_its_run(fleet, gate):
    gate.shut()
    check_id = fleet.trigger("gated", suites=["single"])
    fleet.start_worker("gated", wait=False)
    for _ in range(3):
        wait_until(lambda: any(map(gate.holds, fleet.live_workers())), pause=0.1)
        victim = next(filter(gate.holds, fleet.live_workers()))
        victim.kill()
        victim.wait()
    check = fleet.concluded(check_id, 60)
    assert (check["conclusion"], check["runs"][0]["state"], recorded(fleet, check_id)) == (
        "broken",
        "broken",
        0,
    )
    assert "3 times while running test_00" in check["reason"]
