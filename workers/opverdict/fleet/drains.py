"""The threads in which a worker works: at most one for each of its cores and devices."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from opverdict.fleet.worker import Worker

_log = logging.getLogger(__name__)
_MOST_THREADS = 4096  # they are started on demand, and compute units are the real limit


class Drains:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "drain")
        self._running: list[Future[None]] = []
        self._lock = threading.RLock()

    @property
    def room(self) -> int:
        with self._lock:
            self._running = [drain for drain in self._running if not drain.done()]
            return 0 if self._worker.stopping.is_set() else self._worker.capacity - len(self._running)

    def start(self, names: Sequence[str], most: int = _MOST_THREADS) -> bool:
        """As many as there is room for, with these backends in turn. Whether there was any."""
        with self._lock:
            count = min(most, self.room) if names else 0
            for number in range(count):
                self._running.append(self._threads.submit(self._drain, names[number % len(names)]))
        return count > 0

    def close(self) -> None:
        """Waits for them, so the worker must be stopping."""
        with self._lock:
            self._threads.shutdown()

    def _drain(self, name: str) -> None:
        try:
            self._worker.drain(name)
        except Exception:
            _log.exception("the worker failed on %s", name)
