"""How far a right answer may lie from the expected one. It follows from the dtype and the arithmetic."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opverdict.core.buffers import release
from opverdict.core.case import Tolerance

# The step between neighbouring values near 1, and the smallest normal value, below which hardware may flush.
# The spec sets no accuracy, and attributes are float32, so float64 is held only to a little better than that.
_STEPS = {
    "bfloat16": 2.0**-7,
    "float16": 2.0**-10,
    "tf32": 2.0**-10,
    "float32": 2.0**-23,
    "float64": 2.0**-30,
}
_SMALLEST = {
    "bfloat16": 2.0**-126,
    "float16": 2.0**-14,
    "tf32": 2.0**-126,
    "float32": 2.0**-126,
    "float64": 2.0**-1022,
}
# What a polynomial or a GPU's special-function unit may be off by, in steps.
_APPROXIMATION_STEPS = {"bfloat16": 2, "float16": 8, "tf32": 8, "float32": 256, "float64": 256}
_MOST_WIDENED = 1 << 20  # elements at a time
MOST_LOST = 1 / 8  # of the data's size. A bound beyond it says that the case cannot be computed in the type.


@dataclass(frozen=True)
class Allowance:
    """In units that each dtype gives a size. Allowances add up along a computation."""

    relative_steps: float = 0
    absolute_steps: float = 0
    relative_approximations: float = 0
    absolute_approximations: float = 0
    at_best: str | None = None  # the dtype that the spec computes in, where that is coarser than the tensors
    fixed: float = 0  # an absolute error that is the same in every dtype, as that of quantising is

    def __add__(self, other: "Allowance") -> "Allowance":
        a, b, c, d = (ours + theirs for ours, theirs in zip(self._amounts, other._amounts, strict=True))
        return Allowance(a, b, c, d, _coarsest({self.at_best, other.at_best}), self.fixed + other.fixed)

    def __or__(self, other: "Allowance") -> "Allowance":
        """Enough for either."""
        a, b, c, d = map(max, self._amounts, other._amounts)
        return Allowance(a, b, c, d, _coarsest({self.at_best, other.at_best}), max(self.fixed, other.fixed))

    def __mul__(self, gain: float) -> "Allowance":
        a, b, c, d = (amount * gain for amount in self._amounts)
        return Allowance(a, b, c, d, self.at_best, self.fixed * gain)

    @property
    def _amounts(self) -> tuple[float, float, float, float]:
        relative, absolute = self.relative_approximations, self.absolute_approximations
        return self.relative_steps, self.absolute_steps, relative, absolute

    def tolerance(self, dtypes: Collection[str]) -> Tolerance:
        """By the coarsest float type that the computation passes through."""
        dtype = _coarsest({*dtypes, self.at_best})
        if dtype is None or not any(self._amounts):
            return Tolerance(0.0, _short(self.fixed))
        step, steps = _STEPS[dtype], _APPROXIMATION_STEPS[dtype]
        rtol = step * (self.relative_steps + steps * self.relative_approximations)
        atol = step * (self.absolute_steps + steps * self.absolute_approximations) + _SMALLEST[dtype]
        return Tolerance(_short(rtol), _short(atol + self.fixed))


EXACT = Allowance()  # moving, choosing and comparing
ROUNDED = Allowance(relative_steps=3)  # one arithmetic operation; GPUs divide to 2.5 steps


def accumulated(magnitude: ArrayLike, terms: int) -> Allowance:
    """For a sum that may be taken in any order, in the tensor's own type.

    `magnitude` is the sum of the terms' absolute values. Roundings add up like a random walk; this is four
    standard deviations of the worst order.
    """
    return ROUNDED + Allowance(absolute_steps=largest(magnitude) * (1 + math.sqrt(terms) / 2))


def approximated(scale: ArrayLike = 0.0) -> Allowance:
    """For an elementary function. `scale` is the size of what it subtracts, where common formulas cancel."""
    return Allowance(relative_approximations=1, absolute_approximations=largest(scale))


def by_row(*errors: ArrayLike) -> NDArray[Any]:
    """For `Answer.rows`: the largest finite magnitude along the last axis of each."""
    sizes = np.broadcast_arrays(*(np.abs(each) for each in errors))
    return np.stack([each.max(axis=-1, keepdims=True, initial=0, where=np.isfinite(each)) for each in sizes])


def row_shares(allowance: Allowance, dtypes: Collection[str], rows: NDArray[Any]) -> NDArray[Any]:
    """Of the absolute tolerance. Powers of two, so that no host's last bit changes a case's digest."""
    least, unfixed, whole = (
        replace(allowance, **left_out).tolerance(dtypes).atol
        for left_out in ({"absolute_steps": 0, "fixed": 0}, {"fixed": 0}, dict[str, Any]())
    )
    steps, fixed = (each / (largest(each) or 1) for each in rows)
    own = least + (unfixed - least) * steps + (whole - unfixed) * fixed
    shares = np.clip(own / whole if whole else np.ones_like(own), _SMALLEST["float32"], 1)
    return np.asarray(np.exp2(np.ceil(np.log2(shares))), np.float32)


def largest(values: ArrayLike) -> float:
    """The largest finite magnitude."""
    if isinstance(values, np.ndarray) and values.size > _MOST_WIDENED:
        axis = int(np.argmax(np.subtract(values.shape, 1) * np.maximum(1, np.abs(values.strides))))
        found = max(map(largest, np.array_split(values, 2, axis)))
        release(values)
        return found
    sizes = np.abs(np.asarray(values, dtype=np.float64))
    return float(sizes[np.isfinite(sizes)].max(initial=0.0))


def _coarsest(dtypes: Collection[str | None]) -> str | None:
    return next((dtype for dtype in _STEPS if dtype in dtypes), None)


def _short(number: float) -> float:
    """Three digits, so that the last bit of one host's arithmetic does not change a case's digest."""
    return float(f"{number:.3g}")
