"""Element-by-element comparison of two tensors of one dtype and shape."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opverdict.core import dtypes
from opverdict.core.buffers import release
from opverdict.core.case import Tolerance
from opverdict.core.narrow import widened
from opverdict.core.text import shorten
from opverdict.core.values import Tensor

CHUNK = 1 << 18  # elements widened at a time, so that memory does not grow with the tensor

Array = NDArray[Any]


class _Distances(NamedTuple):
    differs: Array
    distance: Array  # infinite where a NaN, an infinity, a bool or a string differs


class Elements:
    """A tensor as a flat array of one of NumPy's own types. Only what is asked for is read and widened."""

    def __init__(self, tensor: Tensor, is_clamped: bool = False) -> None:
        self.size = math.prod(tensor.shape)
        self._tensor, self._dtype = tensor, dtypes.BY_NAME[tensor.dtype]
        self._is_clamped = is_clamped and self._dtype.kind == "float"
        self._whole = widened(tensor).reshape(-1) if self._dtype.in_numpy or self.size <= CHUNK else None

    def __getitem__(self, part: slice) -> Array:
        if self.size > CHUNK:
            release(self._tensor.data)  # the part before this one
        if self._whole is not None:
            found = self._whole[part]
        else:
            (start, stop, _), width = part.indices(self.size), self._dtype.itemsize
            data = memoryview(self._tensor.data)[start * width : stop * width]
            found = widened(Tensor(self._dtype.name, (stop - start,), data))
        return found.clip(0, 255) if self._is_clamped else found

    def at(self, index: int) -> Any:
        return self[index : index + 1][0]


def describe_differences(
    actual: Tensor, expected: Tensor, tolerance: Tolerance
) -> tuple[str, float | None, float | None, float | None]:
    """The fields of a `compare.Difference`. The message names the worst element."""
    dtype = dtypes.BY_NAME[expected.dtype]
    got, wanted = Elements(actual, tolerance.clamp), Elements(expected)
    is_plain = dtype.kind == "float" and dtype.name in dtypes.STEPS and tolerance.basis != "web"
    if is_plain and 0 < got.size <= CHUNK and (near := _if_near(got[:], wanted[:], tolerance)):
        return "", *_figures(*near, dtype, tolerance)
    count, worst, worst_distance = 0, 0, -1.0
    largest, share, size = -1.0, 0.0, 0.0
    for start in range(0, got.size, CHUNK):
        wanted_part = wanted[start : start + CHUNK]
        differs, distance = measure(got[start : start + CHUNK], wanted_part, dtype, tolerance)
        if differs.any():
            errors = np.where(differs, distance, -1.0)
            count += int(np.count_nonzero(differs))
            if errors.max() > worst_distance:
                worst, worst_distance = start + int(errors.argmax()), float(errors.max())
        is_measured = np.isfinite(distance)
        if dtype.name in dtypes.STEPS:
            shares, sizes = _shares(distance[is_measured], wanted_part[is_measured], tolerance)
            share, size = max(share, shares), max(size, sizes)
        largest = max(largest, float(distance[is_measured].max(initial=-1.0)))
    figures = _figures(largest, share, size, dtype, tolerance)
    if not count:
        return ("", *figures) if dtype.name in dtypes.STEPS else ("", None, None, None)
    index = [int(axis) for axis in np.unravel_index(worst, expected.shape)]
    message = (
        f"{count:,} of {got.size:,} values differ; worst at {index}: "
        f"got {_show(got.at(worst), dtype)}, expected {_show(wanted.at(worst), dtype)}"
        f"{_how_far(got.at(worst), wanted.at(worst), worst_distance, dtype, tolerance)}"
    )
    if np.isfinite(worst_distance):
        return message, *figures
    return message, largest if largest > 0 else None, None, None


def _if_near(got: Array, wanted: Array, tolerance: Tolerance) -> tuple[float, float, float] | None:
    """The largest error, share and size of a plain pass. Most answers are one, and need few of the steps."""
    with np.errstate(all="ignore"):
        distance, sizes = np.abs(np.subtract(got, wanted, dtype=np.float64)), np.abs(wanted, dtype=np.float64)
        share = float((distance / (tolerance.atol + tolerance.rtol * sizes)).max())
    return (float(distance.max()), share, float(sizes.max())) if share < 1 else None


