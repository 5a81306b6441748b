"""Whether a case fails more often on one build than on another. A sample has one number for each attempt:
the share of its calls that failed. Calls in one process share its luck, so only attempts count as evidence.
"""

import functools
import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

import numpy as np

from opverdict.core.evidence import CaseAttempt
from opverdict.core.result import Outcome
from opverdict_app.runs.rules.grades import Standard

STAGES = (10, 60, 200)  # attempts; the next stage is made only while the answer is in doubt
_ALARM = 1e-4  # a flaky case is tested at every check, so a false alarm must be very rare
_FIRST_ALARM = 0.02  # against a spotless record, which a case has only once
_GROWTH = 1.5  # a rate that seems to have grown by less is not worth more attempts
_HOPELESS = 0.15  # more attempts are unlikely to bring such a p-value down
_MOSTLY_FAILING = 0.8  # a case that failed as often as this had no pass to lose
_ESCAPE = 1e-3  # the chance that a fault which is still there passes all the attempts that close it
_STEPS = 5  # to which a share is rounded up, so that the exact test stays small

Sample = Sequence[float]
Weight = Literal["worse", "same", "both fail"]
_OUTCOMES = {outcome.value: outcome for outcome in Outcome}


def outcome_of(attempt: CaseAttempt) -> Outcome:
    return _OUTCOMES.get(attempt.outcome, Outcome.ERROR)


def sample_of(attempts: Sequence[CaseAttempt], standard: Standard) -> list[float]:
    return [0 if standard.admits(outcome_of(each), each.error) else each.share for each in attempts]


def rate_of(attempts: Sequence[CaseAttempt], standard: Standard) -> float:
    """The share of all their calls that failed."""
    shares = zip(sample_of(attempts, standard), attempts, strict=True)
    return sum(share * each.calls for share, each in shares) / (sum(each.calls for each in attempts) or 1)


def always_fails(sample: Sample) -> bool:
    return bool(sample) and min(sample) == 1


def weigh(head: Sample, base: Sample, *, is_paired: bool, is_last: bool) -> Weight | None:
    """None asks for more attempts. Unless `is_paired`, `base` is what earlier runs recorded."""
    is_spotless, is_first = not any(base), len(head) <= STAGES[0]
    if always_fails(head) and is_spotless:
        return "worse"
    if always_fails(head) and always_fails(base):
        return "both fail"
    chance = chance_of_excess(head, base)
    if is_paired:
        is_significant = chance <= _ALARM
    else:  # a race comes and goes with the load on its host, so the rate must double too
        is_significant = chance <= (_FIRST_ALARM if is_spotless else _ALARM) and fmean(head) >= 2 * fmean(
            base
        )
    if is_significant:
        return "worse"
    if always_fails(head):
        return None if not is_last else "worse" if fmean(base) <= _MOSTLY_FAILING else "same"
    has_grown = fmean(head) >= _GROWTH * fmean(base)
    is_in_doubt = has_grown and (is_first or chance <= _HOPELESS)
    return None if is_in_doubt and not is_last else "same"


def chance_of_excess(head: Sample, base: Sample) -> float:
    """That the head would get this much of the failures if both builds were alike: a permutation test."""
    head_steps, base_steps = (
        tuple(sorted(math.ceil(each * _STEPS) for each in side)) for side in (head, base)
    )
    return _exact_tail(head_steps, base_steps)


@functools.lru_cache(maxsize=256)
def _exact_tail(head: tuple[int, ...], base: tuple[int, ...]) -> float:
    failures = [each for each in (*head, *base) if each]
    ways = np.zeros((len(head) + 1, sum(failures) + 1))  # to choose so many failures with such a sum
    ways[0, 0] = 1
    for size in failures:
        ways[1:, size:] += ways[:-1, :-size].copy()
    clean = len(head) + len(base) - len(failures)
    filled = [float(math.comb(clean, len(head) - chosen)) for chosen in range(len(head) + 1)]
    by_sum = np.array(filled) @ ways
    return float(by_sum[sum(head) :].sum() / by_sum.sum())


def passes_needed(head: Sample) -> int:
    """Clean attempts that rule this sample's rate out, even if the sample overstates it by half."""
    failing = sum(map(bool, head)) / len(head)
    needed = math.log(_ESCAPE) / math.log(1 - 2 * failing / 3)
    return next((stage for stage in STAGES if stage >= needed), STAGES[-1])


def is_over(rate_now: float, rate: float | None, base_rate: float) -> bool:
    """If the case was flaky before it regressed, it need only be nearer to that rate again."""
    return rate_now <= ((base_rate + (rate or 1)) / 2 if base_rate else 0)


def has_grown(rate: float, known: float) -> bool:
    """Whether an intermittent fault has become another one."""
    return rate > min(max(2 * known, known + 0.2), (1 + known) / 2 + 0.1)
