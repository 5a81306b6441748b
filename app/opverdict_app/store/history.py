"""A project's commits, their builds, and which of them were tested."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, exists, select, update

from opverdict.fleet.requests import Build, Commit
from opverdict_app.rules.ancestry import Ancestry
from opverdict_app.rules.baseline import Tested
from opverdict_app.rules.checks import OPEN
from opverdict_app.rules.records import ACTIVE, Run, RunState
from opverdict_app.store.database import insert_missing
from opverdict_app.store.tables.checks import checks, commits
from opverdict_app.store.tables.regressions import known_builds
from opverdict_app.store.tables.results import runs

_CHECK = (checks.c.id, checks.c.commit, checks.c.branch, checks.c.pull_request, checks.c.build)


def record_commit(connection: Connection, commit: Commit, build: Build) -> dict[str, list[str]]:
    """Returns the build as it is stored."""
    history = {**commit.history, **({commit.commit: commit.parents} if commit.parents else {})}
    # A shallow clone shows its oldest commits without parents; a later request may know better.
    known = [{"project": commit.project, "sha": sha, "parents": history[sha]} for sha in sorted(history)]
    insert_missing(connection, commits, [row for row in known if row["parents"]])
    stored = build.model_dump(include=set(Build.model_fields), exclude_defaults=True)
    if stored:
        key = {"project": commit.project, "commit": commit.commit}
        values = {"build": stored, "created_at": datetime.now(UTC)}
        insert_missing(connection, known_builds, [{**key, **values}])
        connection.execute(update(known_builds).filter_by(**key).values(values))
    return stored


def ancestry_of(connection: Connection, project: str) -> Ancestry:
    rows = connection.execute(select(commits.c.sha, commits.c.parents).where(commits.c.project == project))
    return Ancestry({row.sha: row.parents for row in rows})


def builds_of(
    connection: Connection, project: str, shas: Sequence[str]
) -> Mapping[str, dict[str, list[str]]]:
    query = select(known_builds).where(known_builds.c.project == project, known_builds.c.commit.in_(shas))
    return {row.commit: row.build for row in connection.execute(query)}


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
