"""`/healthz` and `/metrics`. They look at the database and the disks, so all web processes agree."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Response
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from opverdict_app.alerts.outbox import count_failing
from opverdict_app.base.service import Refused
from opverdict_app.checks.tables import checks
from opverdict_app.fleet.status import BackendQueue, fleet_status
from opverdict_app.runs.tables import runs
from opverdict_app.upkeep.health import Examiner, disks_of
from opverdict_app.web.errors import Problem
from opverdict_app.web.parameters import TheService

_log = logging.getLogger(__name__)
_examiner = Examiner()
router = APIRouter()

health_router = APIRouter()


def checks_by_standing(connection: Connection) -> dict[tuple[str, str | None], int]:
    """By state and conclusion. Superseded ones have none, so that no rule on `broken` fires for them."""
    standing = (checks.c.state, checks.c.conclusion, checks.c.superseded_by.is_not(None))
    rows = connection.execute(select(*standing, func.count()).group_by(*standing))
    return {
        ("superseded", None) if is_superseded else (state, conclusion): count
        for state, conclusion, is_superseded, count in rows
    }


def runs_by_state(connection: Connection) -> dict[tuple[str, str], int]:
    """By backend and state."""
    kind = (runs.c.backend, runs.c.state)
    rows = connection.execute(select(*kind, func.count()).group_by(*kind))
    return {(backend, state): count for backend, state, count in rows}


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"opverdict_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge


def _waited(queue: BackendQueue) -> float:
    since = queue.oldest_waiting_since
    return max(0.0, (datetime.now(UTC) - since).total_seconds()) if since else 0.0


class _Collector(Collector):
    def __init__(self, connection: Connection, disks: Mapping[str, Path]) -> None:
        self._connection, self._disks = connection, disks

    def collect(self) -> Iterator[GaugeMetricFamily]:
        free = {(name,): shutil.disk_usage(folder).free for name, folder in self._disks.items()}
        yield _gauge("disk_free_bytes", "Free space on the disk of the service's folder.", ["folder"], free)
        fleet = fleet_status(self._connection)
        yield _gauge("workers", "Live workers.", [], {(): len(fleet.workers)})
        yield _gauge("mismatched_workers", "Those of another version.", [], {(): len(fleet.mismatched)})
        faulty = [offered.name for status, _ in fleet.workers for offered in status.backends if offered.fault]
        for name, meaning, value_of in (
            ("slots", "Slots that serve the backend.", lambda q: q.slots),
            ("faulty_workers", "Workers that have stopped serving it.", lambda q: faulty.count(q.backend)),
            ("shards_waiting", "Shards that no worker holds.", lambda q: q.shards_waiting),
            ("shards_running", "Shards that a worker holds.", lambda q: q.shards_running),
            ("unserved_runs", "Runs that no worker serves.", lambda q: q.active_runs * q.is_unserved),
            ("oldest_wait_seconds", "Age of the oldest run with a waiting shard.", _waited),
        ):
            yield _gauge(name, meaning, ["backend"], {(q.backend,): value_of(q) for q in fleet.queues})
        checks = checks_by_standing(self._connection).items()
        yield _gauge(
            "checks",
            "Stored checks.",
            ["state", "conclusion"],
            {(state, conclusion or ""): count for (state, conclusion), count in checks},
        )
        yield _gauge("runs", "Stored runs.", ["backend", "state"], runs_by_state(self._connection))
        failing = {(state,): count for state, count in count_failing(self._connection).items()}
        yield _gauge("failing_deliveries", "Deliveries whose last attempt failed.", ["state"], failing)


@router.get("/metrics", include_in_schema=False)
def metrics(service: TheService) -> Response:
    registry = CollectorRegistry()
    with service.database.read() as connection:
        registry.register(_Collector(connection, disks_of(service)))
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class Health(BaseModel):
    status: Literal["ok"]


@health_router.get("/healthz", responses={503: {"model": Problem}})
def health(service: TheService) -> Health:
    if faults := _examiner.faults(service):
        _log.error("unhealthy: %s", said := "; ".join(faults))
        raise Refused(503, f"{said[0].upper()}{said[1:]}.")
    return Health(status="ok")
