import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from opverdict.core.result import Outcome, Result
from opverdict.core.timing import BASE_BUILD
from opverdict_app.base.schema import open_database
from opverdict_app.runs.lifecycle import complete_shard, end_run, extend_lease, start_run
from opverdict_app.runs.results import outcomes_of, totals_of
from opverdict_app.runs.rules.run import RunState
from support.ledger import Ledger
from support.records import case


def progress(ledger, run_id):
    run = ledger.run(run_id)
    return run.state, run.done, ledger.read(totals_of, [run])[run_id].everything


def at_once(database_url, *jobs):
    """Each job has a database object of its own, so that only the database keeps them apart."""
    everyone = threading.Barrier(len(jobs), timeout=60)

    def work(job):
        with closing(open_database(database_url)) as database:
            everyone.wait()
            return job(Ledger(database))

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(work, jobs))


def test_a_run_finishes_with_its_last_shard_and_not_before(ledger):
    run_id = ledger.create()
    assert progress(ledger, run_id) == ("queued", 0, {})
    ledger.write(start_run, run_id, {"onnxruntime": "1.32.0"})
    first, second = ledger.claim(run_id), ledger.claim(run_id)
    assert ledger.complete(second, "wrong")
    assert progress(ledger, run_id) == ("running", 1, {"wrong": 1})
    assert ledger.complete(first)
    assert progress(ledger, run_id) == ("finished", 2, {"pass": 1, "wrong": 1})
    run = ledger.run(run_id)
    assert run.created_at <= run.started_at <= run.finished_at
    assert run.environment == {"onnxruntime": "1.32.0"}


def test_a_shard_under_lease_is_not_claimed_again(ledger):
    run_id = ledger.create(cases=[case()])
    claim = ledger.claim(run_id)
    assert ledger.claim(run_id) is None
    ledger.let_leases_expire()
    assert ledger.write(extend_lease, claim)
    assert ledger.claim(run_id) is None


def test_an_expired_shard_goes_to_another_and_the_stale_attempt_is_refused(ledger):
    run_id = ledger.create(cases=[case()])
    stale = ledger.claim(run_id)
    ledger.let_leases_expire()
    current = ledger.claim(run_id)
    assert (current.shard_id, current.attempt) == (stale.shard_id, stale.attempt + 1)
    assert not ledger.write(extend_lease, stale)
    assert not ledger.complete(stale, "crash")
    assert ledger.complete(current)
    assert progress(ledger, run_id) == ("finished", 1, {"pass": 1})


def test_a_done_shard_is_neither_recorded_nor_claimed_again(ledger):
    run_id = ledger.create()
    claim = ledger.claim(run_id)
    assert [ledger.complete(claim), ledger.complete(claim, "wrong")] == [True, False]
    ledger.let_leases_expire()
    assert ledger.claim(run_id).shard_id != claim.shard_id
    assert ledger.read(outcomes_of, run_id) == {0: "pass"}


@pytest.mark.parametrize("positions", [[], [1], [0, 1]])
def test_results_for_other_cases_than_the_shards_are_refused(ledger, positions):
    run_id = ledger.create()
    claim = ledger.claim(run_id)
    with pytest.raises(ValueError, match="exactly one result"):
        ledger.write(complete_shard, claim, dict.fromkeys(positions, Result(Outcome.PASS)))
    assert ledger.run(run_id).done == 0


def test_a_transaction_that_dies_leaves_the_shard_to_be_recorded_later(ledger):
    def complete_and_die(connection, claim):
        complete_shard(connection, claim, {0: Result(Outcome.WRONG)})
        raise KeyboardInterrupt

    run_id = ledger.create(cases=[case()])
    claim = ledger.claim(run_id)
    with pytest.raises(KeyboardInterrupt):
        ledger.write(complete_and_die, claim)
    assert progress(ledger, run_id) == ("queued", 0, {})
    assert ledger.complete(claim)
    assert progress(ledger, run_id) == ("finished", 1, {"pass": 1})


def test_an_ended_run_keeps_its_results_and_takes_no_more(ledger):
    run_id = ledger.create()
    first, second = ledger.claim(run_id), ledger.claim(run_id)
    ledger.complete(first)
    assert ledger.write(end_run, run_id, RunState.CANCELLED, "interrupted")
    ledger.let_leases_expire()
    ledger.write(start_run, run_id, {})
    assert ledger.claim(run_id) is None
    assert not ledger.write(extend_lease, second)
    assert not ledger.complete(second)
    assert not ledger.write(end_run, run_id, RunState.BROKEN, "too late")
    assert progress(ledger, run_id) == ("cancelled", 1, {"pass": 1})
    assert ledger.run(run_id).reason == "interrupted"


def test_racing_workers_run_each_case_once(ledger, database_url):
    def work(own):
        taken = []
        while claim := own.claim(run_id):
            assert own.complete(claim)
            taken += claim.positions
        return taken

    run_id = ledger.create(cases=[case(f"case_{n}") for n in range(100)], slots=4)
    taken = at_once(database_url, *[work] * 4)
    assert sorted(position for positions in taken for position in positions) == list(range(100))
    assert progress(ledger, run_id) == ("finished", 100, {"pass": 100})


def test_racing_deliveries_of_one_shard_are_recorded_once(ledger, database_url):
    run_id = ledger.create(cases=[case()])
    claim = ledger.claim(run_id)
    assert sorted(at_once(database_url, *[lambda own: own.complete(claim)] * 3)) == [False, False, True]
    assert progress(ledger, run_id) == ("finished", 1, {"pass": 1})


def test_of_a_cancellation_and_a_last_shard_that_race_exactly_one_wins(ledger, database_url):
    run_id = ledger.create(cases=[case()])
    claim = ledger.claim(run_id)
    won = at_once(
        database_url,
        lambda own: own.complete(claim),
        lambda own: own.write(end_run, run_id, RunState.CANCELLED),
    )
    assert (won, progress(ledger, run_id)) in [
        ([True, False], ("finished", 1, {"pass": 1})),
        ([False, True], ("cancelled", 0, {})),
    ]


def test_processes_that_register_one_pack_at_once_share_it(ledger, database_url):
    run_ids = at_once(database_url, *[Ledger.create] * 3)
    assert len(set(run_ids)) == 3
    assert len({ledger.run(run_id).pack_id for run_id in run_ids}) == 1


@pytest.mark.parametrize(("count", "sizes"), [(103, [103]), (1001, [400, 400, 201])])
def test_an_interleaved_run_is_split_only_where_a_request_could_not_hold_it(ledger, count, sizes):
    run_id = ledger.create(cases=[case(f"test_{n}") for n in range(count)], options={BASE_BUILD: {}}, slots=4)
    assert [len(claim.positions) for claim in iter(lambda: ledger.claim(run_id), None)] == sizes
