"""An operator's support table, dtypes by versions for each backend, and slices of the matrix."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from opverdict.core.case import CaseInfo
from opverdict_app.explore.rules.matrix import Column, Matrix, MatrixLine
from opverdict_app.explore.rules.specification import Specification, Version, in_dtype_order
from opverdict_app.runs.rules.outcome_index import (
    CaseGroup,
    IndexedRun,
    PackIndex,
    VersionDtype,
    version_dtype_of,
)
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.rules.scores import Cell, Status, operator_order, sum_of

_FIRST_SHOWN_OPSET = 7  # no runtime in use loads older models, so older versions show only where measured
_NOTHING = sum_of(())


@dataclass(frozen=True)
class Slice:
    """A dtype, an opset or both. An opset stands for each operator's version that is in force at it."""

    specification: Specification
    dtype: str | None = None
    opset: int | None = None

    def __bool__(self) -> bool:
        return bool(self.dtype or self.opset)

    def contains(self, version: Version, dtype: str) -> bool:
        return self.dtype in (None, dtype) and (self.opset is None or version.covers(self.opset))

    def places(self, operator: str, among: Iterable[VersionDtype | None]) -> list[VersionDtype]:
        places = [place for place in among if place and self.dtype in (None, place.dtype)]
        if self.opset is None:
            return places
        versions = self.specification.versions(operator, {place.version for place in places})
        in_force = {version.since for version in versions if version.covers(self.opset)}
        return [place for place in places if place.version in in_force]

    def admits(self, operator: str, case: CaseInfo) -> bool:
        return not self or (
            operator in case.subjects and bool(self.places(operator, [version_dtype_of(case)]))
        )

    def is_allowed(self, operator: str) -> bool:
        versions = self.specification.operators.get(operator, ())
        return any(self.contains(version, dtype) for version in versions for dtype in version.dtypes or ())


@dataclass(frozen=True)
class SupportCell:
    version: Version
    dtype: str
    cases: Cell

    @property
    def status(self) -> Status:
        status = self.cases.status
        is_ruled_out = status is Status.UNTESTED and not self.version.allows(self.dtype)
        return Status.NOT_ALLOWED if is_ruled_out else status


@dataclass(frozen=True)
class BackendSupport:
    runs: Sequence[Run]  # of one backend, and each of another suite
    rows: dict[str, list[SupportCell]]  # by dtype, in the order of the table's versions
    unplaced: Cell  # models of several nodes, and expanded cases

    @property
    def backend(self) -> str:
        return self.runs[0].backend

    def failing_beside(self, cell: SupportCell) -> list[SupportCell]:
        """In its row or column. Runtimes share kernels among those, so they cast doubt on a few passes."""
        column = [each for row in self.rows.values() for each in row if each.version == cell.version]
        beside = [each for each in (*self.rows[cell.dtype], *column) if each is not cell]
        return [each for each in beside if each.status is Status.FAILING]

    def cells(self, wanted: Slice) -> list[SupportCell]:
        return [
            cell for row in self.rows.values() for cell in row if wanted.contains(cell.version, cell.dtype)
        ]


@dataclass(frozen=True)
class SupportTable:
    operator: str
    versions: list[Version]
    backends: list[BackendSupport]


def support_table(operator: str, backends: Sequence[Sequence[IndexedRun]], wanted: Slice) -> SupportTable:
    """The whole table, and whatever the slice asks about beyond it, so that each question has an answer."""
    measured = [_measure(operator, runs) for runs in backends]
    places = {place for cells in measured for place in cells if place}
    tested = {place.version for place in places}
    versions = [
        version
        for version in wanted.specification.versions(operator, tested)
        if version.until >= _FIRST_SHOWN_OPSET
        or version.since in tested
        or "." in operator  # other domains count their opsets apart
        or version.covers(wanted.opset or 0)
    ]
    dtypes = {place.dtype for place in places}.union(*(version.dtypes or () for version in versions))
    if wanted.dtype and versions:
        dtypes.add(wanted.dtype)
    supports = []
    for runs, cells in zip(backends, measured, strict=True):
        rows = {
            dtype: [
                SupportCell(each, dtype, cells.get(VersionDtype(each.since, dtype), _NOTHING))
                for each in versions
            ]
            for dtype in in_dtype_order(dtypes)
        }
        supports.append(BackendSupport([indexed.run for indexed in runs], rows, cells.get(None, _NOTHING)))
    return SupportTable(operator, versions, supports)


def _measure(operator: str, runs: Sequence[IndexedRun]) -> dict[VersionDtype | None, Cell]:
    found: defaultdict[VersionDtype | None, list[Cell]] = defaultdict(list)
    for indexed in runs:
        for place, group in indexed.index.groups.get(operator, {}).items():
            if not (cell := indexed.cell(group)).is_empty:
                found[place].append(cell)
    return {place: sum_of(cells) for place, cells in found.items()}


def slice_matrix(runs: Sequence[IndexedRun], wanted: Slice) -> Matrix:
    """A row for each operator that the slice has cases of, or that ONNX allows in it."""
    sliced = {index: _slice_pack(index, wanted) for index in {indexed.index for indexed in runs}}
    rows = []
    for name in sorted(wanted.specification.beside(sliced.values()), key=operator_order):
        if wanted.opset and "." in name:
            continue  # the opset is that of the default domain
        groups = [sliced[indexed.index].get(name) for indexed in runs]
        cells = [
            indexed.cell(group) if group else _NOTHING for indexed, group in zip(runs, groups, strict=True)
        ]
        if not all(cell.is_empty for cell in cells) or wanted.is_allowed(name):
            rows.append(MatrixLine(name, cells))
    columns = [
        Column(indexed.run, sum_of([row.cells[at] for row in rows])) for at, indexed in enumerate(runs)
    ]
    return Matrix(columns, rows)


def _slice_pack(index: PackIndex, wanted: Slice) -> Mapping[str, CaseGroup]:
    return {
        operator: CaseGroup.of(groups[place] for place in wanted.places(operator, groups))
        for operator, groups in index.groups.items()
    }
