"""The list of runs. A run's own page, which takes a search, is `explore/pages/results.py`."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.runs.results import totals_of
from opverdict_app.runs.rules.scores import cell_of
from opverdict_app.runs.store import count_runs, list_runs, plans_of
from opverdict_app.web.paging import PageNumber, Pager
from opverdict_app.web.parameters import Store, Text
from opverdict_app.web.rendering import render

router = APIRouter()

_RUNS_PER_PAGE = 50


@router.get("/runs")
def runs_page(
    request: Request,
    database: Store,
    backend: Text = "",
    suite: Text = "",
    project: Text = "",
    branch: Text = "",
    page: PageNumber = 1,
) -> HTMLResponse:
    wanted = {"backend": backend, "suite": suite, "project": project, "branch": branch}
    with database.read() as connection:
        total = count_runs(connection, **wanted)
        pager = Pager.at(page, _RUNS_PER_PAGE, total)
        runs = list_runs(connection, limit=pager.size, offset=pager.start, **wanted)
        totals = totals_of(connection, runs)
        planned = {run_id: plan.total for run_id, plan in plans_of(connection, runs).items()}
    return render(
        request,
        "runs/runs.html",
        runs=runs,
        totals={at: cell_of(tally, planned.get(at, tally)) for at, tally in totals.items()},
        pager=pager,
        wanted=wanted,
        live=any(run.is_active for run in runs),
    )
