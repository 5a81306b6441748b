"""How GroupQueryAttention keeps its keys and values."""

import math
from dataclasses import dataclass

import numpy as np

from opverdict.generated.numbers import Array, Undefined, limits, rounded, side_of_tie, widened

_NIBBLE_ZERO = 8  # the docs leave the packing out; all kernels have this offset, and the low half first


def resident(total: int, capacity: int, window: int) -> int:
    """How many of the latest positions a windowed cache holds."""
    step = capacity - window + 1
    return total - step * max(0, math.ceil((total - capacity) / step))


@dataclass(frozen=True)
class Coding:
    """Of rows that are (head, position, feature)."""

    dtype: str
    scale: Array | None = None  # only of a quantised cache. uint8 holds two values to a byte.

    def decoded(self, rows: Array) -> Array:
        if self.scale is None:
            return widened(rows)
        if self.dtype == "uint8":
            halves = np.stack([rows & 15, rows >> 4], axis=-1).reshape(*rows.shape[:-1], 2 * rows.shape[-1])
            rows = halves.astype(np.int8) - _NIBBLE_ZERO
        return np.asarray(rows.astype(np.float64) * self.scale)

    def encoded(self, rows: Array, doubt: float = 0) -> Array:
        """`doubt` is how far the arithmetic before may have moved a value."""
        if self.scale is None:
            return rounded(rows, self.dtype)
        if not np.isfinite(rows / self.scale).all():
            raise Undefined("a value that is not finite is quantised")
        is_exact = np.array_equal(self._levels(rows) * self.scale, rows)  # which no rounding leaves by chance
        margin = 0 if is_exact else doubt + np.abs(rows) * 2.0**-20
        if (self._levels(rows - margin) != self._levels(rows + margin)).any():
            rows = rows + margin * side_of_tie("a key or value lies between two levels of the cache")
        if self.dtype != "uint8":
            return rounded(self._levels(rows), self.dtype)
        halves = (self._levels(rows) + _NIBBLE_ZERO).astype(np.uint8)
        return np.asarray(halves[..., ::2] | halves[..., 1::2] << 4)

    def _levels(self, rows: Array) -> Array:
        clipped = np.clip(rows / self.scale, *((-8, 7) if self.dtype == "uint8" else limits(self.dtype)))
        return np.asarray(np.rint(clipped) if "int" in self.dtype else widened(rounded(clipped, self.dtype)))
