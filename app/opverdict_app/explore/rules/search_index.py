"""Packs and runs as arrays, so that a search never walks through results one by one."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES
from opverdict_app.explore.rules.matrix import Column, Matrix, MatrixLine
from opverdict_app.runs.rules.outcome_index import IndexedRun, PackIndex, version_dtype_of
from opverdict_app.runs.rules.scores import (
    AWAITED,
    CODES,
    DIRECT,
    DISPUTED,
    EXPANDED,
    Cell,
    count_cases,
    counted_cell,
    kind_of,
    operator_order,
    settled_kinds,
)

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]
Key = TypeVar("Key", bound=Hashable)

_NAMES = {code: outcome.value for outcome, code in CODES.items()}
_SCORED, _ANY_KIND, _ANY_CODE = [DIRECT, EXPANDED], [DIRECT, EXPANDED, DISPUTED], [AWAITED, *_NAMES]
PARTS = {
    "scored": (_SCORED, _ANY_CODE),
    "direct": ([DIRECT], _ANY_CODE),
    "expanded": ([EXPANDED], _ANY_CODE),
    "disputed": ([DISPUTED], _ANY_CODE),
    "failing": (_SCORED, [CODES[outcome] for outcome in FAILURES]),
    "pending": (_ANY_KIND, [AWAITED]),
    **{name: (_ANY_KIND, [code]) for code, name in _NAMES.items()},
}


def settings_of(case: CaseInfo) -> str:
    """Its attributes as people write them: `axes=[0,1], mode=cubic`."""
    return (case.attributes or "")[1:-1].replace('":', "=").replace(',"', ", ").replace('"', "")


class Catalogue:
    """What searches ask of a pack. Each part is built when it is first needed."""

    def __init__(self, cases: Sequence[CaseInfo]) -> None:
        self.cases = cases

    def _by(self, keys_of: Callable[[CaseInfo], Iterable[Key]]) -> dict[Key, Positions]:
        found: defaultdict[Key, list[int]] = defaultdict(list)
        for at, case in enumerate(self.cases):
            for key in keys_of(case):
                found[key].append(at)
        return {key: np.array(positions, np.intp) for key, positions in found.items()}

    @cached_property
    def subjects(self) -> dict[str, Positions]:
        return self._by(lambda case: case.subjects)

    @cached_property
    def implicated(self) -> dict[str, Positions]:
        return self._by(lambda case: case.implicated)

    @cached_property
    def operators(self) -> dict[str, Positions]:
        return self._by(lambda case: case.operators)

    @cached_property
    def dtypes(self) -> dict[str, Positions]:
        return self._by(lambda case: filter(None, {*case.dtypes, case.dtype}))

    @cached_property
    def opsets(self) -> dict[int, Positions]:
        return self._by(lambda case: [case.opset] if case.opset else [])

    @cached_property
    def versions(self) -> dict[tuple[str, int], Positions]:
        """Of single nodes of the default domain."""
        return self._by(
            lambda case: [
                (name, place.version)
                for name in case.subjects
                if "." not in name and (place := version_dtype_of(case))
            ]
        )

    @cached_property
    def settings(self) -> dict[str, Positions]:
        """By the case-folded text of the attributes."""
        return self._by(lambda case: [settings_of(case).casefold()])

    @cached_property
    def names(self) -> list[str]:
        """Case-folded. One that is so already is shared with the pack."""
        return [case.name if (low := case.name.casefold()) == case.name else low for case in self.cases]

    @cached_property
    def name_hashes(self) -> NDArray[np.int64]:
        return np.array([hash(case.name) for case in self.cases], np.int64)

    @cached_property
    def expanded(self) -> Mask:
        return np.array([case.expanded for case in self.cases], bool)

    @cached_property
    def disputed(self) -> Mask:
        return np.array([bool(case.disputed) for case in self.cases], bool)

    @cached_property
    def kinds(self) -> Positions:
        return np.array([kind_of(case) for case in self.cases], np.intp)

    @cached_property
    def rows(self) -> tuple[Positions, Positions]:
        """Each pair of a case and an operator under test: the position, and the number among `subjects`."""
        members = list(self.subjects.values())
        numbers = np.repeat(np.arange(len(members)), [len(each) for each in members])
        return np.concatenate([np.empty(0, np.intp), *members]), numbers

    def mask(self, groups: Iterable[Positions | Sequence[int]]) -> Mask:
        mask = np.zeros(len(self.cases), bool)
        for positions in groups:
            mask[positions] = True
        return mask


_catalogues: WeakKeyDictionary[PackIndex, Catalogue] = WeakKeyDictionary()


def catalogue_of(index: PackIndex) -> Catalogue:
    return _catalogues.setdefault(index, Catalogue(index.cases))


@dataclass(frozen=True)
class Messages:
    """A run's messages: each once, case-folded, the empty one first, and each position's number."""

    texts: Sequence[str]
    numbers: NDArray[np.int32]

    @cached_property
    def size(self) -> int:
        """In bytes, roughly."""
        return sum(len(text) + 60 for text in self.texts) + self.numbers.nbytes

    def at(self, position: int) -> str:
        return self.texts[int(self.numbers[position])]

    def containing(self, words: Sequence[str]) -> Mask:
        return containing(self.texts, words)[self.numbers]


def containing(texts: Sequence[str], words: Sequence[str]) -> Mask:
    found = np.zeros(len(texts), bool)
    for word in words:
        found |= np.array([word in text for text in texts], bool)
    return found


class Grid:
    """Cases by runs. A line is one case name, in every pack that has it; lines are in the packs' order."""

    def __init__(self, runs: Sequence[IndexedRun]) -> None:
        self.runs = runs
        self.packs = {indexed.index: catalogue_of(indexed.index) for indexed in runs}
        self.lines = _align(self.packs)  # by pack and position
        self.size = max((int(lines.max(initial=-1)) + 1 for lines in self.lines.values()), default=0)
        self.codes = np.zeros((len(runs), self.size), np.uint8)
        for column, indexed in zip(self.codes, runs, strict=True):
            column[self.lines[indexed.index]] = np.frombuffer(indexed.codes, np.uint8)

    def where(self, test: Callable[[PackIndex, Catalogue], Mask]) -> Mask:
        """The lines whose case passes the test in any pack."""
        found = np.zeros(self.size, bool)
        for index, catalogue in self.packs.items():
            found[self.lines[index][test(index, catalogue)]] = True
        return found

    def spread(self, column: int, by_position: Mask) -> Mask:
        found = np.zeros(self.size, bool)
        found[self.lines[self.runs[column].index]] = by_position
        return found

    def scored(self, column: int) -> Mask:
        return self.part(column, "scored")

    def part(self, column: int, word: str) -> Mask:
        """The lines that `Cell.size` counts in that column under one kind or outcome."""
        indexed = self.runs[column]
        codes = np.frombuffer(indexed.codes, np.uint8)
        kinds = settled_kinds(self.packs[indexed.index].kinds, codes)
        wanted_kinds, wanted_codes = PARTS[word]
        return self.spread(column, np.isin(kinds, wanted_kinds) & np.isin(codes, wanted_codes))

    def in_rows(self, operators: Iterable[str]) -> Mask:
        """The lines that those rows of the matrix count."""
        names = set(operators)
        return self.where(
            lambda _, pack: pack.mask(map(pack.subjects.__getitem__, names & pack.subjects.keys()))
        )

    def positions(self, column: int, lines: Sequence[int]) -> list[int | None]:
        """In that column's pack; None where the run lacks the case."""
        known = self.lines[self.runs[column].index]
        inverse = np.full(self.size, -1)
        inverse[known] = np.arange(len(known))
        inverse[self.codes[column] == 0] = -1
        return [at if at >= 0 else None for at in inverse[np.array(lines, np.intp)].tolist()]

    def cases(self, lines: Sequence[int]) -> list[CaseInfo]:
        """As the last pack that has each gives it."""
        found: dict[int, CaseInfo] = {}
        for index, known in self.lines.items():
            held = np.flatnonzero(np.isin(known, lines))
            found.update(zip(known[held].tolist(), map(index.cases.__getitem__, held.tolist()), strict=True))
        return [found[line] for line in lines]

    def totals(self, chosen: Mask) -> list[Cell]:
        return [_total(each, self.packs[each.index], chosen[self.lines[each.index]]) for each in self.runs]

    def matrix(self, chosen: Mask) -> Matrix:
        """Whose cells count the chosen lines alone."""
        counted = [_count(each, self.packs[each.index], chosen[self.lines[each.index]]) for each in self.runs]
        nothing = counted_cell(*count_cases([], []))
        rows = [
            MatrixLine(name, [cells.get(name, nothing) for cells in counted])
            for name in sorted({name for cells in counted for name in cells}, key=operator_order)
        ]
        return Matrix(list(map(Column, (each.run for each in self.runs), self.totals(chosen))), rows)


def _align(packs: Mapping[PackIndex, Catalogue]) -> dict[PackIndex, Positions]:
    if len(packs) < 2:
        return {index: np.arange(len(index.cases)) for index in packs}
    hashes = np.concatenate([catalogue.name_hashes for catalogue in packs.values()])
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    lines = np.argsort(np.argsort(first))[inverse]
    ends = np.cumsum([len(index.cases) for index in packs])
    return dict(zip(packs, np.split(lines, ends[:-1]), strict=True))


def _total(indexed: IndexedRun, catalogue: Catalogue, chosen: Mask) -> Cell:
    codes = np.frombuffer(indexed.codes, np.uint8)
    return counted_cell(*count_cases(catalogue.kinds[chosen], codes[chosen]))


def _count(indexed: IndexedRun, catalogue: Catalogue, chosen: Mask) -> dict[str, Cell]:
    names, (positions, numbers) = catalogue.subjects, catalogue.rows
    kept = chosen[positions]
    positions, codes = positions[kept], np.frombuffer(indexed.codes, np.uint8)
    counted = count_cases(catalogue.kinds[positions], codes[positions], numbers[kept], len(names))
    return {name: counted_cell(counts) for name, counts in zip(names, counted, strict=True) if any(counts)}
