"""One check's page: its conclusion, its findings, its runs and its buttons."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Connection

from opverdict_app.access.callers import needs
from opverdict_app.alerts.announcing import report_of
from opverdict_app.alerts.rules.wording import (
    reproduce,
)
from opverdict_app.base.service import Refused, Service
from opverdict_app.checks.api import require_check
from opverdict_app.checks.rules.check import Conclusion
from opverdict_app.checks.rules.current import Current, current_checks
from opverdict_app.checks.rules.findings import (
    Finding,
    Slowdown,
    group_by_operator,
    group_findings,
    group_slowdowns,
)
from opverdict_app.checks.service import cancel_check_and_runs, rerun
from opverdict_app.checks.store import checks_of_push, count_checks, open_checks
from opverdict_app.checks.waiting import waits_of_checks
from opverdict_app.gate.pages.cases import counter_of
from opverdict_app.gate.rules.standing import Record, kind_of
from opverdict_app.gate.store.acknowledgements import histories_of, last_entry
from opverdict_app.gate.store.history import left_open
from opverdict_app.gate.store.records import records_behind
from opverdict_app.runs.results import totals_of
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.rules.scores import Cell, cell_of
from opverdict_app.runs.store import plans_of, probes_of, runs_of_checks
from opverdict_app.web.parameters import TheService
from opverdict_app.web.rendering import render

router = APIRouter()


def _totals(connection: Connection, runs: Sequence[Run]) -> dict[int, Cell]:
    planned = {run_id: plan.total for run_id, plan in plans_of(connection, runs).items()}
    totals = totals_of(connection, runs)
    return {run_id: cell_of(tally, planned.get(run_id, tally)) for run_id, tally in totals.items()}


def _records_for(
    check_id: int, records: Sequence[Record], findings: Sequence[Finding | Slowdown]
) -> list[Record]:
    """A finding that was stored without its record's number has the one that its check opened."""
    named = {(kind_of(each), each.tracked_as) for each in findings}
    unnamed = {
        (kind_of(each), each.backend, each.suite, each.case) for each in findings if not each.tracked_as
    }
    return [
        each
        for each in records
        if (each.kind, each.number) in named
        or (each.check_id == check_id and (each.kind, each.backend, each.suite, each.case) in unnamed)
    ]


@router.get("/checks/{check_id}")
def check_page(request: Request, service: TheService, check_id: int) -> HTMLResponse:
    return _page(request, service, check_id)


@router.post("/checks/{check_id}/cancel", dependencies=[needs("trigger")])
def cancel_button(service: TheService, check_id: int) -> RedirectResponse:
    with service.database.read() as connection:
        require_check(connection, check_id)
    cancel_check_and_runs(service, check_id)  # if it has ended meanwhile, its page says how
    return RedirectResponse(f"/checks/{check_id}", 303)


@router.post("/checks/{check_id}/rerun", dependencies=[needs("trigger")])
def rerun_button(
    request: Request, service: TheService, check_id: int, key: Annotated[str, Form(max_length=200)] = ""
) -> Response:
    with service.database.read() as connection:
        check = require_check(connection, check_id)
    try:
        return RedirectResponse(f"/checks/{rerun(service, check, key or None)}", 303)
    except Refused as error:
        return _page(request, service, check_id, error)


def _page(request: Request, service: Service, check_id: int, refusal: Refused | None = None) -> HTMLResponse:
    with service.database.read() as connection:
        check = require_check(connection, check_id)
        runs = runs_of_checks(connection, [check_id])[check_id]
        totals = _totals(connection, runs)
        checks_so_far = count_checks(connection, project=check.project, commit=check.commit)
        probes = probes_of(connection, check_id)
        still_open = open_checks(connection) if check.is_open else []
        waits = waits_of_checks(service, connection, [check]).get(check_id, [])
        subject = report_of(check)
        siblings = checks_of_push(connection, check)
        is_success = check.conclusion is Conclusion.SUCCESS
        left = left_open(connection, [Current(check, frozenset())]) if is_success else None
        seen = last_entry(connection)
        records = records_behind(connection, check_id, subject.findings)
        histories = histories_of(connection, records)
    return render(
        request,
        "gate/check.html",
        status_code=refusal.status if refusal else 200,
        refusal=refusal,
        check=check,
        siblings=[each for each in reversed(siblings) if each.id != check_id],
        current={each.check.id: each.conclusion for each in current_checks(siblings)},
        among=counter_of(check_id, subject.findings),
        runs=runs,
        totals=totals,
        waits=waits,
        left=left,
        findings=subject.findings,
        reproduce=partial(reproduce, subject),
        group_findings=group_findings,
        group_by_operator=group_by_operator,
        group_slowdowns=group_slowdowns,
        probes=list(probes.values()),
        records_for=partial(_records_for, check_id, records),
        histories=histories,
        seen=seen,
        neighbours=[each for each in still_open if each.project == check.project and each.id != check_id],
        # The same until it has been used, so that a double click makes one check.
        rerun_key=f"rerun-{check_id}-{checks_so_far}",
        live=check.is_open,
    )
