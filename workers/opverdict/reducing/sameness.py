"""Whether a candidate's result is the failure that is being reduced."""

from collections.abc import Sequence

from opverdict.core.causes import cause_of, normalise
from opverdict.core.result import Outcome, Result

REDUCIBLE = (Outcome.WRONG, Outcome.ERROR, Outcome.CRASH)
_GROSS = 10  # times the tolerance
_SLACK = 4
_VALUES_DIFFER = "values differ"


def is_same_failure(first: Result, other: Result, operators: Sequence[str]) -> bool:
    """`operators` are those of the first."""
    if other.outcome is not first.outcome:
        return False
    if first.outcome is Outcome.WRONG:
        return kind_of_wrong(other) == kind_of_wrong(first) and _is_as_gross(first, other)
    if first.outcome is Outcome.CRASH and other.evidence.stage != first.evidence.stage:
        return False  # a signal's name tells little else
    causes = [cause_of(each.outcome, operators, each.message) for each in (first, other)]
    return causes[0] == causes[1]


def least_error(result: Result, noise: float) -> float:
    """That later candidates must have, as a share of their noise; see `is_above_noise`."""
    over = _over_noise(result, noise)
    return 0 if over is None else min(1, over / _SLACK)


def is_above_noise(result: Result, noise: float, least: float) -> bool:
    """Where large values cancel, their rounding is far outside a small answer's tolerance."""
    over = _over_noise(result, noise)
    return over is None or over >= least


def _over_noise(result: Result, noise: float) -> float | None:
    """Only floats have a distance that rounding could explain."""
    is_of_floats = result.outcome is Outcome.WRONG and result.error_steps is not None
    return (result.max_error or 0) / noise if is_of_floats and noise else None


def kind_of_wrong(result: Result) -> str:
    """A runtime may give an intermediate value another dtype or rank, which is a fault of its own."""
    line = result.message.partition("\n")[0]
    return _VALUES_DIFFER if _VALUES_DIFFER in line else normalise(line.partition("; ")[0])


def _is_as_gross(first: Result, other: Result) -> bool:
    if other.evidence.fits_precision and not first.evidence.fits_precision:
        return False
    least = _GROSS if first.error_share is None else min(_GROSS, first.error_share / 2)
    return other.error_share is None or other.error_share >= least
