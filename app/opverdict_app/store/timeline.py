"""What a branch's timeline is drawn from. Pull requests are no part of a branch."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from opverdict_app.rules.checks import Check
from opverdict_app.rules.timeline import Span
from opverdict_app.store.checks import CHECKS, fetch_checks
from opverdict_app.store.tables.checks import checks
from opverdict_app.store.tables.regressions import regressions


class Line(NamedTuple):
    project: str
    branch: str | None


def lines_with_checks(connection: Connection, limit: int, project: str = "") -> list[Line]:
    """The one that was checked last comes first."""
    query = select(checks.c.project, checks.c.branch).where(checks.c.pull_request.is_(None))
    if project:
        query = query.where(checks.c.project == project)
    query = query.group_by(checks.c.project, checks.c.branch).order_by(func.max(checks.c.id).desc())
    return [Line(*row) for row in connection.execute(query.limit(limit))]


def checked_commits(connection: Connection, line: Line) -> list[str]:
    """In the order of their first checks."""
    query = select(checks.c.commit).filter_by(**line._asdict(), pull_request=None)
    return list(connection.scalars(query.group_by(checks.c.commit).order_by(func.min(checks.c.id))))


def checks_of_commits(connection: Connection, line: Line, commits: Sequence[str]) -> list[Check]:
    """The newest first."""
    query = CHECKS.filter_by(**line._asdict(), pull_request=None).where(checks.c.commit.in_(commits))
    return fetch_checks(connection, query.order_by(checks.c.id.desc()))


def spans_of(connection: Connection, line: Line) -> list[Span]:
    key = [regressions.c[name] for name in ("backend", "commit", "check_id", "closed_by", "resolution")]
    query = select(*key, func.count(), func.min(regressions.c.case))
    query = query.filter_by(**line._asdict(), pull_request=None).group_by(*key).order_by(*key)
    return [Span._make(row) for row in connection.execute(query)]
