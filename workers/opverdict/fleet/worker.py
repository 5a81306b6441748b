"""The worker: the same under Celery and inside the service. Its caller brings the threads."""

import logging
import socket
import threading
import time
import uuid
from importlib import metadata

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.backends.gpus import name_devices
from opverdict.core.errors import OpverdictError
from opverdict.core.text import printable, shorten
from opverdict.fleet.protocol import Coordinator, Offer, ServedBackend, WorkerStatus
from opverdict.fleet.seats import Seat, Seats, Warm
from opverdict.fleet.served import Served
from opverdict.fleet.turn import HostFault, Turn
from opverdict.process.child import Stopped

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
        self.served: dict[str, Served] = {}
        self._coordinator = coordinator
        self._environments = environments
        self._seats = Seats(environments, cores)
        self._is_alone = is_alone
        self._version = metadata.version("opverdict")

    def add(self, backend: Backend) -> None:
        self.served = {backend.name: Served(backend), **self.served}  # a new dict, since threads read it

    @property
    def capacity(self) -> int:
        """How many calls of `drain` can be at work at once."""
        return len({seat for served in self.served.values() for seat in self._seats.of(served.backend)})

    def prove(self, name: str) -> None:
        """Run the canary on a core, or on each device. A failure becomes the backend's `fault`."""
        served = self.served[name]
        seats = self._seats.of(served.backend)
        try:
            if self._environments.find(served.backend) is None:
                _log.info("%s: preparing its environment", name)
            for wanted in seats[:1] if seats[0].device is None else seats:
                warm = wanted.prove(served.backend, True, self.stopping.is_set)
                served.environment = warm.slot.environment
        except OpverdictError as error:
            self._give_up(served, str(error))
        else:
            described = ", ".join(f"{key} {value}" for key, value in served.environment.items())
            _log.info("%s: ready with %d slot(s): %s", name, len(seats), described)

    def drain(self, name: str) -> None:
        """Work one seat at a time for as long as there is work, starting with this backend's."""
        has_worked = name in self.served and self._take_turn(self.served[name], may_yield=True)
        while has_worked:
            # A busy worker takes no messages, so it asks after its other backends itself.
            waiting = sorted(
                self.served.values(), key=lambda each: (self._seats.busy_with(each.backend), each.last_turn)
            )
            has_worked = any(self._take_turn(served) for served in waiting)

    def report(self, *, is_leaving: bool = False) -> None:
        backends = [self._describe(served) for served in self.served.values()]
        self._coordinator.report(
            WorkerStatus(
                id=self.id, host=self.host, version=self._version, backends=backends, is_leaving=is_leaving
            )
        )

    def close_idle(self) -> None:
        """A worker of its own keeps its backends' runtimes warm for good."""

        def is_unwanted(warm: Warm) -> bool:
            is_idle = time.monotonic() - warm.used_at > _IDLE_SECONDS
            is_faulty = self.served[warm.backend.name].fault is not None
            return is_faulty or (is_idle and (self._is_alone or not warm.is_own))

        self._seats.close(is_unwanted)
        if not self._is_alone:
            for served in self.served.values():
                self._environments.find(served.backend)  # marks it as in use

    def close(self) -> None:
        """Call once every `drain` has returned."""
        self._seats.close(lambda _: True)

    def _take_turn(self, served: Served, *, may_yield: bool = False) -> bool:
        if served.fault or self.stopping.is_set():
            return False
        try:
            offers = self._coordinator.offers(served.backend.name)
            served.forget_all_but(offers)
            if not offers:
                return False
            with self._seats.taking(served.backend) as seat:
                served.last_turn = time.monotonic()
                if seat and any(self._try(served, seat, each) for each in offers if served.may_join(each)):
                    return True
            is_for_others = seat is None or not all(map(served.may_join, offers))
        except Stopped:
            return False
        except (OpverdictError, OSError) as error:
            _log.warning("%s: %s", served.backend.name, error)
            is_for_others = True
        if may_yield and is_for_others:
            self.stopping.wait(_YIELD_SECONDS)
        return False

    def _try(self, served: Served, seat: Seat, offer: Offer) -> bool:
        def should_stop() -> bool:
            return self.stopping.is_set() or served.fault is not None

        if should_stop():
            raise Stopped
        try:
            return Turn(self._coordinator, served, seat, offer, self.host, should_stop).take()
        except HostFault as fault:
            if self._is_alone:
                self._coordinator.break_run(offer.run_id, str(fault))
            else:
                self._give_up(served, str(fault))
            return True

    def _give_up(self, served: Served, fault: str) -> None:
        served.fault = printable(shorten(fault))
        _log.error("%s is not served until this worker is restarted: %s", served.backend.name, fault)

    def _describe(self, served: Served) -> ServedBackend:
        backend = served.backend
        return ServedBackend(
            name=backend.name,
            slots=0 if served.fault else len(self._seats.of(backend)),
            busy=self._seats.busy_with(backend),
            allow_builds=backend.allow_builds,
            devices=name_devices(backend),
            environment=served.environment,
            fault=served.fault,
        )
