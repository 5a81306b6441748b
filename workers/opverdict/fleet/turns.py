"""Whose turn it is on a worker's cores, or on its devices. It does no I/O, and reads no clock.

Projects get equal time. Within one, probes go first, then the higher priority, then the check with the least
time left; but a fifth of the project's time goes to its oldest run, so that nothing starves.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple, get_args

from opverdict.fleet.protocol import Offer
from opverdict.fleet.requests import Priority

SLICE_SECONDS = 2  # then, once its shard is done, another run may have the core or the device
LONGEST_SLICE_SECONDS = 60
_WORK_PER_START = 5  # seconds of work for each that it took to start an executor
_OVERTAKING = 4  # seconds that later runs may have for each of the oldest's
_UNTRIED_PACE = 0.001  # seconds for a case; low, so that an unknown suite is soon tried
_SHARD_SECONDS, _FEWEST_CASES, _UNTRIED_CASES = 10, 10, 50
_MEMORY = 0.9  # the weight that earlier turns keep in a pace
_MOST_PACES = 1000


def slice_seconds(start_seconds: float) -> float:
    """Long enough that changing over costs little."""
    return min(max(SLICE_SECONDS, _WORK_PER_START * start_seconds), LONGEST_SLICE_SECONDS)


def most_cases(pace: float | None) -> int:
    """In one shard, which nothing interrupts. `pace` is the seconds that a case takes, if that is known."""
    return max(_FEWEST_CASES, int(_SHARD_SECONDS / max(pace, _UNTRIED_PACE))) if pace else _UNTRIED_CASES


class Turn(NamedTuple):
    offer: Offer
    lead: int  # what each of its seconds adds to the lead of later runs over the project's oldest


class Turns:
    """Not for several threads at once."""

    def __init__(self) -> None:
        self._held: Counter[str | None] = Counter()  # units, by project
        self._debts: dict[str | None, float] = {}  # seconds that a project has had beyond the others
        self._leads: dict[str | None, float] = {}
        self._paces: dict[Hashable, tuple[float, float]] = {}  # seconds and cases, by `_kind`

    def begin(self, offers: Sequence[Offer]) -> Turn:
        """Chooses one of them. It is charged a slice at once, so that the next free unit chooses anew."""
        oldest = {each.project: each for each in sorted(offers, key=lambda each: -each.run_id)}
        project = min(oldest, key=lambda p: (self._held[p], self._debts.get(p, 0), oldest[p].run_id))
        # Only differences count, so a project saves up nothing while it is idle.
        level = self._debts.get(project, 0)
        self._debts = {name: debt - level for name, debt in self._debts.items() if debt > level}
        urgent = self._most_urgent([each for each in offers if each.project == project])
        if _check_of(urgent) == _check_of(oldest[project]):
            self._leads.pop(project, None)
            turn = Turn(urgent, 0)
        elif self._leads.get(project, 0) >= _OVERTAKING * SLICE_SECONDS:
            turn = Turn(oldest[project], -_OVERTAKING)
        else:
            turn = Turn(urgent, 1)
        self._held[project] += 1
        self._charge(turn, SLICE_SECONDS)
        return turn

    def end(self, turn: Turn, seconds: float, cases: int = 0, case_seconds: float = 0) -> None:
        """`case_seconds` are those of `seconds` that went into the cases, and not into installing."""
        self._held -= Counter([turn.offer.project])
        self._charge(turn, seconds - SLICE_SECONDS)
        if cases and not turn.offer.is_probe:
            spent, count = self._paces.pop(_kind(turn.offer), (0, 0))
            self._paces[_kind(turn.offer)] = spent * _MEMORY + case_seconds, count * _MEMORY + cases
            if len(self._paces) > _MOST_PACES:
                del self._paces[next(iter(self._paces))]

    def pace_of(self, offer: Offer) -> float | None:
        spent, count = self._paces.get(_kind(offer), (0, 0))
        return spent / count if count else None

    def _charge(self, turn: Turn, seconds: float) -> None:
        project = turn.offer.project
        self._debts[project] = max(0, self._debts.get(project, 0) + seconds)
        if turn.lead:
            self._leads[project] = self._leads.get(project, 0) + turn.lead * seconds

    def _most_urgent(self, offers: Sequence[Offer]) -> Offer:
        if probes := [each for each in offers if each.is_probe]:
            return min(probes, key=lambda each: each.run_id)
        left: dict[int, float] = {}
        for each in offers:
            pace = self.pace_of(each) or _UNTRIED_PACE
            left[_check_of(each)] = left.get(_check_of(each), 0) + each.cases_left * pace
        levels = get_args(Priority)
        return min(offers, key=lambda each: (levels.index(each.priority), left[_check_of(each)], each.run_id))


class TimedTurns:
    """A measurement has the whole host. So timed runs go one by one, and leave others half of the time."""

    def __init__(self) -> None:
        self._is_measuring = False
        self._rests_until = 0.0

    def allowed(self, offers: Sequence[Offer], now: float) -> Sequence[Offer]:
        others = [each for each in offers if not _is_timed_run(each)]
        return others if self._is_measuring or (others and now < self._rests_until) else offers

    def begin(self, offer: Offer) -> None:
        self._is_measuring |= _is_timed_run(offer)

    def end(self, offer: Offer, now: float, case_seconds: float) -> None:
        if _is_timed_run(offer):
            self._is_measuring, self._rests_until = False, now + case_seconds


def _is_timed_run(offer: Offer) -> bool:
    return offer.is_timed and not offer.is_probe


def _check_of(offer: Offer) -> int:
    return offer.check_id or -offer.run_id


def _kind(offer: Offer) -> Hashable:
    return offer.project, offer.backend, offer.suite.partition("@")[0]  # every seed of a suite is much alike
