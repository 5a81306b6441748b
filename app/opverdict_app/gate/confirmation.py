"""Looks into one run of a check: is each failure real, what caused it, and at which commit?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from opverdict.core.errors import OpverdictError
from opverdict.core.result import Outcome, Result
from opverdict.core.text import shorten
from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.checks.rules.findings import Blame, Comparison, Difference, Finding
from opverdict_app.checks.store import builds_of
from opverdict_app.diagnose.rules import find_culprits
from opverdict_app.explore.rules.diff import diff_environments
from opverdict_app.fleet.coordinator import DatabaseCoordinator
from opverdict_app.gate.probes import Prober
from opverdict_app.gate.rules.baseline import Baseline
from opverdict_app.gate.rules.suspects import Suspect, find_suspects
from opverdict_app.gate.slowdowns import SpeedFindings
from opverdict_app.runs.results import placed_verdicts
from opverdict_app.runs.rules.environments import (
    HOST,
    control_build,
    differing,
    distribution_of,
    outside_build,
    pinned,
)
from opverdict_app.runs.rules.run import Run, Verdict
from opverdict_app.runs.store import get_run

_CONFIRMING = {"attempts": 10}
_RELAPSING = {"attempts": 30}  # a case that is known to fail by chance needs more proof
_BISECTING = {"attempts": 3}
_MESSAGE_LIMIT = 400  # characters; the run has the rest
_COMMITS_BISECTED = 1000
_COMMITS_NAMED = 20


@dataclass
class Examined:
    run: Run
    comparison: Comparison
    verdicts: dict[int, Verdict]
    regressions: list[Finding] = field(default_factory=list)
    environmental: list[Finding] = field(default_factory=list)
    new_failures: list[Finding] = field(default_factory=list)
    flaky: dict[int, Finding] = field(default_factory=dict)  # by position
    good_ranks: dict[str, int] = field(default_factory=dict)  # by case
    speed: SpeedFindings = field(default_factory=SpeedFindings)


def examine(prober: Prober, baseline: Baseline | None, ancestry: Ancestry, confirm_new: bool) -> Examined:
    """Raises Pending while a probe is under way."""
    run = prober.run
    with prober.service.database.read() as connection:
        verdicts = placed_verdicts(connection, run)
        base = get_run(connection, baseline.tested.run_id or 0) if baseline else None
        before = placed_verdicts(connection, base).values() if base else ()
    if baseline is None or base is None:
        return Examined(run, Comparison(backend=run.backend, suite=run.suite, run=run.id), verdicts)
    suspects = find_suspects(before, verdicts)
    comparison = Comparison(
        backend=run.backend,
        suite=run.suite,
        run=run.id,
        base_run=base.id,
        base_check=baseline.tested.check_id,
        base_commit=baseline.tested.commit,
        relation=baseline.relation,
        environment=[Difference(**c._asdict()) for c in diff_environments(base.environment, run.environment)],
        fixed=suspects.fixed,
        vanished=[] if run.selection else suspects.vanished,
    )
    examined = Examined(run, comparison, verdicts)
    confirmation = _Confirmation(prober, base, examined)
    real = confirmation.confirm(suspects.regressed, _CONFIRMING)
    real += [
        each
        for each in confirmation.confirm(suspects.relapsed, _RELAPSING)
        if confirmation.was_confirmed(each)
    ]
    new = confirmation.confirm(suspects.new_failures, _CONFIRMING) if confirm_new else suspects.new_failures
    examined.new_failures = [confirmation.finding(each) for each in new]
    blames = confirmation.blame(real)
    for suspect in real:
        finding = confirmation.finding(suspect)
        finding.blame = blames[suspect.position]
        (examined.environmental if finding.blame == "environment" else examined.regressions).append(finding)
    confirmation.locate([each for each in real if blames[each.position] != "environment"], baseline, ancestry)
    return examined


@dataclass
class _Confirmation:
    prober: Prober
    base: Run
    examined: Examined
    _findings: dict[int, Finding] = field(default_factory=dict)

    def finding(self, suspect: Suspect) -> Finding:
        if suspect.position not in self._findings:
            run, (case, result) = self.prober.run, suspect.verdict
            self.examined.good_ranks[case.name] = suspect.good_rank
            self._findings[suspect.position] = Finding(
                case=case.name,
                backend=run.backend,
                suite=run.suite,
                run=run.id,
                base_run=self.base.id,
                base=suspect.base and suspect.base.outcome,
                head=result.outcome,
                operators=list(case.subjects),
                message=shorten(result.message, _MESSAGE_LIMIT),
            )
        return self._findings[suspect.position]

    def was_confirmed(self, suspect: Suspect) -> bool:
        return self.finding(suspect).attempts > 0

    def confirm(self, suspects: Sequence[Suspect], options: Mapping[str, int]) -> list[Suspect]:
        """Those that never succeed. The others are noted as flaky."""
        if not suspects:
            return []
        run, positions = self.prober.run, [each.position for each in suspects]
        answer = self.prober.ask(
            "confirm", positions, options, pinned(run.build, run.environment), run.environment
        )
        real = []
        for suspect in suspects:
            result = answer.results[suspect.position] if answer else None
            self.finding(suspect).attempts = (result.evidence.attempts or 0) if result else 0
            if suspect.is_cleared_by(result) if result else suspect.verdict.result.flaky:
                self.examined.flaky[suspect.position] = self.finding(suspect)
            else:
                real.append(suspect)
        return real

    def blame(self, suspects: Sequence[Suspect]) -> dict[int, Blame]:
        around = outside_build(self._under_test())
        changed = differing(self.base.environment, self.prober.run.environment) & around
        positions = [suspect.position for suspect in suspects]
        if not changed or not suspects:
            return dict.fromkeys(positions, "commit")
        if (control := self._control(positions, around, changed)) is None:
            return dict.fromkeys(positions, "unknown")
        return {
            each.position: "commit" if each.is_cleared_by(control[each.position]) else "environment"
            for each in suspects
        }

    def locate(self, suspects: Sequence[Suspect], baseline: Baseline, ancestry: Ancestry) -> None:
        """Test the commits in between that have a build."""
        check, good = self.prober.check, baseline.tested.commit
        way = [good, *ancestry.between(good, check.commit)[-_COMMITS_BISECTED:], check.commit]
        with self.prober.service.database.read() as connection:
            builds = builds_of(connection, check.project, way[1:-1])
        by_position = {suspect.position: suspect for suspect in suspects}

        def failing_on(commit: str, positions: Sequence[int]) -> list[int] | None:
            if commit not in builds:
                return None
            answer = self.prober.ask("bisect", positions, _BISECTING, builds[commit])
            if answer is None or differing(answer.environment, self.prober.run.environment) & HOST:
                return None
            if any(answer.results[at].outcome is Outcome.SKIPPED for at in positions):
                return None
            return [at for at in positions if not by_position[at].is_cleared_by(answer.results[at])]

        for position, culprit in find_culprits(way, list(by_position), failing_on).items():
            finding = self.finding(by_position[position])
            finding.last_good, finding.first_bad = culprit.last_good, culprit.first_bad
            finding.untested = list(culprit.untestable[-_COMMITS_NAMED:])

    def _control(self, positions: list[int], around: set[str], changed: set[str]) -> dict[int, Result] | None:
        """What the baseline's build does in the head's environment, if the two can be brought together."""
        base, head = self.base, self.prober.run
        if not base.build and (not head.build or changed - HOST):
            return None  # a backend's own environment cannot be given other libraries
        build = control_build(base.build, base.environment, head.environment, changed)
        wanted = {name: value for name, value in base.environment.items() if name not in around}
        wanted |= {name: value for name, value in head.environment.items() if name in around}
        answer = self.prober.ask("control", positions, _CONFIRMING, build, wanted)
        return answer.results if answer else None

    def _under_test(self) -> set[str]:
        names, wheels = set[str](), DatabaseCoordinator(self.prober.service)
        for build in (self.base.build, self.prober.run.build):
            names.update(map(distribution_of, build.get("packages", ())))
            for digest in build.get("wheels", ()):
                try:
                    names.add(distribution_of(wheels.wheel(digest).name.partition("-")[0]))
                except OpverdictError:
                    names.add(digest)
        return names
