"""Open regressions, fixed ones and flaky cases, and the forms that acknowledge."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from opverdict_app.access.callers import needs
from opverdict_app.checks.rules.findings import FindingGroup
from opverdict_app.gate.api import Narrowed, Note, Ticket, acknowledge_as_caller, require_open
from opverdict_app.gate.store.history import branches_with_checks
from opverdict_app.gate.store.regressions import (
    backends_with_findings,
    by_cause,
    clear_acknowledgement,
    count_flaky,
    count_regressions,
    list_flaky,
    list_regressions,
    sharing_cause,
)
from opverdict_app.web.paging import Page, PageNumber, Pager, paginate
from opverdict_app.web.parameters import BlankIsNone, Store
from opverdict_app.web.rendering import render

router = APIRouter()

_CAUSES_PER_PAGE = 25
_FLAKY_PER_PAGE = 100
_MOST_GROUPED = 5000  # regressions; grouping reads each one's finding
_MOST_SUGGESTED = 200


@router.get("/regressions")
def regressions_page(
    request: Request,
    database: Store,
    wanted: Narrowed,
    show: Literal["open", "fixed", "flaky"] = "open",
    page: PageNumber = 1,
) -> HTMLResponse:
    listed: Page[object]
    with database.read() as connection:
        counts = {
            "open": count_regressions(connection, wanted, "open"),
            "fixed": count_regressions(connection, wanted, "fixed"),
            "flaky": count_flaky(connection, wanted),
        }
        if show == "flaky":
            pager = Pager.at(page, _FLAKY_PER_PAGE, counts[show])
            listed = Page(list_flaky(connection, wanted, pager.size, pager.start), pager)
        else:
            found = list_regressions(connection, wanted, show, _MOST_GROUPED)
            listed = paginate(by_cause(found), page, _CAUSES_PER_PAGE)
        lines = branches_with_checks(connection, _MOST_SUGGESTED)
        backends = backends_with_findings(connection)
    return render(
        request,
        "gate/regressions.html",
        wanted=wanted,
        show=show,
        counts=counts,
        page=listed,
        lines=lines,
        backends=backends,
        FindingGroup=FindingGroup,
        most_grouped=_MOST_GROUPED,
        query=_query(request),
    )


def _query(request: Request) -> str:
    """The list's filters, which a form carries along so that its sender comes back to the same list."""
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[1]])
    return query and f"?{query}"


@router.post("/regressions/{regression_id}/acknowledge", dependencies=[needs("trigger")])
def acknowledge_button(
    request: Request,
    database: Store,
    regression_id: int,
    note: Annotated[Note, Form()] = "",
    ticket: Annotated[Ticket, Form()] = "",
    only: Annotated[int | None, Form(), BlankIsNone] = None,
) -> RedirectResponse:
    with database.write() as connection:
        found = require_open(connection, only or regression_id, whole_cause=only is None)
        acknowledge_as_caller(request, connection, found, note, ticket)
    return RedirectResponse(f"/regressions{_query(request)}#regression-{regression_id}", 303)


@router.post("/regressions/{regression_id}/withdraw", dependencies=[needs("trigger")])
def withdraw_button(request: Request, database: Store, regression_id: int) -> RedirectResponse:
    """Takes back one acknowledgement, from all the regressions that it was given for."""
    with database.write() as connection:
        [shown] = require_open(connection, regression_id, whole_cause=False)
        cause = sharing_cause(connection, shown)
        clear_acknowledgement(connection, [r.id for r in cause if r.acknowledged_at == shown.acknowledged_at])
    return RedirectResponse(f"/regressions{_query(request)}#regression-{regression_id}", 303)
