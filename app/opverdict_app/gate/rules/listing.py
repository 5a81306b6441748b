"""What a commit's expectations say of its faults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from opverdict.core.case import CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.core.result import Outcome, Result, as_delivered
from opverdict_app.checks.rules.findings import Acceptance, Finding
from opverdict_app.expectations.rules import Expectation, Match, MatchStatus, RunResults, judge
from opverdict_app.gate.rules.confirmation import Retrial, finding_of
from opverdict_app.gate.rules.standing import Fault
from opverdict_app.gate.rules.suspects import Reference, Suspect
from opverdict_app.runs.rules.grades import is_failure
from opverdict_app.runs.rules.run import Run, Verdict

_HOLDING = (MatchStatus.EXPECTED, MatchStatus.EXPIRED)


def _result_of(finding: Finding, result: Result | None) -> Result:
    """A fault that comes and goes, or whose case was not selected, stands as it was found."""
    if result and result.outcome is finding.head:
        return result
    # A fault of the CPU is listed by its stored outcome, unless the case had that one when it was right.
    if result and as_delivered(result).outcome is finding.head and result.outcome is not finding.standard:
        return result
    return Result(finding.head, max_error=finding.head_error, error_share=1)


@dataclass(frozen=True)
class Listing:
    run: Run
    entries: Sequence[Expectation]
    base_entries: Sequence[Expectation]  # the baseline's
    today: date
    heeds_expiry: bool  # a date that passes is nothing that a pull request has done
    later_entries: Sequence[Expectation] | None = None  # the target's, just after an untested fork
    is_strict: bool = False

    def lapsed(self, verdicts: Mapping[int, Verdict], baseline: Reference) -> list[Fault]:
        """Failures that are no worse than before, but whose entry has gone, run out or stopped fitting."""
        failing = {
            at: Verdict(case, result)
            for at, (case, result) in verdicts.items()
            if is_failure(case, result.outcome, self.is_strict) and not result.flaky
        }
        faulty = list(failing.values())
        now, before = self._matches(self.entries, faulty), self._before(faulty)
        was_listed = {name for name, match in before.items() if match.status in _HOLDING}
        faults = []
        for at, verdict in failing.items():
            name, earlier = verdict.case.name, baseline.verdicts.get(verdict.case.name)
            if not self._holds(now.get(name)) and (name in now or name in was_listed):
                suspect = Suspect(
                    at,
                    verdict,
                    baseline,
                    earlier and earlier.result.outcome,
                    Outcome.UNSUPPORTED,
                    self.is_strict,
                )
                faults.append(Fault(finding_of(Retrial(suspect), self.run)))
        return faults

    def apply(self, faults: Sequence[tuple[CaseInfo, Fault]], results: Mapping[str, Result]) -> None:
        """`results` are the run's, by case."""
        findings = [
            (case, fault, fault.finding) for case, fault in faults if isinstance(fault.finding, Finding)
        ]
        faulty = [Verdict(case, _result_of(finding, results.get(case.name))) for case, _, finding in findings]
        now, before = self._matches(self.entries, faulty), self._before(faulty)
        for case, fault, finding in findings:
            match, earlier = now.get(case.name), before.get(case.name)
            if match and self._holds(match):
                fault.listed = Acceptance(note=match.entry.reason or None, ticket=match.entry.ticket or None)
                finding.expectation = None
                continue
            fault.was_unlisted = bool(earlier and self._holds(earlier))
            if match and match.status is MatchStatus.EXPIRED:
                finding.expectation = "expired"
            elif match or fault.was_unlisted:
                finding.expectation = "different" if match else "dropped"

    def _before(self, verdicts: Sequence[Verdict]) -> dict[str, Match]:
        """Without the entries that the target may have dropped itself."""
        try:
            before = self._matches(self.base_entries, verdicts)
            later = before if self.later_entries is None else self._matches(self.later_entries, verdicts)
        except OpverdictError:  # another commit's pattern is no fault of this one
            return {}
        return {name: match for name, match in before.items() if name in later}

    def _holds(self, match: Match | None) -> bool:
        if match is None:
            return False
        return match.status is MatchStatus.EXPECTED or (match.status in _HOLDING and not self.heeds_expiry)

    def _matches(self, entries: Sequence[Expectation], verdicts: Sequence[Verdict]) -> dict[str, Match]:
        results = RunResults(self.run.backend, [self.run.suite], [], verdicts, lacks_cases=True)
        return judge(entries, results, self.today).matches
