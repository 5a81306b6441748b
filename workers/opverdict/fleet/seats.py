"""A host's cores and devices. Each seat does one thing at a time, and keeps its executors warm in between."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.backends.gpus import devices_of, on_device, require_devices
from opverdict.runner.judge import Judge
from opverdict.runner.policy import Policy
from opverdict.runner.quiet import among_others
from opverdict.runner.slot import Slot
from opverdict.suites.pack import Pack


@dataclass
class Warm:
    """A slot that outlives a run."""

    backend: Backend
    slot: Slot
    is_own: bool  # the definition as it stands, without a check's build or options
    used_at: float = field(default_factory=time.monotonic)
    _judged: tuple[str, Judge] | None = None

    def judge_of(self, digest: str, fetch: Callable[[str], Pack]) -> Judge:
        """Kept while the pack stays the same, since it remembers what the executor has been through."""
        if self._judged is None or self._judged[0] != digest:
            self._judged = digest, Judge(self.slot, fetch(digest))
        else:
            self._judged[1].policy = Policy(self.slot.backend)  # its lists may have been edited
        return self._judged[1]


class Seat:
    def __init__(self, environments: Environments, device: int | None = None) -> None:
        self.device = device
        self.home = environments.home
        self.holder: str | None = None
        self.warm: dict[tuple[str, bool], Warm] = {}  # for each backend, its own runtime and the last build
        self._environments = environments

    def prove(self, backend: Backend, is_own: bool, should_stop: Callable[[], bool]) -> Warm:
        """A slot whose executor has just passed the canary. Raises BrokenBackend."""
        key = backend.name, is_own
        if self.device is not None:  # even an idle executor holds the device's memory
            self.close(lambda other: other.backend != backend)
        require_devices(backend)
        python = self._environments.provide(backend, should_stop)
        warm = self.warm.get(key)
        if warm is None or warm.backend != backend:
            self.close(lambda other: other is warm)
            warm = self.warm[key] = Warm(backend, Slot(self._placed(backend), python), is_own)
        warm.used_at = time.monotonic()
        warm.slot.should_stop = should_stop
        with among_others(self.home, warm.slot.backend, should_stop):
            warm.slot.check_health()  # or the first case would be blamed for a death while idle
            warm.slot.ready()
        return warm

    def new_slot(self, backend: Backend, should_stop: Callable[[], bool]) -> Slot:
        """One that the seat does not keep. Raises BrokenBackend."""
        slot = Slot(self._placed(backend), self._environments.provide(backend, should_stop))
        slot.should_stop = should_stop
        return slot

    def _placed(self, backend: Backend) -> Backend:
        return on_device(backend, self.device) if backend.devices and self.device is not None else backend

    def close(self, is_unwanted: Callable[[Warm], bool]) -> None:
        for key, warm in list(self.warm.items()):
            if is_unwanted(warm):
                del self.warm[key]
                warm.slot.close()


class Seats:
    """Backends without a device share the cores."""

    def __init__(self, environments: Environments, cores: int) -> None:
        self._environments = environments
        self._cores = [Seat(environments) for _ in range(cores)]
        self._devices: dict[int, Seat] = {}
        self._lock = threading.RLock()

    def of(self, backend: Backend) -> list[Seat]:
        with self._lock:
            numbers = devices_of(backend)
            return [self._devices.setdefault(n, Seat(self._environments, n)) for n in numbers] or self._cores

    def busy_with(self, backend: Backend) -> int:
        return sum(seat.holder == backend.name for seat in self.of(backend))

    @contextmanager
    def taking(self, backend: Backend) -> Iterator[Seat | None]:
        """A free seat, if there is one: by preference, one that is warm for the backend."""
        with self._lock:
            free = [seat for seat in self.of(backend) if seat.holder is None]
            seat = max(
                free, key=lambda seat: any(name == backend.name for name, _ in seat.warm), default=None
            )
            if seat:
                seat.holder = backend.name
        try:
            yield seat
        finally:
            if seat:
                seat.holder = None

    def close(self, is_unwanted: Callable[[Warm], bool]) -> None:
        """On the seats that are free."""
        with self._lock:
            for seat in (*self._cores, *self._devices.values()):
                if seat.holder is None:
                    seat.close(is_unwanted)
