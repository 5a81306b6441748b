"""One check's page: its conclusion, its findings and its runs."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Connection

from opverdict_app.alerts.announcing import report_of
from opverdict_app.alerts.rules.wording import (
    measurement,
    reproduce,
    slower_by,
    timing_evidence,
)
from opverdict_app.checks.api import require_check
from opverdict_app.checks.rules.findings import group_findings, group_slowdowns
from opverdict_app.checks.store import count_checks, open_checks
from opverdict_app.gate.api import Acceptance, accept
from opverdict_app.gate.store.regressions import found_by
from opverdict_app.gate.store.slowdowns import get_slowdowns
from opverdict_app.runs.results import totals_of
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.rules.scores import Score, cell_of
from opverdict_app.runs.store import plans_of, probes_of, runs_of_checks
from opverdict_app.web.parameters import Store, TheService
from opverdict_app.web.rendering import render

router = APIRouter()
actions = APIRouter()


def _scores(connection: Connection, runs: Sequence[Run]) -> dict[int, Score]:
    planned = {run_id: plan.total for run_id, plan in plans_of(connection, runs).items()}
    totals = totals_of(connection, runs)
    return {run_id: cell_of(tally, planned.get(run_id, tally)).scored for run_id, tally in totals.items()}


@router.get("/checks/{check_id}")
def check_page(request: Request, service: TheService, check_id: int) -> HTMLResponse:
    with service.database.read() as connection:
        check = require_check(connection, check_id)
        runs = runs_of_checks(connection, [check_id])[check_id]
        scores = _scores(connection, runs)
        checks_so_far = count_checks(connection, project=check.project, commit=check.commit)
        probes = probes_of(connection, check_id)
        tracked = found_by(connection, check_id)
        still_open = open_checks(connection) if check.is_open else []
        subject = report_of(service, check)
        slowed = [each.tracked_as for each in subject.findings.slowdowns if each.tracked_as]
        slowdowns = get_slowdowns(connection, slowed) if slowed else {}
    return render(
        request,
        "gate/check.html",
        check=check,
        runs=runs,
        scores=scores,
        findings=subject.findings,
        reproduce=partial(reproduce, subject),
        group_findings=group_findings,
        slowdowns=slowdowns,
        group_slowdowns=group_slowdowns,
        bench_command=partial(reproduce, subject),
        measurement=measurement,
        slower_by=slower_by,
        timing_evidence=timing_evidence,
        probes=list(probes.values()),
        tracked={(each.backend, each.suite, each.case): each for each in tracked},
        neighbours=[each for each in still_open if each.project == check.project and each.id != check_id],
        # The same until it has been used, so that a double click makes one check.
        rerun_key=f"rerun-{check_id}-{checks_so_far}",
        live=check.is_open,
    )


@actions.post("/slowdowns/{slowdown_id}/accept")
def accept_button(request: Request, database: Store, slowdown_id: int) -> RedirectResponse:
    accepted = accept(request, database, slowdown_id, Acceptance(whole_group=True))
    return RedirectResponse(f"/checks/{accepted.slowdowns[0].check_id}#slowdowns", 303)
