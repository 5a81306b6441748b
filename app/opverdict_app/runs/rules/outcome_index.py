"""A run's outcomes at one byte per case, and the index of a pack by which to count any group of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.rules.scores import ABSENT, AWAITED, CODES, Cell, count_cases, counted_cell, kind_of

_OUTCOMES = {code: outcome for outcome, code in CODES.items()}


class VersionDtype(NamedTuple):
    """A cell of an operator's support table."""

    version: int
    dtype: str


class CaseGroup(NamedTuple):
    """Positions in a pack, by `kind_of` their case."""

    direct: list[int]
    expanded: list[int]
    disputed: list[int]
    direct_if_failing: list[int]
    expanded_if_failing: list[int]

    @classmethod
    def of(cls, groups: Iterable["CaseGroup"] = ()) -> "CaseGroup":
        joined = cls([], [], [], [], [])
        for group in groups:
            for kind, positions in zip(joined, group, strict=True):
                kind.extend(positions)
        return joined


def version_dtype_of(case: CaseInfo) -> VersionDtype | None:
    """Only a case of one node speaks for one version and dtype."""
    if case.version is None or case.dtype is None or case.expanded:
        return None
    return VersionDtype(case.version, case.dtype)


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
    def groups(self) -> Mapping[str, Mapping[VersionDtype | None, CaseGroup]]:
        """By operator under test and place."""
        found: defaultdict[str, defaultdict[VersionDtype | None, CaseGroup]] = defaultdict(
            lambda: defaultdict(CaseGroup.of)
        )
        for at, case in enumerate(self.cases):
            for operator in case.subjects:
                group = found[operator][version_dtype_of(case)]
                group[kind_of(case)].append(at)
        return {operator: dict(places) for operator, places in found.items()}


@dataclass(frozen=True)
class IndexedRun:
    run: Run
    index: PackIndex
    codes: bytes  # by position in the pack

    def has(self, position: int) -> bool:
        return self.codes[position] != ABSENT

    def outcome(self, position: int) -> Outcome | None:
        return _OUTCOMES.get(self.codes[position])

    def cell(self, group: CaseGroup) -> Cell:
        kinds = [kind for kind, positions in enumerate(group) for _ in positions]
        codes = [self.codes[at] for positions in group for at in positions]
        return counted_cell(*count_cases(kinds, codes))


def encode_outcomes(
    size: int, planned: Iterable[int], outcomes: Mapping[int, Outcome], *, rest_pass: bool = False
) -> bytes:
    codes = bytearray([CODES[Outcome.PASS] if rest_pass else ABSENT]) * size
    for at in planned:
        codes[at] = AWAITED
    for at, outcome in outcomes.items():
        codes[at] = CODES[outcome]
    return bytes(codes)
