"""Regressions, slowdowns and flaky cases, and the forms that accept them."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from opverdict_app.access.callers import needs
from opverdict_app.alerts.rules.wording import (
    LAPSES,
    growth,
    how_much_worse,
    how_often,
    measurement,
    slower_by,
    timing_evidence,
)
from opverdict_app.checks.rules.findings import FindingGroup
from opverdict_app.gate.api import Narrowed, Note, Ticket, annotate_as_caller, require_open, require_reason
from opverdict_app.gate.store.flaky import count_flaky, list_flaky
from opverdict_app.gate.store.history import branches_with_checks
from opverdict_app.gate.store.records import (
    IS_ACCEPTED,
    IS_OPEN,
    backends_with_findings,
    by_cause,
    count_records,
    list_records,
    sharing_cause,
    withdraw,
)
from opverdict_app.gate.tables import regressions
from opverdict_app.web.paging import Page, PageNumber, Pager, paginate
from opverdict_app.web.parameters import BlankIsNone, Store
from opverdict_app.web.rendering import render

router = APIRouter()

_CAUSES_PER_PAGE = 25
_FLAKY_PER_PAGE = 100
_MOST_GROUPED = 5000  # regressions; grouping reads each one's finding
_MOST_SUGGESTED = 200
_VIEWS = {
    "open": IS_OPEN & ~IS_ACCEPTED,
    "accepted": IS_OPEN & IS_ACCEPTED,
    "fixed": regressions.c.resolution == "fixed",
}


@router.get("/regressions")
def regressions_page(
    request: Request,
    database: Store,
    wanted: Narrowed,
    show: Literal["open", "accepted", "fixed", "flaky"] = "open",
    page: PageNumber = 1,
) -> HTMLResponse:
    listed: Page[object]
    with database.read() as connection:
        counts = {name: count_records(connection, wanted, chosen) for name, chosen in _VIEWS.items()}
        counts["flaky"] = count_flaky(connection, wanted)
        if show == "flaky":
            pager = Pager.at(page, _FLAKY_PER_PAGE, counts[show])
            listed = Page(list_flaky(connection, wanted, pager.size, pager.start), pager)
        else:
            found = list_records(connection, wanted, _VIEWS[show], limit=_MOST_GROUPED)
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
        most_grouped=_MOST_GROUPED,
    )


def _back(request: Request, check: int | None, record_id: int, show: str | None) -> RedirectResponse:
    """To the check's page, or to the list with the filters that the form has carried along."""
    if check:
        return RedirectResponse(f"/checks/{check}#regression-{record_id}", 303)
    query = {**request.query_params, **({"show": show, "page": ""} if show is not None else {})}
    filters = urlencode({name: value for name, value in query.items() if value})
    return RedirectResponse(f"/regressions{filters and '?'}{filters}#regression-{record_id}", 303)


@router.post("/regressions/{regression_id}/accept", dependencies=[needs("trigger")])
def accept_button(
    request: Request,
    database: Store,
    regression_id: int,
    note: Annotated[Note, Form()] = "",
    ticket: Annotated[Ticket, Form()] = "",
    only: Annotated[int | None, Form(), BlankIsNone] = None,
    note_only: Annotated[bool, Form()] = False,
    check: Annotated[int | None, Form(), BlankIsNone] = None,
) -> RedirectResponse:
    with database.write() as connection:
        found = require_open(connection, only or regression_id, None, whole_cause=only is None)
        require_reason(note, ticket)
        unaccepted = [each for each in found if not each.accepted_by]
        annotate_as_caller(request, connection, unaccepted, note, ticket, accepts=not note_only)
    return _back(request, check, only or regression_id, None if note_only else "accepted")


@router.post("/regressions/{regression_id}/withdraw", dependencies=[needs("trigger")])
def withdraw_button(
    request: Request,
    database: Store,
    regression_id: int,
    check: Annotated[int | None, Form(), BlankIsNone] = None,
) -> RedirectResponse:
    """Takes back one acceptance or note, from all the records that it was given for."""
    with database.write() as connection:
        [shown] = require_open(connection, regression_id, None, whole_cause=False)
        cause = sharing_cause(connection, shown)
        withdraw(connection, [each for each in cause if each.answered_at == shown.answered_at])
    return _back(request, check, regression_id, "")


TEMPLATE_GLOBALS = {
    "FindingGroup": FindingGroup,
    "LAPSES": LAPSES,
    "how_often": how_often,
    "how_much_worse": how_much_worse,
    "growth": growth,
    "measurement": measurement,
    "slower_by": slower_by,
    "timing_evidence": timing_evidence,
}
