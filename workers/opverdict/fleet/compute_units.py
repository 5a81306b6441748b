"""A worker's cores and devices. Each does one thing at a time, and keeps its slots running between runs."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.backends.gpus import devices_of, on_device, require_devices
from opverdict.process.holds import Holder
from opverdict.runner.host_locks import shared_use
from opverdict.runner.judge import Judge
from opverdict.runner.policy import Policy
from opverdict.runner.slot import Slot
from opverdict.suites.pack import Pack


@dataclass
class CachedSlot:
    """A slot that outlives a run, so that the next one need not start its runtime again."""

    backend: Backend
    slot: Slot
    is_own: bool  # the definition as it stands, without a check's build or options
    used_at: float = field(default_factory=time.monotonic)
    start_seconds: float = 0.0  # that it last took to prove: next to none if its executor was running
    _judged: tuple[str, Judge] | None = None

    @property
    def folders(self) -> list[Path]:
        """Its environment and its pack."""
        return [
            Path(self.slot.python).parent.parent,
            *([self._judged[1].pack.folder] if self._judged else []),
        ]

    def judge_of(self, digest: str, fetch: Callable[[str], Pack]) -> Judge:
        """Kept while the pack stays the same, since it remembers what the executor has been through."""
        if self._judged is None or self._judged[0] != digest:
            self._judged = digest, Judge(self.slot, fetch(digest))
        else:
            self._judged[1].policy = Policy(self.slot.backend)  # its lists may have been edited
        return self._judged[1]


class ComputeUnit:
    """One core or, with `device`, one device."""

    def __init__(self, environments: Environments, device: str | None = None) -> None:
        self.device = device
        self.home = environments.home
        self.holder: str | None = None
        self.setbacks: deque[int] = deque(maxlen=1000)  # a run's id for each time that it met damage here
        self.last_run: int | None = None
        # For each backend, its own runtime and the last build.
        self.slots: dict[tuple[str, bool], CachedSlot] = {}
        self._environments = environments
        self._holds = Holder()

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """No cache removes what it uses inside, nor afterwards what its slots still need."""
        try:
            with self._holds.in_charge():
                yield
        finally:
            self.let_go()

    def let_go(self) -> None:
        self._holds.release(but=[folder for cached in self.slots.values() for folder in cached.folders])

    def prove(self, backend: Backend, is_own: bool, should_stop: Callable[[], bool]) -> CachedSlot:
        """A slot whose executor has just passed the canary. Raises BrokenBackend."""
        key = backend.name, is_own
        if self.device is not None:  # even an idle executor holds the device's memory
            self.close(lambda other: other.backend != backend)
        require_devices(backend)
        python = self._environments.provide(backend, should_stop)
        cached = self.slots.get(key)
        # A slot's digests are of the files as they were when it started, so it serves only one run's backend.
        is_for_one_run = backend.has_digests or backend.adapter == "command"
        if (
            cached is None
            or cached.backend != backend
            or (is_for_one_run and cached.backend is not backend)
            or (cached.slot.seal and cached.slot.seal.is_outdated)
        ):
            self.close(lambda other: other is cached)
            cached = self.slots[key] = CachedSlot(backend, Slot(self._placed(backend), python), is_own)
        cached.used_at = time.monotonic()
        cached.slot.should_stop = should_stop
        with shared_use(self.home, cached.slot.backend, should_stop):
            began = time.monotonic()
            cached.slot.check_health()  # or the first case would be blamed for a death while idle
            cached.slot.ready()
            cached.start_seconds = time.monotonic() - began
        return cached

    def new_slot(self, backend: Backend, should_stop: Callable[[], bool]) -> Slot:
        """One that this unit does not keep. Raises BrokenBackend."""
        slot = Slot(self._placed(backend), self._environments.provide(backend, should_stop))
        slot.should_stop = should_stop
        return slot

    def _placed(self, backend: Backend) -> Backend:
        own = (on_device(backend, each) for each in require_devices(backend) if each.number == self.device)
        return next(own, backend)

    def close(self, is_unwanted: Callable[[CachedSlot], bool]) -> None:
        for key, cached in list(self.slots.items()):
            if is_unwanted(cached):
                del self.slots[key]
                cached.slot.close()


class ComputeUnits:
    """Backends without a device or a lock share the cores."""

    def __init__(self, environments: Environments, cores: int) -> None:
        self._environments = environments
        self._cores = [ComputeUnit(environments) for _ in range(cores)]
        self._devices: dict[str, ComputeUnit] = {}
        self._boards: dict[str, ComputeUnit] = {}  # by the backends' `lock`
        self._lock = threading.RLock()

    def of(self, backend: Backend) -> list[ComputeUnit]:
        with self._lock:
            numbers = [each.number for each in devices_of(backend)]
            units = [self._devices.setdefault(n, ComputeUnit(self._environments, n)) for n in numbers]
            if backend.lock and not units:
                return [self._boards.setdefault(backend.lock, ComputeUnit(self._environments))]
            return units or self._cores

    def busy_with(self, backend: Backend) -> int:
        return sum(unit.holder == backend.name for unit in self.of(backend))

    def has_free(self, backend: Backend) -> bool:
        return any(unit.holder is None for unit in self.of(backend))

    def take(self, backend: Backend, run_id: int) -> ComputeUnit:
        """A free unit: by preference the one that last had the run, or one with a slot for the backend."""
        with self._lock:
            unit = max(
                (unit for unit in self.of(backend) if unit.holder is None),
                key=lambda unit: (
                    unit.last_run == run_id,
                    any(name == backend.name for name, _ in unit.slots),
                ),
            )
            unit.holder, unit.last_run = backend.name, run_id
        return unit

    def close(self, is_unwanted: Callable[[CachedSlot], bool]) -> None:
        """On the units that are free."""
        with self._lock:
            for unit in (*self._cores, *self._devices.values(), *self._boards.values()):
                if unit.holder is None:
                    unit.close(is_unwanted)
                    unit.let_go()
