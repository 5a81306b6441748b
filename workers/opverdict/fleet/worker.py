"""The worker: the same under Celery and inside the service. Its caller brings the threads."""

import logging
import socket
import threading
import time
import uuid
from collections import defaultdict
from functools import partial

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.backends.gpus import name_devices
from opverdict.core.errors import Damaged, NoRoom, OpverdictError
from opverdict.core.text import printable, shorten
from opverdict.fleet.backend_state import BackendState
from opverdict.fleet.compute_units import CachedSlot, ComputeUnit, ComputeUnits
from opverdict.fleet.http import Unreachable
from opverdict.fleet.portable import PortableBackend
from opverdict.fleet.protocol import MISMATCH, VERSION, Coordinator, Offer, ServedBackend, WorkerStatus
from opverdict.fleet.room_watch import TRIES, RoomWatch
from opverdict.fleet.time_slice import HostFault, TimeSlice
from opverdict.fleet.turns import SLICE_SECONDS, TimedTurns, Turns
from opverdict.process.child import Stopped
from opverdict.process.room import blaming_full_disks
from opverdict.suites.pack_cache import PackCache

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
        self._packs = PackCache(environments.home)
        self._units = ComputeUnits(environments, cores)
        self._choosing = threading.Condition()
        # Backends that have the same units take turns on them.
        self._turns: defaultdict[tuple[ComputeUnit, ...], Turns] = defaultdict(Turns)
        self._timed = TimedTurns()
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
        wanted = {each.backend for each in self._offers() if self.backends[each.backend].may_join(each)}
        return [name for name in wanted if self._units.has_free(self.backends[name].backend)]

    def drain(self, name: str) -> None:
        """Work on one unit at a time for as long as any backend has work. `name` was said to have some."""
        try:
            has_worked = False
            while self._take_turn(offers := self._offers()):
                has_worked = True
            if not has_worked and any(each.backend == name for each in offers):
                self.stopping.wait(_YIELD_SECONDS)
        except (OpverdictError, OSError) as error:
            _log.warning("cannot take work: %s", error)
            self.stopping.wait(_YIELD_SECONDS)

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

    def _offers(self) -> list[Offer]:
        states = {name: state for name, state in self.backends.items() if not state.fault}
        offers = self._coordinator.offers(*states) if states and not self.stopping.is_set() else []
        for name, state in states.items():
            state.forget_all_but([each for each in offers if each.backend == name])
        return [each for each in offers if each.backend in states]

    def _take_turn(self, offers: list[Offer]) -> bool:
        """Whether to ask for more."""
        offers = [each for each in offers if self.backends[each.backend].may_join(each)]
        while offers:
            self._room.require()
            with self._choosing:
                free = {name for name, state in self.backends.items() if self._units.has_free(state.backend)}
                has_room = any(each.backend in free for each in offers)
                ready = [
                    each
                    for each in self._timed.allowed(offers, time.monotonic())
                    if each.backend in free and each.run_id not in self.backends[each.backend].preparing
                ]
                if not ready:
                    if has_room:
                        self._choosing.wait(SLICE_SECONDS)  # for another unit, or else to look again
                    return has_room
                pools = {name: tuple(self._units.of(self.backends[name].backend)) for name in free}
                pool = pools[ready[0].backend]
                turn = self._turns[pool].begin([each for each in ready if pools[each.backend] == pool])
                piece = self._slice_for(turn.offer, self._turns[pool].pace_of(turn.offer))
                self._timed.begin(turn.offer)
            began = time.monotonic()
            try:
                if self._try(piece, began):
                    return True
            finally:
                with self._choosing:
                    self._turns[pool].end(turn, time.monotonic() - began, piece.cases, piece.case_seconds)
                    self._timed.end(turn.offer, time.monotonic(), piece.case_seconds)
                    piece.unit.holder = None
                    piece.on_prepared()
            offers.remove(turn.offer)
        return False

    def _slice_for(self, offer: Offer, pace: float | None) -> TimeSlice:
        """Takes a unit. Only one installs a build or fetches a pack, so that the rest are free for others."""
        state = self.backends[offer.backend]
        if state.may_install(offer) or not (self._packs.folder / offer.pack).is_dir():
            state.preparing.add(offer.run_id)

        def should_stop() -> bool:
            return self.stopping.is_set() or state.fault is not None

        def on_prepared() -> None:
            with self._choosing:
                state.preparing.discard(offer.run_id)
                state.prepared.add(offer.run_id)
                self._choosing.notify_all()

        unit = self._units.take(state.backend, offer.run_id)
        return TimeSlice(
            self._coordinator, state, unit, offer, self.host, should_stop, self._offers, on_prepared, pace
        )

    def _try(self, piece: TimeSlice, began: float) -> bool:
        try:
            with piece.unit.at_work():
                return piece.should_stop() or piece.run()
        except NoRoom as error:
            _log.warning("run %d: a try counts for nothing, since %s", piece.offer.run_id, error)
            piece.unit.close(lambda _: True)  # a runtime may remember half of a file
            piece.unit.let_go()
            if not self._room.is_hopeless(piece.offer.run_id, began):
                raise
            self._coordinator.break_run(piece.offer.run_id, f"{TRIES} times on {self.host}, {error}")
        except Stopped:
            pass  # the next offers tell whether that goes for the worker, or only for this backend
        except HostFault as fault:
            if self._is_alone:
                self._coordinator.break_run(piece.offer.run_id, str(fault))
            else:
                self._give_up(piece.state, str(fault))
        except Unreachable:
            raise
        except (OpverdictError, OSError) as error:
            _log.warning("%s: %s", piece.offer.backend, error)
            self.stopping.wait(_YIELD_SECONDS)
            return False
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
            preparing=sorted(state.preparing),
            fault=fault,
            lacks_room=bool(fault and not state.fault),
        )
