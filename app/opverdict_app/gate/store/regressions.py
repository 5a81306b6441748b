"""Regressions and flaky cases: tracking them from check to check, listing and acknowledging them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, Table, func, insert, select, union, update

from opverdict_app.base.database import MAX_ID, insert_missing
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.rules.findings import Finding
from opverdict_app.checks.tables import checks
from opverdict_app.gate.tables import flaky_cases, regressions
from opverdict_app.runs.rules.causes import cause_of
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.tables import runs

Resolution = Literal["fixed", "removed"]
OPEN_REGRESSIONS = select(regressions).where(regressions.c.resolution.is_(None))

State = Literal["open", "fixed", "removed"]


@dataclass(frozen=True)
class Regression:
    id: int
    project: str
    branch: str | None
    pull_request: int | None
    backend: str
    suite: str
    case: str
    check_id: int
    commit: str
    finding: Finding
    good_rank: int
    opened_at: datetime
    resolution: Resolution | None
    closed_by: str | None
    closed_at: datetime | None
    note: str | None
    ticket: str | None
    acknowledged_by: str | None
    acknowledged_at: datetime | None


def fetch_regressions(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Regression]:
    rows = connection.execute(query).mappings()
    return [Regression(**{**row, "finding": Finding.model_validate(row["finding"])}) for row in rows]


def open_regressions(connection: Connection, project: str, backend: str, suite: str) -> list[Regression]:
    query = OPEN_REGRESSIONS.filter_by(project=project, backend=backend, suite=suite)
    return fetch_regressions(connection, query.order_by(regressions.c.id))


def track_regressions(connection: Connection, check: Check, found: Sequence[tuple[Finding, int]]) -> None:
    """Each finding, with the rank of outcome that will count as its recovery."""
    line = {"project": check.project, "branch": check.branch, "pull_request": check.pull_request}
    rows = [
        {
            **line,
            **finding.model_dump(include={"backend", "suite", "case"}),
            **_origin(check, finding),
            "good_rank": good_rank,
            "opened_at": datetime.now(UTC),
        }
        for finding, good_rank in found
    ]
    if rows:
        connection.execute(insert(regressions), rows)


def backdate(connection: Connection, regression_id: int, check: Check, finding: Finding) -> None:
    """An older commit has turned out to be bad too."""
    connection.execute(update(regressions).filter_by(id=regression_id).values(_origin(check, finding)))


def close_regressions(
    connection: Connection, ids: Collection[int], resolution: Resolution, commit: str
) -> None:
    values = {"resolution": resolution, "closed_by": commit, "closed_at": datetime.now(UTC)}
    for regression_id in ids:
        connection.execute(update(regressions).filter_by(id=regression_id).values(values))


def track_flaky(connection: Connection, check: Check, findings: Sequence[Finding]) -> None:
    rows = [
        {"check_id": check.id, **each.model_dump(include={"backend", "suite", "case"})} for each in findings
    ]
    insert_missing(connection, flaky_cases, rows)


def _origin(check: Check, finding: Finding) -> dict[str, Any]:
    commit = finding.first_bad or check.commit
    return {"check_id": check.id, "commit": commit, "finding": finding.model_dump(mode="json")}


@dataclass(frozen=True)
class RegressionFilter:
    project: str = ""
    branch: str = ""
    backend: str = ""
    q: str = ""  # part of a case's name
    pull_request: int | None = None
    pull_requests: bool = False

    def line_in(self, table: Table) -> list[ColumnElement[bool]]:
        named = {"project": self.project, "branch": self.branch}
        conditions = [table.c[name] == value for name, value in named.items() if value]
        if self.pull_request or not self.pull_requests:
            conditions.append(table.c.pull_request == self.pull_request)
        return conditions

    def case_in(self, table: Table) -> list[ColumnElement[bool]]:
        conditions = [table.c.backend == self.backend] if self.backend else []
        return [*conditions, table.c.case.icontains(self.q, autoescape=True)] if self.q else conditions


class FlakyCase(NamedTuple):
    project: str
    backend: str
    suite: str
    case: str
    flaky_checks: int
    checks: int
    last_check: int
    last_seen: datetime


def _count(connection: Connection, query: Select[*tuple[Any, ...]]) -> int:
    return connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()


def _regressions(wanted: RegressionFilter, state: State) -> Select[*tuple[Any, ...]]:
    query = select(regressions).filter_by(resolution=None if state == "open" else state)
    return query.where(*wanted.line_in(regressions), *wanted.case_in(regressions))


def count_regressions(connection: Connection, wanted: RegressionFilter, state: State) -> int:
    return _count(connection, _regressions(wanted, state))


def list_regressions(
    connection: Connection, wanted: RegressionFilter, state: State, limit: int, offset: int = 0
) -> list[Regression]:
    """The last to be found, or to be closed, comes first."""
    newest = regressions.c.check_id if state == "open" else regressions.c.closed_at
    query = _regressions(wanted, state).order_by(newest.desc(), regressions.c.id)
    return fetch_regressions(connection, query.limit(limit).offset(offset))


def backends_with_findings(connection: Connection) -> list[str]:
    return sorted(connection.scalars(union(select(regressions.c.backend), select(flaky_cases.c.backend))))


def get_regression(connection: Connection, regression_id: int) -> Regression | None:
    if not 0 < regression_id <= MAX_ID:
        return None
    return next(iter(fetch_regressions(connection, select(regressions).filter_by(id=regression_id))), None)


def found_by(connection: Connection, check_id: int) -> list[Regression]:
    return fetch_regressions(connection, select(regressions).filter_by(check_id=check_id))


def _cause(regression: Regression) -> object:
    found = regression.finding
    place = regression.project, regression.branch, regression.pull_request, regression.commit
    return place, regression.closed_by, found.blame, cause_of(found.head, found.operators, found.message)


def by_cause(found: Iterable[Regression]) -> list[list[Regression]]:
    """In the order given."""
    groups: defaultdict[object, list[Regression]] = defaultdict(list)
    for regression in found:
        groups[_cause(regression)].append(regression)
    return list(groups.values())


def sharing_cause(connection: Connection, regression: Regression) -> list[Regression]:
    """The open ones, on any backend."""
    query = OPEN_REGRESSIONS.filter_by(project=regression.project, commit=regression.commit)
    found = fetch_regressions(connection, query.order_by(regressions.c.id))
    return [each for each in found if _cause(each) == _cause(regression)]


def store_acknowledgement(
    connection: Connection, ids: Collection[int], by: str, note: str, ticket: str
) -> None:
    _mark(connection, ids, by, datetime.now(UTC), note or None, ticket or None)


def clear_acknowledgement(connection: Connection, ids: Collection[int]) -> None:
    _mark(connection, ids, None, None, None, None)


def _mark(
    connection: Connection,
    ids: Collection[int],
    by: str | None,
    at: datetime | None,
    note: str | None,
    ticket: str | None,
) -> None:
    statement = update(regressions).where(regressions.c.id.in_(ids))
    connection.execute(statement.values(acknowledged_by=by, acknowledged_at=at, note=note, ticket=ticket))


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
    return _count(connection, _flaky(wanted))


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
