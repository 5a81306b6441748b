"""Runs a worker as a Celery worker."""

import contextlib
import logging
import signal
import threading
from pathlib import Path
from typing import Any

from celery.worker import state
from celery.worker.consumer import Consumer

from opverdict.core.errors import OpverdictError
from opverdict.fleet.broker import WORK_TASK, make_celery, queue_of
from opverdict.fleet.client import Unreachable
from opverdict.fleet.worker import REPORT_SECONDS, Worker
from opverdict.process.child import Stopped

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 1
_TICK_SECONDS = 0.05  # Celery notices a thread that has become free only when its loop wakes
_FAREWELL_SECONDS = 3


class PromptConsumer(Consumer):  # type: ignore[misc]
    """Tries the broker every second. Celery's own delay grows to 30 s."""

    def ensure_connected(self, conn: Any) -> Any:
        failures: list[Exception] = []

        def note(error: Exception, _interval: float) -> None:
            if not failures:
                _log.warning("waiting for the broker at %s: %s", conn.as_uri(), error)
            failures[:] = [error]

        intervals = {"interval_start": _RETRY_SECONDS, "interval_step": 0, "interval_max": _RETRY_SECONDS}
        conn = conn.ensure_connection(note, None, callback=state.maybe_shutdown, **intervals)
        self.first_connection_attempt = False
        return conn


def serve_queues(worker: Worker, broker_url: str, heartbeat_file: Path | None = None) -> None:
    """Until SIGTERM or SIGINT. Raises OpverdictError if the service or the broker refuses this worker."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: _stop(worker))
    celery = make_celery(broker_url)
    _check_broker(celery)
    _introduce(worker)
    refusals: list[OpverdictError] = []
    reporter = threading.Thread(target=_keep_reporting, args=(worker, refusals, heartbeat_file), daemon=True)
    reporter.start()
    try:
        with contextlib.suppress(Stopped):
            for name in worker.backends:
                worker.prove(name)
            _consume(worker, celery)
    finally:
        worker.stopping.set()
        worker.close()
        reporter.join(_FAREWELL_SECONDS)
    if refusals:
        raise refusals[0]
    _log.info("worker %s has left", worker.id)


def _stop(worker: Worker) -> None:
    worker.stopping.set()
    state.should_stop = 0  # Celery's warm shutdown, with this exit status


def _check_broker(celery: Any) -> None:
    """A mistake is an error. A broker that is merely down is waited for later."""
    from redis.exceptions import AuthenticationError, RedisError, ResponseError

    try:
        if not celery.conf.broker_url.startswith(("redis://", "rediss://", "redis+socket://", "sentinel://")):
            raise ValueError("it must start with redis:// or rediss://")
        with celery.connection_for_read() as connection:
            connection.transport.establish_connection()
    except (AuthenticationError, ResponseError) as error:
        raise OpverdictError(f"the broker refuses OPVERDICT_BROKER_URL: {error}") from None
    except (RedisError, OSError):
        pass
    except (ValueError, TypeError) as error:
        raise OpverdictError(f"cannot use OPVERDICT_BROKER_URL: {error}") from None


def _introduce(worker: Worker) -> None:
    """Before anything is installed, so that a wrong token is found at once."""
    while not worker.stopping.is_set():
        try:
            worker.report()
            return
        except Unreachable as error:
            _log.warning("waiting for the service: %s", error)
            worker.stopping.wait(_RETRY_SECONDS)


def _keep_reporting(worker: Worker, refusals: list[OpverdictError], heartbeat_file: Path | None) -> None:
    while not worker.stopping.wait(REPORT_SECONDS):
        worker.close_idle()
        try:
            worker.report()
        except Unreachable as error:
            _log.warning("waiting for the service: %s", error)
        except OpverdictError as error:  # such as a revoked token
            refusals.append(error)
            _stop(worker)
            return
        else:
            if heartbeat_file and not all(each.fault for each in worker.backends.values()):
                _touch(heartbeat_file)
    with contextlib.suppress(OpverdictError):
        worker.report(is_leaving=True)


def _touch(heartbeat_file: Path) -> None:
    try:
        heartbeat_file.touch()
    except OSError as error:
        _log.warning("cannot touch %s: %s", heartbeat_file, error.strerror)


def _consume(worker: Worker, celery: Any) -> None:
    listening = {name for name, each in worker.backends.items() if not each.fault}
    if not listening:
        faults = [f"{name}: {each.fault}" for name, each in worker.backends.items()]
        raise OpverdictError("\n".join(["no backend works on this host", *faults]))

    @celery.task(name=WORK_TASK, shared=False)  # type: ignore[untyped-decorator]
    def work(backend: str) -> None:
        worker.drain(backend)

    def announce(_consumer: Any) -> None:
        _log.info("worker %s is taking work for %s", worker.id, ", ".join(sorted(listening)))

    def leave_faulty_queues() -> None:
        for name in [name for name in listening if worker.backends[name].fault]:
            controller.consumer.cancel_task_queue(queue_of(name))
            listening.remove(name)

    with contextlib.suppress(Unreachable):
        worker.report()
    celery.set_default()  # where the pool's threads look the task up
    controller = celery.WorkController(
        hostname=f"opverdict@{worker.id}",
        queues=[queue_of(name) for name in listening],
        concurrency=worker.capacity,
        ready_callback=announce,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    controller.timer.call_repeatedly(_TICK_SECONDS, leave_faulty_queues)
    controller.start()
    if not worker.stopping.is_set():
        raise OpverdictError("Celery stopped; the log above says why")
