"""The cases of one operator that a request asks for, for its page and its download alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

import numpy as np
from fastapi import Depends, Query
from sqlalchemy import Connection

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES, Outcome, Result, is_counted
from opverdict_app.explore.lookups import CaseKind, Sliced, SupportRuns, choose_support_runs, require_operator
from opverdict_app.explore.rules.accuracy import ErrorGroup, errors_by_dtype
from opverdict_app.explore.rules.search import Matcher
from opverdict_app.explore.rules.search_index import Grid, Messages, settings_of
from opverdict_app.explore.searching import Only, Searched, in_parts
from opverdict_app.explore.specification import specification
from opverdict_app.explore.store import error_sizes, flaky_positions, messages_of
from opverdict_app.runs.api import Focused
from opverdict_app.runs.results import results_of
from opverdict_app.runs.rules.errors import gravity
from opverdict_app.runs.rules.outcome_index import IndexedRun, PackIndex, version_dtype_of
from opverdict_app.runs.rules.run import Run, Verdict
from opverdict_app.runs.rules.scores import ABSENT, AWAITED, CODES, Cell
from opverdict_app.web.parameters import BlankIsNone, ColumnIds, Text
from opverdict_app.web.rendering import published_runs

_KINDS = ("direct", "expanded", "disputed", "supporting", "graph")

Shown = Annotated[
    Outcome | Literal["failing", "pending", "disputed", "unplaced"] | None, Query(), BlankIsNone
]


@dataclass
class CaseEntry:
    """A case in one run."""

    run: Run
    position: int
    case: CaseInfo
    outcome: Outcome | None  # None until it has run
    result: Result | None = None  # read only for the page that is shown

    @property
    def code(self) -> int:
        return CODES[self.outcome] if self.outcome else AWAITED

    @property
    def is_failing(self) -> bool:
        return self.outcome in FAILURES and is_counted(self.case, self.outcome)


@dataclass(frozen=True)
class CaseRow:
    suite: str
    case: CaseInfo
    is_supporting: bool  # the operator only serves another in this case
    entries: dict[int, CaseEntry] = field(default_factory=dict)  # by column

    @property
    def kind(self) -> str:
        if self.is_supporting:
            return "graph" if self.case.is_graph else "supporting"
        if self.case.disputed and not self.is_failing:
            return "disputed"
        return "expanded" if self.case.expanded else "direct"

    @property
    def is_failing(self) -> bool:
        """In a way that counts, on some backend."""
        return any(entry.is_failing for entry in self.entries.values())

    @property
    def settings(self) -> str:
        return settings_of(self.case)

    @property
    def outcomes(self) -> set[Outcome]:
        return {entry.outcome for entry in self.entries.values() if entry.outcome}

    @property
    def gravest(self) -> CaseEntry | None:
        """Where the case's name leads: the first failure, inexact result or other that does not pass."""
        ran = (entry for entry in self.entries.values() if entry.outcome)
        return min(
            ran,
            key=lambda e: (
                e.outcome not in FAILURES,
                e.outcome is not Outcome.INEXACT,
                e.outcome is Outcome.PASS,
            ),
            default=None,
        )

    def order(self, sizes: Mapping[int, Mapping[int, Result]]) -> tuple[object, ...]:
        """Within each kind, the gravest failures first and cases that pass everywhere last."""
        measured = ((e.case, sizes[e.run.id].get(e.position)) for e in self.entries.values())
        worst = min(gravity(result and Verdict(case, result)) for case, result in measured)
        return _KINDS.index(self.kind), worst, self.outcomes <= {Outcome.PASS}, self.case.name

    def messages(self) -> list[tuple[Result, list[str]]]:
        """Each distinct message once, with the backends that gave it."""
        groups: dict[tuple[Outcome, str], tuple[Result, list[str]]] = {}
        for entry in self.entries.values():
            if (result := entry.result) and result.message:
                groups.setdefault((result.outcome, result.message), (result, []))[1].append(entry.run.backend)
        return list(groups.values())


def _case_rows(backends: Sequence[Sequence[IndexedRun]], operator: str) -> list[CaseRow]:
    rows: dict[tuple[object, ...], CaseRow] = {}
    for column, runs in enumerate(backends):
        for indexed in runs:
            for at in filter(indexed.has, indexed.index.mentions.get(operator, ())):
                case = indexed.index.cases[at]
                # From one pack to the next, a case may keep its name and move to another cell.
                key = (
                    indexed.run.suite,
                    case.name,
                    case.version,
                    case.dtype,
                    case.disputed,
                    case.has_readings,
                )
                if key not in rows:
                    rows[key] = CaseRow(indexed.run.suite, case, operator in case.supporting)
                rows[key].entries[column] = CaseEntry(indexed.run, at, case, indexed.outcome(at))
    return list(rows.values())


