"""The verdict on one case."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from opverdict.core.case import CaseInfo
from opverdict.core.evidence import NO_EVIDENCE, CaseAttempt, Evidence


class Outcome(str, enum.Enum):
    PASS = "pass"
    INEXACT = "inexact"  # outside the tolerance, but within what rounding may lose
    ACCEPTABLE = "acceptable"  # not the expected answer of a disputed case, but another that the spec allows
    FALLBACK = "fallback"
    WRONG = "wrong"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"

    def __str__(self) -> str:
        return self.value


# The outcomes that make `opverdict run` exit with 1. Declining a case is honest, and is not among them.
FAILURES = frozenset({Outcome.WRONG, Outcome.ERROR, Outcome.CRASH, Outcome.TIMEOUT})
DEATHS = frozenset({Outcome.CRASH, Outcome.TIMEOUT})  # those that end the process
# Raise it whenever the same answer may get another outcome, so that the gate blames no commit for that.
VERDICT_RULES = "2"
SOUND = frozenset({Outcome.PASS, Outcome.INEXACT, Outcome.ACCEPTABLE})  # the backend's own answer is no fault
ANSWERED = SOUND | {Outcome.FALLBACK}  # whoever computed it
_RANKS = {**dict.fromkeys(SOUND, 2), Outcome.FALLBACK: 1}
# What a provider gets for a failure that is the CPU's, and the first line of its message.
# Stored results are known by that line alone, so it must never be reworded.
CPU_FAULTS = {
    Outcome.WRONG: (Outcome.FALLBACK, "the provider ran no node, and the CPU's answer is wrong:"),
    Outcome.ERROR: (Outcome.UNSUPPORTED, "the provider ran no node, and the CPU raises an error:"),
}
FEW_STEPS = 8  # of error, which another order of the same arithmetic may bring
_GROWTH = 10


def rank(outcome: Outcome) -> int:
    """A step down is a regression. Every failure, and `unsupported`, ranks 0."""
    return _RANKS.get(outcome, 0)


class Result(NamedTuple):
    outcome: Outcome
    message: str = ""
    load_ms: float | None = None
    run_ms: float | None = None
    # The error, of passes too; see `compare.Difference`.
    max_error: float | None = None
    error_share: float | None = None
    error_steps: float | None = None
    flaky: bool = False
    evidence: Evidence = NO_EVIDENCE

    def with_evidence(self, **fields: Any) -> Result:
        return self._replace(evidence=self.evidence.updated(**fields))


def is_counted(case: CaseInfo, outcome: Outcome) -> bool:
    """In scores and exit statuses. A disputed case counts only if it fails under every reading."""
    return not case.disputed or (case.has_readings and outcome in FAILURES)


def cpu_fault(result: Result) -> Outcome | None:
    """The failure that the provider was spared. Read from the message, which is loaded with every result."""
    for failure, (outcome, heading) in CPU_FAULTS.items():
        if result.outcome is outcome and result.message.startswith(heading):
            return failure
    return None


def as_delivered(result: Result) -> Result:
    """As a user of the backend has it, to whom a failure is the same whoever is to blame."""
    failure = cpu_fault(result)
    return result._replace(outcome=failure) if failure else result


def as_judged(result: Result) -> Result:
    """Undoes `as_delivered`."""
    outcome, heading = CPU_FAULTS.get(result.outcome, (result.outcome, ""))
    return result._replace(outcome=outcome) if result.message.startswith(heading) else result


def redefinition(result: Result) -> str | None:
    """What has changed since this old release of onnxruntime, whether or not its sound answer shows it."""
    return result.evidence.redefinition if result.outcome in ANSWERED else None


def has_sound_answer(result: Result) -> bool:
    """A refusal that a dispute allows is sound too, but it stopped at some stage and gave no answer."""
    return result.outcome in SOUND and result.evidence.stage is None


def is_less_accurate(before: Result, after: Result) -> bool:
    if before.outcome is not Outcome.PASS and before.outcome is not Outcome.INEXACT:
        return False
    if after.outcome is Outcome.INEXACT and before.outcome is Outcome.PASS:
        return True
    if after.outcome is not before.outcome or before.error_steps is None or after.error_steps is None:
        return False
    return after.error_steps > FEW_STEPS and after.error_steps >= _GROWTH * before.error_steps


def diagnosis_line(result: Result) -> str:
    return result.message.rpartition("\n")[2] if result.evidence.mentions("optimization") else ""


def plain_message(result: Result) -> str:
    return result.message.rpartition("\n")[0] if diagnosis_line(result) else result.message


def how_wrong(result: Result) -> float | None:
    """The largest error of a `wrong` answer. None, which is the gravest, if no distance tells it."""
    is_measured = result.outcome is Outcome.WRONG and (result.error_share or 0) >= 1
    return result.max_error if is_measured and (result.max_error or 0) > 0 else None


def attempt_of(result: Result) -> CaseAttempt:
    result = as_delivered(result)  # attempts tell builds apart, and the CPU's kernels are part of a build
    share, calls = result.evidence.failing_share or 1, result.evidence.calls or 1
    return CaseAttempt(result.outcome.value, share, calls, how_wrong(result))
