"""The verdict on one case."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from opverdict.core.evidence import NO_EVIDENCE, CaseAttempt, Evidence


class Outcome(str, enum.Enum):
    PASS = "pass"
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
VERDICT_RULES = "1"
_RANKS = {Outcome.PASS: 2, Outcome.FALLBACK: 1}


def rank(outcome: Outcome) -> int:
    """A step down is a regression. Every failure, and `unsupported`, ranks 0."""
    return _RANKS.get(outcome, 0)


class Result(NamedTuple):
    outcome: Outcome
    message: str = ""
    load_ms: float | None = None
    run_ms: float | None = None
    max_error: float | None = None  # the largest finite distance of a wrong value from its expected one
    flaky: bool = False
    evidence: Evidence = NO_EVIDENCE

    def with_evidence(self, **fields: Any) -> Result:
        return self._replace(evidence=self.evidence.updated(**fields))


def diagnosis_line(result: Result) -> str:
    return result.message.rpartition("\n")[2] if result.evidence.mentions("optimization") else ""


def plain_message(result: Result) -> str:
    return result.message.rpartition("\n")[0] if diagnosis_line(result) else result.message


def attempt_of(result: Result) -> CaseAttempt:
    return CaseAttempt(result.outcome.value, result.evidence.failing_share or 1, result.evidence.calls or 1)
