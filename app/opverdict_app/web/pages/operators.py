"""One operator's cases on each backend."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES, Outcome, Result
from opverdict.core.text import printable
from opverdict_app.rules.matrix import Cell, cell_of
from opverdict_app.rules.records import Run
from opverdict_app.rules.summary import summarise
from opverdict_app.store.overview import planned_positions
from opverdict_app.store.packs import cases_of
from opverdict_app.store.results import verdicts_of
from opverdict_app.web.lookups import choose_columns
from opverdict_app.web.parameters import ColumnIds, PageNumber, Store, Text, paginate
from opverdict_app.web.rendering import render

router = APIRouter()

_PAGE_SIZE = 250
_KINDS = ("direct", "expanded", "disputed", "supporting")


@dataclass(frozen=True)
class CaseRow:
    case: CaseInfo
    is_supporting: bool  # the operator only serves another in this case
    # By run id. None: the run has the case, but no result for it.
    results: dict[int, Result | None] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        if self.is_supporting:
            return "supporting"
        return "disputed" if self.case.disputed else "expanded" if self.case.expanded else "direct"

    @property
    def order(self) -> tuple[int, bool, bool, str]:
        """Within each kind, failures first and cases that pass everywhere last."""
        outcomes = {result.outcome for result in self.results.values() if result}
        return _KINDS.index(self.kind), not outcomes & FAILURES, outcomes <= {Outcome.PASS}, self.case.name

    def messages(self, runs: Sequence[Run]) -> list[tuple[Result, list[str]]]:
        """Each distinct message once, with the backends that gave it."""
        groups: dict[tuple[Outcome, str], tuple[Result, list[str]]] = {}
        for run in runs:
            if (result := self.results.get(run.id)) and result.message:
                groups.setdefault((result.outcome, result.message), (result, []))[1].append(run.backend)
        return list(groups.values())


def _case_rows(connection: Connection, runs: Sequence[Run], operator: str) -> list[CaseRow]:
    rows: dict[str, CaseRow] = {}
    planned = planned_positions(connection, runs)
    for run in runs:
        infos = cases_of(connection, run.pack_digest)
        awaited = [(infos[at], None) for at in planned.get(run.id, ()) if operator in infos[at].operators]
        for case, result in (*awaited, *verdicts_of(connection, run, operator=operator)):
            rows.setdefault(case.name, CaseRow(case, operator in case.supporting)).results[run.id] = result
    return sorted(rows.values(), key=lambda row: row.order)


def _total(rows: Sequence[CaseRow], run: Run) -> Cell:
    own = [(row.case, row.results[run.id]) for row in rows if run.id in row.results and not row.is_supporting]
    recorded = summarise((case, result.outcome) for case, result in own if result)
    return cell_of(recorded.total, summarise((case, Outcome.SKIPPED) for case, _ in own).total)


@router.get("/operators/{name:path}")
def operator_page(
    request: Request, database: Store, name: str, suite: Text = "", ids: ColumnIds = (), page: PageNumber = 1
) -> HTMLResponse:
    with database.read() as connection:
        columns = choose_columns(connection, suite, ids)
        rows = _case_rows(connection, columns.runs, name)
    # Runs that were asked for by id may well have left an operator untested.
    if not rows and not ids:
        where = f"the latest runs of {columns.suite}" if columns.suite else "any run"
        raise HTTPException(404, f"No case in {where} tests an operator named {printable(name)}.")
    return render(
        request,
        "operator.html",
        name=printable(name),
        columns=columns,
        ids=ids,
        totals=[_total(rows, run) for run in columns.runs],
        kinds=Counter(row.kind for row in rows),
        page=paginate(rows, page, _PAGE_SIZE),
        live=any(run.is_active for run in columns.runs),
    )