def _shares(distance: Array, wanted: Array, tolerance: Tolerance) -> tuple[float, float]:
    """The largest error as a share of what is allowed, and the largest expected size."""
    with np.errstate(all="ignore"):
        sizes = np.abs(wanted).astype(np.float64)
        shares = distance / _allowed(sizes, tolerance)
    return float(shares[distance > 0].max(initial=0.0)), float(sizes[np.isfinite(sizes)].max(initial=0.0))


def _figures(
    largest: float, share: float, size: float, dtype: dtypes.DType, tolerance: Tolerance
) -> tuple[float, float, float | None]:
    if dtype.name not in dtypes.STEPS:
        return largest, math.inf, None  # an integer is allowed no error
    if largest <= 0:
        return 0.0, 0.0, 0.0
    # Below this size the tolerance is absolute, and a step of the expected value says nothing.
    least = tolerance.atol / tolerance.rtol if tolerance.rtol else tolerance.atol
    step = dtypes.STEPS[dtype.name] * max(size, least)
    return largest, share, largest / step if step else math.inf


def differences(
    got: Elements, wanted: Elements, dtype: dtypes.DType, tolerance: Tolerance
) -> Iterator[tuple[Array, Array]]:
    """The flat indices and the errors of the elements that differ, a chunk at a time."""
    for start in range(0, got.size, CHUNK):
        part = slice(start, start + CHUNK)
        differs, distance = measure(got[part], wanted[part], dtype, tolerance)
        if differs.any():
            yield start + np.flatnonzero(differs), distance[differs]


def measure(got: Array, wanted: Array, dtype: dtypes.DType, tolerance: Tolerance) -> _Distances:
    if dtype.kind in ("float", "complex"):
        wide = np.float64 if dtype.kind == "float" else np.complex128
        with np.errstate(all="ignore"):
            return _measure_floats(got.astype(wide), wanted.astype(wide), tolerance)
    if dtype.kind == "int":
        # Unsigned subtraction wraps to the exact gap, even between the extremes of int64.
        gap = np.maximum(got, wanted).astype(np.uint64) - np.minimum(got, wanted).astype(np.uint64)
        return _Distances(got != wanted, gap.astype(np.float64))
    if dtype.kind == "bool":
        got, wanted = got.view(np.uint8) != 0, wanted.view(np.uint8) != 0
    return _Distances(got != wanted, np.full(got.shape, np.inf))


def _measure_floats(got: Array, wanted: Array, tolerance: Tolerance) -> _Distances:
    distance = np.abs(got - wanted)
    measurable = np.isfinite(distance)
    if tolerance.basis == "web":
        # Upstream divides without looking at signs, so that any value passes for one of the other sign.
        agrees = measurable & (distance < _allowed(np.minimum(np.abs(got), np.abs(wanted)), tolerance))
    else:
        agrees = measurable & (distance <= _allowed(wanted, tolerance))
    if not measurable.all():
        agrees |= (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        distance[~measurable] = np.inf
    return _Distances(~agrees, distance)


def _allowed(wanted: Array | complex, tolerance: Tolerance) -> Any:
    # Scaled first: the modulus of a finite complex number can overflow, which would allow anything.
    relative = np.abs(tolerance.rtol * wanted)
    return np.maximum(tolerance.atol, relative) if tolerance.basis == "web" else tolerance.atol + relative


def _show(element: Any, dtype: dtypes.DType) -> str:
    return shorten(repr(element), 80) if dtype.kind == "string" else str(element)


def _how_far(got: Any, wanted: Any, distance: float, dtype: dtypes.DType, tolerance: Tolerance) -> str:
    if dtype.kind == "int":
        return f" (off by {abs(int(got) - int(wanted))})"
    if not np.isfinite(distance):
        return ""
    return f" (off by {distance:.3g}, allowed {_allowed(complex(wanted), tolerance):.3g})"
