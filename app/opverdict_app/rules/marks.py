"""A run's outcomes at one byte per case, and the index of a pack by which to count any group of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome
from opverdict_app.rules.matrix import Cell, Score
from opverdict_app.rules.records import Run

_ABSENT, _AWAITED = 0, 1  # not in the run; in it, but without a result
_OUTCOMES = dict(enumerate(Outcome, 2))
_MARKS = {outcome: mark for mark, outcome in _OUTCOMES.items()}


class Place(NamedTuple):
    """A cell of an operator's support table."""

    version: int
    dtype: str


class Group(NamedTuple):
    """Positions in a pack, by kind of case, as in a `Tally`."""

    direct: list[int]
    expanded: list[int]
    disputed: list[int]

    @classmethod
    def of(cls, groups: Iterable["Group"] = ()) -> "Group":
        joined = cls([], [], [])
        for group in groups:
            for kind, positions in zip(joined, group, strict=True):
                kind.extend(positions)
        return joined


def place_of(case: CaseInfo) -> Place | None:
    """Only a case of one node speaks for one version and dtype."""
    if case.version is None or case.dtype is None or case.expanded:
        return None
    return Place(case.version, case.dtype)


@dataclass(frozen=True, eq=False)
class PackIndex:
    cases: Sequence[CaseInfo]

    @cached_property
    def mentions(self) -> Mapping[str, Sequence[int]]:
        """By operator, including where it only serves another."""
        found: defaultdict[str, list[int]] = defaultdict(list)
        for at, case in enumerate(self.cases):
            for operator in case.operators:
                found[operator].append(at)
        return dict(found)

    @cached_property
    def groups(self) -> Mapping[str, Mapping[Place | None, Group]]:
        """By operator under test and place."""
        found: defaultdict[str, defaultdict[Place | None, Group]] = defaultdict(lambda: defaultdict(Group.of))
        for at, case in enumerate(self.cases):
            for operator in case.subjects:
                group = found[operator][place_of(case)]
                kind = group.disputed if case.disputed else group.expanded if case.expanded else group.direct
                kind.append(at)
        return {operator: dict(places) for operator, places in found.items()}


@dataclass(frozen=True)
class MarkedRun:
    run: Run
    index: PackIndex
    marks: bytes  # by position in the pack

    def has(self, position: int) -> bool:
        return self.marks[position] != _ABSENT

    def outcome(self, position: int) -> Outcome | None:
        return _OUTCOMES.get(self.marks[position])

    def cell(self, group: Group) -> Cell:
        return Cell(self._score(group.direct), self._score(group.expanded), self._score(group.disputed).total)

    def _score(self, positions: Sequence[int]) -> Score:
        if not positions:
            return Score(Counter(), 0)
        marks = bytes(map(self.marks.__getitem__, positions))
        counts = {
            _OUTCOMES[mark].value: marks.count(mark) for mark in sorted(set(marks)) if mark in _OUTCOMES
        }
        return Score(Counter(counts), len(marks) - marks.count(_ABSENT))


def marks_of(
    size: int, planned: Iterable[int], outcomes: Mapping[int, Outcome], *, rest_pass: bool = False
) -> bytes:
    marks = bytearray([_MARKS[Outcome.PASS] if rest_pass else _ABSENT]) * size
    for at in planned:
        marks[at] = _AWAITED
    for at, outcome in outcomes.items():
        marks[at] = _MARKS[outcome]
    return bytes(marks)
