"""The workers and their devices, and the checks that wait for them."""

import shlex

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.base.projects import own_projects
from opverdict_app.checks.store import open_checks
from opverdict_app.fleet.status import fleet_status
from opverdict_app.fleet.store import queued_runs
from opverdict_app.web.parameters import Store, TheService
from opverdict_app.web.rendering import render

router = APIRouter()

_MOST_QUEUED = 100


@router.get("/workers")
def workers_page(request: Request, service: TheService, database: Store) -> HTMLResponse:
    with database.read() as connection:
        fleet, queued = fleet_status(connection), queued_runs(connection, _MOST_QUEUED)
        # Past the runs that are listed, only a check that has none yet is known not to be among them.
        listed, is_whole = {run.check_id for run in queued}, len(queued) < _MOST_QUEUED
        runless = [
            check
            for check in open_checks(connection)
            if check.id not in listed and (is_whole or not check.is_planned)
        ]
    backends = [each for status, _ in fleet.workers for each in status.backends]
    unserved = [queue for queue in fleet.queues if queue.is_unserved]
    return render(
        request,
        "checks/workers.html",
        fleet=fleet,
        queued=queued,
        runless=runless,
        awaited={name for check in runless if not check.is_planned for name in check.backends},
        busy={each.name for each in backends if each.busy},
        is_limited=own_projects() is not None,
        unserved=unserved,
        remedy=" ".join(["opverdict worker", *(f"-e {shlex.quote(queue.backend)}" for queue in unserved)]),
        has_broker=bool(service.settings.broker_url),
        live=True,
    )
