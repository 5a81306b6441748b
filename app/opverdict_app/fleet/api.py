"""The workers and their queues, for those who watch them. What workers call is in `worker.py`."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opverdict.fleet.protocol import ServedBackend
from opverdict_app.fleet.status import MAX_UNSERVED_RUNS, BackendQueue, fleet_status
from opverdict_app.runs.api import RunFields
from opverdict_app.web.parameters import Store

router = APIRouter(tags=["fleet"])


class ListedWorker(BaseModel):
    id: str
    host: str
    version: str
    seconds_since_seen: float
    backends: list[ServedBackend]


class FleetDocument(BaseModel):
    version: str = Field(description="The service's. Workers should have the same.")
    workers: list[ListedWorker]
    queues: list[BackendQueue]
    unserved_runs: list[RunFields] = Field(
        description=f"The oldest {MAX_UNSERVED_RUNS} that wait for a backend that no worker serves."
    )


@router.get("/workers")
def read_fleet(database: Store) -> FleetDocument:
    with database.read() as connection:
        fleet = fleet_status(connection)
    return FleetDocument(
        version=fleet.version,
        workers=[
            ListedWorker(**dict(status), seconds_since_seen=seconds) for status, seconds in fleet.workers
        ],
        queues=fleet.queues,
        unserved_runs=[RunFields.model_validate(run.to_json()) for run in fleet.unserved_runs],
    )
