"""Student's t distribution, for whole degrees of freedom. SciPy would be a large install for one function."""

import functools
import math


@functools.lru_cache(maxsize=1024)
def critical_t(risk: float, freedom: int) -> float:
    """The value that |t| exceeds with probability `risk`."""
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
