"""Small runs that the gate makes to settle a doubt. They travel the same path as every other run.

The gate keeps no state of its own: it asks its questions again from the start, and a question that has
been asked before finds its run.
"""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opverdict.core.errors import NO_VERDICTS
from opverdict.core.result import Result
from opverdict_app.base.service import Service
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.store import get_check
from opverdict_app.fleet import leases
from opverdict_app.fleet.coordinator import lease_of
from opverdict_app.fleet.store import LiveWorker, live_workers
from opverdict_app.runs import lifecycle
from opverdict_app.runs.results import results_of
from opverdict_app.runs.rules.environments import HOST
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.store import get_runs, probes_of

_IDLE_LEASES = 8  # two minutes: enough for a worker to be restarted


class Pending(Exception):
    """The answer is on its way."""


class ProbeAnswer(NamedTuple):
    environment: dict[str, str]
    results: dict[int, Result]


@dataclass(frozen=True)
class Prober:
    service: Service
    check: Check
    run: Run
    is_overdue: bool  # the check has waited long enough, and does with the answers that it has

    def ask(
        self,
        purpose: str,
        positions: Sequence[int],
        options: Mapping[str, Any],
        build: Mapping[str, list[str]],
        environment: Mapping[str, str] | None = None,
        is_timed: bool = False,
    ) -> ProbeAnswer | None:
        """In `environment`, if one is given. None if there will be no answer. Raises Pending."""
        question = json.dumps([self.run.id, sorted(positions), options, build], sort_keys=True)
        key = f"{purpose} {hashlib.sha256(question.encode()).hexdigest()[:16]}"
        with self.service.database.read() as connection:
            asked = probes_of(connection, self.check.id)
            probe = asked.get(key)
            if probe and probe.state is RunState.FINISHED:
                if environment is not None and probe.environment != environment:
                    return None
                return ProbeAnswer(probe.environment, results_of(connection, probe.id, with_details=True))
        # Only the questions that name an environment are put to the run's own build.
        if probe and environment is not None and (reason := probe.reason or "").startswith(NO_VERDICTS):
            with self.service.database.write() as connection:
                lifecycle.void_run(connection, self.run.id, reason)
            self.service.wake()
            raise Pending
        if self.is_overdue or self.check.is_submitted or (probe and not probe.is_active):
            return None
        if probe is None:
            ignored = (each for each in asked.values() if each.state is RunState.CANCELLED)
            if any((each.backend, each.environment) == (self.run.backend, environment) for each in ignored):
                return None  # nobody took the last question for that environment
            self._start(key, sorted(positions), options, build, environment, is_timed)
        raise Pending

    def _start(
        self,
        key: str,
        positions: Sequence[int],
        options: Mapping[str, Any],
        build: Mapping[str, list[str]],
        environment: Mapping[str, str] | None,
        is_timed: bool,
    ) -> None:
        run = self.run
        with self.service.database.write() as connection:
            check = get_check(connection, self.check.id, lock=True)
            if check is None or not check.is_open or key in probes_of(connection, check.id):
                return
            probe_id = lifecycle.create_run(
                connection,
                run.backend,
                run.suite,
                run.pack_id,
                positions,
                selection={"cases of run": [str(run.id)]},
                options=options,
                check=check,
                probe=key,
                build=build,
                is_timed=is_timed,
            )
            if environment is not None:
                lifecycle.start_run(connection, probe_id, environment)  # so only its like may take it
        self.service.wake()


class ProbeSweep:
    """Cancels the probes that nobody is going to take, so that their checks conclude without them."""

    def __init__(self) -> None:
        self._since: dict[tuple[int, int], float] = {}  # by a probe's id and progress

    def __call__(self, service: Service) -> None:
        now, earlier, self._since = time.monotonic(), self._since, {}
        with service.database.read() as connection:
            if not (probe_ids := leases.unattended_probes(connection)):
                return
            workers, probes = live_workers(connection), get_runs(connection, probe_ids).values()
        ignored = [
            (each.id, each.done) for each in probes if not any(_may_yet_take(w, each) for w in workers)
        ]
        self._since = {key: earlier.get(key, now) for key in ignored}
        for (probe_id, _), since in self._since.items():
            if now - since >= _IDLE_LEASES * lease_of(service):
                with service.database.write() as connection:
                    lifecycle.end_run(connection, probe_id, RunState.CANCELLED, "no worker can take it")
                service.wake()


def _may_yet_take(worker: LiveWorker, probe: Run) -> bool:
    """An idle worker that could take it would have done so, unless it waits for room on a disk."""
    backends = worker.status.backends
    host = {name: value for name, value in probe.environment.items() if name in HOST}
    return any(offered.busy or offered.lacks_room for offered in backends) and any(
        offered.name == probe.backend
        and (offered.lacks_room or not offered.fault)
        and all(offered.environment.get(name) in (None, value) for name, value in host.items())
        for offered in backends
    )
