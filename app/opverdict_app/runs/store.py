"""Finding runs, and what the unfinished ones were to run."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Subquery, func, select

from opverdict.core.result import Outcome
from opverdict_app.base.database import MAX_ID
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.rules.run import ACTIVE, Run, RunState
from opverdict_app.runs.rules.scores import Summary, summarise
from opverdict_app.runs.rules.selection import positions_in
from opverdict_app.runs.tables import packs, runs, shards

_COLUMNS = [runs.c[field.name] for field in dataclasses.fields(Run) if field.name in runs.c]
_RUNS = select(*_COLUMNS, packs.c.digest.label("pack_digest"), packs.c.problems).join_from(runs, packs)


def _suites_and_backends() -> Subquery:
    """Leaps through the index from each name to the next, where DISTINCT would read every run."""
    first = select(func.min(runs.c.suite).label("suite")).cte("suites", recursive=True, nesting=True)
    after = select(func.min(runs.c.suite)).where(runs.c.suite > first.c.suite).scalar_subquery()
    suites = select(first.union_all(select(after).where(first.c.suite.is_not(None)))).subquery()
    least = select(func.min(runs.c.backend))
    opening = least.where(runs.c.suite == suites.c.suite).scalar_subquery().label("backend")
    pairs = select(suites.c.suite, opening).cte("pairs", recursive=True, nesting=True)
    following = least.where(runs.c.suite == pairs.c.suite, runs.c.backend > pairs.c.backend).scalar_subquery()
    pairs = pairs.union_all(select(pairs.c.suite, following).where(pairs.c.backend.is_not(None)))
    return select(pairs).where(pairs.c.backend.is_not(None)).subquery()


_PAIRS = _suites_and_backends()


def newest_ids(suite: str | None, *conditions: ColumnElement[bool]) -> Select[int]:
    """For each backend on one suite or on all: the last run that meets the conditions, or NULL."""
    own = select(runs.c.id).where(runs.c.suite == _PAIRS.c.suite, runs.c.backend == _PAIRS.c.backend)
    newest = own.where(*conditions).order_by(runs.c.id.desc()).limit(1).correlate(_PAIRS)
    query = select(newest.scalar_subquery().label("id")).select_from(_PAIRS)
    return query if suite is None else query.where(_PAIRS.c.suite == suite)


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
    query = select(runs.c.suite).where(runs.c.id.in_(newest_ids(None))).order_by(runs.c.id.desc())
    return list(dict.fromkeys(connection.scalars(query)))


def default_columns(connection: Connection, suite: str | None = None) -> list[Run]:
    """Each backend's latest finished whole run or, until it has one, the whole run that is under way.

    Without a suite, that of every suite.
    """
    finished = newest_ids(suite, runs.c.is_standard, runs.c.state == RunState.FINISHED)
    active = select(runs.c.id).where(runs.c.state.in_(ACTIVE), runs.c.is_standard)
    query = _RUNS.where(runs.c.id.in_(finished.union_all(active))).order_by(runs.c.id)
    preference = [RunState.QUEUED, RunState.RUNNING, RunState.FINISHED]
    found = [run for run in _fetch(connection, query) if suite in (None, run.suite)]
    found.sort(key=lambda run: preference.index(run.state))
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


def latest_runs(connection: Connection, suite: str) -> list[Run]:
    """Each backend's newest run of a suite, whatever its state."""
    ids = list(filter(None, connection.scalars(newest_ids(suite, runs.c.probe.is_(None)))))
    return sorted(get_runs(connection, ids).values(), key=lambda run: run.backend)


def planned_positions(connection: Connection, wanted: Sequence[Run]) -> dict[int, list[int]]:
    """By run id, for the runs that lack results: the positions of their cases in the pack.

    A run that ends early loses its open shards. If it was narrowed, only the cases that ran are then known.
    """
    positions: dict[int, list[int]] = {}
    for run in wanted:
        if run.done < run.total:
            has_every_case = run.total == len(cases_of(connection, run.pack_digest))
            positions[run.id] = list(range(run.total)) if has_every_case else []
    if narrowed := [run_id for run_id, known in positions.items() if not known]:
        query = select(shards.c.run_id, shards.c.spans).where(shards.c.run_id.in_(narrowed))
        for run_id, spans in connection.execute(query):
            positions[run_id] += positions_in(spans)
    return positions


def plans_of(connection: Connection, wanted: Sequence[Run]) -> dict[int, Summary]:
    """Like `planned_positions`, counted by operator and kind of case."""
    planned = planned_positions(connection, wanted)
    plans = {}
    for run in wanted:
        if run.id in planned:
            infos = cases_of(connection, run.pack_digest)
            plan = plans[run.id] = summarise((infos[at], Outcome.SKIPPED) for at in planned[run.id])
            # Cases that are no longer known stay in the denominator, or a cancelled run could score 100%.
            plan.total.direct[Outcome.SKIPPED] += run.total - len(planned[run.id])
    return plans
