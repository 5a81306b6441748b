"""What a result's `Evidence` keeps of its speed, and when one time counts as slower than another."""

from __future__ import annotations

from typing import Literal, NamedTuple

BASE_BUILD = "against"  # the option of a run that names the build to compare its own with
VERDICTS = ("slower", "faster", "same", "inconclusive")


class Timing(NamedTuple):
    """Of a case that passed in each of several fresh processes. Times are medians over those."""

    steady_ms: float  # one call, after the warm-up
    low_ms: float  # the quickest process's
    high_ms: float  # the slowest one's
    spread: float  # the robust standard deviation between processes, as a share of `steady_ms`
    first_ms: float
    load_ms: float
    processes: int
    peak_mb: float | None


class Ratio(NamedTuple):
    """The head's steady time over the base's, measured interleaved on one host."""

    verdict: Literal["slower", "faster", "same", "inconclusive"]
    ratio: float
    low: float
    high: float
    base_ms: float
    head_ms: float
    rounds: int  # pairs of fresh processes


class Threshold(NamedTuple):
    """How far apart two times must be for the difference to count."""

    factor: float  # the longer time over the shorter
    gap_ms: float = 0
    least_base_ms: float = 0
    least_longer_ms: float = 0


def speed_change(base_ms: float, head_ms: float, threshold: Threshold) -> Literal["slower", "faster"] | None:
    """The one definition of slower, for `bench`, the gate and the pages. None: too small to count."""
    shorter, longer = sorted((base_ms, head_ms))
    if base_ms < threshold.least_base_ms or longer < threshold.least_longer_ms:
        return None
    if longer < max(shorter * threshold.factor, shorter + threshold.gap_ms):
        return None
    return "slower" if head_ms > base_ms else "faster"
