"""Finds the earlier case that makes a later one, or the canary, fail in a process that stays alive.

Whatever is named has been shown by experiment several times, since an answer that is wrong at random would
otherwise get an innocent case charged.
"""

import bisect
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from opverdict.core.result import DEATHS, FAILURES, Outcome, Result
from opverdict.core.text import shorten
from opverdict.runner.slot import Slot
from opverdict.suites.pack import Pack

_MOST_REPLAYS = 100  # of one slot; each starts a process, and by then the run has failed anyway
_MOST_SECONDS = 300.0  # in those replays, since a compiler builds every earlier case again for each
_PROOFS = 2  # replays with the culprit, each followed by one without


class Culprit(NamedTuple):
    position: int
    harm: Result  # of the victim, after it
    # Otherwise any history will do, as when the victim reads memory that it never wrote, or only a long one.
    is_to_blame: bool


class _OutOfTime(Exception):
    pass


class DamageSearch:
    """`attempt` runs the case at a position on the slot. A victim of None is the canary."""

    def __init__(self, slot: Slot, pack: Pack, attempt: Callable[[int], Result]) -> None:
        self._slot, self._pack, self._attempt = slot, pack, attempt
        self._replays = 0
        self._seconds = 0.0
        self._known: list[int] = []

    @property
    def is_exhausted(self) -> bool:
        return self._replays >= _MOST_REPLAYS or self.is_out_of_time

    @property
    def is_out_of_time(self) -> bool:
        """Unlike the count of replays, this also ends a search that is under way."""
        return self._seconds >= _MOST_SECONDS

    def fresh_results(self, failed: Sequence[int]) -> dict[int, Result]:
        """Of those cases that do not fail without their history.

        They share a process, since most fail by themselves. The last goes first, so that none follows a case
        that it followed before.
        """
        waiting, fresh = list(failed), dict[int, Result]()
        while waiting:
            has_victim = False
            with self._slot.afresh():
                while waiting:
                    result = self._attempt(waiting[-1])
                    if result.outcome not in FAILURES:
                        fresh[waiting[-1]], has_victim = result, True
                    elif has_victim:  # which may do such damage in its turn
                        break
                    waiting.pop()
        return fresh

    def culprit(self, earlier: Sequence[int], victim: int | None) -> Culprit | None:
        """The latest case without which a replay does no harm."""
        try:
            return None if self.is_exhausted else self._culprit(earlier, victim)
        except _OutOfTime:
            return None

    def _culprit(self, earlier: Sequence[int], victim: int | None) -> Culprit | None:
        for known in self._known:
            if known in earlier and (harm := self._harm([known], victim)):
                return Culprit(known, harm, True)
        if not self._harm(earlier, victim):
            return None
        lengths = range(1, len(earlier))
        shortest = bisect.bisect_left(lengths, True, key=lambda n: bool(self._harm(earlier[-n:], victim))) + 1
        suspect = earlier[-shortest]
        is_enough = bool(self._harm([suspect], victim))
        for _ in range(_PROOFS):
            harm = self._harm([suspect] if is_enough else earlier[-shortest:], victim)
            if not harm or self._harm([], victim):
                return None
        assert harm
        is_to_blame = victim is None or (is_enough and not self._harm(self._unlike(suspect, earlier), victim))
        if is_to_blame:
            self._known.append(suspect)
        return Culprit(suspect, harm, is_to_blame)

    def _unlike(self, suspect: int, earlier: Sequence[int]) -> list[int]:
        infos = self._pack.infos
        operators = set(infos[suspect].operators)
        return [at for at in earlier if operators.isdisjoint(infos[at].operators)]

    def _harm(self, positions: Sequence[int], victim: int | None) -> Result | None:
        """The victim's failure after these cases, in a fresh process."""
        slot = self._slot
        self._replays += 1
        slot.drop_executor()
        try:
            slot.ready()
            for position in positions:
                if self.is_out_of_time:
                    raise _OutOfTime
                started = time.monotonic()
                self._attempt(position)
                self._seconds += time.monotonic() - started
            if victim is None:
                harm = slot.check_health()
                return harm if harm and harm.outcome not in DEATHS else None
            result = self._attempt(victim)
            return result if result.outcome in FAILURES else None
        finally:
            slot.drop_executor()


def charged(own: Result | None, victim: str | None, harm: Result) -> Result:
    """The result of a case that harms later ones, from its own failure, if it has one, and theirs."""
    harmed = victim or "a trivial model"
    message = (
        f"it harms later sessions: {harmed} works in a fresh process, but not after this case\n{harm.message}"
    )
    if own and own.outcome in FAILURES:
        message += f"\nits own outcome is {own.outcome}: {own.message}"
    outcome = Outcome.WRONG if harm.outcome is Outcome.WRONG else Outcome.ERROR
    return Result(outcome, shorten(message)).with_evidence(harmed=harmed)
