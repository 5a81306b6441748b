"""What is kept of a case's speed. Both are fields of a result's `Evidence`."""

from __future__ import annotations

from typing import Literal, NamedTuple

AGAINST = "against"  # the option of a run that names the build to compare its own with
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
