"""The list of regressions, slowdowns and flaky cases."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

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
from opverdict_app.gate.api import Narrowed
from opverdict_app.gate.store.acknowledgements import histories_of, last_entry
from opverdict_app.gate.store.flaky import count_flaky, list_flaky
from opverdict_app.gate.store.history import branches_with_checks
from opverdict_app.gate.store.records import (
    IS_ACCEPTED,
    IS_OPEN,
    IS_SUSPENDED,
    backends_with_findings,
    by_cause,
    count_records,
    list_records,
)
from opverdict_app.gate.tables import regressions
from opverdict_app.web.paging import Page, PageNumber, Pager, paginate
from opverdict_app.web.parameters import Store
from opverdict_app.web.rendering import render

router = APIRouter()

_CAUSES_PER_PAGE = 25
_FLAKY_PER_PAGE = 100
_MOST_GROUPED = 5000  # regressions; grouping reads each one's finding
_MOST_SUGGESTED = 200
_VIEWS = {
    "open": IS_OPEN & ~IS_ACCEPTED,
    "accepted": IS_OPEN & IS_ACCEPTED,
    "suspended": IS_SUSPENDED,
    "fixed": regressions.c.resolution == "fixed",
}


@router.get("/regressions")
def regressions_page(
    request: Request,
    database: Store,
    wanted: Narrowed,
    show: Literal["open", "accepted", "suspended", "fixed", "flaky"] = "open",
    page: PageNumber = 1,
) -> HTMLResponse:
    listed: Page[object]
    with database.read() as connection:
        seen, histories = last_entry(connection), {}
        counts = {name: count_records(connection, wanted, chosen) for name, chosen in _VIEWS.items()}
        counts["flaky"] = count_flaky(connection, wanted)
        if show == "flaky":
            pager = Pager.at(page, _FLAKY_PER_PAGE, counts[show])
            listed = Page(list_flaky(connection, wanted, pager.size, pager.start), pager)
        else:
            found = list_records(connection, wanted, _VIEWS[show], limit=_MOST_GROUPED)
            causes = paginate(by_cause(found), page, _CAUSES_PER_PAGE)
            histories = histories_of(connection, [each for cause in causes.items for each in cause])
            listed = Page(causes.items, causes.pager)
        lines = branches_with_checks(connection, _MOST_SUGGESTED)
        backends = backends_with_findings(connection)
    return render(
        request,
        "gate/regressions.html",
        wanted=wanted,
        show=show,
        counts=counts,
        page=listed,
        histories=histories,
        seen=seen,
        lines=lines,
        backends=backends,
        most_grouped=_MOST_GROUPED,
    )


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
