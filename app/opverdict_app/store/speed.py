"""The timed runs that pages show."""

from collections.abc import Sequence

from sqlalchemy import Connection, exists, func, or_, select

from opverdict_app.rules.records import Run, RunState
from opverdict_app.rules.speed import RunTimes, TimedCase
from opverdict_app.store.packs import cases_of
from opverdict_app.store.runs import get_runs
from opverdict_app.store.tables.results import runs
from opverdict_app.store.tables.timings import timings
from opverdict_app.store.timings import timings_of


def timed_runs(connection: Connection, wanted: Sequence[Run]) -> list[RunTimes]:
    found = timings_of(connection, [run.id for run in wanted])
    timed = []
    for run in wanted:
        infos = cases_of(connection, run.pack_digest) if found[run.id] else ()
        cases = {infos[at].name: TimedCase(infos[at], timing) for at, timing in found[run.id].items()}
        timed.append(RunTimes(run, cases))
    return timed


def latest_timed_runs(connection: Connection) -> list[Run]:
    """Of each suite and backend: the latest whole one or, without that, the latest outside any check."""
    latest = (
        select(func.max(runs.c.id))
        .where(runs.c.state == RunState.FINISHED, runs.c.probe.is_(None))
        .where(or_(runs.c.is_standard, runs.c.check_id.is_(None)))
        .where(exists().where(timings.c.run_id == runs.c.id))
        .group_by(runs.c.suite, runs.c.backend, runs.c.is_standard)
    )
    found = get_runs(connection, list(connection.scalars(latest))).values()
    ranked = sorted(found, key=lambda run: (run.is_whole, run.id))
    return list({(run.suite, run.backend): run for run in ranked}.values())
