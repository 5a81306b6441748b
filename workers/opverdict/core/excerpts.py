"""A bounded, readable part of a tensor or of a pair of them. Values are text, which is exact in any dtype."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opverdict.core import dtypes
from opverdict.core.case import Tolerance
from opverdict.core.elements import Array, Elements, differences, measure
from opverdict.core.text import printable, shorten
from opverdict.core.values import Tensor

ROWS, COLUMNS = 12, 5  # of a window that stands beside another
HEAT_STEPS = (0.01, 0.1, 0.5)  # shares of the largest finite error, which part the levels 1 to 4
NOT_FINITE = len(HEAT_STEPS) + 2  # the level of a NaN, an infinity, a bool or a string that differs
_HEAT_ROWS, _HEAT_COLUMNS = 32, 64
_WORST = 8
_LONGEST_TEXT = 24  # characters of an element


@dataclass(frozen=True)
class Row:
    label: str
    values: list[str]
    differing: list[int] = field(default_factory=list)  # positions in `values`


@dataclass(frozen=True)
class Window:
    """The last axis runs across. A vector is folded into rows."""

    dtype: str
    shape: list[int]
    columns: list[str]
    rows: list[Row]
    is_whole: bool


@dataclass(frozen=True)
class Element:
    index: str
    expected: str
    actual: str
    error: str  # empty where it has no finite size


@dataclass(frozen=True)
class Excerpt:
    place: str
    expected: Window | None
    actual: Window | None
    differing: int | None = None  # elements; None where they cannot be paired
    worst: list[Element] = field(default_factory=list)
    heat: list[str] = field(default_factory=list)  # rows of blocks; a digit is the level of a block's worst

    def to_json(self) -> Any:
        return json.loads(json.dumps(self, default=vars))


def window_of(tensor: Tensor, rows: int = ROWS) -> Window:
    return _window(tensor, Elements(tensor), _spans(tensor.shape, 0, rows, 2 * COLUMNS))


def compare_excerpt(
    place: str, actual: Tensor | None, expected: Tensor | None, tolerance: Tolerance
) -> Excerpt:
    if not actual or not expected or (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return Excerpt(place, expected and window_of(expected), actual and window_of(actual))
    dtype, shape = dtypes.BY_NAME[expected.dtype], expected.shape
    got, wanted = Elements(actual, tolerance.clamp), Elements(expected)
    count, worst, blocks = _survey(got, wanted, dtype, shape, tolerance)
    spans = _spans(shape, worst[0][1] if worst else 0, ROWS, COLUMNS)
    marks = [measure(got[span], wanted[span], dtype, tolerance).differs for span in spans]
    windows = _window(expected, wanted, spans, marks), _window(actual, got, spans, marks)
    elements = [
        Element(
            _index(at, shape),
            _show(wanted.at(at)),
            _show(got.at(at)),
            f"{-gap:.3g}" if gap > -math.inf else "",
        )
        for gap, at in worst
    ]
    return Excerpt(
        place, *windows, count, elements, _heat(blocks) if count and not windows[0].is_whole else []
    )


def _survey(
    got: Elements, wanted: Elements, dtype: dtypes.DType, shape: Sequence[int], tolerance: Tolerance
) -> tuple[int, list[tuple[float, int]], Array]:
    """How many differ; the worst, as negated errors and flat indices; the largest error in each block."""
    width = max(1, shape[-1] if shape else 1)
    height = max(1, got.size // width)
    blocks = np.full((min(height, _HEAT_ROWS), min(width, _HEAT_COLUMNS)), -1.0)
    count = 0
    worst: list[tuple[float, int]] = []
    for indices, errors in differences(got, wanted, dtype, tolerance):
        count += indices.size
        rest = errors.copy()
        for _ in range(min(_WORST, indices.size)):  # unlike a partition, it takes the first among equals
            at = rest.argmax()
            worst.append((-float(rest[at]), int(indices[at])))
            rest[at] = -1
        row, column = np.divmod(indices, width)
        down, across = blocks.shape
        np.maximum.at(blocks.reshape(-1), row * down // height * across + column * across // width, errors)
    return count, sorted(worst)[:_WORST], blocks


def _heat(blocks: Array) -> list[str]:
    largest = blocks[np.isfinite(blocks)].max(initial=0.0)
    levels = 1 + np.searchsorted(np.multiply(HEAT_STEPS, largest), blocks)
    levels = np.where(blocks < 0, 0, np.where(np.isinf(blocks), NOT_FINITE, levels))
    return ["".join(map(str, row)) for row in levels.tolist()]


def _spans(shape: Sequence[int], centre: int, rows: int, columns: int) -> list[slice]:
    """The flat indices of each row of the window around one element."""
    size = math.prod(shape)
    if not size:
        return []
    width = shape[-1] if len(shape) > 1 else COLUMNS
    height = -(-size // width)
    top = max(0, min(centre // width - rows // 2, height - rows))
    left = max(0, min(centre % width - columns // 2, width - columns))
    starts = (row * width + left for row in range(top, min(top + rows, height)))
    return [slice(start, min(start + min(columns, width), size)) for start in starts]


def _window(tensor: Tensor, flat: Elements, spans: Sequence[slice], marks: Sequence[Array] = ()) -> Window:
    shape = tensor.shape
    is_vector = len(shape) < 2
    across = range(spans[0].start, spans[0].stop) if spans else range(0)
    columns = [f"+{at - across.start}" if is_vector else str(at % shape[-1]) for at in across]
    rows = []
    for number, span in enumerate(spans):
        start = _index(span.start, shape)
        label = start if is_vector else start.rpartition(" ")[0] + " :]"
        marked = np.flatnonzero(marks[number]).tolist() if marks else []
        rows.append(Row(label, [_show(element) for element in flat[span]], marked))
    return Window(tensor.dtype, list(shape), columns, rows, len(rows) * len(columns) >= flat.size)


def _index(flat: int, shape: Sequence[int]) -> str:
    axes = []
    for size in reversed(shape):
        flat, at = divmod(flat, size)
        axes.append(at)
    return str(axes[::-1])


def _show(element: Any) -> str:
    return printable(shorten(repr(element), _LONGEST_TEXT)) if isinstance(element, str) else str(element)
