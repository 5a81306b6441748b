"""Further attempts for a check: made by a worker, or sent along with a submitted run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opverdict.core.case import CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.core.evidence import CaseAttempt
from opverdict.core.result import FAILURES, Outcome, Result, as_delivered, attempt_of
from opverdict.core.spans import Spans
from opverdict.core.timing import BASE_BUILD
from opverdict.runner.judge import TIMEOUT_ROUNDS
from opverdict.runner.rates import AFTER, ATTEMPTS
from opverdict_app.fleet.coordinator import DatabaseCoordinator
from opverdict_app.gate.probes import Prober
from opverdict_app.gate.rules.baseline import CheckedRun, CheckPosition
from opverdict_app.gate.rules.confirmation import Attempts
from opverdict_app.gate.rules.rates import STAGES
from opverdict_app.gate.rules.suspects import Reference, Suspect
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.results import results_of
from opverdict_app.runs.rules.environments import (
    control_build,
    differing,
    distribution_of,
    outside_build,
    pinned,
)
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.store import get_run

_RUNS_RECALLED = 30


@dataclass
class CheckAttempter:
    prober: Prober
    position: CheckPosition
    doubtful: Sequence[CaseInfo]  # the cases whose past may be asked for
    checked: dict[int | None, CheckedRun]  # by run: the baselines
    _runs: dict[int | None, Run | None] = field(default_factory=dict)
    _read: dict[int | None, dict[tuple[str, str], Result]] = field(default_factory=dict)

    def attempt(
        self, positions: Sequence[int], count: int, beside: Reference | None, after: Spans
    ) -> Mapping[int, Attempts]:
        run = self.prober.run
        if self.prober.check.is_submitted:
            return self._sent(positions, count, bool(after))
        options: dict[str, Any] = {ATTEMPTS: count, **({AFTER: after} if after else {})}
        questions = [options]
        if beside and self.can_run(beside):
            questions.insert(0, {**options, BASE_BUILD: self._control_build(beside)})
        for question in questions:  # the baseline's build may no longer install
            purpose = "replay" if after else "compare" if BASE_BUILD in question else "confirm"
            answer = self.prober.ask(
                purpose, positions, question, pinned(run.build, run.environment), run.environment
            )
            if answer:
                evidence = {at: result.evidence for at, result in answer.results.items()}
                return {
                    at: Attempts(each.attempt_log, each.base_attempt_log)
                    for at, each in evidence.items()
                    if each.attempt_log
                }
        return {}

    def can_run(self, reference: Reference) -> bool:
        """Without a build, a run tested whatever its backend had then, and that is gone."""
        base = self.stored_run(reference.run_id)
        return bool(base and base.build) and not self.prober.check.is_submitted

    def record(self, suspect: Suspect) -> Sequence[CaseAttempt]:
        attempts: list[CaseAttempt] = []
        for _, result in self.past_results(suspect.reference.run_id, suspect.verdict.case):
            if result.outcome in FAILURES and not result.flaky:
                break  # it was broken then, and has been mended since
            attempts += result.evidence.attempt_log or [attempt_of(result)]
        return attempts[: STAGES[-1]]

    def past_results(self, base_id: int | None, case: CaseInfo) -> Iterator[tuple[CheckedRun, Result]]:
        """In the baseline and before it, the nearest first, for as long as the case was the same."""
        if base_id in self.checked:
            for checked in self.position.lineage(self.checked[base_id])[:_RUNS_RECALLED]:
                if checked.is_pending:
                    continue
                result = self._results(checked.run_id).get((case.name, case.digest))
                if result is None:
                    return
                yield checked, as_delivered(result)

    def changes_around_build(self, reference: Reference) -> set[str]:
        """What differs from the baseline and is not the commit's doing, as far as we can tell."""
        base, run = self.stored_run(reference.run_id), self.prober.run
        assert base is not None
        around = outside_build(self._under_test(base))
        changed = differing(base.environment, run.environment)
        has_other_options = base.options != run.options or ("options" in changed and "calls" not in changed)
        return (changed & around) | ({"options"} if has_other_options else set())

    def _sent(self, positions: Sequence[int], count: int, is_replay: bool) -> dict[int, Attempts]:
        with self.prober.service.database.read() as connection:
            results = results_of(connection, self.prober.run.id, positions, with_details=True)
        found = {}
        for at, result in results.items():
            log = (result.evidence.replay_log if is_replay else result.evidence.attempt_log) or []
            if len(log) >= count or sum(each.outcome == Outcome.TIMEOUT for each in log) >= TIMEOUT_ROUNDS:
                found[at] = Attempts(log[:count])
        return found

    def _control_build(self, reference: Reference) -> dict[str, list[str]]:
        base = self.stored_run(reference.run_id)
        assert base is not None
        changed = self.changes_around_build(reference)
        return control_build(base.build, base.environment, self.prober.run.environment, changed)

    def _under_test(self, base: Run) -> set[str]:
        names, wheels = set[str](), DatabaseCoordinator(self.prober.service)
        for build in (base.build, self.prober.run.build):
            names.update(map(distribution_of, build.get("packages", ())))
            for digest in build.get("wheels", ()):
                try:
                    names.add(distribution_of(wheels.wheel(digest).name.partition("-")[0]))
                except OpverdictError:
                    names.add(digest)
        return names

    def stored_run(self, run_id: int | None) -> Run | None:
        if run_id not in self._runs:
            with self.prober.service.database.read() as connection:
                self._runs[run_id] = get_run(connection, run_id or 0)
        return self._runs[run_id]

    def _results(self, run_id: int | None) -> dict[tuple[str, str], Result]:
        """Of the doubtful cases, by name and digest."""
        run = self.stored_run(run_id)
        if run and run_id not in self._read:
            names = {case.name for case in self.doubtful}
            with self.prober.service.database.read() as connection:
                infos = cases_of(connection, run.pack_digest)
                wanted = [at for at, info in enumerate(infos) if info.name in names]
                found = results_of(connection, run.id, wanted, with_details=True)
            self._read[run_id] = {(infos[at].name, infos[at].digest): result for at, result in found.items()}
        return self._read.get(run_id, {})
