"""One operator on each backend: its support table, its errors and its cases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES, Outcome, Result, is_counted
from opverdict_app.explore.lookups import CaseKind, Sliced, choose_support_runs, require_operator
from opverdict_app.explore.rules.accuracy import errors_by_dtype
from opverdict_app.explore.rules.support import support_table
from opverdict_app.explore.store import error_sizes
from opverdict_app.runs.api import Focused
from opverdict_app.runs.results import results_of
from opverdict_app.runs.rules.errors import gravity
from opverdict_app.runs.rules.outcome_index import IndexedRun, version_dtype_of
from opverdict_app.runs.rules.run import Run, Verdict
from opverdict_app.runs.rules.scores import Cell, cell_of, summarise
from opverdict_app.runs.store import choices_of
from opverdict_app.web.charts import ShareAxis
from opverdict_app.web.paging import PageNumber, paginate
from opverdict_app.web.parameters import BlankIsNone, ColumnIds, Store, Text
from opverdict_app.web.rendering import published_runs, render

router = APIRouter()

_PAGE_SIZE = 100
_KINDS = ("direct", "expanded", "disputed", "supporting", "graph")

Shown = Annotated[Outcome | Literal["failing", "disputed", "unplaced"] | None, Query(), BlankIsNone]


@dataclass
class CaseEntry:
    """A case in one run."""

    run: Run
    position: int
    case: CaseInfo
    outcome: Outcome | None  # None until it has run
    result: Result | None = None  # read only for the page that is shown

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
        """The attributes as people write them: `axes=[0,1], mode=cubic`."""
        return (self.case.attributes or "")[1:-1].replace('":', "=").replace(',"', ", ").replace('"', "")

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

    def matches(self, suite: str, text: str, shown: Shown) -> bool:
        case = self.case
        searched = f"{case.name}\n{self.settings}".casefold()
        if suite not in ("", self.suite) or not all(word in searched for word in text.casefold().split()):
            return False
        if shown == "failing":
            return self.is_failing
        if shown == "unplaced":
            return not self.is_supporting and not version_dtype_of(case)
        return bool(case.disputed) if shown == "disputed" else shown is None or shown in self.outcomes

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
                key = (indexed.run.suite, case.name, case.version, case.dtype, case.disputed)
                if key not in rows:
                    rows[key] = CaseRow(indexed.run.suite, case, operator in case.supporting)
                rows[key].entries[column] = CaseEntry(indexed.run, at, case, indexed.outcome(at))
    return list(rows.values())


def _read_results(connection: Connection, rows: Sequence[CaseRow]) -> None:
    by_run: dict[int, dict[int, CaseEntry]] = {}
    for row in rows:
        for entry in row.entries.values():
            by_run.setdefault(entry.run.id, {})[entry.position] = entry
    for run_id, entries in by_run.items():
        for at, result in results_of(connection, run_id, entries.keys()).items():
            entries[at].result = result


def _total(rows: Sequence[CaseRow], column: int) -> Cell:
    own = [row.entries[column] for row in rows if column in row.entries and not row.is_supporting]
    recorded = summarise((entry.case, entry.outcome) for entry in own if entry.outcome)
    planned = summarise((entry.case, entry.outcome or Outcome.SKIPPED) for entry in own)
    return cell_of(recorded.total, planned.total)


@router.get("/operators/{name:path}")
def operator_page(
    request: Request,
    database: Store,
    focus: Focused,
    name: str,
    asked: Sliced,
    ids: ColumnIds = (),
    backend: Text = "",
    suite: Text = "",
    q: Text = "",
    outcome: Shown = None,
    kind: CaseKind = None,
    page: PageNumber = 1,
) -> HTMLResponse:
    wanted = asked.resolve()
    with database.read() as connection:
        evidence = choose_support_runs(connection, focus, backend, ids, published_runs(request))
        name = require_operator(name, evidence)
        every = _case_rows(evidence.backends, name)
        rows = [row for row in every if row.matches(suite, q, outcome) and wanted.admits(name, row.case)]
        if kind:  # with `run` and `suite`, the cases of one cell of the matrix
            rows = [
                row for row in rows if row.kind in (("direct", "expanded") if kind == "scored" else (kind,))
            ]
        sizes = error_sizes(connection, evidence.indexed, name)
        shown = paginate(sorted(rows, key=lambda row: row.order(sizes)), page, _PAGE_SIZE)
        _read_results(connection, shown.items)
        choices = choices_of(connection, focus)
    errors = errors_by_dtype(name, evidence.backends, sizes, wanted)
    runs = [indexed.run for indexed in evidence.indexed]
    return render(
        request,
        "explore/operator.html",
        name=name,
        focus=focus,
        choices=choices,
        rivals=choices.rivals(runs, by_suite=False) if evidence.is_default else {},
        table=support_table(name, evidence.backends, wanted),
        errors=errors,
        error_axis=ShareAxis.holding(each.error_share for group in errors for each in group.errors),
        wanted=wanted,
        is_default=evidence.is_default,
        ids=ids,
        backend=backend,
        suite=suite,
        suites=sorted({row.suite for row in every}),
        q=q,
        outcome=outcome,
        only_kind=kind,
        case_count=len(every),
        totals=[_total(rows, column) for column in range(len(evidence.backends))],
        kinds=Counter(row.kind for row in rows),
        page=shown,
        live=any(run.is_active for run in runs),
    )
