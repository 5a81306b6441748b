"""What is kept of old history, and how the rest is deleted."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, delete, except_, exists, func, or_, select, update

from opverdict_app.checks.rules.check import OPEN
from opverdict_app.checks.store import lock_intake
from opverdict_app.checks.tables import (
    checks,
    commits,
    expectation_files,
    known_builds,
    pushed_suites,
    uploads,
)
from opverdict_app.fleet.tables import workers
from opverdict_app.gate.tables import regressions
from opverdict_app.runs.rules.run import ACTIVE, DEMO_PROJECT, FRESH_GRAPHS, MODEL_SUITES, RunState
from opverdict_app.runs.tables import kept_files, packs, results, runs, texts

_LOCK_SECONDS = 5  # writers queue behind a lock that waits


class Expired(NamedTuple):
    runs: list[int]
    checks: list[int]


def kept_runs(connection: Connection, cutoff: datetime) -> set[int]:
    """Every reason to keep a run. Add to it whatever else comes to depend on an old one."""
    newest = select(func.max(runs.c.id)).where(runs.c.state == RunState.FINISHED, runs.c.probe.is_(None))
    # Only the last seed of `graphs` is kept, or every night's would be.
    kind = (runs.c.backend, case((runs.c.suite.startswith(FRESH_GRAPHS), FRESH_GRAPHS), else_=runs.c.suite))
    recent = select(runs.c.id).where(or_(runs.c.state.in_(ACTIVE), runs.c.finished_at >= cutoff))
    is_of_model = runs.c.suite.startswith(MODEL_SUITES)  # each model has its own suite, with its weights
    default_columns = newest.where(runs.c.is_standard, ~is_of_model).group_by(
        runs.c.project, runs.c.branch, *kind
    )
    # A fork's pull request may bear the name of a branch, and must not take that branch's place.
    branch_tips = newest.join_from(runs, checks).group_by(
        checks.c.project, checks.c.branch, runs.c.is_standard, *kind
    )
    compared = list(
        connection.scalars(select(checks.c.findings["baselines"]).where(_is_recent_check(cutoff)))
    )
    baselines = {entry["base_run"] for entries in compared for entry in entries or () if entry["base_run"]}
    unfixed = select(regressions.c.finding).where(regressions.c.resolution.is_(None), ~_is_idle(cutoff))
    evidence = {run for each in connection.scalars(unfixed) for run in (each["run"], each["base_run"]) if run}
    tips = (
        select(checks.c.findings["baselines"])
        .join_from(runs, checks)
        .where(runs.c.id.in_(branch_tips.correlate(None)))
    )
    compared += connection.scalars(tips)
    timed = {run for entries in compared for entry in entries or () for run in entry.get("level_runs", ())}
    demo = select(runs.c.id).filter_by(project=DEMO_PROJECT)  # a part of it would tell nothing
    return baselines.union(
        evidence,
        timed,
        *(connection.scalars(query) for query in (recent, default_columns, branch_tips, demo)),
    )


def _is_idle(cutoff: datetime) -> ColumnElement[bool]:
    """Of a regression or slowdown whose pull request has had no check since then."""
    same = checks.c.project == regressions.c.project, checks.c.pull_request == regressions.c.pull_request
    return regressions.c.pull_request.is_not(None) & ~exists().where(*same, _is_recent_check(cutoff))


def idle_findings(connection: Connection, cutoff: datetime) -> list[int]:
    query = select(regressions.c.id).where(regressions.c.resolution.is_(None), _is_idle(cutoff))
    return list(connection.scalars(query.order_by(regressions.c.id)))


def close_idle_finding(connection: Connection, record_id: int) -> None:
    still_open = update(regressions).filter_by(id=record_id, resolution=None)
    connection.execute(still_open.values(resolution="dropped", closed_at=datetime.now(UTC)))


def _is_recent_check(cutoff: datetime) -> ColumnElement[bool]:
    return or_(checks.c.state.in_(OPEN), checks.c.finished_at >= cutoff)


def expired_history(connection: Connection, cutoff: datetime) -> Expired:
    """A check stays or goes with all its runs, or its page would no longer bear out its conclusion."""
    kept = kept_runs(connection, cutoff)
    check_of = {row.id: row.check_id for row in connection.execute(select(runs.c.id, runs.c.check_id))}
    kept_checks = set(connection.scalars(select(checks.c.id).where(_is_recent_check(cutoff))))
    kept_checks |= {check_of[run_id] for run_id in kept if check_of.get(run_id)}
    return Expired(
        sorted(run for run, check in check_of.items() if run not in kept and check not in kept_checks),
        sorted(set(connection.scalars(select(checks.c.id))) - kept_checks),
    )


def delete_run(connection: Connection, run_id: int) -> None:
    connection.execute(delete(runs).where(runs.c.id == run_id))


def delete_check(connection: Connection, check_id: int) -> None:
    lock_intake(connection)  # or a new check could find its expectations stored, and then lose them
    digest = connection.scalar(delete(checks).where(checks.c.id == check_id).returning(checks.c.expectations))
    if digest:
        is_used = exists().where(checks.c.expectations == digest)
        connection.execute(delete(expectation_files).where(expectation_files.c.digest == digest, ~is_used))


def delete_project(connection: Connection, project: str) -> int:
    """Returns the number of its checks, which take their runs, records and alerts with them."""
    for table in (commits, known_builds):
        connection.execute(delete(table).filter_by(project=project))
    return connection.execute(delete(checks).filter_by(project=project)).rowcount


def ended_runs(connection: Connection) -> set[int]:
    return set(connection.scalars(select(runs.c.id).where(runs.c.state.not_in(ACTIVE))))


def orphaned_texts(connection: Connection) -> list[int]:
    """Reads every result, so it belongs in a transaction that holds up no writer."""
    used = (results.c.message_id, results.c.details_id, kept_files.c.text_id)
    query = except_(select(texts.c.id), *(select(column) for column in used))
    return list(connection.scalars(query))


def delete_texts(connection: Connection, orphans: Sequence[int], ended: Collection[int]) -> int:
    """`orphans` and `ended` were read at one moment. Any other run may have taken up a text since."""
    if connection.dialect.name == "postgresql":
        # Waits for each shard that has found its texts present but has not yet committed its results.
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
        connection.exec_driver_sql("LOCK TABLE texts IN SHARE ROW EXCLUSIVE MODE")
    others = [run_id for run_id in connection.scalars(select(runs.c.id)) if run_id not in ended]
    used = select(results.c.message_id, results.c.details_id).where(results.c.run_id.in_(others)).distinct()
    kept = connection.scalars(select(kept_files.c.text_id).where(kept_files.c.run_id.in_(others))).all()
    unused = set(orphans).difference(chain.from_iterable(connection.execute(used)), kept)
    return connection.execute(delete(texts).where(texts.c.id.in_(unused))).rowcount


def packs_by_need(connection: Connection, leaving_runs: Collection[int]) -> tuple[set[str], set[str]]:
    """The digests of the packs that a run or a pushed suite still needs, and of the others."""
    used = connection.execute(select(runs.c.id, runs.c.pack_id))
    needed_ids = {pack_id for run_id, pack_id in used if run_id not in leaving_runs}
    needed_ids.update(connection.scalars(select(pushed_suites.c.pack_id)))
    digests = {row.id: row.digest for row in connection.execute(select(packs.c.id, packs.c.digest))}
    needed = {digests[pack_id] for pack_id in needed_ids}
    return needed, set(digests.values()) - needed


def release_pack(connection: Connection, digest: str) -> bool:
    """False if something has come to need it."""
    is_needed = or_(*(exists().where(table.c.pack_id == packs.c.id) for table in (runs, pushed_suites)))
    connection.execute(delete(packs).where(packs.c.digest == digest, ~is_needed))
    return connection.scalar(select(packs.c.id).where(packs.c.digest == digest)) is None


def needed_wheels(connection: Connection, leaving_checks: Collection[int], cutoff: datetime) -> set[str]:
    """A check can be run again for as long as it is kept, and a known build tested while it is recent."""
    checked = connection.execute(select(checks.c.id, checks.c.build))
    builds = [build for at, build in checked if at not in leaving_checks]
    builds += connection.scalars(select(known_builds.c.build).where(known_builds.c.created_at >= cutoff))
    return {digest for build in builds for digest in build.get("wheels", ())}


def old_builds(connection: Connection, cutoff: datetime) -> list[tuple[str, str]]:
    query = select(*known_builds.c["project", "commit"]).where(known_builds.c.created_at < cutoff)
    return sorted((project, commit) for project, commit in connection.execute(query))


def delete_build(connection: Connection, key: tuple[str, str]) -> None:
    connection.execute(delete(known_builds).filter_by(project=key[0], commit=key[1]))


def old_uploads(connection: Connection, cutoff: datetime) -> list[tuple[str, str]]:
    """A project keeps its right to a file for as long as its checks or suites name it."""
    query = select(*uploads.c["project", "digest"]).where(uploads.c.created_at < cutoff)
    return sorted((project, digest) for project, digest in connection.execute(query))


def delete_upload(connection: Connection, key: tuple[str, str]) -> None:
    connection.execute(delete(uploads).filter_by(project=key[0], digest=key[1]))


def departed_workers(connection: Connection, cutoff: datetime) -> list[str]:
    return list(connection.scalars(select(workers.c.id).where(workers.c.last_seen < cutoff.timestamp())))


def delete_worker(connection: Connection, worker_id: str) -> None:
    connection.execute(delete(workers).where(workers.c.id == worker_id))
