"""When a time is worth a second look, and when that bears it out. A series is in ms, the oldest first."""

import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

from opverdict.core.timing import Ratio, Threshold, Timing, speed_change
from opverdict_app.runs.rules.environments import differing, outside_build

TINY_MS = 0.1  # below this, a call is mostly the runtime's overhead
LEVEL_RUNS = 5  # a level is the median of its first runs
# Smaller changes come from as little as where the linker put a function.
_GATE = Threshold(factor=1.10, gap_ms=0.05, least_base_ms=TINY_MS)
_SIGMAS, _MAD_TO_SIGMA = 3, 1.4826
_RECENT_RUNS = 20
_ALWAYS_NOMINATED = 1.15  # however noisy the history: on a busy host, a step of 30% can show as no more
_WORSE = 1.20  # two measurements of one slowdown differ by less
_SETTLED_RUNS = 3  # fewer say nothing of the noise, and are no level
_PLAIN_FLOOR, _PLAIN_FLOOR_UNSETTLED = 1.25, 1.5  # a plain re-run cannot tell a busy host from a slow build
FEWEST_FOR_A_CHANGE = 2 * _SETTLED_RUNS  # a level on each side
_RECOVERED = 1.05  # under the floor, so that a case near it does not come and go
_HARDWARE = ("cpu", "platform", "gpu")
_THREADS = {"threads", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"}

T = TypeVar("T")


class NoiseBand(NamedTuple):
    low: float
    level: float
    high: float


def hardware_of(environment: Mapping[str, str]) -> str:
    """Times are compared only where this is equal."""
    return "; ".join(environment[name] for name in _HARDWARE if name in environment)


def are_alike(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    """Whether two environments agree in all that sways a time and is not the commit's doing."""
    return not differing(one, other) & (outside_build(()) | _THREADS)


def noise_band(series: Sequence[float]) -> NoiseBand:
    """Around the median of one level, which has at least one time."""
    level = median(series)
    return _band(level, _MAD_TO_SIGMA * median(abs(math.log(each / level)) for each in series))


def change_points(series: Sequence[float]) -> list[int]:
    """The index at which each new level begins. A level lasts three runs at least."""
    logs = [math.log(each) for each in series]
    steps = []
    for at in range(_SETTLED_RUNS, len(logs) - _SETTLED_RUNS + 1):
        before, after = logs[max(at - LEVEL_RUNS, 0) : at], logs[at : at + LEVEL_RUNS]
        old, new = median(before), median(after)
        if abs(new - old) < math.log(_GATE.factor):
            continue
        misses = [abs(each - old) for each in before] + [abs(each - new) for each in after]
        band = _band(math.exp(old), _MAD_TO_SIGMA * median(misses))
        nearest = series[at : at + _SETTLED_RUNS]
        if min(nearest) > band.high or max(nearest) < band.low:
            steps.append((sum(misses) / len(misses) / abs(new - old), at))
    found: list[int] = []
    for _, at in sorted(steps):  # the cleanest first: its neighbours see the same step
        if all(abs(at - other) >= _SETTLED_RUNS for other in found):
            found.append(at)
    return sorted(found)


def anchor_of(series: Sequence[float]) -> int:
    """Where the present level began: at the start, or at the last lasting gain. A rise never moves it."""
    anchor = 0
    for at in change_points(series):
        if median(series[at : at + LEVEL_RUNS]) < noise_band(series[anchor:at][:LEVEL_RUNS]).low:
            anchor = at
    return anchor


def recent(series: Sequence[T]) -> Sequence[T]:
    return series[-_RECENT_RUNS:]


def is_step(level: Sequence[float], head_ms: float) -> bool:
    """Whether a time stands out from those of the present level."""
    band = noise_band(recent(level))
    return _is_slower(band.level, head_ms) and head_ms > min(band.high, band.level * _ALWAYS_NOMINATED)


def is_drift(level: Sequence[float], head_ms: float) -> bool:
    """Whether this time and the latest ones have left those that the level began with."""
    lately = median([*level[1 - _SETTLED_RUNS :], head_ms])
    return len(level) > 1 and _is_slower(median(first_runs(level)), min(lately, head_ms))


def first_runs(level: Sequence[T]) -> Sequence[T]:
    return level[: min(LEVEL_RUNS, (len(level) + 1) // 2)]


def is_confirmed(ratio: Ratio) -> bool:
    return ratio.verdict == "slower" and _is_slower(ratio.base_ms, ratio.base_ms * ratio.ratio)


def plain_ratio(before: Sequence[float], first: Timing, again: Timing) -> Ratio:
    """Without the old build, every process of both runs must be far outside the history's noise."""
    band = noise_band(before)
    floor = _PLAIN_FLOOR if len(before) >= _SETTLED_RUNS else _PLAIN_FLOOR_UNSETTLED
    low, high = min(first.low_ms, again.low_ms), max(first.high_ms, again.high_ms)
    head_ms = min(first.steady_ms, again.steady_ms)
    is_slower = low > band.high and speed_change(band.level, low, Threshold(floor)) == "slower"
    return Ratio(
        "slower" if is_slower else "inconclusive",
        head_ms / band.level,
        low / band.level,
        high / band.level,
        band.level,
        head_ms,
        again.processes,
    )


def may_have_recovered(level_ms: float, ratio: float, head_ms: float) -> bool:
    """Nearer to the old level than to the one that it slowed to."""
    return head_ms < level_ms * math.sqrt(ratio)


def has_recovered(ratio: Ratio) -> bool:
    return ratio.ratio <= _RECOVERED and ratio.verdict != "slower"


def is_worse(ratio: float, known: float) -> bool:
    """Whether a slowdown has grown enough to be news again."""
    return ratio > known * _WORSE


def _is_slower(base_ms: float, head_ms: float) -> bool:
    return speed_change(base_ms, head_ms, _GATE) == "slower"


def _band(level: float, sigma: float) -> NoiseBand:
    factor = max(math.exp(_SIGMAS * sigma), _GATE.factor, 1 + _GATE.gap_ms / level)
    return NoiseBand(level / factor, level, level * factor)
