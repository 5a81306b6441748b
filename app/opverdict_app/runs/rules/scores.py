"""Counts of outcomes: a run's summary, and the score and status of any group of cases."""

import enum
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES, Outcome, is_counted

# An outcome as one byte. Two more codes stand for a case without a result.
ABSENT, AWAITED = 0, 1  # not in the run; in it, but not yet run
CODES = {outcome: code for code, outcome in enumerate(Outcome, 2)}
_WIDTH = len(CODES) + 2
_KINDS = DIRECT, EXPANDED, DISPUTED = range(3)
# A disputed case with readings is of one of two further kinds, until its outcome settles which it counts as.
DIRECT_IF_FAILING, EXPANDED_IF_FAILING = range(3, 5)

Kind = Literal["scored", "direct", "expanded", "disputed"]  # as addresses name them
Counts = tuple[int, ...]  # of one group of cases, by kind and then by code
_Frozen = tuple[tuple[str, tuple[tuple[str, int], ...]], ...]


@dataclass(frozen=True)
class Tally:
    """Outcomes of three disjoint kinds of case. `disputed` has all that are not counted."""

    direct: Counter[str] = field(default_factory=Counter)
    expanded: Counter[str] = field(default_factory=Counter)
    disputed: Counter[str] = field(default_factory=Counter)

    @property
    def scored(self) -> Counter[str]:
        """Every case that counts. Declined and skipped cases stay in the denominator."""
        return self.direct + self.expanded

    @property
    def everything(self) -> Counter[str]:
        return self.scored + self.disputed

    @property
    def failures(self) -> int:
        return sum(count for outcome, count in self.scored.items() if outcome in FAILURES)

    def to_json(self) -> dict[str, dict[str, int]]:
        return {kind: dict(counts) for kind, counts in vars(self).items() if counts}

    @classmethod
    def from_json(cls, data: dict[str, dict[str, int]]) -> Self:
        return cls(**{kind: Counter(counts) for kind, counts in data.items()})


@dataclass(frozen=True)
class Summary:
    total: Tally
    operators: dict[str, Tally]

    def operators_json(self) -> dict[str, Any]:
        return {name: tally.to_json() for name, tally in self.operators.items()}

    @classmethod
    def from_json(cls, total: dict[str, Any], operators: dict[str, Any]) -> Self:
        """Operators with the same counts, in any run, share one tally, which must not be changed."""
        return cls(Tally.from_json(total), {name: _shared(_frozen(data)) for name, data in operators.items()})


def _frozen(data: dict[str, dict[str, int]]) -> _Frozen:
    return tuple([(kind, tuple(counts.items())) for kind, counts in data.items()])


@lru_cache(maxsize=4096)
def _shared(data: _Frozen) -> Tally:
    return Tally.from_json({kind: dict(counts) for kind, counts in data})


def kind_of(case: CaseInfo) -> int:
    if not case.disputed:
        return EXPANDED if case.expanded else DIRECT
    if not case.has_readings:
        return DISPUTED
    return EXPANDED_IF_FAILING if case.expanded else DIRECT_IF_FAILING


def _settled_kinds() -> NDArray[np.intp]:
    """`is_counted` as a table, by kind and code."""
    table = np.full((EXPANDED_IF_FAILING + 1, _WIDTH), DISPUTED, np.intp)
    table[DIRECT], table[EXPANDED] = DIRECT, EXPANDED
    disputed = CaseInfo("", (), None, (), disputed="yes", has_readings=True)
    counted = [code for outcome, code in CODES.items() if is_counted(disputed, outcome)]
    table[DIRECT_IF_FAILING, counted], table[EXPANDED_IF_FAILING, counted] = DIRECT, EXPANDED
    return table


_SETTLED = _settled_kinds()


def settled_kinds(kinds: ArrayLike, codes: ArrayLike) -> NDArray[np.intp]:
    """What each case counts as, given its outcome: DIRECT, EXPANDED or DISPUTED."""
    return _SETTLED[np.asarray(kinds, np.intp), np.asarray(codes, np.intp)]


def count_cases(kinds: ArrayLike, codes: ArrayLike, groups: ArrayLike = 0, size: int = 1) -> list[Counts]:
    """Every cell and summary is counted here. Each case has a kind, a code and one of `size` groups."""
    bins: NDArray[np.intp] = np.asarray(groups, np.intp) * len(_KINDS) + settled_kinds(kinds, codes)
    bins = bins * _WIDTH + np.asarray(codes, np.intp)
    table = np.bincount(bins, minlength=size * len(_KINDS) * _WIDTH).reshape(size, len(_KINDS), _WIDTH)
    table[:, :, ABSENT] = 0
    return list(map(tuple, table.reshape(size, len(_KINDS) * _WIDTH).tolist()))


def _outcomes(counts: Counts, kind: int) -> Counter[str]:
    by_code = counts[kind * _WIDTH :]
    return Counter({outcome.value: by_code[code] for outcome, code in CODES.items() if by_code[code]})


def summarise(outcomes: Iterable[tuple[CaseInfo, Outcome]]) -> Summary:
    numbers: dict[str, int] = {}  # by operator; group 0 is the whole run
    kinds, codes, groups = [], [], []
    for case, outcome in outcomes:
        for group in (0, *(numbers.setdefault(name, len(numbers) + 1) for name in case.subjects)):
            kinds.append(kind_of(case))
            codes.append(CODES[outcome])
            groups.append(group)
    total, *operators = (
        Tally(*(_outcomes(counts, kind) for kind in _KINDS))
        for counts in count_cases(kinds, codes, groups, len(numbers) + 1)
    )
    return Summary(total, dict(zip(numbers, operators, strict=True)))


