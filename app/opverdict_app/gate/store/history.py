"""Which commits were tested, for baselines and for a branch's timeline."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Text, case, cast, exists, func, select

from opverdict_app.checks.rules.check import OPEN, Check, CheckState, Conclusion
from opverdict_app.checks.store import CHECKS, fetch_checks
from opverdict_app.checks.tables import checks
from opverdict_app.gate.rules.baseline import CheckedRun
from opverdict_app.gate.rules.timeline import Span
from opverdict_app.gate.store.records import IS_OF_A_COMMIT
from opverdict_app.gate.tables import regressions
from opverdict_app.runs.rules.run import ACTIVE, FRESH_GRAPHS, Run, RunState, is_fresh, plain_suite
from opverdict_app.runs.tables import runs

_CHECK = (checks.c.id, checks.c.commit, checks.c.branch, checks.c.pull_request)
_ORDER = (checks.c.committed_at, checks.c.is_tip)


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
    key = [
        regressions.c[name] for name in ("backend", "suite", "commit", "check_id", "closed_by", "resolution")
    ]
    query = select(
        *key, func.min(regressions.c.case), func.aggregate_strings(cast(regressions.c.id, Text), " ")
    )
    query = query.filter_by(**line._asdict(), pull_request=None, kind="regression")
    query = query.where(regressions.c.resolution.is_distinct_from("inherited"), IS_OF_A_COMMIT)
    rows = connection.execute(query.group_by(*key).order_by(*key))
    return [Span._make((*row[:-1], [int(each) for each in row[-1].split()])) for row in rows]


def checked_runs_like(connection: Connection, project: str, run: Run) -> list[CheckedRun]:
    """On the same backend, of the whole suite or of the same part of it.

    A seed's graphs have the runs of `graphs` too, at each commit that lacks one of that seed.
    """
    return _own_before(connection, project, run, plain_suite(run.suite))


def checked_seeds_like(connection: Connection, project: str, run: Run) -> list[CheckedRun]:
    """As `checked_runs_like`, with the runs of every other seed in place of those of `graphs`."""
    return _own_before(connection, project, run, FRESH_GRAPHS)


def _own_before(connection: Connection, project: str, run: Run, suite: str) -> list[CheckedRun]:
    own = _checked_runs(connection, project, run, run.suite)
    if suite == run.suite:
        return own
    taken = {(each.commit, each.line) for each in own}
    others = _checked_runs(connection, project, run, suite)
    return own + [each for each in others if (each.commit, each.line) not in taken]


def _checked_runs(connection: Connection, project: str, run: Run, suite: str) -> list[CheckedRun]:
    """A run that the gate has not judged must not be a baseline, or what it shows would pass for old news.

    So those of cancelled checks are left out, and those whose check may yet wait long for another backend.
    """
    backend, sibling, is_any_seed = run.backend, runs.alias(), suite == FRESH_GRAPHS
    is_of_suite = runs.c.suite.startswith(suite) if is_any_seed else runs.c.suite == suite
    is_testing = exists().where(
        sibling.c.check_id == checks.c.id, sibling.c.probe.is_(None), sibling.c.state.in_(ACTIVE)
    )
    is_pending = checks.c.state.in_(OPEN) & (runs.c.state.in_(ACTIVE) | ~is_testing)
    compared = case((checks.c.conclusion == Conclusion.BROKEN, checks.c.findings["baselines"]))
    planned = (
        select(*_CHECK, runs.c.id.label("run_id"), checks.c.finished_at, checks.c.conclusion)
        .add_columns(compared.label("compared"), runs.c.selection, runs.c.options, *_ORDER)
        .add_columns(
            *(runs.c.environment[name].as_string().label(f"its_{name}") for name in ("calls", "options"))
        )
        .join_from(checks, runs)
        .where(checks.c.project == project, runs.c.backend == backend, is_of_suite)
        .where(runs.c.probe.is_(None), runs.c.state.in_([*ACTIVE, RunState.FINISHED]))
        .where(is_pending | (checks.c.state == CheckState.FINISHED))
    )
    found = []
    for row in connection.execute(planned):
        was_judged = row.conclusion != Conclusion.BROKEN or row.compared
        if was_judged and row.selection in ({}, run.selection):
            is_alike = (row.selection, row.options) == (run.selection, run.options)
            if row.its_calls and "calls" in run.environment:  # both record their backend's options
                is_alike = is_alike and row.its_options == run.environment.get("options")
            concluded = row.finished_at and row.finished_at.timestamp()
            found.append(CheckedRun._make((*row[:5], concluded, is_alike, row.committed_at, row.is_tip)))
    unplanned = select(*_CHECK, checks.c.backends, checks.c.suites, *_ORDER).where(
        checks.c.state.in_(OPEN), checks.c.project == project, ~checks.c.is_planned
    )
    for row in connection.execute(unplanned):
        if backend in row.backends and (
            any(map(is_fresh, row.suites)) if is_any_seed else suite in row.suites
        ):
            found.append(CheckedRun._make((*row[:4], None, None, run.is_whole, row.committed_at, row.is_tip)))
    return found
