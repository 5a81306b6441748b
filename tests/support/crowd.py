"""Simulated workers: real clients of the worker routes, which answer from memory and run nothing."""

import math
import random
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from opverdict.fleet.client import RestCoordinator
from opverdict.fleet.turns import SLICE_SECONDS
from support.faults import wait_until

ENVIRONMENT = {"python": "3"}


def queue_runs(fleet, backend, suite, count):
    """The ids of `count` new runs, each of a project of its own."""
    checks = [fleet.trigger(backend, suites=[suite], project=secrets.token_hex(8)) for _ in range(count)]
    wait_until(lambda: all(fleet.get(f"/checks/{each}")["runs"] for each in reversed(checks)), 600, pause=0.1)
    return [fleet.get(f"/checks/{each}")["runs"][0]["id"] for each in checks]


def work_in_a_crowd(fleet, run_ids, results, workers, *, is_clumsy=False, shards_in_turn=math.inf):
    """`results` is by position. A clumsy crowd also hands shards back, and delivers late or twice.

    As a worker does, each asks for offers, and then keeps to one run for a slice of time.
    """
    token, backend = fleet.token("worker"), fleet.get(f"/runs/{run_ids[0]}")["backend"]

    def deliver(service, claim, ticket, chance):
        answers = {position: results[position] for position in claim.positions}
        if is_late := is_clumsy and chance.random() < 0.2:
            service.release(claim)
        receipt = service.deliver(claim, answers, ticket)
        assert not (is_late and (receipt.accepted or receipt.next))
        if receipt.accepted and is_clumsy and chance.random() < 0.2:
            again = service.deliver(claim, answers, ticket)
            assert again.accepted
            assert receipt.next in (None, again.next)
            return again.next
        return receipt.next

    def work(number):
        chance = random.Random(number)
        with closing(RestCoordinator(fleet.url, token, fleet.host.home)) as service:
            while offered := [each.run_id for each in service.offers(backend) if each.run_id in run_ids]:
                until, count = time.monotonic() + SLICE_SECONDS, 0
                claim = service.claim(offered[number % len(offered)], ENVIRONMENT, f"host-{number}")
                while claim:
                    goes_on = (count := count + 1) < shards_in_turn and time.monotonic() < until
                    claim = deliver(service, claim, secrets.token_hex(16) if goes_on else None, chance)

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, range(workers)))


def lost_and_doubled(fleet, run_ids):
    """Counted from the rows themselves, and from the counters that pages show."""
    [(expected, counted)] = fleet.query("SELECT sum(total), sum(done) FROM runs WHERE id = ANY(%s)", run_ids)
    [(rows, distinct)] = fleet.query(
        "SELECT count(*), count(DISTINCT (run_id, position)) FROM results WHERE run_id = ANY(%s)", run_ids
    )
    return expected - min(distinct, counted), max(rows, counted) - distinct
