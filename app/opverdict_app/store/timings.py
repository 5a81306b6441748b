"""The timings of runs."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, select

from opverdict.core.result import Outcome, Result
from opverdict.core.timing import Timing
from opverdict_app.rules.records import Run, RunState
from opverdict_app.rules.slowdown import are_alike, hardware_of
from opverdict_app.store.database import insert_rows
from opverdict_app.store.packs import cases_of
from opverdict_app.store.tables.checks import checks
from opverdict_app.store.tables.results import cases, runs
from opverdict_app.store.tables.timings import timings

_LEAST_MS = 1e-6  # no clock reads less, and ratios to less can overflow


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


class Point(NamedTuple):
    source: TimedRun
    timing: Timing


def insert_timings(connection: Connection, run_id: int, by_position: Mapping[int, Result]) -> None:
    rows = [(run_id, at, *timing) for at, result in by_position.items() if (timing := timing_of(result))]
    if rows:
        insert_rows(connection, timings, rows)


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
) -> dict[str, list[Point]]:
    """Of the run's cases or one of them, by name, where the digest is the same. In the order of `among`."""
    digests = {info.name: info.digest for info in cases_of(connection, run.pack_digest)}
    places = {each.run: place for place, each in enumerate(among)}
    query = (
        select(cases.c.name, cases.c.digest, timings.c.run_id, *(timings.c[name] for name in Timing._fields))
        .join_from(timings, runs)
        .join(cases, (cases.c.pack_id == runs.c.pack_id) & (cases.c.position == timings.c.position))
        .where(timings.c.run_id.in_(places), *([] if case is None else [cases.c.name == case]))
    )
    found: dict[str, list[Point]] = {}
    for name, digest, run_id, *fields in sorted(connection.execute(query), key=lambda r: places[r.run_id]):
        if digests.get(name) == digest:
            found.setdefault(name, []).append(Point(among[places[run_id]], Timing(*fields)))
    return found


def timing_of(result: Result) -> Timing | None:
    """A worker's or a submission's `details` may hold anything."""
    fields = (result.details or {}).get("timing")
    if result.outcome is not Outcome.PASS or not isinstance(fields, dict):
        return None
    numbers: list[Any] = [fields.get(name) for name in Timing._fields]
    given = numbers[:-1] if numbers[-1] is None else numbers
    is_sound = all(type(number) in (int, float) and 0 <= number < 2**31 for number in given)
    if not is_sound or given[0] < _LEAST_MS:
        return None
    return Timing(*numbers)._replace(processes=int(fields["processes"]))
