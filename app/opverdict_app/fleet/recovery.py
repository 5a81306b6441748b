"""Takes work back from workers that have vanished."""

import logging
import time
from collections.abc import Sequence

from sqlalchemy import Connection

from opverdict.core.text import plural
from opverdict_app.base.service import Service
from opverdict_app.fleet import leases
from opverdict_app.fleet.coordinator import lease_of
from opverdict_app.fleet.store import LiveWorker, live_workers
from opverdict_app.runs import lifecycle
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.store import get_runs

_log = logging.getLogger(__name__)

MAX_FAILURES = 3  # workers that one shard may take with it
_STRANDED_LEASES = 20  # five minutes: enough for a host to reboot


class LeaseSweep:
    """Frees expired shards. It knows an outage of the web process or the database by its own missed turns."""

    def __init__(self) -> None:
        self._swept_at: float | None = None

    def __call__(self, service: Service) -> None:
        lease, swept_at, self._swept_at = lease_of(service), self._swept_at, None
        with service.database.read() as connection:
            run_ids = leases.runs_with_expired_leases(connection)
        if swept_at is None or time.monotonic() - swept_at > lease / 2:
            with service.database.write() as connection:
                leases.excuse_held_shards(connection, lease)
        for run_id in run_ids:
            with service.database.write() as connection:
                _take_back(connection, run_id)
            service.wake()
        self._swept_at = time.monotonic()


def _take_back(connection: Connection, run_id: int) -> None:
    if not leases.lock_for_workers(connection, run_id):
        return
    if count := leases.free_expired_shards(connection, run_id):
        _log.warning("run %d: took %s back from silent workers", run_id, plural(count, "shard"))
    losses = leases.losses(connection, run_id)
    if any(loss.failures >= MAX_FAILURES for loss in losses):
        # A worker's other slots die with it, and their leases end a moment apart.
        suspects = [loss for loss in losses if loss.failures >= MAX_FAILURES - 1]
        reason = _describe(connection, get_runs(connection, [run_id])[run_id], suspects)
        lifecycle.end_run(connection, run_id, RunState.BROKEN, reason)
        _log.error("run %d is broken: %s", run_id, reason)


def _describe(connection: Connection, run: Run, suspects: Sequence[leases.Loss]) -> str:
    infos = cases_of(connection, run.pack_digest)
    ranges = [
        " to ".join(dict.fromkeys(infos[at].name for at in (positions[0], positions[-1])))
        + f" ({plural(len(positions), 'case')}, last on {host})"
        for positions, _, host in suspects
    ]
    return (
        f"its worker died or fell silent {MAX_FAILURES} times while running {' or '.join(ranges)}; "
        "see that host's log, and its kernel's for a lack of memory"
    )


class StrandedSweep:
    """Starts a run afresh when only workers of another environment than its own are left."""

    def __init__(self) -> None:
        self._since: dict[tuple[int, int], float] = {}  # by a run's id and progress

    def __call__(self, service: Service) -> None:
        now, earlier, self._since = time.monotonic(), self._since, {}
        with service.database.read() as connection:
            run_ids = leases.unattended_runs(connection)
            if not run_ids:
                return
            workers = live_workers(connection)
            runs = get_runs(connection, run_ids).values()
            stranded = [(run.id, run.done) for run in runs if _is_stranded(connection, run, workers)]
        self._since = {key: earlier.get(key, now) for key in stranded}
        for (run_id, done), since in self._since.items():
            if now - since >= _STRANDED_LEASES * lease_of(service):
                with service.database.write() as connection:
                    _restart(connection, run_id, done)
                service.wake()


def _is_stranded(connection: Connection, run: Run, workers: Sequence[LiveWorker]) -> bool:
    has_build = any(run.build.values())
    serving = [
        (status, offered)
        for status, _ in workers
        for offered in status.backends
        if offered.name == run.backend and not offered.fault and (offered.allow_builds or not has_build)
    ]
    if not has_build and not run.options.get("has_digests"):
        return bool(serving) and all(offered.environment != run.environment for _, offered in serving)
    # Workers report no such environment. But an idle one that could join the run would have done so.
    hosts = leases.hosts_of(connection, run.id)
    # One that is busy with any backend may only have given the run's turn to another.
    busy = {status.host for status, _ in serving if any(each.busy for each in status.backends)}
    return bool(serving) and not busy & hosts


def _restart(connection: Connection, run_id: int, done: int) -> None:
    lifecycle.lock_run(connection, run_id)
    if run_id in leases.unattended_runs(connection) and get_runs(connection, [run_id])[run_id].done == done:
        lifecycle.restart_run(connection, run_id)
        _log.warning("run %d starts afresh: no worker has the environment that it began in", run_id)
