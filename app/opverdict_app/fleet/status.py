"""The fleet at one moment, as its page, the API and the metrics all show it."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from opverdict.fleet.protocol import VERSION, WorkerStatus
from opverdict_app.fleet.store import LiveWorker, Queue, live_workers, oldest_active_runs, queues
from opverdict_app.runs.rules.run import Run

MAX_UNSERVED_RUNS = 100  # listed; a queue's `active_runs` counts them all


@dataclass(frozen=True)
class BackendQueue:
    backend: str
    workers: int  # that serve it, so not those whose canary has failed
    slots: int
    active_runs: int
    shards_waiting: int
    shards_running: int
    oldest_waiting_since: datetime | None

    @property
    def is_unserved(self) -> bool:
        return bool(self.active_runs) and not self.workers


@dataclass(frozen=True)
class FleetStatus:
    workers: list[LiveWorker]
    queues: list[BackendQueue]  # of each backend that a worker names or a run needs
    unserved_runs: list[Run]
    version: str = VERSION  # the service's

    @property
    def mismatched(self) -> list[WorkerStatus]:
        return [status for status, _ in self.workers if status.version != self.version]


def fleet_status(connection: Connection) -> FleetStatus:
    workers = live_workers(connection)
    named = [offered for status, _ in workers for offered in status.backends]
    wanted = {queue.backend: queue for queue in queues(connection)}
    found = []
    for backend in sorted({*wanted, *(offered.name for offered in named)}):
        slots = [offered.slots for offered in named if offered.name == backend and not offered.fault]
        queue = wanted.get(backend) or Queue(backend, 0, 0, 0, None)
        found.append(BackendQueue(workers=len(slots), slots=sum(slots), **vars(queue)))
    unserved = [queue.backend for queue in found if queue.is_unserved]
    return FleetStatus(workers, found, oldest_active_runs(connection, unserved, MAX_UNSERVED_RUNS))
