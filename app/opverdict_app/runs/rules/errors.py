"""How far off an answer is: in words, and as an order of results."""

import math
from collections.abc import Iterable

from opverdict.core.compare import MOST_SHARE
from opverdict.core.result import FAILURES, Outcome, Result
from opverdict_app.runs.rules.causes import SEVERITY, Cause, group_by_cause
from opverdict_app.runs.rules.run import Verdict

ERROR_FIELDS = ("max_error", "error_share", "error_steps")


def error_json(result: Result | None) -> dict[str, float | None] | None:
    if result is None or result.max_error is None:
        return None
    return {name: getattr(result, name) for name in ERROR_FIELDS}


def figure(number: float) -> str:
    """Two digits, or a whole number where that is as short."""
    if 9.95 <= number < 1e5:
        return f"{number:,.0f}"
    return f"{number:.2g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def share_in_words(share: float) -> str:
    if share >= MOST_SHARE:
        return "none is allowed"
    if 1 < share < 1.05:
        return "just over what is allowed"
    if share > 1:
        return f"{figure(share)}× what is allowed"
    return f"{figure(share * 100) if share >= 1e-4 else 'under 0.01'}% of what is allowed"


def error_in_words(result: Result) -> str:
    """Empty where nothing was measured."""
    if result.max_error is None:
        return ""
    if result.error_share == 0:
        return "exact"
    share = "" if result.error_share is None else f" ({share_in_words(result.error_share)})"
    return f"off by {figure(result.max_error)}{share}"


def gravity(result: Result) -> tuple[int, float]:
    """Failures come first: those with no distance, then the largest errors. Inexact results follow."""
    share = math.inf if result.error_share is None else result.error_share
    if result.outcome in FAILURES:
        return SEVERITY.index(result.outcome) if share == math.inf else len(SEVERITY), -share
    return (len(SEVERITY) + 1, -share) if result.outcome is Outcome.INEXACT else (len(SEVERITY) + 2, 0)


def gravest_causes(verdicts: Iterable[Verdict]) -> list[Cause]:
    """Within an outcome, by the largest error. The first case of each, which is its example, is its worst."""

    def order(cause: Cause) -> tuple[int, tuple[int, float]]:
        return SEVERITY.index(cause.outcome), gravity(cause.verdicts[0].result)

    return sorted(group_by_cause(sorted(verdicts, key=lambda each: gravity(each.result))), key=order)
