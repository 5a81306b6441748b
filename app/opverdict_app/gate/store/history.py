"""Which commits were tested, for baselines and for a branch's timeline."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from opverdict_app.checks.rules.check import OPEN, Check
from opverdict_app.checks.store import CHECKS, fetch_checks
from opverdict_app.checks.tables import checks
from opverdict_app.gate.rules.baseline import Tested
from opverdict_app.gate.rules.timeline import Span
from opverdict_app.gate.tables import regressions
from opverdict_app.runs.rules.run import ACTIVE, Run, RunState
from opverdict_app.runs.tables import runs

_CHECK = (checks.c.id, checks.c.commit, checks.c.branch, checks.c.pull_request, checks.c.build)


class Branch(NamedTuple):
    project: str
    branch: str | None


def branches_with_checks(connection: Connection, limit: int, project: str = "") -> list[Branch]:
    """The one that was checked last comes first."""
    query = select(checks.c.project, checks.c.branch).where(checks.c.pull_request.is_(None))
    if project:
        query = query.where(checks.c.project == project)
    query = query.group_by(checks.c.project, checks.c.branch).order_by(func.max(checks.c.id).desc())
    return [Branch(*row) for row in connection.execute(query.limit(limit))]


def checked_commits(connection: Connection, line: Branch) -> list[str]:
    """In the order of their first checks."""
    query = select(checks.c.commit).filter_by(**line._asdict(), pull_request=None)
    return list(connection.scalars(query.group_by(checks.c.commit).order_by(func.min(checks.c.id))))


def checks_of_commits(connection: Connection, line: Branch, commits: Sequence[str]) -> list[Check]:
    """The newest first."""
    query = CHECKS.filter_by(**line._asdict(), pull_request=None).where(checks.c.commit.in_(commits))
    return fetch_checks(connection, query.order_by(checks.c.id.desc()))


def spans_of(connection: Connection, line: Branch) -> list[Span]:
    key = [regressions.c[name] for name in ("backend", "commit", "check_id", "closed_by", "resolution")]
    query = select(*key, func.count(), func.min(regressions.c.case))
    query = query.filter_by(**line._asdict(), pull_request=None).group_by(*key).order_by(*key)
    return [Span._make(row) for row in connection.execute(query)]


def tested_like(connection: Connection, project: str, run: Run) -> list[Tested]:
    """The whole suite, on the same backend and with the same options.

    A finished run counts as pending while the gate is looking into its check, which may find it flaky.
    """
    backend, suite = run.backend, run.suite
    sibling = runs.alias()
    is_testing = exists().where(
        sibling.c.check_id == checks.c.id, sibling.c.probe.is_(None), sibling.c.state.in_(ACTIVE)
    )
    is_pending = runs.c.state.in_(ACTIVE) | (checks.c.state.in_(OPEN) & ~is_testing)
    planned = (
        select(*_CHECK, runs.c.id.label("run_id"), is_pending, runs.c.selection, runs.c.options)
        .join_from(checks, runs)
        .where(checks.c.project == project, runs.c.backend == backend, runs.c.suite == suite)
        .where(runs.c.probe.is_(None), runs.c.state.in_([*ACTIVE, RunState.FINISHED]))
    )
    rows = connection.execute(planned)
    found = [Tested(*row[:7]) for row in rows if not row.selection and row.options == run.options]
    unplanned = select(*_CHECK, checks.c.backends, checks.c.suites).where(
        checks.c.state.in_(OPEN), checks.c.project == project, ~checks.c.is_planned
    )
    for row in connection.execute(unplanned):
        if backend in row.backends and suite in row.suites and not run.options:
            found.append(Tested(row.id, row.commit, row.branch, row.pull_request, row.build, None, True))
    return found
