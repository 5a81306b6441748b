"""The list of checks. A check's own page is `gate/pages/check.py`."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.checks.store import count_checks, list_checks
from opverdict_app.runs.store import runs_of_checks
from opverdict_app.web.paging import PageNumber, Pager
from opverdict_app.web.parameters import Store, Text
from opverdict_app.web.rendering import render

router = APIRouter()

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