class Status(enum.StrEnum):
    """What a group of cases comes to."""

    PASS = "pass"
    INEXACT = "inexact"  # some are inexact, and the rest pass
    PARTIAL = "partial"  # some pass or are inexact, and none fails
    FAILING = "failing"
    FALLBACK = "fallback"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"
    PENDING = "pending"  # the run has cases for it that have no result
    DISPUTED = "disputed"  # the run has only disputed cases for it
    ACCEPTABLE = "acceptable"  # of one result only; its case is disputed
    UNTESTED = "untested"  # the run has no case for it
    NOT_ALLOWED = "not_allowed"  # in a support table: ONNX does not allow the dtype in that version


@dataclass(frozen=True)
class Score:
    """Passes out of every case that was to run: declined, skipped and outstanding ones included."""

    counts: Counter[str]
    total: int

    @property
    def passed(self) -> int:
        return self.counts[Outcome.PASS]

    @property
    def inexact(self) -> int:
        return self.counts[Outcome.INEXACT]

    @cached_property
    def failures(self) -> int:
        return sum(count for outcome, count in self.counts.items() if outcome in FAILURES)

    @property
    def outstanding(self) -> int:
        return self.total - self.counts.total()

    def size(self, outcome: str) -> int:
        """The cases that have an outcome, or are `failing` or `pending`. Without one, all."""
        sums = {"": self.total, "failing": self.failures, "pending": self.outstanding}
        return sums.get(outcome, self.counts[outcome])

    @cached_property
    def status(self) -> Status:
        if not self.total:
            return Status.UNTESTED
        if self.failures:
            return Status.FAILING
        if self.outstanding:
            return Status.PENDING
        if self.passed + self.inexact == self.total:
            return Status.INEXACT if self.inexact else Status.PASS
        if self.passed or self.inexact or self.counts[Outcome.ACCEPTABLE]:
            return Status.PARTIAL
        if self.counts[Outcome.FALLBACK]:
            return Status.FALLBACK
        return Status.UNSUPPORTED if self.counts[Outcome.UNSUPPORTED] else Status.SKIPPED


@dataclass(frozen=True)
class Cell:
    direct: Score
    expanded: Score
    disputed: int  # and so not counted
    acceptable: int  # among those

    @cached_property
    def key(self) -> Hashable:
        """Equal only for cells that look the same."""
        scores = (self.direct, self.expanded)
        return self.disputed, self.acceptable, *((score.total, *score.counts.items()) for score in scores)

    @cached_property
    def status(self) -> Status:
        """Of the operator's own cases: an expanded case runs other operators in its place."""
        if self.disputed and not self.direct.total and not self.expanded.total:
            return Status.DISPUTED
        return self.direct.status

    @property
    def is_empty(self) -> bool:
        return not (self.direct.total or self.expanded.total or self.disputed)

    @cached_property
    def scored(self) -> Score:
        return Score(self.direct.counts + self.expanded.counts, self.direct.total + self.expanded.total)

    def size(self, kind: Kind | None, outcome: str = "") -> int:
        """As `Score.size`, of one kind of case or of any."""
        if kind is None:
            return self.size("scored", outcome) + self.size("disputed", outcome)
        if kind == "disputed":
            return {"": self.disputed, "acceptable": self.acceptable, "failing": 0}[outcome]
        score: Score = getattr(self, kind)
        return score.size(outcome)


@lru_cache(maxsize=2048)  # few cells differ
def counted_cell(counts: Counts) -> Cell:
    totals = [sum(counts[kind * _WIDTH : (kind + 1) * _WIDTH]) for kind in _KINDS]
    direct, expanded = (Score(_outcomes(counts, kind), totals[kind]) for kind in (DIRECT, EXPANDED))
    return Cell(direct, expanded, totals[DISPUTED], _outcomes(counts, DISPUTED)[Outcome.ACCEPTABLE])


def cell_of(recorded: Tally, planned: Tally) -> Cell:
    """Of `planned`, only the number of cases of each kind matters."""
    return Cell(
        Score(recorded.direct, max(planned.direct.total(), recorded.direct.total())),
        Score(recorded.expanded, max(planned.expanded.total(), recorded.expanded.total())),
        max(planned.disputed.total(), recorded.disputed.total()),
        recorded.disputed[Outcome.ACCEPTABLE],
    )


def sum_of(cells: Sequence[Cell]) -> Cell:
    if len(cells) == 1:
        return cells[0]
    direct, expanded = _sum([cell.direct for cell in cells]), _sum([cell.expanded for cell in cells])
    return Cell(
        direct, expanded, sum(cell.disputed for cell in cells), sum(cell.acceptable for cell in cells)
    )


def _sum(scores: Sequence[Score]) -> Score:
    counts: Counter[str] = Counter()
    for score in scores:
        if score.counts:
            counts.update(score.counts)
    return Score(counts, sum(score.total for score in scores))


def operator_order(name: str) -> tuple[bool, str, str]:
    """The default domain first."""
    return "." in name, name.casefold(), name
