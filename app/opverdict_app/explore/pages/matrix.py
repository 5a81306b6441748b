"""The front page: operators by backends."""

from collections.abc import Callable, Hashable, Sequence
from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from opverdict_app.explore.lookups import Sliced, choose_columns
from opverdict_app.explore.rules.matrix import Column, Show, distinctions, suggest_diff
from opverdict_app.explore.rules.specification import DTYPES
from opverdict_app.explore.searching import Searched, search_matrix
from opverdict_app.runs.api import Focused
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.rules.scores import Cell
from opverdict_app.runs.store import latest_runs
from opverdict_app.web.parameters import ColumnIds, Store, Text
from opverdict_app.web.rendering import render

router = APIRouter()

_NEWS_FOR = timedelta(days=3)  # or a mistyped backend would be pointed out for ever


def _is_news(run: Run) -> bool:
    return run.is_whole and datetime.now(UTC) - run.created_at < _NEWS_FOR


@router.get("/")
def matrix_page(
    request: Request,
    database: Store,
    focus: Focused,
    asked: Sliced,
    search: Searched,
    suite: Text = "",
    ids: ColumnIds = (),
    show: Show = "all",
) -> HTMLResponse:
    with database.read() as connection:
        columns = choose_columns(connection, focus, suite, ids)
        matrix, rows, matching, found = search_matrix(connection, columns.runs, search, asked, show)
        latest = latest_runs(connection, focus, columns.suite) if columns.suite and not ids else []
    shown = {run.id: run for run in columns.runs}
    others = [run for run in latest if run.id not in shown]
    return render(
        request,
        "explore/matrix.html",
        status_code=search.status,
        columns=columns,
        focus=focus,
        distinctions=distinctions(columns.runs),
        ids=ids,
        matrix=matrix,
        rows=rows,
        matching=matching,
        is_narrowed=found is not None,
        searched=search,
        q=search.q if search else "",
        show=show,
        asked=asked,
        latest_opset=asked.resolve().specification.latest_opset if asked else None,
        suggested=suggest_diff(columns.runs),
        broken=[run for run in (*columns.runs, *filter(_is_news, others)) if run.state is RunState.BROKEN],
        upcoming=[run for run in others if run.is_active],
        # With no runs at all, the page waits for the first.
        live=not columns.suites or any(run.is_active for run in (*columns.runs, *others)),
    )


def cell_drawer(
    macro: Callable[[Cell, bool, str], str], columns: Sequence[Column], narrowing: str
) -> Callable[..., Markup]:
    """Draws a row of the matrix. Most cells differ only in their link, so the macro sees each kind once."""
    ends = [(column.run.is_active, str(escape(f"?run={column.run.id}{narrowing}"))) for column in columns]
    around_link: dict[Hashable, list[str]] = {}

    def draw(cells: Sequence[Cell], path: str, *, is_whole_address: bool = False) -> Markup:
        path, drawn = str(escape(path)), []
        for cell, (is_active, query) in zip(cells, ends, strict=True):
            key = (cell.key, is_active)
            halves = around_link.get(key)
            if halves is None:
                halves = around_link[key] = str(macro(cell, is_active, "\0")).split("\0")
            drawn.append((path if is_whole_address else path + query).join(halves))
        return Markup("".join(drawn))

    return draw


TEMPLATE_GLOBALS = {"cell_drawer": cell_drawer, "DTYPES": DTYPES}
