"""The worker: the same under Celery and inside the service. Its caller brings the threads."""

import logging
import socket
import threading
import time
import uuid
from functools import partial

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.backends.gpus import name_devices
from opverdict.core.errors import Damaged, NoRoom, OpverdictError
from opverdict.core.text import printable, shorten
from opverdict.fleet.backend_state import BackendState
from opverdict.fleet.compute_units import CachedSlot, ComputeUnit, ComputeUnits
from opverdict.fleet.portable import PortableBackend
from opverdict.fleet.protocol import MISMATCH, VERSION, Coordinator, Offer, ServedBackend, WorkerStatus
from opverdict.fleet.room_watch import TRIES, RoomWatch
from opverdict.fleet.time_slice import HostFault, TimeSlice
from opverdict.process.child import Stopped
from opverdict.process.room import blaming_full_disks

_log = logging.getLogger(__name__)
REPORT_SECONDS = 3
_IDLE_SECONDS = 120  # before an executor is closed
_YIELD_SECONDS = 0.5  # so that messages which this worker cannot act on reach the others


class Worker:
    def __init__(
        self,
        coordinator: Coordinator,
        environments: Environments,
        cores: int,
        *,
        is_alone: bool = False,
        stopping: threading.Event | None = None,
    ) -> None:
        """`is_alone`: no other worker exists, so a backend that does not work breaks its run."""
        self.host = socket.gethostname()
        self.id = f"{self.host[:100]}-{uuid.uuid4().hex[:8]}"
        self.stopping = stopping or threading.Event()
        self.backends: dict[str, BackendState] = {}
        self._coordinator = coordinator
        self._environments = environments
        self._units = ComputeUnits(environments, cores)
        self._is_alone = is_alone
        self._service_version = VERSION
        self._room = RoomWatch(environments.home)

    def add(self, backend: Backend) -> None:
        # A new dict, since threads read it.
        self.backends = {
            backend.name: BackendState(backend.overridden({"is_checked": True})),
            **self.backends,
        }

    @property
    def capacity(self) -> int:
        """How many calls of `drain` can be at work at once."""
        return len({unit for state in self.backends.values() for unit in self._units.of(state.backend)})

    def prove(self, name: str) -> None:
        """Run the canary on a core, or on each device. A failure becomes the backend's `fault`."""
        state = self.backends[name]
        units = self._units.of(state.backend)
        try:
            if self._environments.find(state.backend) is None:  # which also holds it for good
                _log.info("%s: preparing its environment", name)
            for wanted in units[:1] if units[0].device is None else units:
                prove = partial(wanted.prove, state.backend, True, self.stopping.is_set)
                with blaming_full_disks(self._environments.home):
                    try:
                        cached = prove()
                    except Damaged:  # found only now, so this rebuilds it
                        cached = prove()
                state.environment = cached.slot.environment
        except NoRoom as error:  # its first run proves it instead
            _log.warning("%s waits for room: %s", name, error)
        except OpverdictError as error:
            self._give_up(state, str(error))
        else:
            described = ", ".join(f"{key} {value}" for key, value in state.environment.items())
            _log.info("%s: ready with %d slot(s): %s", name, len(units), described)

    def backends_with_work(self) -> list[str]:
        """Those with a free unit, and a run that this worker may join."""
        return [
            name
            for name, state in self.backends.items()
            if not state.fault
            and any(unit.holder is None for unit in self._units.of(state.backend))
            and any(map(state.may_join, self._coordinator.offers(name)))
        ]

    def drain(self, name: str) -> None:
        """Work on one unit at a time for as long as there is work, starting with this backend's."""
        has_worked = name in self.backends and self._work_slice(self.backends[name], may_yield=True)
        while has_worked:
            # A busy worker takes no messages, so it asks after its other backends itself.
            waiting = sorted(
                self.backends.values(),
                key=lambda each: (self._units.busy_with(each.backend), each.last_scheduled),
            )
            has_worked = any(self._work_slice(state) for state in waiting)

    def report(self, *, is_leaving: bool = False) -> None:
        backends = [self._describe(state) for state in self.backends.values()]
        version = self._coordinator.report(
            WorkerStatus(
                id=self.id,
                host=self.host,
                version=VERSION,
                backends=backends,
                is_leaving=is_leaving,
                definitions={
                    name: PortableBackend.of(state.backend) for name, state in self.backends.items()
                },
            )
        )
        if version not in (VERSION, self._service_version):
            _log.warning("this worker is opverdict %s, but the service is %s; %s", VERSION, version, MISMATCH)
        self._service_version = version

    def close_idle(self) -> None:
        """A worker of its own keeps its backends' runtimes loaded for good."""

        def is_unwanted(cached: CachedSlot) -> bool:
            is_idle = time.monotonic() - cached.used_at > _IDLE_SECONDS
            is_faulty = self.backends[cached.backend.name].fault is not None
            is_in_the_way = not cached.is_own and self._room.lack() is not None
            return is_faulty or is_in_the_way or (is_idle and (self._is_alone or not cached.is_own))

        self._units.close(is_unwanted)

    def close(self) -> None:
        """Call once every `drain` has returned."""
        self._units.close(lambda _: True)

    def _work_slice(self, state: BackendState, *, may_yield: bool = False) -> bool:
        if state.fault or self.stopping.is_set():
            return False
        try:
            offers = self._coordinator.offers(state.backend.name)
            state.forget_all_but(offers)
            if not offers:
                return False
            self._room.require()
            with self._units.taking(state.backend) as unit:
                state.last_scheduled = time.monotonic()
                if unit and any(self._try(state, unit, each) for each in offers if state.may_join(each)):
                    return True
            is_for_others = unit is None or not all(map(state.may_join, offers))
        except Stopped:
            return False
        except (OpverdictError, OSError) as error:
            _log.warning("%s: %s", state.backend.name, error)
            is_for_others = True
        if may_yield and is_for_others:
            self.stopping.wait(_YIELD_SECONDS)
        return False

    def _try(self, state: BackendState, unit: ComputeUnit, offer: Offer) -> bool:
        def should_stop() -> bool:
            return self.stopping.is_set() or state.fault is not None

        if should_stop():
            raise Stopped
        try:
            return TimeSlice(self._coordinator, state, unit, offer, self.host, should_stop).run()
        except NoRoom as error:
            unit.close(lambda _: True)  # a runtime may remember half of a file
            unit.let_go()
            if not self._room.is_hopeless(offer.run_id):
                raise
            self._coordinator.break_run(offer.run_id, f"on {self.host}, {error}, {TRIES} times")
            return True
        except HostFault as fault:
            if self._is_alone:
                self._coordinator.break_run(offer.run_id, str(fault))
            else:
                self._give_up(state, str(fault))
            return True

    def _give_up(self, state: BackendState, fault: str) -> None:
        state.fault = printable(shorten(fault))
        _log.error("%s is not served until this worker is restarted: %s", state.backend.name, fault)

    def _describe(self, state: BackendState) -> ServedBackend:
        backend, fault = state.backend, state.fault or self._room.lack()
        return ServedBackend(
            name=backend.name,
            slots=0 if fault else len(self._units.of(backend)),
            busy=self._units.busy_with(backend),
            allow_builds=backend.allow_builds,
            devices=name_devices(backend),
            environment=state.environment,
            fault=fault,
        )
