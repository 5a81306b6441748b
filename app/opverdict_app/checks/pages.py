"""The list of checks, and a check's buttons. Its own page is `gate/pages/check.py`."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from opverdict_app.checks.api import require_check
from opverdict_app.checks.service import cancel_check_and_runs, rerun
from opverdict_app.checks.store import count_checks, list_checks
from opverdict_app.runs.store import runs_of_checks
from opverdict_app.web.paging import PageNumber, Pager
from opverdict_app.web.parameters import Store, Text, TheService
from opverdict_app.web.rendering import render

router = APIRouter()
actions = APIRouter()

_CHECKS_PER_PAGE = 50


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
        "checks/checks.html",
        checks=checks,
        runs=runs,
        pager=pager,
        project=project,
        branch=branch,
        live=any(check.is_open for check in checks),
    )


@actions.post("/checks/{check_id}/cancel")
def cancel_button(service: TheService, check_id: int) -> RedirectResponse:
    with service.database.read() as connection:
        require_check(connection, check_id)
    cancel_check_and_runs(service, check_id)  # if it has ended meanwhile, its page says how
    return RedirectResponse(f"/checks/{check_id}", 303)


@actions.post("/checks/{check_id}/rerun")
def rerun_button(
    service: TheService, check_id: int, key: Annotated[str, Form(max_length=200)] = ""
) -> RedirectResponse:
    with service.database.read() as connection:
        check = require_check(connection, check_id)
    return RedirectResponse(f"/checks/{rerun(service, check, key or None)}", 303)
