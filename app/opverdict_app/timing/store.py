"""Reading the timings of runs."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, or_, select

from opverdict.core.timing import Timing
from opverdict_app.checks.tables import checks
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.store import runs_among
from opverdict_app.runs.tables import cases, runs, timings
from opverdict_app.timing.rules.comparison import RunTimes, TimedCase
from opverdict_app.timing.rules.slowdown import are_alike, hardware_of


class TimedRun(NamedTuple):
    run: int
    check: int | None
    project: str | None
    commit: str | None
    branch: str | None
    pull_request: int | None
    at: datetime
    has_build: bool
    is_alike: bool  # it had the driver, libraries and threads of the run that it is compared with


class TimePoint(NamedTuple):
    source: TimedRun
    timing: Timing


def timings_of(connection: Connection, run_ids: Collection[int]) -> dict[int, dict[int, Timing]]:
    """By run and position."""
    found: dict[int, dict[int, Timing]] = {run_id: {} for run_id in run_ids}
    for run_id, position, *fields in connection.execute(select(timings).where(timings.c.run_id.in_(run_ids))):
        found[run_id][position] = Timing(*fields)
    return found


def timed_like(connection: Connection, run: Run) -> list[TimedRun]:
    """The finished runs with timings, of its backend, suite, options and hardware. The oldest first."""
    query = (
        select(runs.c.id, runs.c.check_id, *checks.c["project", "commit", "branch", "pull_request"])
        .add_columns(*runs.c["created_at", "environment", "options", "build"])
        .outerjoin_from(runs, checks)
        .where(runs.c.suite == run.suite, runs.c.backend == run.backend, runs.c.probe.is_(None))
        .where(runs.c.state == RunState.FINISHED, exists().where(timings.c.run_id == runs.c.id))
    )
    return [
        TimedRun._make((*row[:-3], bool(row.build), are_alike(row.environment, run.environment)))
        for row in connection.execute(query.order_by(runs.c.id))
        if hardware_of(row.environment) == hardware_of(run.environment) and row.options == run.options
    ]


def histories_of(
    connection: Connection, run: Run, among: Sequence[TimedRun], case: str | None = None
) -> dict[str, list[TimePoint]]:
    """Of the run's cases or one of them, by name, where the digest is the same. In the order of `among`."""
    digests = {info.name: info.digest for info in cases_of(connection, run.pack_digest)}
    places = {each.run: place for place, each in enumerate(among)}
    query = (
        select(cases.c.name, cases.c.digest, timings.c.run_id, *(timings.c[name] for name in Timing._fields))
        .join_from(timings, runs)
        .join(cases, (cases.c.pack_id == runs.c.pack_id) & (cases.c.position == timings.c.position))
        .where(timings.c.run_id.in_(places), *([] if case is None else [cases.c.name == case]))
    )
    found: dict[str, list[TimePoint]] = {}
    for name, digest, run_id, *fields in sorted(connection.execute(query), key=lambda r: places[r.run_id]):
        if digests.get(name) == digest:
            found.setdefault(name, []).append(TimePoint(among[places[run_id]], Timing(*fields)))
    return found


def timed_runs(connection: Connection, wanted: Sequence[Run]) -> list[RunTimes]:
    found = timings_of(connection, [run.id for run in wanted])
    timed = []
    for run in wanted:
        infos = cases_of(connection, run.pack_digest) if found[run.id] else ()
        cases = {infos[at].name: TimedCase(infos[at], timing) for at, timing in found[run.id].items()}
        timed.append(RunTimes(run, cases))
    return timed


def latest_timed_runs(connection: Connection, focus: Focus) -> list[Run]:
    """Of each suite and backend: the latest whole one in focus or, without that, the latest made by hand."""
    latest = (
        select(func.max(runs.c.id))
        .where(runs.c.state == RunState.FINISHED, runs.c.probe.is_(None))
        .where(or_(runs.c.is_standard, runs.c.check_id.is_(None)))
        .where(focus.follows(runs.c.backend, runs.c.suite))
        .where(exists().where(timings.c.run_id == runs.c.id))
        .group_by(runs.c.suite, runs.c.backend, runs.c.is_standard)
    )
    ranked = sorted(runs_among(connection, latest), key=lambda run: (run.is_whole, run.id))
    return list({(run.suite, run.backend): run for run in ranked}.values())
