"""One run's page: its score, its failures by cause, and its results."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict.core.result import Outcome
from opverdict_app.explore.lookups import matrix_of
from opverdict_app.explore.searching import Filter
from opverdict_app.runs.api import require_runs
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.results import timing_of, unpassed_of, verdicts_by_position
from opverdict_app.runs.rules.errors import gravest_causes, gravity, precision_advice
from opverdict_app.runs.rules.scores import operator_order
from opverdict_app.runs.store import previous_run
from opverdict_app.runs.weights import as_shown
from opverdict_app.web.paging import Page, PageNumber, paginate
from opverdict_app.web.parameters import TheService
from opverdict_app.web.rendering import render

router = APIRouter()

_RESULTS_PER_PAGE = 100


@router.get("/runs/{run_id}")
def run_page(
    request: Request, service: TheService, run_id: int, wanted: Filter, page: PageNumber = 1
) -> HTMLResponse:
    with service.database.read() as connection:
        [run] = require_runs(connection, [run_id])
        matrix = matrix_of(connection, [run])
        unpassed = unpassed_of(connection, run)
        listed = sorted(wanted.positions(connection, run), key=lambda at: gravity(unpassed.get(at)))
        positions = paginate(listed, page, _RESULTS_PER_PAGE)
        # Not while the page reloads itself every second.
        wrong = [at for at, (_, r) in unpassed.items() if r.outcome is Outcome.WRONG and not run.is_active]
        detailed = verdicts_by_position(connection, run, {*positions.items, *wrong}, with_details=True)
        cases = cases_of(connection, run.pack_digest)
        on_page = {at: detailed[at] for at in positions.items if at in detailed}
        shown = list(as_shown(request, service, run, cases, on_page).values())
        previous = previous_run(connection, Focus(service.config.projects), run)
    return render(
        request,
        "explore/run.html",
        status_code=wanted.search.status,
        run=run,
        previous=previous,
        total=matrix.columns[0].total,
        operators=[row.operator for row in matrix.rows]
        or sorted({name for case in cases for name in case.implicated}, key=operator_order),
        has_rows=bool(matrix.rows),
        causes=gravest_causes(unpassed.values()),
        advice=precision_advice(run, (detailed[at] for at in wrong if at in detailed)),
        timings={case.name: timing for case, result in shown if (timing := timing_of(result))},
        wanted=wanted,
        page=Page(shown, positions.pager),
        live=run.is_active,
    )
