"""The list of checks, one check, and its buttons."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Connection

from opverdict_app.rules.matrix import Score, cell_of
from opverdict_app.rules.records import Run
from opverdict_app.services import trigger
from opverdict_app.store.checks import count_checks, list_checks
from opverdict_app.store.overview import plans_of
from opverdict_app.store.results import totals_of
from opverdict_app.store.runs import runs_of_checks
from opverdict_app.web.lookups import require_check
from opverdict_app.web.parameters import PageNumber, Pager, Store, Text, TheService, paginate
from opverdict_app.web.rendering import render

router = APIRouter()
actions = APIRouter()

_CHECKS_PER_PAGE = 50
_REGRESSIONS_PER_PAGE = 100


def _scores(connection: Connection, runs: Sequence[Run]) -> dict[int, Score]:
    planned = {run_id: plan.total for run_id, plan in plans_of(connection, runs).items()}
    totals = totals_of(connection, runs)
    return {run_id: cell_of(tally, planned.get(run_id, tally)).scored for run_id, tally in totals.items()}


@router.get("/checks")
def checks_page(
    request: Request, database: Store, project: Text = "", branch: Text = "", page: PageNumber = 1
) -> HTMLResponse:
    with database.read() as connection:
        pager = Pager.at(page, _CHECKS_PER_PAGE, count_checks(connection, project=project, branch=branch))
        checks = list_checks(connection, project=project, branch=branch, limit=pager.size, offset=pager.start)
        runs = runs_of_checks(connection, [check.id for check in checks])
    return render(
        request,
        "checks.html",
        checks=checks,
        runs=runs,
        pager=pager,
        project=project,
        branch=branch,
        live=any(check.is_open for check in checks),
    )


@router.get("/checks/{check_id}")
def check_page(request: Request, database: Store, check_id: int, page: PageNumber = 1) -> HTMLResponse:
    with database.read() as connection:
        check = require_check(connection, check_id)
        runs = runs_of_checks(connection, [check_id])[check_id]
        scores = _scores(connection, runs)
        checks_so_far = count_checks(connection, project=check.project, commit=check.commit)
    return render(
        request,
        "check.html",
        check=check,
        runs=runs,
        run_of={(run.backend, run.suite): run for run in runs},
        scores=scores,
        regressions=paginate(check.findings.get("regressions", []), page, _REGRESSIONS_PER_PAGE),
        # The same until it has been used, so that a double click makes one check.
        rerun_key=f"rerun-{check_id}-{checks_so_far}",
        live=check.is_open,
    )


@actions.post("/checks/{check_id}/cancel")
def cancel_button(service: TheService, check_id: int) -> RedirectResponse:
    with service.database.read() as connection:
        require_check(connection, check_id)
    trigger.cancel(service, check_id)  # if it has ended meanwhile, its page says how
    return RedirectResponse(f"/checks/{check_id}", 303)


@actions.post("/checks/{check_id}/rerun")
def rerun_button(
    service: TheService, check_id: int, key: Annotated[str, Form(max_length=200)] = ""
) -> RedirectResponse:
    with service.database.read() as connection:
        check = require_check(connection, check_id)
    return RedirectResponse(f"/checks/{trigger.rerun(service, check, key or None)}", 303)
