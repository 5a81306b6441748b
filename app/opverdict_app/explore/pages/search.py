"""The cases that a search chooses, and the choice of runs to show as columns."""

from dataclasses import replace
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.explore.lookups import Sliced, choose_columns
from opverdict_app.explore.rules.matrix import distinctions
from opverdict_app.explore.searching import Part, Searched
from opverdict_app.explore.standings import ranked
from opverdict_app.explore.store import backends_with_runs
from opverdict_app.runs.api import Focused, require_runs
from opverdict_app.runs.store import choices_of, count_runs, list_runs
from opverdict_app.web.paging import Page, PageNumber, Pager, paginate
from opverdict_app.web.parameters import MAX_COLUMNS, ColumnIds, Store, Text
from opverdict_app.web.rendering import render

router = APIRouter()

_CASES_PER_PAGE = 50
_RUNS_PER_PAGE = 50
_CHOOSER = (
    "run",
    "suite",
    "backend",
    "project",
    "branch",
    "page",
)  # other parameters are only passed on


@router.get("/search")
def search_page(
    request: Request,
    database: Store,
    focus: Focused,
    search: Searched,
    part: Part,
    asked: Sliced,
    suite: Text = "",
    ids: ColumnIds = (),
    operator: Text = "",
    page: PageNumber = 1,
) -> HTMLResponse:
    with database.read() as connection:
        columns = choose_columns(connection, focus, suite, ids)
        if not ids:
            columns = replace(columns, runs=ranked(connection, columns.runs))
        found = part.find(connection, columns.runs, search, asked, operator)
        lines = paginate(found.lines, page, _CASES_PER_PAGE)
        shown = found.read(connection, lines.items)
    # The columns that were asked about come first, since a phone shows only the first few.
    wanted = [*search.named, *(run_id for run_id, _ in part.words), *(run.id for run in columns.runs)]
    order = sorted(range(len(columns.runs)), key=lambda at: wanted.index(columns.runs[at].id))
    columns = replace(columns, runs=[columns.runs[at] for at in order])
    totals = found.grid.totals(found.chosen)
    return render(
        request,
        "explore/search.html",
        status_code=search.status,
        columns=columns,
        focus=focus,
        ids=ids,
        distinctions=distinctions(columns.runs),
        totals=[totals[at] for at in order],
        searched=search,
        asked=asked,
        operator=operator,
        part=part,
        page=Page([line._replace(results=[line.results[at] for at in order]) for line in shown], lines.pager),
        live=any(run.is_active for run in columns.runs),
    )


@router.get("/columns")
def columns_page(
    request: Request,
    database: Store,
    focus: Focused,
    suite: Text = "",
    backend: Text = "",
    ids: ColumnIds = (),
    view: Literal["matrix", "search"] = "matrix",
    page: PageNumber = 1,
) -> HTMLResponse:
    wanted = {"backend": backend, "suite": suite, **focus.parameters}
    with database.read() as connection:
        chosen = require_runs(connection, list(dict.fromkeys(ids)))
        total = count_runs(connection, **wanted)
        pager = Pager.at(page, _RUNS_PER_PAGE, total)
        listed = list_runs(connection, limit=pager.size, offset=pager.start, **wanted)
        choices, backends = choices_of(connection, focus), backends_with_runs(connection)
    branches = {run.branch or "" for run in listed}.union(*choices.branches.values())
    others = [run for run in listed if run.id not in ids]
    return render(
        request,
        "explore/columns.html",
        chosen=chosen,
        others=others,
        distinctions=distinctions([*chosen, *others], with_suites=False),
        filters=[
            ("suite", suite, sorted(choices.suites)),
            ("backend", backend, backends),
            ("project", focus.project, sorted({*choices.branches, focus.project} - {""})),
            ("branch", focus.branch, sorted({*branches, focus.branch} - {""})),
        ],
        view=view,
        kept=[(name, value) for name, value in request.query_params.multi_items() if name not in _CHOOSER],
        pager=pager,
        most=MAX_COLUMNS,
    )
