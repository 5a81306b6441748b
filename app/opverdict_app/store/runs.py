"""Finding runs."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from opverdict_app.rules.records import Run, RunState
from opverdict_app.store.tables import MAX_ID
from opverdict_app.store.tables.results import packs, runs

_COLUMNS = [runs.c[field.name] for field in dataclasses.fields(Run) if field.name in runs.c]
_RUNS = select(*_COLUMNS, packs.c.digest.label("pack_digest"), packs.c.problems).join_from(runs, packs)


def _fetch(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Run]:
    return [Run(**{**row, "state": RunState(row["state"])}) for row in connection.execute(query).mappings()]


def get_runs(connection: Connection, ids: Collection[int]) -> dict[int, Run]:
    """By id, without the ids that do not exist."""
    possible = [run_id for run_id in ids if 0 < run_id <= MAX_ID]
    return {run.id: run for run in _fetch(connection, _RUNS.where(runs.c.id.in_(possible)))}


def get_run(connection: Connection, run_id: int) -> Run | None:
    return get_runs(connection, [run_id]).get(run_id)


def runs_of_checks(connection: Connection, check_ids: Sequence[int]) -> dict[int, list[Run]]:
    found: dict[int, list[Run]] = {check_id: [] for check_id in check_ids}
    if check_ids:
        query = _RUNS.where(runs.c.check_id.in_(check_ids), runs.c.probe.is_(None))
        for run in _fetch(connection, query.order_by(runs.c.id)):
            found[run.check_id or 0].append(run)
    return found


def probes_of(connection: Connection, check_id: int) -> dict[str, Run]:
    query = _RUNS.where(runs.c.check_id == check_id, runs.c.probe.is_not(None))
    return {run.probe or "": run for run in _fetch(connection, query.order_by(runs.c.id))}


def _matching(backend: str | None, suite: str | None) -> list[ColumnElement[bool]]:
    wanted = {runs.c.backend: backend, runs.c.suite: suite}
    return [
        runs.c.probe.is_(None),
        *(column == value for column, value in wanted.items() if value is not None),
    ]


def list_runs(
    connection: Connection,
    *,
    backend: str | None = None,
    suite: str | None = None,
    limit: int = 50,
    offset: int = 0,
) -> list[Run]:
    """The newest first."""
    query = _RUNS.where(*_matching(backend, suite)).order_by(runs.c.id.desc())
    return _fetch(connection, query.limit(limit).offset(offset))


def count_runs(connection: Connection, *, backend: str | None = None, suite: str | None = None) -> int:
    query = select(func.count()).select_from(runs).where(*_matching(backend, suite))
    return connection.execute(query).scalar_one()


def suites_with_runs(connection: Connection) -> list[str]:
    """The suite that was run last comes first."""
    query = select(runs.c.suite).group_by(runs.c.suite).order_by(func.max(runs.c.id).desc())
    return list(connection.scalars(query))


def default_columns(connection: Connection, suite: str | None = None) -> list[Run]:
    """Each backend's latest finished whole run or, until it has one, the whole run that is under way.

    Without a suite, that of every suite.
    """
    latest = (
        select(func.max(runs.c.id))
        .where(runs.c.is_standard, *([] if suite is None else [runs.c.suite == suite]))
        .where(runs.c.state.not_in([RunState.CANCELLED, RunState.BROKEN]))
        .group_by(runs.c.suite, runs.c.backend, runs.c.state)
    )
    preference = [RunState.QUEUED, RunState.RUNNING, RunState.FINISHED]
    found = sorted(
        _fetch(connection, _RUNS.where(runs.c.id.in_(latest))), key=lambda r: preference.index(r.state)
    )
    return sorted({(run.backend, run.suite): run for run in found}.values(), key=lambda run: run.backend)


def previous_run(connection: Connection, run: Run) -> Run | None:
    """The finished whole run before this one, on the same backend and suite."""
    query = _RUNS.where(
        *_matching(run.backend, run.suite),
        runs.c.id < run.id,
        runs.c.is_standard,
        runs.c.state == RunState.FINISHED,
    )
    return next(iter(_fetch(connection, query.order_by(runs.c.id.desc()).limit(1))), None)


def narrowed_runs(connection: Connection, suites: Collection[str], limit: int) -> list[Run]:
    """The newest finished runs of part of a suite, made by hand with a backend's own options."""
    query = _RUNS.where(
        runs.c.check_id.is_(None),
        runs.c.suite.in_(suites),
        ~runs.c.is_standard,
        runs.c.state == RunState.FINISHED,
    )
    found = _fetch(connection, query.order_by(runs.c.id.desc()).limit(limit))
    return [run for run in found if not run.options and not run.build]
