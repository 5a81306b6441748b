"""The list of runs, and one run."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.rules.causes import group_by_cause
from opverdict_app.rules.matrix import cell_of
from opverdict_app.store.overview import plans_of
from opverdict_app.store.results import outcomes_of, placed_verdicts, totals_of
from opverdict_app.store.runs import count_runs, list_runs, previous_run
from opverdict_app.store.timings import timing_of
from opverdict_app.web.lookups import matrix_of, require_runs
from opverdict_app.web.parameters import Page, PageNumber, Pager, Store, Text, paginate
from opverdict_app.web.rendering import render
from opverdict_app.web.searching import Filter

router = APIRouter()

_RUNS_PER_PAGE = 50
_RESULTS_PER_PAGE = 100


@router.get("/runs")
def runs_page(
    request: Request, database: Store, backend: Text = "", suite: Text = "", page: PageNumber = 1
) -> HTMLResponse:
    with database.read() as connection:
        total = count_runs(connection, backend=backend or None, suite=suite or None)
        pager = Pager.at(page, _RUNS_PER_PAGE, total)
        runs = list_runs(
            connection, backend=backend or None, suite=suite or None, limit=pager.size, offset=pager.start
        )
        totals = totals_of(connection, runs)
        planned = {run_id: plan.total for run_id, plan in plans_of(connection, runs).items()}
    return render(
        request,
        "runs.html",
        runs=runs,
        scores={at: cell_of(tally, planned.get(at, tally)).scored for at, tally in totals.items()},
        pager=pager,
        backend=backend,
        suite=suite,
        live=any(run.is_active for run in runs),
    )


@router.get("/runs/{run_id}")
def run_page(
    request: Request, database: Store, run_id: int, wanted: Filter, page: PageNumber = 1
) -> HTMLResponse:
    with database.read() as connection:
        [run] = require_runs(connection, [run_id])
        matrix = matrix_of(connection, [run])
        unpassed = placed_verdicts(connection, run, outcomes_of(connection, run.id, with_passes=False))
        positions = paginate(wanted.positions(connection, run), page, _RESULTS_PER_PAGE)
        shown = list(placed_verdicts(connection, run, positions.items, with_details=True).values())
        previous = previous_run(connection, run)
    return render(
        request,
        "run.html",
        status_code=wanted.search.status,
        run=run,
        previous=previous,
        total=matrix.columns[0].total,
        operators=[row.operator for row in matrix.rows],
        causes=group_by_cause(unpassed.values()),
        timings={case.name: timing for case, result in shown if (timing := timing_of(result))},
        wanted=wanted,
        page=Page(shown, positions.pager),
        live=run.is_active,
    )
