"""Counts and lists for those who operate the service."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from opverdict_app.rules.records import Run
from opverdict_app.store.fleet import FOR_WORKERS
from opverdict_app.store.runs import get_runs
from opverdict_app.store.tables.checks import checks
from opverdict_app.store.tables.results import runs


def oldest_active_runs(connection: Connection, backends: Collection[str], limit: int) -> list[Run]:
    query = select(runs.c.id).where(FOR_WORKERS, runs.c.backend.in_(backends)).order_by(runs.c.id)
    ids = connection.scalars(query.limit(limit)).all()
    return sorted(get_runs(connection, ids).values(), key=lambda run: run.id)


def checks_by_standing(connection: Connection) -> dict[tuple[str, str | None], int]:
    """By state and conclusion."""
    standing = (checks.c.state, checks.c.conclusion)
    rows = connection.execute(select(*standing, func.count()).group_by(*standing))
    return {(state, conclusion): count for state, conclusion, count in rows}


def runs_by_state(connection: Connection) -> dict[tuple[str, str], int]:
    """By backend and state."""
    kind = (runs.c.backend, runs.c.state)
    rows = connection.execute(select(*kind, func.count()).group_by(*kind))
    return {(backend, state): count for backend, state, count in rows}
