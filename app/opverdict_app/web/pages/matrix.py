"""The front page: operators by backends."""

from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.rules.matrix import Show, suggest_diff
from opverdict_app.rules.records import Run, RunState
from opverdict_app.rules.search_columns import distinctions
from opverdict_app.store.overview import latest_runs
from opverdict_app.web.lookups import choose_columns
from opverdict_app.web.parameters import ColumnIds, Store, Text
from opverdict_app.web.rendering import render
from opverdict_app.web.searching import Searched, search_matrix
from opverdict_app.web.slices import Sliced
from opverdict_app.web.speeds import Speeds

router = APIRouter()

_NEWS_FOR = timedelta(days=3)  # or a mistyped backend would be pointed out for ever


def _is_news(run: Run) -> bool:
    return run.is_whole and datetime.now(UTC) - run.created_at < _NEWS_FOR


@router.get("/")
def matrix_page(
    request: Request,
    database: Store,
    asked: Sliced,
    search: Searched,
    suite: Text = "",
    ids: ColumnIds = (),
    show: Show = "all",
) -> HTMLResponse:
    with database.read() as connection:
        columns = choose_columns(connection, suite, ids)
        matrix, rows, matching = search_matrix(connection, columns.runs, search, asked, show)
        latest = latest_runs(connection, columns.suite) if columns.suite and not ids else []
    shown = {run.id: run for run in columns.runs}
    others = [run for run in latest if run.id not in shown]
    return render(
        request,
        "matrix.html",
        status_code=search.status,
        columns=columns,
        distinctions=distinctions(columns.runs),
        ids=ids,
        matrix=matrix,
        rows=rows,
        matching=matching,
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


@router.get("/speed")
def speed_page(request: Request, database: Store, asked: Speeds) -> HTMLResponse:
    with database.read() as connection:
        view = asked.resolve(connection)
    return render(request, "speed.html", view=view, asked=asked, rows=view.matrix.select(asked.q))
