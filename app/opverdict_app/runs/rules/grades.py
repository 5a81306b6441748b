"""Which of two results is the better, as the gate and the expectations see it."""

from typing import NamedTuple

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES, SOUND, Outcome, Result, as_delivered, how_wrong, is_counted

# Finer than `rank`: to decline a case is better than to raise, and that is better than to mislead or die.
_GRADES = {
    **dict.fromkeys(SOUND, 4),
    Outcome.FALLBACK: 3,
    Outcome.UNSUPPORTED: 2,
    Outcome.SKIPPED: 2,
    Outcome.ERROR: 1,
}
_TENFOLD = 9  # so that a figure which was rounded, in a file, still shows a growth of ten


def grade(outcome: Outcome) -> int:
    return _GRADES.get(outcome, 0)


def can_fail(case: CaseInfo) -> bool:
    """False of a disputed case whose pack does not say which answers it accepts."""
    return is_counted(case, Outcome.WRONG)


def is_failure(case: CaseInfo, outcome: Outcome, is_strict: bool = False) -> bool:
    return is_counted(case, outcome) and (outcome in FAILURES or (is_strict and outcome is Outcome.INEXACT))


def is_worse(outcome: Outcome, before: Outcome, is_strict: bool = False) -> bool:
    """Under `is_strict`, `inexact` is the mildest failure, and to lose even that answer is worse still."""
    if before is Outcome.SKIPPED:
        return False
    if is_strict and outcome is Outcome.INEXACT:
        return before is not Outcome.INEXACT and before not in FAILURES
    return grade(outcome) < grade(before)


def is_far_more_wrong(error: float | None, known: float | None) -> bool:
    """Both are from `how_wrong`."""
    return known is not None and (error is None or error >= _TENFOLD * known)


class Standard(NamedTuple):
    """How well a case must do."""

    outcome: Outcome
    is_strict: bool = False
    error: float | None = None  # if the outcome is `wrong`, how wrong

    def admits(self, outcome: Outcome, error: float | None = None) -> bool:
        """A skipped case shows nothing, so skipping it never mends it."""
        if outcome is Outcome.SKIPPED or is_worse(outcome, self.outcome, self.is_strict):
            return False
        return grade(outcome) > 0 or not is_far_more_wrong(error, self.error)

    def is_met_by(self, result: Result) -> bool:
        result = as_delivered(result)
        return self.admits(result.outcome, how_wrong(result))
