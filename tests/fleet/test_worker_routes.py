"""The service's half of the protocol, met by the real client. No worker process runs."""

import math
import random
from contextlib import closing

import pytest

from opverdict.backends.environments import Environments
from opverdict.core.errors import OpverdictError
from opverdict.core.evidence import Evidence
from opverdict.core.kept_files import KeptFile
from opverdict.core.result import Outcome, Result
from opverdict.fleet.client import RestCoordinator
from opverdict.fleet.protocol import VERSION, Receipt, ServedBackend, WorkerStatus
from opverdict.fleet.wire import results_in, rows_of
from opverdict.fleet.worker import Worker
from opverdict.runner.attempt import with_files
from opverdict_app.base.config import load_config
from opverdict_app.base.database import Database
from opverdict_app.base.service import Service
from opverdict_app.base.settings import Settings
from opverdict_app.fleet import recovery
from opverdict_app.fleet.recovery import StrandedSweep
from support.crowd import ENVIRONMENT, lost_and_doubled, queue_runs, work_in_a_crowd
from support.drills import CASES, Gate
from support.fleet import running_fleet

PASS = Result(Outcome.PASS)


@pytest.fixture(scope="module")
def fleet(new_cli, postgres, redis, tmp_path_factory):
    with running_fleet(
        new_cli, postgres, redis, config=Gate(tmp_path_factory.mktemp("gate")).config
    ) as fleet:
        yield fleet
        assert "Traceback" not in fleet.logs()


@pytest.fixture
def service(fleet, tmp_path):
    with closing(RestCoordinator(fleet.url, fleet.token("worker"), tmp_path)) as service:
        yield service


@pytest.fixture
def run_id(fleet):
    return queue_runs(fleet, "gated", "halves", 1)[0]


def test_a_clumsy_crowd_loses_and_doubles_nothing(fleet):
    run_ids = queue_runs(fleet, "gated", "halves", 3)
    assert lost_and_doubled(fleet, run_ids) == (3 * CASES, 0)
    work_in_a_crowd(fleet, run_ids, [PASS] * CASES, 12, is_clumsy=True)
    assert lost_and_doubled(fleet, run_ids) == (0, 0)
    assert {fleet.get(f"/runs/{each}")["state"] for each in run_ids} == {"finished"}


def test_a_claim_whose_answer_was_lost_gets_the_same_shard(fleet, run_id):
    headers = {"Authorization": f"Bearer {fleet.token('worker')}"}

    def claim(ticket):
        body = {"ticket": ticket, "host": "a", "environment": ENVIRONMENT}
        return fleet.api.post(f"/worker/runs/{run_id}/claim", json=body, headers=headers).json()["shard_id"]

    assert claim("first") == claim("first") != claim("second")


def test_a_shard_is_divided_for_a_slow_worker_and_no_case_is_lost(fleet, service, run_id):
    sizes = []
    while claim := service.claim(run_id, ENVIRONMENT, "a", most=1):
        sizes.append(len(claim.positions))
        assert service.deliver(claim, dict.fromkeys(claim.positions, PASS)).accepted
    assert (sizes, lost_and_doubled(fleet, [run_id])) == ([1] * CASES, (0, 0))


def test_a_delivery_claims_the_next_shard_once_and_only_if_it_counts(fleet, service, run_id):
    def deliver(claim, ticket=None):
        return service.deliver(claim, dict.fromkeys(claim.positions, PASS), ticket)

    first = service.claim(run_id, ENVIRONMENT, "a")
    second = deliver(first, "one").next
    assert deliver(first, "one").next == second != first
    service.release(second)
    assert deliver(second, "two") == Receipt(accepted=False)
    assert deliver(service.claim(run_id, ENVIRONMENT, "a")) == Receipt(accepted=True)
    hosts = fleet.query("SELECT host, is_done FROM shards WHERE run_id = %s AND attempt > 0", run_id)
    assert (hosts, fleet.get(f"/runs/{run_id}")["done"]) == ([("a", True)] * 2, 2 * len(first.positions))


def test_equal_looking_details_stay_apart():
    sent = [{"calls": 1}, {"calls": True}, {"calls": 1.0}, None, {"calls": 1}]
    results = {at: PASS._replace(evidence=Evidence.from_json(each)) for at, each in enumerate(sent)}
    assert repr([each.evidence.to_json() for each in results_in(rows_of(results)).values()]) == repr(sent)