def read_results(connection: Connection, rows: Sequence[CaseRow]) -> None:
    by_run: dict[int, dict[int, CaseEntry]] = {}
    for row in rows:
        for entry in row.entries.values():
            by_run.setdefault(entry.run.id, {})[entry.position] = entry
    for run_id, entries in by_run.items():
        for at, result in results_of(connection, run_id, entries.keys()).items():
            entries[at].result = result


def _matcher(connection: Connection, evidence: SupportRuns, rows: Sequence[CaseRow]) -> Matcher:
    """Its lines are the rows, and each of its columns is a backend with all its suites."""
    columns = [[row.entries.get(column) for row in rows] for column in range(len(evidence.backends))]
    ids = [indexed.run.id for indexed in evidence.indexed]

    def messages() -> list[Messages]:
        said = dict(zip(ids, messages_of(connection, evidence.indexed), strict=True))
        texts = [[said[e.run.id].at(e.position) if e else "" for e in column] for column in columns]
        return [Messages(each, np.arange(len(rows), dtype=np.int32)) for each in texts]

    def flaky() -> list[list[int]]:
        marked = dict(zip(ids, map(set, flaky_positions(connection, ids)), strict=True))
        return [[at for at, e in enumerate(c) if e and e.position in marked[e.run.id]] for c in columns]

    index = PackIndex([row.case for row in rows])
    codes = (bytes(entry.code if entry else ABSENT for entry in column) for column in columns)
    grid = Grid(
        [IndexedRun(runs[0].run, index, each) for runs, each in zip(evidence.backends, codes, strict=True)]
    )
    roles = {f"#{each.run.id}": column for column, runs in enumerate(evidence.backends) for each in runs}
    return Matcher(grid, messages, flaky, specification, roles, shows_attributes=True)


class OperatorCases(NamedTuple):
    operator: str
    evidence: SupportRuns
    every: list[CaseRow]
    rows: list[CaseRow]  # those that were asked for, the gravest first
    totals: list[Cell]  # of those, by column
    errors: list[ErrorGroup]


@dataclass
class CasesRequest:
    focus: Focused
    search: Searched
    asked: Sliced
    ids: ColumnIds = ()
    backend: Text = ""
    suite: Text = ""
    outcome: Shown = None
    kind: CaseKind = None
    only: Only = ()
    plotted: Annotated[
        Text, Query(description="Only the cases whose errors are plotted under this dtype.")
    ] = ""

    @property
    def narrowing(self) -> dict[str, object]:
        """The parameters that choose among the cases of a slice, as far as they are given."""
        given = {name: getattr(self, name) for name in ("suite", "outcome", "kind", "only", "plotted")}
        return {name: value for name, value in {"q": self.search and self.search.q, **given}.items() if value}

    def find(self, connection: Connection, operator: str) -> OperatorCases:
        published, wanted = published_runs(self.search.request), self.asked.resolve()
        evidence = choose_support_runs(connection, self.focus, self.backend, self.ids, published)
        operator = require_operator(operator, evidence)
        sizes = error_sizes(connection, evidence.indexed, operator)
        errors = errors_by_dtype(operator, evidence.backends, sizes, wanted)
        every = _case_rows(evidence.backends, operator)
        matcher = _matcher(connection, evidence, every)
        is_own = np.array([not row.is_supporting for row in every], bool)
        chosen = self.search.select(matcher)
        chosen &= np.array([self._admits(row) and wanted.admits(operator, row.case) for row in every], bool)
        if self.only:
            chosen &= is_own & in_parts(self.search.request, matcher.grid, self.only)
        if self.plotted:
            drawn = {(e.run, e.case) for group in errors if group.dtype == self.plotted for e in group.errors}
            places = ({(entry.run.id, row.case.name) for entry in row.entries.values()} for row in every)
            chosen &= np.array([bool(drawn & each) for each in places], bool)
        rows = sorted((every[at] for at in np.flatnonzero(chosen).tolist()), key=lambda row: row.order(sizes))
        return OperatorCases(operator, evidence, every, rows, matcher.grid.totals(chosen & is_own), errors)

    def _admits(self, row: CaseRow) -> bool:
        kinds = ("direct", "expanded") if self.kind == "scored" else (self.kind,)
        if self.suite not in ("", row.suite) or (self.kind and row.kind not in kinds):
            return False
        match self.outcome:
            case "failing":
                return row.is_failing
            case "pending":
                return any(entry.outcome is None for entry in row.entries.values())
            case "disputed":
                return bool(row.case.disputed)
            case "unplaced":
                return not row.is_supporting and not version_dtype_of(row.case)
        return self.outcome is None or self.outcome in row.outcomes


WantedCases = Annotated[CasesRequest, Depends()]
