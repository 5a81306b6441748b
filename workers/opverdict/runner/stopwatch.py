"""Times one case on one slot's executor."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from opverdict.core import wire
from opverdict.core.case import Case, CaseInfo
from opverdict.core.result import Outcome, Result
from opverdict.runner.attempt import attempt
from opverdict.runner.connection import Connection, Died
from opverdict.runner.slot import Slot


@dataclass(frozen=True)
class Stopwatch:
    result: Result  # of the first call, with its time and the load's. Only a pass may be timed.
    _slot: Slot
    _connection: Connection

    def time(self, calls: int) -> list[float]:
        """The milliseconds of each. Raises Died, also for a call that fails."""
        # Each call of a warm-up may take the whole deadline. More than two are asked for only if quick.
        return list(self._ask({"time": calls}, deadlines=2 if calls > 1 else 1)["ms"])

    def peak_mb(self) -> float | None:
        """The most that the process has grown by since before the load. Raises Died."""
        peak: float | None = self._ask({"memory": True})["peak_mb"]
        return peak

    def _ask(self, question: dict[str, Any], deadlines: int = 1) -> dict[str, Any]:
        if not self._connection.is_alive:
            raise Died(Outcome.ERROR, "the case closed the output of its process")
        self._connection.request(wire.encode(question), self._slot.backend.timeout * deadlines)
        reply, _ = self._connection.receive(self._slot.should_stop)
        self._connection.take_log()
        if reply["event"] != "done":
            raise Died(Outcome.ERROR, reply["message"])
        return reply


@contextmanager
def holding(slot: Slot, case: Case, info: CaseInfo) -> Iterator[Stopwatch]:
    """Runs and checks the case, and keeps its session for the length of the block."""
    connection = slot.ready()
    slot.served += 1
    result = attempt(connection, slot.backend, case, slot.should_stop, info, hold=True)
    watch = Stopwatch(result, slot, connection)
    yield watch
    if connection.is_alive:
        with suppress(Died):
            watch.time(0)  # drops the session
