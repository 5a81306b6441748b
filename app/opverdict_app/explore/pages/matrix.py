"""The front page: operators by backends."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from opverdict_app.checks.store import demo_checks
from opverdict_app.explore.lookups import Sliced, choose_columns
from opverdict_app.explore.rules.matrix import MatrixLine, Show, distinctions, suggest_diff
from opverdict_app.explore.rules.specification import DTYPES
from opverdict_app.explore.searching import Searched, search_matrix
from opverdict_app.explore.standings import standings_of
from opverdict_app.runs.api import Focused
from opverdict_app.runs.counts import Counted, found_at, listed_at, run_cases
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.rules.scores import Cell, sum_of
from opverdict_app.runs.store import latest_runs
from opverdict_app.web.parameters import ColumnIds, Text, TheService
from opverdict_app.web.rendering import link, operator_path, published_runs, render

router = APIRouter()

_NEWS_FOR = timedelta(days=3)  # or a mistyped backend would be pointed out for ever
_HOLE, _RUN_HOLE = "\0?", 10**30  # stand for an address that has a query, and for a run's id
_MOST_DRAWN = 20_000
_drawn: dict[Hashable, str] = {}  # cells with those holes, which show nothing but their counts


def _is_news(run: Run) -> bool:
    return run.is_whole and datetime.now(UTC) - run.created_at < _NEWS_FOR


@router.get("/")
def matrix_page(
    request: Request,
    service: TheService,
    focus: Focused,
    asked: Sliced,
    search: Searched,
    suite: Text = "",
    ids: ColumnIds = (),
    show: Show = "all",
) -> HTMLResponse:
    with service.database.read() as connection:
        columns = choose_columns(connection, focus, suite, ids)
        latest = latest_runs(connection, focus, columns.suite) if columns.suite and not ids else []
        standings, is_copy = None, bool(published_runs(request))
        if is_copy or not ids:
            standings = standings_of(connection, columns.runs, service.config.backends, is_brief=not is_copy)
        if standings and not ids:
            columns = replace(columns, runs=[each.run for each in standings])
        matrix, rows, matching, found = search_matrix(connection, columns.runs, search, asked, show)
        demo = demo_checks(connection)
    shown = {run.id: run for run in columns.runs}
    others = [run for run in latest if run.id not in shown]
    # Counts name their runs, so that a newer run does not change what an old link lists.
    terms = {"q": search.q if search else "", "dtype": asked.dtype, "opset": asked.opset, **focus.parameters}
    matches = link("/search", run=list(shown), **terms)
    in_rows = link("/search", run=list(shown), **terms, rows=show)
    totals = [
        found_at(in_rows, each.run.id, each.total) if found else run_cases(each.run, each.total)
        for each in matrix.columns
    ]
    return render(
        request,
        "explore/matrix.html",
        status_code=search.status,
        columns=columns,
        focus=focus,
        distinctions=distinctions(columns.runs),
        ids=ids,
        standings=standings,
        matrix=matrix,
        rows=rows,
        matching=matching,
        is_narrowed=found is not None,
        matches=matches,
        totals=totals,
        everywhere=sum_of([each.total for each in matrix.columns]),
        searched=search,
        q=search.q if search else "",
        show=show,
        asked=asked,
        latest_opset=asked.resolve().specification.latest_opset if asked else None,
        suggested=suggest_diff(columns.runs),
        broken=[run for run in (*columns.runs, *filter(_is_news, others)) if run.state is RunState.BROKEN],
        demo=demo,
        upcoming=[run for run in others if run.is_active],
        # With no runs at all, the page waits for the first.
        live=not columns.suites or any(run.is_active for run in (*columns.runs, *others)),
    )


def cell_drawer(
    macro: Callable[[Cell, bool, Counted], str],
    runs: Sequence[Run],
    narrowing: Mapping[str, object],
    search: str | None,
) -> Callable[[MatrixLine], Markup]:
    """Draws a row of the matrix. Most cells differ only in their links, so the macro sees each kind once.

    A cell leads to its operator's page or, if it counts the matches of a search, to that `search`.
    """
    queries = [str(escape(link("", run=run.id, suite=run.suite, **narrowing))) for run in runs]
    hole = str(_RUN_HOLE)
    if len(_drawn) > _MOST_DRAWN:
        _drawn.clear()

    def draw(row: MatrixLine) -> Markup:
        path, drawn = operator_path(row.operator), []
        matches = search and str(escape(f"{search}&operator={quote(row.operator, safe='')}"))
        for cell, run, query in zip(row.cells, runs, queries, strict=True):
            key = (cell.key, run.is_active, len(runs), bool(search))
            if (text := _drawn.get(key)) is None:
                cases = found_at(_HOLE, _RUN_HOLE, cell) if search else listed_at(f"{_HOLE}#cases", cell)
                text = _drawn[key] = str(macro(cell, run.is_active, cases))
            drawn.append(text.replace(hole, str(run.id)).replace(_HOLE, matches or path + query))
        return Markup("".join(drawn))

    return draw


TEMPLATE_GLOBALS = {"cell_drawer": cell_drawer, "DTYPES": DTYPES}