def test_only_the_same_environment_joins_a_run(service, run_id):
    assert service.claim(run_id, ENVIRONMENT, "a")
    assert service.claim(run_id, {"python": "4"}, "b") is None
    assert service.claim(run_id, ENVIRONMENT, "c")


def test_kept_files_arrive_with_their_results(fleet, service, run_id):
    claim = service.claim(run_id, ENVIRONMENT, "a")
    content = random.Random(1).randbytes(200_000)
    failure = with_files(Result(Outcome.ERROR, "no"), {"model.so": KeptFile(content, len(content))})
    assert service.deliver(claim, dict.fromkeys(claim.positions, failure)).accepted
    name = fleet.get(f"/runs/{run_id}/results")["results"][0]["case"]
    assert (
        fleet.api.get("/case/file", params={"run": run_id, "name": name, "file": "model.so"}).content
        == content
    )


def test_a_shard_takes_one_result_for_each_case(fleet, service, run_id):
    claim = service.claim(run_id, ENVIRONMENT, "a")
    with pytest.raises(OpverdictError, match="exactly one result"):
        service.deliver(claim, {claim.positions[0]: PASS})
    assert fleet.get(f"/runs/{run_id}")["done"] == 0


def test_results_that_no_database_takes_as_they_are_still_arrive(fleet, service, run_id):
    claim = service.claim(run_id, ENVIRONMENT, "a")
    details = {"stage": "run", "log": "x" * 10**6, "value": math.nan}
    figures = 1e300, math.nan, math.inf, math.inf, math.nan
    odd = Result(Outcome.WRONG, "a\x00b\ud800c\t\\N", *figures, evidence=Evidence.from_json(details))
    assert service.deliver(claim, dict.fromkeys(claim.positions, odd)).accepted
    stored = fleet.get(f"/runs/{run_id}/results")["results"][0]
    assert (stored["outcome"], stored["run_ms"], stored["details"]["stage"]) == ("wrong", None, "run")
    assert stored["message"].startswith("a")
    assert stored["message"].endswith("\\N")


def test_both_ends_warn_once_of_another_version(fleet, service, tmp_path, monkeypatch, caplog):
    def mismatched():
        return fleet.api.get(f"{fleet.url}/metrics").text.split("\nopverdict_mismatched_workers ")[1][:3]

    Worker(service, Environments(tmp_path), 1).report()
    assert (mismatched(), caplog.text) == ("0.0", "")
    monkeypatch.setattr("opverdict.fleet.worker.VERSION", "0.0.9")
    old = Worker(service, Environments(tmp_path), 1)
    old.report()
    old.report()
    assert caplog.text.count(f"opverdict 0.0.9, but the service is {VERSION}") == 1
    assert fleet.web.log.read_text().count(f"{old.id} is opverdict 0.0.9") == 1
    assert "has 0.0.9" in fleet.api.get(f"{fleet.url}/workers").text
    assert (mismatched(), fleet.get("/workers")["version"]) == ("1.0", VERSION)


def test_cancelling_stops_the_workers(fleet, service, run_id):
    claim = service.claim(run_id, ENVIRONMENT, "a")
    assert service.extend(claim)
    fleet.api.post(f"/checks/{fleet.get(f'/runs/{run_id}')['check_id']}/cancel").raise_for_status()
    assert not service.extend(claim)
    assert not service.deliver(claim, dict.fromkeys(claim.positions, PASS)).accepted
    assert service.claim(run_id, ENVIRONMENT, "a") is None


def test_a_run_starts_afresh_when_its_environment_is_gone(fleet, service, run_id, monkeypatch):
    monkeypatch.setattr(recovery, "_STRANDED_LEASES", 0)
    settings = Settings(fleet.host.home, fleet.database_url)
    claim = service.claim(run_id, ENVIRONMENT, "a")
    assert service.deliver(claim, dict.fromkeys(claim.positions, PASS)).accepted

    def recorded_after_a_sweep(environment):
        served = ServedBackend(name="gated", slots=1, environment=environment)
        service.report(WorkerStatus(id="a", host="a", version="1", backends=[served]))
        with closing(Database(fleet.database_url)) as database:
            StrandedSweep()(Service(settings, load_config(settings), database))
        return fleet.get(f"/runs/{run_id}/results")["total"]

    assert recorded_after_a_sweep(ENVIRONMENT) == len(claim.positions)
    assert recorded_after_a_sweep({"python": "4"}) == 0
    assert service.claim(run_id, {"python": "4"}, "a").positions == claim.positions
