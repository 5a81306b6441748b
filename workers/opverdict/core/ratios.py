"""Decides from interleaved times whether a head is slower than its base.

Calls within one process share its luck (where its memory lies, above all), so a pair of fresh processes
gives one observation, however many calls it made.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Literal, NamedTuple, TypeVar

from opverdict.core.timing import Ratio, Threshold, speed_change

FEWEST_ROUNDS = 3  # to be called the same
FEWEST_FOR_A_CHANGE = 5  # a process can be unlucky by a third, and three in a row now and then are
MOST_ROUNDS = 12
# Less than 10% is not worth an alert, nor is a change the size of a call's own overhead.
INTERLEAVED = Threshold(factor=1.10, gap_ms=0.02)
FALSE_ALARM_RISK = 0.02  # of any case being wrongly called changed, in a whole comparison
FALSE_CALM_RISK = 0.05  # two-sided, for one case at one look

_LOOKS = MOST_ROUNDS - FEWEST_FOR_A_CHANGE + 1
_BORROWED_FREEDOM = 4  # how many rounds the other cases' noise counts for
_LEAST_VARIANCE = 0.01**2  # of a round's log-ratio; rounds that agree better do so by chance
_TRIMMED = 5  # about one round in this many is left out at each end
_LEAST_MS = 1e-6  # a coarse clock can read 0

Key = TypeVar("Key")


class Round(NamedTuple):
    """One case on one pair of processes."""

    log_ratio: float
    base_ms: float


class _Estimate(NamedTuple):
    mean: float
    variance: float  # of one round
    freedom: int


def round_of(base_bursts: Sequence[Sequence[float]], head_bursts: Sequence[Sequence[float]]) -> Round:
    """Bursts of the same number were neighbours in time, and so met the same state of the host.

    An interruption only ever adds time, which is why a burst counts as its quickest call.
    """
    base, head = ([max(min(burst), _LEAST_MS) for burst in side] for side in (base_bursts, head_bursts))
    return Round(median(math.log(head[at] / ms) for at, ms in enumerate(base)), median(base))


def compare(series: Mapping[Key, Sequence[Round]]) -> dict[Key, Ratio]:
    """Of every case with two rounds or more. Those that are `inconclusive` are worth another round."""
    estimates = {key: _estimate(rounds) for key, rounds in series.items() if len(rounds) > 1}
    if not estimates:
        return {}
    usual = median(estimate.variance for estimate in estimates.values())
    borrowed = min(_BORROWED_FREEDOM, len(estimates) - 1)
    risk = FALSE_ALARM_RISK / (len(estimates) * _LOOKS)
    return {
        key: _decide(series[key], _moderated(estimate, usual, borrowed), risk)
        for key, estimate in estimates.items()
    }


def _estimate(rounds: Sequence[Round]) -> _Estimate:
    """A trimmed mean, with the winsorised variance that belongs to it."""
    values = sorted(each.log_ratio for each in rounds)
    cut = (len(values) - 2) // _TRIMMED  # none before 7: the middle three of five often agree by chance
    kept = values[cut : len(values) - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre, freedom = fmean(winsorised), len(kept) - 1
    squares = sum((value - centre) ** 2 for value in winsorised)
    return _Estimate(fmean(kept), squares * len(values) / (len(kept) * freedom), freedom)


def _moderated(own: _Estimate, usual: float, borrowed: int) -> _Estimate:
    """A case that looks quieter than the rest is doubted. One that looks noisier is believed."""
    freedom = own.freedom + borrowed
    blended = (own.variance * own.freedom + usual * borrowed) / freedom
    return _Estimate(own.mean, max(own.variance, blended, _LEAST_VARIANCE), freedom)


def _decide(rounds: Sequence[Round], estimate: _Estimate, alarm_risk: float) -> Ratio:
    base_ms = median(each.base_ms for each in rounds)
    ratio = math.exp(estimate.mean)

    def interval(risk: float) -> tuple[float, float]:
        reach = critical_t(risk, estimate.freedom) * math.sqrt(estimate.variance / len(rounds))
        factor = math.exp(min(reach, 20))  # two wild rounds could overflow it
        return ratio / factor, ratio * factor

    def change(factor: float) -> Literal["slower", "faster"] | None:
        return speed_change(base_ms, base_ms * factor, INTERLEAVED)

    verdict: Literal["slower", "faster", "same", "inconclusive"] = "inconclusive"
    low, high = interval(alarm_risk)
    measured = change(ratio)
    if len(rounds) >= FEWEST_FOR_A_CHANGE and measured and not low <= 1 <= high:
        verdict = measured
    elif len(rounds) >= FEWEST_ROUNDS and not any(map(change, interval(FALSE_CALM_RISK))):
        verdict, (low, high) = "same", interval(FALSE_CALM_RISK)
    return Ratio(verdict, ratio, low, high, base_ms, base_ms * ratio, len(rounds))


@functools.lru_cache(maxsize=1024)
def critical_t(risk: float, freedom: int) -> float:
    """The value that Student's |t| exceeds with probability `risk`. SciPy would be a large install for it."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _share_within(angle, freedom) < 1 - risk else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _share_within(angle: float, freedom: int) -> float:
    """Of |t| below √freedom · tan(angle): a finite series in the angle's cosine."""
    cosine, is_odd = math.cos(angle), freedom % 2
    total, term = 0.0, cosine if is_odd else 1.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if is_odd else total
