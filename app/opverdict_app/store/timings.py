"""The timings of runs."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, select

from opverdict.core.result import Outcome, Result
from opverdict.core.timing import Timing
from opverdict_app.store.database import insert_rows
from opverdict_app.store.tables.timings import timings


def insert_timings(connection: Connection, run_id: int, by_position: Mapping[int, Result]) -> None:
    rows = [(run_id, at, *timing) for at, result in by_position.items() if (timing := _timing_of(result))]
    if rows:
        insert_rows(connection, timings, rows)


def timings_of(connection: Connection, run_ids: Collection[int]) -> dict[int, dict[int, Timing]]:
    """By run and position."""
    found: dict[int, dict[int, Timing]] = {run_id: {} for run_id in run_ids}
    for run_id, position, *fields in connection.execute(select(timings).where(timings.c.run_id.in_(run_ids))):
        found[run_id][position] = Timing(*fields)
    return found


def _timing_of(result: Result) -> Timing | None:
    """A worker's or a submission's `details` may hold anything."""
    fields = (result.details or {}).get("timing")
    if result.outcome is not Outcome.PASS or not isinstance(fields, dict):
        return None
    numbers: list[Any] = [fields.get(name) for name in Timing._fields]
    given = [*numbers[:-1], numbers[-1] or 0]
    if not all(type(number) in (int, float) and 0 <= number < 2**31 for number in given) or not given[0]:
        return None
    return Timing(*numbers)._replace(processes=int(fields["processes"]))
