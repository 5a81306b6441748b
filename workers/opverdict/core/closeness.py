"""How close two answers are, where neither need be the right one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from opverdict.core import dtypes
from opverdict.core.narrow import widened
from opverdict.core.values import Tensor, Value

_CHUNK = 1 << 18  # elements widened at a time, so that memory does not grow with the tensor
# Masks add 10,000 or more. Values that large say nothing of the others' size, if they stand apart from them.
LEAST_FILL = 9000
FILLS_APART = 10  # times the largest other value
_MOST = 1e300  # JSON has no infinity


class Closeness(NamedTuple):
    mismatch: str | None = None  # a difference that has no size: a shape, a dtype, a NaN
    max_difference: float | None = None
    # The largest difference over the largest value. Of labels, the share that differ.
    relative: float = 0.0
    cosine: float | None = None
    same_top: int = 0  # rows whose largest value is at the same place, or labels that are equal
    rows: int = 0
    differing_labels: int = 0  # integers, truth values and strings

    @property
    def distance(self) -> float:
        return math.inf if self.mismatch else self.relative

    def is_within(self, share: float) -> bool:
        return not self.differing_labels and self.distance <= share


class _Mismatch(Exception):
    pass


def closeness(one: Value, other: Value, bytes_are_scores: bool = False) -> Closeness:
    """Inside a quantised model, integers of 8 bits or fewer stand for floats, and may be a step apart."""
    try:
        return _joined([_of_tensors(a, b, bytes_are_scores) for a, b in _pairs(one, other)])
    except _Mismatch as mismatch:
        return Closeness(str(mismatch))


def furthest(found: Iterable[Closeness]) -> Closeness:
    return max(found, key=lambda each: (bool(each.mismatch), bool(each.differing_labels), each.relative))


def _pairs(one: Value, other: Value) -> Iterator[tuple[Tensor, Tensor]]:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        if (one.dtype, one.shape) != (other.dtype, other.shape):
            raise _Mismatch(f"{one.dtype}{list(one.shape)} against {other.dtype}{list(other.shape)}")
        yield one, other
    elif isinstance(one, list) and isinstance(other, list):
        if len(one) != len(other):
            raise _Mismatch(f"a sequence of {len(one)} against one of {len(other)}")
        for items in zip(one, other):
            yield from _pairs(*items)
    elif isinstance(one, dict) and isinstance(other, dict):
        if one.keys() != other.keys():
            raise _Mismatch("the maps have other keys")
        yield from _as_row([pair for key in one for pair in _pairs(one[key], other[key])])
    elif one is not None or other is not None:
        raise _Mismatch("they are not the same kind of value")


def _as_row(pairs: list[tuple[Tensor, Tensor]]) -> list[tuple[Tensor, Tensor]]:
    """A classifier's map from class to score is one row of scores."""
    if not pairs or any(a.shape or a.dtype != "float32" for a, _ in pairs):
        return pairs
    one, other = (
        Tensor("float32", (len(pairs),), b"".join(each.data for each in side)) for side in zip(*pairs)
    )
    return [(one, other)]


class _Sums(NamedTuple):
    figures: Closeness
    products: Any = (0.0, 0.0, 0.0)  # one by other, and each by itself


def _of_tensors(one: Tensor, other: Tensor, bytes_are_scores: bool) -> _Sums:
    dtype = dtypes.BY_NAME[one.dtype]
    a, b = widened(one).reshape(-1), widened(other).reshape(-1)
    if dtype.kind == "bool":
        a, b = a.view(np.uint8) != 0, b.view(np.uint8) != 0
    if dtype.kind == "complex":
        a, b = a.view(a.real.dtype), b.view(b.real.dtype)
    sums = _Sums(Closeness()) if dtype.kind in ("bool", "string") else _of_numbers(a, b)
    if dtype.kind == "complex":
        return sums
    if dtype.kind == "float":
        return sums._replace(figures=_with_tops(sums.figures, a, b, one.shape))
    if bytes_are_scores and dtype.kind == "int" and dtype.bits <= 8:
        return _Sums(sums.figures._replace(relative=(sums.figures.max_difference or 0) / 2**dtype.bits))
    differing = int(np.count_nonzero(a != b))
    share, same = differing / max(a.size, 1), a.size - differing
    return _Sums(
        sums.figures._replace(relative=share, same_top=same, rows=a.size, differing_labels=differing)
    )


def _of_numbers(one: Any, other: Any) -> _Sums:
    odd, products = 0, np.zeros(3)
    small_gap = small_size = large_gap = large_size = large_share = 0.0
    least_large = math.inf
    with np.errstate(all="ignore"):
        for start in range(0, one.size, _CHUNK):
            a, b = (each[start : start + _CHUNK].astype(np.float64) for each in (one, other))
            is_finite = np.isfinite(a) & np.isfinite(b)
            odd += int(np.count_nonzero(~is_finite & (a != b) & ~(np.isnan(a) & np.isnan(b))))
            a, b = a[is_finite], b[is_finite]
            gaps, sizes = np.minimum(np.abs(a - b), _MOST), np.maximum(np.abs(a), np.abs(b))
            is_small, is_large = sizes < LEAST_FILL, (sizes >= LEAST_FILL) & (gaps > 0)
            small_gap = gaps.max(initial=small_gap, where=is_small)
            small_size = sizes.max(initial=small_size, where=is_small)
            large_gap = gaps.max(initial=large_gap, where=is_large)
            large_size = sizes.max(initial=large_size, where=is_large)
            large_share = (gaps / sizes).max(initial=large_share, where=is_large)
            least_large = sizes.min(initial=least_large, where=is_large)
            products += a @ b, a @ a, b @ b
    largest, size = max(small_gap, large_gap), max(small_size, large_size)
    if small_size and least_large > FILLS_APART * small_size:
        relative = max(small_gap / small_size, large_share)
    else:
        relative = largest / size if size else 0.0
    mismatch = f"a NaN or an infinity against another value, in {odd:,} of {one.size:,}" if odd else None
    return _Sums(Closeness(mismatch, float(largest), float(relative)), products)


def _with_tops(figures: Closeness, one: Any, other: Any, shape: Sequence[int]) -> Closeness:
    """The classes lie along the last axis that is longer than 1. A first axis of several is the batch."""
    classes = next((size for size in reversed(shape[len(shape) > 1 :]) if size != 1), 0)
    if not classes or not one.size:
        return figures
    is_same = one.reshape(-1, classes).argmax(axis=1) == other.reshape(-1, classes).argmax(axis=1)
    return figures._replace(same_top=int(np.count_nonzero(is_same)), rows=is_same.size)


def _joined(parts: Sequence[_Sums]) -> Closeness:
    figures = [part.figures for part in parts]
    both, first, second = (sum(float(part.products[at]) for part in parts) for at in range(3))
    lengths = math.sqrt(first) * math.sqrt(second)
    differences = [each.max_difference for each in figures if each.max_difference is not None]
    return Closeness(
        next((each.mismatch for each in figures if each.mismatch), None),
        max(differences, default=None),
        max((each.relative for each in figures), default=0.0),
        max(-1.0, min(both / lengths, 1.0)) if 0 < lengths < math.inf else None,
        sum(each.same_top for each in figures),
        sum(each.rows for each in figures),
        sum(each.differing_labels for each in figures),
    )
