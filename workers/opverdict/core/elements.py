"""Element-by-element comparison of two tensors of one dtype and shape."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opverdict.core import dtypes
from opverdict.core.case import Tolerance
from opverdict.core.narrow import widened
from opverdict.core.text import shorten
from opverdict.core.values import Tensor

_CHUNK = 1 << 18  # elements widened at a time, so that memory does not grow with the tensor

Array = NDArray[Any]


class _Distances(NamedTuple):
    differs: Array
    distance: Array  # infinite where a NaN, an infinity, a bool or a string differs


def describe_differences(
    actual: Tensor, expected: Tensor, tolerance: Tolerance
) -> tuple[str, float | None] | None:
    """A message that names the worst element, and the largest finite error. None if all agree."""
    dtype = dtypes.BY_NAME[expected.dtype]
    got, wanted = comparable(actual, expected, tolerance)
    count, worst, worst_distance = 0, 0, -1.0
    finite_errors = []
    for indices, errors in differences(got, wanted, dtype, tolerance):
        count += indices.size
        if errors.max() > worst_distance:
            worst, worst_distance = int(indices[errors.argmax()]), float(errors.max())
        finite_errors.append(float(errors[np.isfinite(errors)].max(initial=-1.0)))
    if not count:
        return None
    index = [int(axis) for axis in np.unravel_index(worst, expected.shape)]
    message = (
        f"{count:,} of {got.size:,} values differ; worst at {index}: "
        f"got {_show(got[worst], dtype)}, expected {_show(wanted[worst], dtype)}"
        f"{_how_far(got[worst], wanted[worst], worst_distance, dtype, tolerance)}"
    )
    return message, max(finite_errors) if max(finite_errors) >= 0 else None


def comparable(actual: Tensor, expected: Tensor, tolerance: Tolerance) -> tuple[Array, Array]:
    got, wanted = widened(actual).reshape(-1), widened(expected).reshape(-1)
    if tolerance.clamp and dtypes.BY_NAME[expected.dtype].kind == "float":
        got = got.clip(0, 255)
    return got, wanted


def differences(
    got: Array, wanted: Array, dtype: dtypes.DType, tolerance: Tolerance
) -> Iterator[tuple[Array, Array]]:
    """The flat indices and the errors of the elements that differ, a chunk at a time."""
    for start in range(0, got.size, _CHUNK):
        part = slice(start, start + _CHUNK)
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
