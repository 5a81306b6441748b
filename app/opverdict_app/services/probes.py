"""Small runs that the gate makes to settle a doubt. They travel the same path as every other run.

The gate keeps no state of its own: it asks its questions again from the start, and a question that has
been asked before finds its run.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opverdict.core.result import Result
from opverdict_app.rules.checks import Check
from opverdict_app.rules.records import Run, RunState
from opverdict_app.services.service import Service
from opverdict_app.store import checks, leases, lifecycle
from opverdict_app.store.results import results_of
from opverdict_app.store.runs import probes_of


class Pending(Exception):
    """The answer is on its way."""


class Answer(NamedTuple):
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
        build: Mapping[str, list[str]] | None = None,
    ) -> Answer | None:
        """Without `build`, in the run's own environment. None if there will be no answer. Raises Pending."""
        question = json.dumps([self.run.id, sorted(positions), options, build], sort_keys=True)
        key = f"{purpose} {hashlib.sha256(question.encode()).hexdigest()[:16]}"
        with self.service.database.read() as connection:
            probe = probes_of(connection, self.check.id).get(key)
            if probe and probe.state is RunState.FINISHED:
                is_stray = build is None and probe.environment != self.run.environment
                return None if is_stray else Answer(probe.environment, results_of(connection, probe.id))
            was_submitted = not leases.hosts_of(connection, self.run.id)
        if self.is_overdue or was_submitted or (probe and not probe.is_active):
            return None
        if probe is None:
            self._start(key, sorted(positions), options, build)
        raise Pending

    def _start(
        self,
        key: str,
        positions: Sequence[int],
        options: Mapping[str, Any],
        build: Mapping[str, list[str]] | None,
    ) -> None:
        run = self.run
        with self.service.database.write() as connection:
            check = checks.get_check(connection, self.check.id, lock=True)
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
            )
            if build is None:
                lifecycle.start_run(connection, probe_id, run.environment)  # so only its like may take it
        self.service.wake()
