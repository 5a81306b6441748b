"""Keeps uploaded wheels, packs and finished runs. They are data: nothing in them is run here."""

import dataclasses
import logging
import time
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection, update

from opverdict.core.errors import NoRoom, OpverdictError
from opverdict.fleet.requests import Build
from opverdict.fleet.transfer import pack_from_tar
from opverdict.fleet.uploads import PushedSuite, Submission, SubmittedRun
from opverdict.fleet.wheels import digest_of, intact_wheel, store_wheel
from opverdict.fleet.wire import by_digest, with_contents
from opverdict.process.holds import keep
from opverdict.process.room import shortage
from opverdict.process.scratch import scratch
from opverdict.suites.catalog import Catalog
from opverdict.suites.pack import Pack
from opverdict.suites.pack_cache import PackCache
from opverdict_app.base.projects import owner_for, require_project
from opverdict_app.base.service import Refused, Service
from opverdict_app.checks.ownership import is_own
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.service import expectations_in, identify, repeated, supersede
from opverdict_app.checks.store import get_check, insert_check, name_pack, pushed_digests
from opverdict_app.expectations.rules import Expectation, RunResults
from opverdict_app.runs import lifecycle
from opverdict_app.runs.packs import store_pack
from opverdict_app.runs.results import insert_results
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.tables import runs

_log = logging.getLogger(__name__)


def scratch_folder(service: Service) -> AbstractContextManager[Path]:
    """Beside the wheels, so that a finished upload needs only a rename."""
    return scratch(service.settings.home / "wheels")


def require_room_for(service: Service, size: int) -> None:
    """An upload must not take the last of the disk from the database."""
    if cause := shortage(service.settings.home, size):
        raise NoRoom(f"the disk of {service.settings.home} has no room for an upload ({cause})")


def has_wheel(service: Service, digest: str) -> bool:
    """A damaged one does not count, so that its sender uploads it again."""
    keep(service.settings.home / "wheels" / digest)
    return intact_wheel(service.settings.home, digest) is not None


def has_pack(service: Service, digest: str) -> bool:
    return PackCache(service.settings.home).intact(digest) is not None


def keep_wheel(service: Service, upload: Path, digest: str, name: str) -> None:
    if digest_of(upload) != digest:
        raise Refused(422, "the wheel does not match its digest")
    if not zipfile.is_zipfile(upload):
        raise Refused(422, f"{name} is not a zip archive, as every wheel is")
    keep(service.settings.home / "wheels" / digest)
    if not intact_wheel(service.settings.home, digest, time.time()):  # else its twin came first
        store_wheel(service.settings.home, upload, digest, name)


def keep_pack(service: Service, upload: Path, digest: str) -> None:
    with upload.open("rb") as file:
        try:
            pack_from_tar(file, PackCache(service.settings.home), digest)
        except NoRoom:
            raise
        except OpverdictError as error:
            raise Refused(422, str(error)) from error


def uploaded_pack(service: Service, digest: str) -> Pack:
    if is_own(service.database, digest) and (pack := PackCache(service.settings.home).intact(digest)):
        keep(pack.folder)
        return pack
    raise Refused(422, f"no pack with the digest {digest} has been uploaded")


def push_suite(service: Service, suite: PushedSuite) -> None:
    project = owner_for(suite.project) or suite.project or ""
    with service.database.read() as connection:
        is_kept = (
            suite.name in pushed_digests(connection, project) and suite.name not in service.config.suites
        )
    if not is_kept and Catalog(service.settings.home, service.config.suites).is_name(suite.name):
        raise Refused(409, f"{suite.name} is a built-in or configured suite; choose another name")
    pack = uploaded_pack(service, suite.pack)
    with service.database.write() as connection:
        name_pack(connection, suite.name, store_pack(connection, pack), project)


def submit(service: Service, submission: Submission, idempotency_key: str | None = None) -> int:
    """All of it or nothing. A full queue does not refuse it: the work is done, and needs no worker."""
    require_project(submission.project)
    runs = submission.runs
    packs = {digest: uploaded_pack(service, digest) for digest in sorted({run.pack for run in runs})}
    for run in runs:
        size = len(packs[run.pack].infos)
        if run.positions[-1] >= size or (not run.selection and len(run.positions) < size):
            raise Refused(422, f"the run of {run.suite} on {run.backend} does not match its pack's cases")
    expectations = [_under_its_runs_name(entry, runs) for entry in expectations_in(submission)]
    files = by_digest(submission.files)
    key, digest = identify(submission, idempotency_key)
    with service.database.write() as connection:
        if earlier := repeated(connection, key, digest):
            return earlier
        check_id = insert_check(
            connection,
            submission,
            [run.backend for run in runs],
            [run.suite for run in runs],
            Build(),
            is_submitted=True,
            expectations=expectations,
            idempotency_key=key,
            request_digest=digest,
        )
        supersede(connection, check_id)
        check = get_check(connection, check_id)
        assert check is not None
        pack_ids = {name: store_pack(connection, pack) for name, pack in packs.items()}
        for run in runs:
            insert_ended_run(connection, check, run, pack_ids[run.pack], files)
    _log.info("check %d submitted: %s at %s", check_id, submission.project, submission.commit)
    service.wake()
    return check_id


def _under_its_runs_name(entry: Expectation, runs: Sequence[SubmittedRun]) -> Expectation:
    """The file writes a suite's path from its own folder, and a run has it as it was typed."""
    for run in runs:
        as_typed, as_written = (
            RunResults(run.backend, names, [], []) for names in ([run.suite], run.suite_names)
        )
        if as_written.concerns(entry) and not as_typed.concerns(entry):
            return dataclasses.replace(entry, suite=run.suite)
    return entry


def insert_ended_run(
    connection: Connection, check: Check, run: SubmittedRun, pack_id: int, files: Mapping[str, str]
) -> None:
    """It begins and ends in one transaction, so no worker ever sees a shard of it."""
    run_id = lifecycle.create_run(
        connection,
        run.backend,
        run.suite,
        pack_id,
        run.positions,
        selection={str(kind): values for kind, values in run.selection.items()},
        options=run.options,
        check=check,
        is_timed=any("timing" in (result.details or {}) for result in run.results),
    )
    lifecycle.start_run(connection, run_id, run.environment)
    if run.results:
        results = {at: result.to_result() for at, result in zip(run.positions, run.results, strict=True)}
        insert_results(connection, run_id, with_contents(results, files))
    began = datetime.now(UTC) - timedelta(seconds=run.seconds)
    own = update(runs).where(runs.c.id == run_id)
    connection.execute(own.values(done=len(run.results), created_at=began, started_at=began))
    lifecycle.end_run(connection, run_id, RunState(run.state), run.reason)
