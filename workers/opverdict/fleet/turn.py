"""One seat's turn at one run: prepare the build, work shards for a while, and find who is at fault."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from opverdict.core.errors import BrokenBackend, OpverdictError
from opverdict.core.result import Result
from opverdict.core.timing import AGAINST
from opverdict.fleet.against import blaming_the_base, compare_builds, proved_base
from opverdict.fleet.client import Unreachable
from opverdict.fleet.protocol import Coordinator, Offer
from opverdict.fleet.seats import Seat, Warm
from opverdict.fleet.served import Served, differences
from opverdict.process.child import Stopped
from opverdict.runner.measuring import examine
from opverdict.runner.shards import Claim, Work, heartbeat, work_shard

_log = logging.getLogger(__name__)
_TURN_SECONDS = 2  # then, once its shard is done, another backend may have the core
_DEVICE_TURN_SECONDS = 60  # handing a device over costs a new executor
_RETRY_SECONDS = 1


class HostFault(Exception):
    """The backend's own runtime does not work on this host."""


class _Withdrawn(Exception):
    """The run has ended, or others hold all that is left of it."""


@dataclass
class Turn:
    coordinator: Coordinator
    served: Served
    seat: Seat
    offer: Offer
    host: str
    should_stop: Callable[[], bool]

    def take(self) -> bool:
        """Whether the run moved on. Raises HostFault, Stopped and Unreachable."""
        try:
            with self._while_offered() as should_stop:
                backend = self.served.backend_for(self.offer, self.coordinator.wheel, should_stop)
            is_own = backend == self.served.backend
            try:
                with self._while_offered() as should_stop:
                    warm = self.seat.prove(backend, is_own, should_stop)
                return self._work(warm)
            except BrokenBackend as error:
                self.seat.close(lambda warm: warm.backend.name == backend.name)
                if is_own:
                    raise HostFault(str(error)) from error
                self._prove_own_runtime()
                raise
        except _Withdrawn:
            _log.info("run %d no longer needs this worker", self.offer.run_id)
            return True
        except Unreachable:
            raise
        except OpverdictError as error:
            _log.error("run %d is broken: %s", self.offer.run_id, error)
            self.coordinator.break_run(self.offer.run_id, str(error))
            return True

    @contextmanager
    def _while_offered(self) -> Iterator[Callable[[], bool]]:
        """A `should_stop` for installs and canaries, which hold no lease that could be refused."""
        with heartbeat(self._is_offered) as withdrawn:
            try:
                yield lambda: self.should_stop() or withdrawn.is_set()
            except Stopped:
                if self.should_stop():
                    raise
                raise _Withdrawn from None

    def _is_offered(self) -> bool:
        try:
            offers = self.coordinator.offers(self.served.backend.name)
        except Exception as error:  # an outage is no reason to throw an install away
            _log.warning("cannot ask after run %d: %s", self.offer.run_id, error)
            return True
        return any(offer.run_id == self.offer.run_id for offer in offers)

    def _prove_own_runtime(self) -> None:
        try:
            with self._while_offered() as should_stop:
                self.seat.prove(self.served.backend, True, should_stop)
        except BrokenBackend as error:
            raise HostFault(str(error)) from error

    def _work(self, warm: Warm) -> bool:
        run_id, environment = self.offer.run_id, warm.slot.environment
        if warm.is_own:
            self.served.environment = environment
        if self.offer.environment and (unlike := differences(environment, self.offer.environment)):
            _log.info("run %d is left to the workers that started it: %s", run_id, "; ".join(unlike))
            self.served.foreign.add(run_id)
            return False
        work = self._plan(warm)
        until = time.monotonic() + (_TURN_SECONDS if self.seat.device is None else _DEVICE_TURN_SECONDS)
        has_worked = False
        while not self.should_stop() and (claim := self.coordinator.claim(run_id, environment, self.host)):
            self._work_shard(claim, warm, work)
            has_worked, warm.used_at = True, time.monotonic()
            if warm.used_at > until:
                break
        return has_worked

    def _plan(self, warm: Warm) -> Work:
        judge = warm.judge_of(self.offer.pack, self.coordinator.pack)
        if AGAINST not in self.offer.options:
            return partial(examine, self.seat.home, judge, is_timed=self.offer.is_timed)
        with self._while_offered() as should_stop, blaming_the_base():
            backend = self.served.base_for(self.offer, self.coordinator.wheel, should_stop)
            base = proved_base(self.seat, backend, should_stop)
        return partial(compare_builds, self.seat.home, base, warm.slot, judge.pack)

    def _work_shard(self, claim: Claim, warm: Warm, work: Work) -> None:
        """A fault of the worker itself keeps the lease, so that it counts as a failed attempt."""
        name = f"{warm.backend.name}: run {claim.run_id}, shard {claim.shard_id}, attempt {claim.attempt}"
        started = time.monotonic()
        try:
            is_recorded = work_shard(self, claim, warm.slot, work, self.should_stop)
        except BrokenBackend:
            self._release(claim, name)
            raise
        if is_recorded:
            _log.info("%s: %d cases in %.2f s", name, len(claim.positions), time.monotonic() - started)
        elif self.should_stop():
            self._release(claim, name)
        else:
            _log.warning("%s: dropped, since the run has ended or the shard went to another worker", name)

    def _release(self, claim: Claim, name: str) -> None:
        try:
            self.coordinator.release(claim)
            _log.info("%s: handed back", name)
        except OpverdictError as error:
            _log.warning("%s: left to run out its lease: %s", name, error)

    def extend(self, claim: Claim) -> bool:
        """Only a refusal stops the work. If nobody takes the shard meanwhile, it is still ours."""
        try:
            return self.coordinator.extend(claim)
        except Exception as error:
            _log.warning("cannot renew the lease of shard %d: %s", claim.shard_id, error)
            return isinstance(error, Unreachable) or not isinstance(error, OpverdictError)

    def complete(self, claim: Claim, results: Mapping[int, Result]) -> bool:
        """Results are kept until the service is back."""
        while True:
            try:
                return self.coordinator.complete(claim, results)
            except Unreachable as error:
                _log.warning("cannot deliver shard %d yet: %s", claim.shard_id, error)
            if self.should_stop():
                raise Stopped
            time.sleep(_RETRY_SECONDS)
