"""Which of two outcomes is the better, as the gate sees it."""

from opverdict.core.result import Outcome

# Finer than `rank`: to decline a case is better than to raise, and that is better than to mislead or die.
_GRADES = {Outcome.PASS: 4, Outcome.FALLBACK: 3, Outcome.UNSUPPORTED: 2, Outcome.SKIPPED: 2, Outcome.ERROR: 1}


def grade(outcome: Outcome) -> int:
    return _GRADES.get(outcome, 0)


def meets(outcome: Outcome, standard: Outcome) -> bool:
    """A skipped case shows nothing, so skipping it never mends it."""
    return outcome is not Outcome.SKIPPED and grade(outcome) >= grade(standard)


def is_worse(outcome: Outcome, before: Outcome) -> bool:
    return before is not Outcome.SKIPPED and grade(outcome) < grade(before)
