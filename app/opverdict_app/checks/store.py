"""Storing and finding checks, with the commits, builds and pushed suites that they name."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import JSON, ColumnElement, Connection, Select, func, insert, literal, select, update

from opverdict.core.text import printable, shorten
from opverdict.fleet.requests import Build, Commit
from opverdict_app.base.database import MAX_ID, insert_missing
from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.checks.rules.check import OPEN, Check, CheckState, Conclusion
from opverdict_app.checks.tables import (
    checks,
    commits,
    expectation_files,
    known_builds,
    pushed_suites,
    unannounced_checks,
)
from opverdict_app.expectations.rules import Expectation
from opverdict_app.runs.rules.run import DEMO_PROJECT
from opverdict_app.runs.tables import packs

_INTAKE_LOCK = int.from_bytes(b"intake")
_EXPECTATIONS = TypeAdapter(list[Expectation])
CHECKS = select(*(checks.c[field.name] for field in dataclasses.fields(Check)))


def fetch_checks(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Check]:
    """`query` is CHECKS, narrowed."""
    found = []
    for row in connection.execute(query).mappings():
        words = {
            "state": CheckState(row["state"]),
            "conclusion": row["conclusion"] and Conclusion(row["conclusion"]),
        }
        found.append(Check(**{**row, **words}))
    return found


def lock_intake(connection: Connection) -> None:
    """One new check at a time, or twins and the queue's limit would race. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_INTAKE_LOCK)))


def insert_check(
    connection: Connection,
    commit: Commit,
    backends: Sequence[str],
    suites: Sequence[str],
    build: Build,
    *,
    is_submitted: bool = False,
    priority: str | None = None,
    expectations: Sequence[Expectation] = (),
    idempotency_key: str | None = None,
    request_digest: str | None = None,
) -> int:
    statement = insert(checks).values(
        **commit.model_dump(include=set(Commit.model_fields) - {"parents", "history"}, exclude_none=True),
        priority=priority or "normal",
        backends=list(dict.fromkeys(backends)),
        suites=list(dict.fromkeys(suites)),
        build=record_commit(connection, commit, build),
        is_planned=is_submitted,
        is_submitted=is_submitted,
        expectations=_store_expectations(connection, expectations),
        state=CheckState.QUEUED,
        findings={},
        idempotency_key=idempotency_key,
        request_digest=request_digest,
        created_at=datetime.now(UTC),
    )
    check_id: int = connection.execute(statement.returning(checks.c.id)).scalar_one()
    return check_id


def _store_expectations(connection: Connection, expectations: Sequence[Expectation]) -> str | None:
    if not expectations:
        return None
    entries = [entry.to_json() for entry in expectations]
    digest = hashlib.sha256(json.dumps(entries).encode()).hexdigest()
    insert_missing(connection, expectation_files, [{"digest": digest, "entries": entries}])
    return digest


def expectations_of(connection: Connection, check_id: int) -> list[Expectation]:
    digest = select(checks.c.expectations).filter_by(id=check_id).scalar_subquery()
    entries = connection.scalar(
        select(expectation_files.c.entries).where(expectation_files.c.digest == digest)
    )
    return _EXPECTATIONS.validate_python(entries or [])


def get_check(connection: Connection, check_id: int, *, lock: bool = False) -> Check | None:
    if not 0 < check_id <= MAX_ID:
        return None
    query = CHECKS.where(checks.c.id == check_id)
    return next(
        iter(fetch_checks(connection, query.with_for_update(key_share=True) if lock else query)), None
    )


def find_by_key(connection: Connection, idempotency_key: str) -> tuple[int, str] | None:
    """The check's id, and the digest of the request that made it."""
    query = select(checks.c.id, checks.c.request_digest).where(checks.c.idempotency_key == idempotency_key)
    row = connection.execute(query).first()
    return (row.id, row.request_digest) if row else None


def open_checks(connection: Connection) -> list[Check]:
    return fetch_checks(connection, CHECKS.where(checks.c.state.in_(OPEN)).order_by(checks.c.id))


def unplanned_checks(connection: Connection) -> list[Check]:
    query = CHECKS.where(checks.c.state.in_(OPEN), ~checks.c.is_planned)
    return fetch_checks(connection, query.order_by(checks.c.id))


def count_open_checks(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(checks.c.state.in_(OPEN))).scalar_one()


