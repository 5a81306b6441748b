"""The workers, their devices and their queues."""

import shlex

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.fleet.status import fleet_status
from opverdict_app.web.parameters import Store, TheService
from opverdict_app.web.rendering import render

router = APIRouter()


@router.get("/workers")
def workers_page(request: Request, service: TheService, database: Store) -> HTMLResponse:
    with database.read() as connection:
        fleet = fleet_status(connection)
    unserved = [queue for queue in fleet.queues if queue.is_unserved]
    return render(
        request,
        "fleet/workers.html",
        fleet=fleet,
        unserved=unserved,
        remedy=" ".join(["opverdict worker", *(f"-e {shlex.quote(queue.backend)}" for queue in unserved)]),
        has_broker=bool(service.settings.broker_url),
        live=True,
    )
