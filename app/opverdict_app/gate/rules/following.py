"""What one run can say about a regression that an earlier check recorded."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from opverdict.core.case import CaseInfo
from opverdict.core.result import ANSWERED, Outcome, Result, is_counted
from opverdict_app.checks.rules.findings import Finding, Setting
from opverdict_app.explore.rules.diff import rules_differing
from opverdict_app.runs.rules.environments import HOST
from opverdict_app.runs.rules.grades import can_fail, is_worse
from opverdict_app.runs.rules.run import Run, Verdict

# silent: nothing. untested: it stays as it is. doubtful: attempts must tell. passing: it is over.
Fate = Literal["silent", "removed", "untested", "doubtful", "passing"]


def setting_of(run: Run, case_digest: str) -> Setting:
    host = {name: value for name, value in run.environment.items() if name in HOST}
    options = [run.options, run.environment.get("options")]
    return Setting(host=_digest(host), options=_digest(options), case=case_digest[:12])


def is_same_setting(finding: Finding, setting: Setting) -> bool:
    return finding.setting in (None, setting)


def held_now(finding: Finding, case: CaseInfo | None, strict: bool) -> Finding:
    """A project may have become strict since, or stopped being so."""
    is_strict = strict and (case is None or is_counted(case, Outcome.INEXACT))
    return finding if finding.is_strict == is_strict else finding.model_copy(update={"is_strict": is_strict})


def rules_of(environment: Mapping[str, str]) -> str:
    """A run that records no version of the rules had the first."""
    return environment.get("verdict_rules", "1")


def may_be_regraded(before: Outcome, after: Outcome, then: Mapping[str, str], now: Mapping[str, str]) -> bool:
    """Whether the better outcome may be the very same answer, judged by other rules or another precision."""
    is_milder = after is not Outcome.PASS and (before is Outcome.WRONG or after not in ANSWERED)
    return is_milder and bool(rules_differing(then, now))


def is_regraded(was: Finding, outcome: Outcome, seen_in: Sequence[Mapping[str, str]], run: Run) -> bool:
    """Whether it is over for no merit of the commit. `seen_in` are the environments of runs that had it."""
    if outcome is was.head is Outcome.INEXACT:
        return True
    return bool(seen_in) and all(
        may_be_regraded(was.head, outcome, each, run.environment) for each in seen_in
    )


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Shown:
    """What a baseline showed, by case."""

    run: Run
    verdicts: Mapping[str, Verdict]
    is_alike: bool  # it had the options of the run that is being judged
    faulty: Collection[str]  # those that its check listed as faults
    is_strict: bool  # as the project is now

    def clears(self, finding: Finding) -> bool:
        verdict = self.verdicts.get(finding.case)
        if verdict is None:
            return False
        is_met = held_now(finding, verdict.case, self.is_strict).held_to.is_met_by(verdict.result)
        return is_met and is_same_setting(finding, setting_of(self.run, verdict.case.digest))


def fate_of(
    finding: Finding,
    run: Run,
    case: CaseInfo | None,
    result: Result | None,
    baselines: Sequence[Shown],
    *,
    is_suspended: bool,
    needs_proof: bool,
) -> Fate:
    """`case` is None if the suite lacks it, and `result` if the run did not select it."""
    if case is None or not can_fail(case):
        return "untested" if run.problems else "removed"  # a malformed file hides its cases
    if result is None:
        # A narrower selection hides nothing, while jobs that each take a part stay apart.
        return "untested" if any(finding.case in each.verdicts for each in baselines) else "silent"
    setting = setting_of(run, case.digest)
    if is_suspended and not is_same_setting(finding, setting):
        return "silent"
    if finding.setting and finding.setting.options != setting.options:
        own = [each for each in baselines if each.is_alike and finding.case in each.verdicts]
        earlier = (each.verdicts[finding.case].result.outcome for each in own)
        is_as_before = any(not is_worse(result.outcome, each, finding.is_strict) for each in earlier)
        if is_as_before and not any(finding.case in each.faulty for each in own):
            return "silent"  # it is another job's, which tests the backend with other options
    return "doubtful" if needs_proof or not finding.held_to.is_met_by(result) else "passing"
