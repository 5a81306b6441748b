"""Regressions, from the check that finds them to the one that sees them fixed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import Connection, Select, insert, select, update

from opverdict_app.rules.checks import Check
from opverdict_app.rules.findings import Finding
from opverdict_app.store.database import insert_missing
from opverdict_app.store.tables.regressions import flaky_cases, regressions

Resolution = Literal["fixed", "removed"]
OPEN_REGRESSIONS = select(regressions).where(regressions.c.resolution.is_(None))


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


def track(connection: Connection, check: Check, found: Sequence[tuple[Finding, int]]) -> None:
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


def close(connection: Connection, ids: Collection[int], resolution: Resolution, commit: str) -> None:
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
