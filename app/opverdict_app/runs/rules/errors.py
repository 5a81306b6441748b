"""How far off an answer is: in words, as an order of results, and as a sign of a lower precision."""

import json
import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from opverdict.core.compare import MOST_SHARE
from opverdict.core.result import FAILURES, Outcome, Result, is_counted
from opverdict.core.text import plural
from opverdict_app.runs.rules.causes import SEVERITY, Cause, group_by_cause
from opverdict_app.runs.rules.run import Run, Verdict

# Finest first. A result names the finest that it fits, and so fits the coarser ones too.
_PRECISIONS = ("float16", "bfloat16")
_FEWEST_FITTING = 3  # one small bug fits a precision too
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
    if share >= MOST_SHARE:  # either nothing is allowed, or the share was cut off here
        return "far more than is allowed"
    if 1 < share < 1.05:
        return "just over what is allowed"
    if share > 1:
        return f"{figure(share)}× what is allowed"
    return f"{figure(share * 100) if share >= 1e-4 else 'under 0.01'}% of what is allowed"


def error_in_words(result: Result) -> str:
    """Empty where no figure tells how far off the answer is. Beside a misplaced NaN, the rest may be near."""
    share = result.error_share
    if share is None or result.max_error is None or result.outcome is Outcome.ACCEPTABLE:
        return ""
    return f"off by {figure(result.max_error)} ({share_in_words(share)})" if share else "exact"


def gravity(verdict: Verdict | None) -> tuple[int, float]:
    """Failures that count come first: those with no distance, then the largest errors. Then inexact ones."""
    if verdict and is_counted(verdict.case, outcome := verdict.result.outcome):
        share = verdict.result.error_share or math.inf
        if outcome in FAILURES:
            return (0, SEVERITY.index(outcome)) if share == math.inf else (1, -share)
        if outcome is Outcome.INEXACT:
            return 2, -share
    return 3, 0


def gravest_causes(verdicts: Iterable[Verdict]) -> list[Cause]:
    """Within an outcome, by the largest error. The first case of each, which is its example, is its worst."""

    def order(cause: Cause) -> tuple[int, tuple[int, float]]:
        return SEVERITY.index(cause.outcome), gravity(cause.verdicts[0])

    return sorted(group_by_cause(sorted(verdicts, key=gravity)), key=order)


class PrecisionAdvice(NamedTuple):
    backend: str
    precision: str
    fitting: int
    wrong: int

    @property
    def reason(self) -> str:
        return (
            f"{self.fitting:,} of {plural(self.wrong, 'wrong answer')} fit rounding in {self.precision}. "
            f"If {self.backend} computes in that, add this to opverdict.toml, and they become inexact:"
        )

    @property
    def toml(self) -> str:
        key = self.backend if re.fullmatch(r"[A-Za-z0-9_-]+", self.backend) else json.dumps(self.backend)
        return f'[backends.{key}]\nprecision = "{self.precision}"'


def precision_advice(run: Run, verdicts: Iterable[Verdict]) -> PrecisionAdvice | None:
    """If most wrong answers fit one precision, and the run declares none. The verdicts need their details."""
    wrong = [r for case, r in verdicts if r.outcome is Outcome.WRONG and is_counted(case, r.outcome)]
    if run.environment.get("precision"):
        return None
    fitting = 0
    for precision in _PRECISIONS:
        fitting += sum(result.evidence.fits_precision == precision for result in wrong)
        if 2 * fitting > len(wrong) and fitting >= _FEWEST_FITTING:
            return PrecisionAdvice(run.backend.partition("@")[0], precision, fitting, len(wrong))
    return None