def _matching(filters: Mapping[str, str | None]) -> list[ColumnElement[bool]]:
    return [checks.c[name] == value for name, value in filters.items() if value]


def list_checks(
    connection: Connection, *, limit: int = 50, offset: int = 0, **filters: str | None
) -> list[Check]:
    """The newest first. Filters are `project`, `branch` and `commit`."""
    query = CHECKS.where(*_matching(filters)).order_by(checks.c.id.desc())
    return fetch_checks(connection, query.limit(limit).offset(offset))


def checks_of_push(connection: Connection, check: Check) -> list[Check]:
    """Of its commit on its branch or pull request, whatever the trial merge. It is among them."""
    query = CHECKS.filter_by(project=check.project, pull_request=check.pull_request)
    if check.pull_request:
        query = query.where(func.coalesce(checks.c.head, checks.c.commit) == check.tip)
    else:
        query = query.filter_by(branch=check.branch, commit=check.commit)
    return fetch_checks(connection, query.order_by(checks.c.id))


def demo_checks(connection: Connection) -> list[Check]:
    """The oldest first."""
    return list_checks(connection, project=DEMO_PROJECT)[::-1]


def concluded_before(connection: Connection, check: Check, limit: int = 10) -> list[Check]:
    """On the same branch or pull request, the newest first."""
    query = CHECKS.filter_by(project=check.project, branch=check.branch, pull_request=check.pull_request)
    query = query.where(checks.c.state == CheckState.FINISHED, checks.c.id != check.id)
    return fetch_checks(connection, query.order_by(checks.c.id.desc()).limit(limit))


def earlier_in_pull_request(connection: Connection, check: Check) -> list[Check]:
    """The oldest first, and without their findings, which may be large."""
    columns = (
        literal({}, JSON).label(c.name) if c is checks.c.findings else c for c in CHECKS.selected_columns
    )
    query = select(*columns).where(
        checks.c.project == check.project, checks.c.pull_request == check.pull_request
    )
    return fetch_checks(connection, query.where(checks.c.id < check.id).order_by(checks.c.id))


def count_checks(connection: Connection, **filters: str | None) -> int:
    return connection.execute(
        select(func.count()).select_from(checks).where(*_matching(filters))
    ).scalar_one()


def update_open_check(connection: Connection, check_id: int, **values: Any) -> bool:
    statement = update(checks).where(checks.c.id == check_id, checks.c.state.in_(OPEN))
    return connection.execute(statement.values(**values)).rowcount == 1


def give_up_planning(connection: Connection, check_id: int, reason: str) -> None:
    """It gets no runs, so the gate concludes that it is broken."""
    unplanned = update(checks).where(checks.c.id == check_id, checks.c.state.in_(OPEN), ~checks.c.is_planned)
    connection.execute(unplanned.values(is_planned=True, reason=printable(shorten(reason))))


def request_announcement(connection: Connection, check_id: int) -> None:
    insert_missing(connection, unannounced_checks, [{"check_id": check_id}])


def end_check(
    connection: Connection,
    check_id: int,
    conclusion: Conclusion,
    *,
    state: CheckState = CheckState.FINISHED,
    reason: str | None = None,
    findings: Mapping[str, Any] | None = None,
    superseded_by: int | None = None,
) -> bool:
    """False if it had ended already."""
    return update_open_check(
        connection,
        check_id,
        state=state,
        conclusion=conclusion,
        reason=reason and printable(shorten(reason)),
        findings=dict(findings or {}),
        superseded_by=superseded_by,
        finished_at=datetime.now(UTC),
    )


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


def name_pack(connection: Connection, name: str, pack_id: int, project: str = "") -> None:
    key = {"name": name, "project": project}
    insert_missing(connection, pushed_suites, [{**key, "pack_id": pack_id}])
    connection.execute(update(pushed_suites).filter_by(**key).values(pack_id=pack_id))


def pushed_digests(connection: Connection, project: str = "") -> dict[str, str]:
    """The pack of each pushed suite. A project's own takes the place of one that has no project."""
    query = select(pushed_suites.c.name, packs.c.digest).join_from(pushed_suites, packs)
    query = query.where(pushed_suites.c.project.in_(["", project])).order_by(pushed_suites.c.project != "")
    return {row.name: row.digest for row in connection.execute(query)}
