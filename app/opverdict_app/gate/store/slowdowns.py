"""Slowdowns, from the check that confirms them until they recover or are accepted."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import Connection, Select, func, insert, select, update

from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.rules.findings import Slowdown
from opverdict_app.gate.tables import slowdowns

SlowdownResolution = Literal["recovered", "accepted", "removed"]


@dataclass(frozen=True)
class TrackedSlowdown:
    id: int
    project: str
    branch: str | None
    pull_request: int | None
    backend: str
    suite: str
    case: str
    digest: str
    hardware: str
    check_id: int
    commit: str
    finding: Slowdown
    resolution: SlowdownResolution | None
    closed_by: str | None
    closed_run: int | None
    closed_at: datetime | None


def find_slowdowns(
    connection: Connection, limit: int | None = None, offset: int = 0, **columns: Any
) -> list[TrackedSlowdown]:
    """The newest first."""
    query = select(slowdowns).filter_by(**columns).order_by(slowdowns.c.id.desc()).limit(limit).offset(offset)
    return _fetch(connection, query)


def get_slowdowns(connection: Connection, ids: Collection[int]) -> dict[int, TrackedSlowdown]:
    return {each.id: each for each in _fetch(connection, select(slowdowns).where(slowdowns.c.id.in_(ids)))}


def _fetch(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[TrackedSlowdown]:
    rows = connection.execute(query).mappings()
    return [TrackedSlowdown(**{**row, "finding": Slowdown.model_validate(row["finding"])}) for row in rows]


def count_slowdowns(connection: Connection, **columns: Any) -> int:
    return connection.execute(select(func.count()).select_from(slowdowns).filter_by(**columns)).scalar_one()


def track_slowdown(connection: Connection, check: Check, found: Slowdown, digest: str, hardware: str) -> int:
    statement = insert(slowdowns).values(
        **{name: getattr(check, name) for name in ("project", "branch", "pull_request", "commit")},
        **found.model_dump(include={"backend", "suite", "case"}),
        digest=digest,
        hardware=hardware,
        check_id=check.id,
        finding=found.model_dump(mode="json"),
    )
    slowdown_id: int = connection.execute(statement.returning(slowdowns.c.id)).scalar_one()
    return slowdown_id


def close_slowdowns(
    connection: Connection,
    ids: Collection[int],
    resolution: SlowdownResolution,
    by: str,
    run_id: int | None = None,
) -> bool:
    """False if none of them was open."""
    statement = update(slowdowns).where(slowdowns.c.id.in_(ids), slowdowns.c.resolution.is_(None))
    values = {"resolution": resolution, "closed_by": by, "closed_run": run_id, "closed_at": datetime.now(UTC)}
    return connection.execute(statement.values(values)).rowcount > 0
