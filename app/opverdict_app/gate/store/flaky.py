"""The cases that were flaky in each check."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, func, select

from opverdict_app.base.database import insert_missing
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.rules.findings import Finding
from opverdict_app.checks.tables import checks
from opverdict_app.gate.store.records import RegressionFilter, count_rows
from opverdict_app.gate.tables import flaky_cases
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.tables import runs


class FlakyCase(NamedTuple):
    project: str
    backend: str
    suite: str
    case: str
    flaky_checks: int
    checks: int
    last_check: int
    last_seen: datetime


def track_flaky(connection: Connection, check: Check, findings: Sequence[Finding]) -> None:
    rows = [
        {"check_id": check.id, **each.model_dump(include={"backend", "suite", "case"})} for each in findings
    ]
    insert_missing(connection, flaky_cases, rows)


def _flaky(wanted: RegressionFilter) -> Select[*tuple[Any, ...]]:
    key = (checks.c.project, flaky_cases.c.backend, flaky_cases.c.suite, flaky_cases.c.case)
    return (
        select(
            *key,
            func.count().label("flaky_checks"),
            func.max(checks.c.id).label("last_check"),
            func.max(checks.c.finished_at).label("last_seen"),
        )
        .join_from(flaky_cases, checks)
        .where(*wanted.line_in(checks), *wanted.case_in(flaky_cases))
        .group_by(*key)
    )


def count_flaky(connection: Connection, wanted: RegressionFilter) -> int:
    return count_rows(connection, _flaky(wanted))


def list_flaky(
    connection: Connection, wanted: RegressionFilter, limit: int, offset: int = 0
) -> list[FlakyCase]:
    """The most frequent first."""
    flaky = _flaky(wanted).subquery()
    tested = (
        select(func.count())
        .join_from(runs, checks)
        .where(*wanted.line_in(checks), checks.c.project == flaky.c.project)
        .where(runs.c.backend == flaky.c.backend, runs.c.suite == flaky.c.suite)
        .where(runs.c.probe.is_(None), runs.c.state == RunState.FINISHED)
    )
    query = select(flaky, tested.scalar_subquery().label("checks"))
    query = query.order_by(flaky.c.flaky_checks.desc(), *flaky.c).limit(limit).offset(offset)
    return [FlakyCase(**row) for row in connection.execute(query).mappings()]
