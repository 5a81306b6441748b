"""`opverdict bisect`: tries cases on builds, on this host, until each regression has its first bad one."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from opverdict.core.errors import BrokenBackend, OpverdictError
from opverdict.core.result import SOUND, Outcome, Result, as_delivered, rank
from opverdict.core.text import plural
from opverdict.runner.pool import Pool
from opverdict_app.diagnose.build_ranges import BuildRange
from opverdict_app.diagnose.rules import Culprit, find_culprits
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.rules.grades import can_fail, is_failure, is_worse


@dataclass(frozen=True)
class BisectedCase:
    case: str
    culprit: Culprit[str]
    result: Result  # on the first bad build

    def to_json(self) -> dict[str, Any]:
        return {
            "case": self.case,
            **dataclasses.asdict(self.culprit),
            "outcome": self.result.outcome.value,
            "message": self.result.message,
            "details": self.result.evidence.to_json(),
        }


class Bisection:
    def __init__(
        self,
        build_range: BuildRange,
        work: RunPlan,
        attempts: int,
        announce: Callable[[str], None],
        is_strict: bool = False,
    ) -> None:
        self._is_strict = is_strict
        self._builds, self._work, self._attempts, self._announce = build_range, work, attempts, announce
        self._on_good: dict[int, Result] = {}
        self.builds: list[str] = []
        self.stepped_over: dict[str, str] = {}  # why, by build
        self.not_followed: dict[str, str] = {}  # why, by case; only those that did not pass on the bad end

    def run(self) -> list[BisectedCase]:
        """The earliest culprit first."""
        build_range = self._builds
        regressed = self._regressed()
        self.builds = [build_range.good, *build_range.between(), build_range.bad]
        self._announce(
            f"Following {plural(len(regressed), 'case')} over {plural(len(self.builds), build_range.noun)}"
        )
        groups: dict[Culprit[str], list[int]] = {}
        for position, culprit in sorted(find_culprits(self.builds, regressed, self._failing_on).items()):
            groups.setdefault(culprit, []).append(position)
        in_order = sorted(groups, key=lambda culprit: self.builds.index(culprit.first_bad))
        findings = [finding for culprit in in_order for finding in self._confirm(culprit, groups[culprit])]
        if not findings:
            raise self._refusal("no case fails reliably")
        return findings

    def _regressed(self) -> list[int]:
        """Checks both ends. A whole suite runs once, on the bad end; only what fails there runs again."""
        good, bad = self._builds.good, self._builds.bad
        infos = self._work.pack.infos
        judged = [at for at in self._work.positions if can_fail(infos[at])]
        if not judged:
            raise OpverdictError("every selected case is disputed, so that no answer is a regression")
        first = self._on_end("--bad", bad, judged, 1)
        suspects = [
            at
            for at in judged
            if first[at].outcome not in (*SOUND, Outcome.SKIPPED)
            or is_failure(infos[at], first[at].outcome, self._is_strict)
        ]
        if not suspects:
            raise OpverdictError(f"--bad {self._builds.title(bad)} is not bad: no selected case fails on it")
        self._on_good = self._on_end("--good", good, suspects, self._attempts)
        worse = [at for at in suspects if self._is_worse(at, first[at])]
        for position in sorted({*suspects} - {*worse}):
            result = self._on_good[position]
            reason = result.message.partition("\n")[0]
            self.not_followed[self._name(position)] = f"already {result.outcome} on the good end: {reason}"
        if not worse:
            raise self._refusal(f"--good {self._builds.title(good)} is not good")
        again = self._on_end("--bad", bad, worse, self._attempts)
        if regressed := self._steady(bad, again):
            return regressed
        raise self._refusal(f"--bad {self._builds.title(bad)} is not bad every time")

    def _failing_on(self, build: str, positions: Sequence[int]) -> list[int] | None:
        try:
            results = self._try(build, positions, self._attempts)
            if skipped := [result for result in results.values() if result.outcome is Outcome.SKIPPED]:
                raise BrokenBackend(f"a case is skipped there: {skipped[0].message}")
        except BrokenBackend as error:
            self.stepped_over[build] = str(error)
            self._announce(f"{self._builds.title(build)}: cannot be tested; stepping over it")
            return None
        failing = [at for at in positions if self._fails(at, results[at])]
        verdict = f"bad for {len(failing):,} of {plural(len(positions), 'case')}" if failing else "good"
        self._announce(f"{self._builds.title(build)}: {verdict}")
        return failing

    def _confirm(self, culprit: Culprit[str], positions: Sequence[int]) -> list[BisectedCase]:
        """One run of bad luck is enough to lead a search astray, so its answer is tried afresh."""
        results = self._try(culprit.first_bad, positions, self._attempts)
        return [
            BisectedCase(self._name(at), culprit, results[at])
            for at in self._steady(culprit.first_bad, results)
        ]

    def _steady(self, build: str, results: dict[int, Result]) -> list[int]:
        """Of cases that have failed on the build before, those that do so again."""
        for position, result in results.items():
            if not self._fails(position, result):
                why = "skipped" if result.outcome is Outcome.SKIPPED else "flaky"
                self.not_followed[self._name(position)] = f"{why} on {self._builds.title(build)}"
        return sorted(at for at, result in results.items() if self._fails(at, result))

    def _fails(self, position: int, result: Result) -> bool:
        is_telling = not result.flaky and result.outcome is not Outcome.SKIPPED
        return is_telling and self._is_worse(position, result)

    def _is_worse(self, position: int, result: Result) -> bool:
        good = self._on_good[position].outcome
        if result.outcome is Outcome.INEXACT:
            return is_worse(result.outcome, good, self._is_strict)
        return rank(result.outcome) < rank(good)

    def _on_end(self, flag: str, build: str, positions: Sequence[int], attempts: int) -> dict[int, Result]:
        self._announce(f"Trying {plural(len(positions), 'case')} on {self._builds.title(build)}")
        try:
            return self._try(build, positions, attempts)
        except BrokenBackend as error:
            raise OpverdictError(f"{flag} {self._builds.title(build)} cannot be tested: {error}") from error

    def _try(self, build: str, positions: Sequence[int], attempts: int) -> dict[int, Result]:
        backend = dataclasses.replace(self._builds.backend(build), attempts=attempts)
        pool = Pool(backend, self._builds.environments, most=len(positions))
        with closing(pool):
            results = pool.run_cases(self._work.pack, positions)
        return {at: as_delivered(result) for at, result in results.items()}

    def _name(self, position: int) -> str:
        return self._work.pack.infos[position].name

    def _refusal(self, headline: str) -> OpverdictError:
        case, reason = next(reversed(self.not_followed.items()))
        others = len(self.not_followed) - 1
        more = f"\nnor can {plural(others, 'other case')} be followed" if others else ""
        return OpverdictError(f"{headline}: {case} is {reason}{more}")
