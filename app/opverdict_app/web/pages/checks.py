"""The list of checks, one check, and its buttons."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Connection

from opverdict_app.rules.findings import group_findings, group_slowdowns
from opverdict_app.rules.matrix import Score, cell_of
from opverdict_app.rules.records import Run
from opverdict_app.rules.speed_wording import bench_command, measurement, slower_by, timing_evidence
from opverdict_app.rules.wording import reproduce
from opverdict_app.services import trigger
from opverdict_app.services.notify.announce import subject_of
from opverdict_app.store.checks import count_checks, list_checks, open_checks
from opverdict_app.store.overview import plans_of
from opverdict_app.store.results import totals_of
from opverdict_app.store.runs import probes_of, runs_of_checks
from opverdict_app.store.slowdowns import get_slowdowns
from opverdict_app.store.triage import found_by
from opverdict_app.web.api.slowdowns import Acceptance, accept
from opverdict_app.web.lookups import require_check
from opverdict_app.web.parameters import PageNumber, Pager, Store, Text, TheService
from opverdict_app.web.rendering import render

router = APIRouter()
actions = APIRouter()

_CHECKS_PER_PAGE = 50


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
def check_page(request: Request, service: TheService, check_id: int) -> HTMLResponse:
    with service.database.read() as connection:
        check = require_check(connection, check_id)
        runs = runs_of_checks(connection, [check_id])[check_id]
        scores = _scores(connection, runs)
        checks_so_far = count_checks(connection, project=check.project, commit=check.commit)
        probes = probes_of(connection, check_id)
        tracked = found_by(connection, check_id)
        still_open = open_checks(connection) if check.is_open else []
        subject = subject_of(service, check)
        slowed = [each.tracked_as for each in subject.findings.slowdowns if each.tracked_as]
        slowdowns = get_slowdowns(connection, slowed) if slowed else {}
    return render(
        request,
        "check.html",
        check=check,
        runs=runs,
        scores=scores,
        findings=subject.findings,
        reproduce=partial(reproduce, subject),
        group_findings=group_findings,
        slowdowns=slowdowns,
        group_slowdowns=group_slowdowns,
        bench_command=partial(bench_command, subject),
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


@actions.post("/checks/{check_id}/cancel")
def cancel_button(service: TheService, check_id: int) -> RedirectResponse:
    with service.database.read() as connection:
        require_check(connection, check_id)
    trigger.cancel(service, check_id)  # if it has ended meanwhile, its page says how
    return RedirectResponse(f"/checks/{check_id}", 303)


@actions.post("/slowdowns/{slowdown_id}/accept")
def accept_button(request: Request, database: Store, slowdown_id: int) -> RedirectResponse:
    accepted = accept(request, database, slowdown_id, Acceptance(whole_group=True))
    return RedirectResponse(f"/checks/{accepted.slowdowns[0].check_id}#slowdowns", 303)


@actions.post("/checks/{check_id}/rerun")
def rerun_button(
    service: TheService, check_id: int, key: Annotated[str, Form(max_length=200)] = ""
) -> RedirectResponse:
    with service.database.read() as connection:
        check = require_check(connection, check_id)
    return RedirectResponse(f"/checks/{trigger.rerun(service, check, key or None)}", 303)
