"""The one path of every run: claim a shard, run it under a lease, record its results."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from opverdict.core.result import Result
from opverdict.process.child import Stopped
from opverdict.runner.slot import Slot

LEASE_SECONDS = 15
_BEATS_PER_LEASE = 5

Work = Callable[[Sequence[int]], Mapping[int, Result]]  # from a shard's positions to its results


@dataclass(frozen=True)
class Claim:
    """The right to run a shard, for as long as `attempt` is the shard's latest."""

    shard_id: int
    attempt: int
    run_id: int
    positions: Sequence[int]
    lease_seconds: float = LEASE_SECONDS


class Ledger(Protocol):
    """Where the state of shards is kept."""

    def extend(self, claim: Claim) -> bool:
        """Renew the lease. False means stop: the run has ended, or the shard went to another."""

    def complete(self, claim: Claim, results: Mapping[int, Result]) -> bool:
        """Record the results, unless the claim is stale."""


@contextmanager
def heartbeat(beat: Callable[[], bool], lease_seconds: float = LEASE_SECONDS) -> Iterator[threading.Event]:
    """Calls `beat` in the background until it answers False, which sets the event."""
    refused, finished = threading.Event(), threading.Event()

    def keep_beating() -> None:
        while not finished.wait(lease_seconds / _BEATS_PER_LEASE):
            if not beat():
                refused.set()
                return

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield refused
    finally:
        finished.set()
        thread.join()


def work_shard(
    ledger: Ledger,
    claim: Claim,
    slot: Slot,
    work: Work,
    should_stop: Callable[[], bool],
) -> bool:
    """Whether the results were recorded. Raises BrokenBackend for a fault of this host."""
    with heartbeat(lambda: ledger.extend(claim), claim.lease_seconds) as refused:
        slot.should_stop = lambda: should_stop() or refused.is_set()
        try:
            results = work(claim.positions)
        except Stopped:
            return False
        finally:
            slot.should_stop = should_stop
        return ledger.complete(claim, results)
