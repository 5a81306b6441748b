"""The slots of one backend on this host."""

import contextlib
import os
from collections.abc import Callable

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.backends.gpus import devices_of, on_device, require_devices
from opverdict.core.errors import BrokenBackend
from opverdict.runner.policy import Policy
from opverdict.runner.slot import Slot


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    def __init__(self, backend: Backend, environments: Environments, size: int) -> None:
        self.backend = backend
        self.size = len(devices_of(backend)) if backend.devices else size
        self.policy = Policy(backend)
        self._environments = environments
        self._slots: list[Slot] = []

    @property
    def needs_installing(self) -> bool:
        try:
            require_devices(self.backend)
        except BrokenBackend:
            return False  # nothing will be installed; `slots` says why
        return self._environments.find(self.backend) is None

    def warm_up(self) -> None:
        """Let executors import their runtime while the caller does something else."""
        if not self.needs_installing:
            with contextlib.suppress(BrokenBackend):  # raised again when there is a run to record it in
                self.slots(lambda: False)

    def slots(self, should_stop: Callable[[], bool]) -> list[Slot]:
        if not self._slots:
            require_devices(self.backend)
            python = self._environments.provide(self.backend, should_stop)
            self._slots = [Slot(backend, python) for backend in self._placed()]
        for slot in self._slots:
            slot.should_stop = should_stop
            slot.start()
        return self._slots

    def _placed(self) -> list[Backend]:
        if self.backend.devices:
            return [on_device(self.backend, number) for number in devices_of(self.backend)]
        return [self.backend] * self.size

    def close(self) -> None:
        for slot in self._slots:
            slot.close()
