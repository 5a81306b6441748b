"""Simulated workers: real clients of the worker routes, which answer from memory and run nothing."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from opverdict.fleet.client import RestCoordinator
from support.faults import wait_until

ENVIRONMENT = {"python": "3"}


def queue_runs(fleet, backend, suite, count):
    """The ids of `count` new runs, each of a project of its own."""
    checks = [fleet.trigger(backend, suites=[suite], project=f"crowd-{number}") for number in range(count)]
    wait_until(lambda: all(fleet.get(f"/checks/{each}")["runs"] for each in reversed(checks)), pause=0.1)
    return [fleet.get(f"/checks/{each}")["runs"][0]["id"] for each in checks]


def work_in_a_crowd(fleet, run_ids, results, workers, *, is_clumsy=False):
    """`results` is by position. A clumsy crowd also hands shards back, and delivers late or twice."""
    token = fleet.token("worker")

    def work(number):
        chance, start = random.Random(number), number % len(run_ids)
        with closing(RestCoordinator(fleet.url, token, fleet.host.home)) as service:
            for run_id in run_ids[start:] + run_ids[:start]:
                while claim := service.claim(run_id, ENVIRONMENT, f"host-{number}"):
                    answers = {position: results[position] for position in claim.positions}
                    if is_clumsy and chance.random() < 0.2:
                        service.release(claim)
                        assert not service.complete(claim, answers)
                    elif service.complete(claim, answers) and is_clumsy and chance.random() < 0.2:
                        assert service.complete(claim, answers)

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, range(workers)))


def lost_and_doubled(fleet, run_ids):
    """Counted from the rows themselves, and from the counters that pages show."""
    [(expected, counted)] = fleet.query("SELECT sum(total), sum(done) FROM runs WHERE id = ANY(%s)", run_ids)
    [(rows, distinct)] = fleet.query(
        "SELECT count(*), count(DISTINCT (run_id, position)) FROM results WHERE run_id = ANY(%s)", run_ids
    )
    return expected - min(distinct, counted), max(rows, counted) - distinct
