"""One case, by its name, across runs whose packs may differ."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, select, union_all

from opverdict.core.result import Outcome
from opverdict_app.checks.tables import checks
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.store import finished_like
from opverdict_app.runs.tables import OUTCOMES, cases, results, runs, texts

EARLIER_RUNS, LATER_RUNS = 60, 20


class Sighting(NamedTuple):
    run: int
    backend: str
    check: int | None
    commit: str | None
    at: datetime
    digest: str
    flaky: bool
    outcome: Outcome
    message: str


def position_of(connection: Connection, run: Run, name: str) -> int | None:
    position: int | None = connection.scalar(
        select(cases.c.position).filter_by(pack_id=run.pack_id, name=name)
    )
    return position


def runs_around(connection: Connection, focus: Focus, run: Run) -> list[int]:
    """It and the nearest whole runs of its history or, for a check's part of a suite, any checks' runs."""
    query = finished_like(run)
    if run.check_id and run.selection and not run.probe:
        query = select(runs.c.id).filter_by(
            suite=run.suite, backend=run.backend, probe=None, pull_request=None
        )
        query = query.where(runs.c.check_id.is_not(None))
    query = query.where(focus.line_of(run))
    earlier = query.where(runs.c.id < run.id).order_by(runs.c.id.desc()).limit(EARLIER_RUNS).subquery()
    later = query.where(runs.c.id > run.id).order_by(runs.c.id).limit(LATER_RUNS).subquery()
    return [run.id, *connection.scalars(union_all(select(earlier), select(later)))]


def sightings_of(connection: Connection, name: str, run_ids: Collection[int]) -> list[Sighting]:
    """In those of the runs that have a result for it, the oldest first."""
    # As a subquery, so that no planner can choose to read a run's results whole.
    named = cases.alias()
    position = select(named.c.position).where(named.c.pack_id == runs.c.pack_id, named.c.name == name)
    query = (
        select(runs.c.id, runs.c.backend, runs.c.check_id, checks.c.commit, runs.c.created_at)
        .add_columns(cases.c.digest, results.c.flaky, results.c.outcome, texts.c.text)
        .join_from(
            runs,
            results,
            (results.c.run_id == runs.c.id) & (results.c.position == position.scalar_subquery()),
        )
        .join(cases, (cases.c.pack_id == runs.c.pack_id) & (cases.c.position == results.c.position))
        .outerjoin(checks, checks.c.id == runs.c.check_id)
        .outerjoin(texts, texts.c.id == results.c.message_id)
        .where(runs.c.id.in_(run_ids))
        .order_by(runs.c.id)
    )
    rows = connection.execute(query)
    return [Sighting._make([*fields, OUTCOMES[code], text or ""]) for *fields, code, text in rows]
