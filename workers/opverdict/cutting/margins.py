"""What each float of a graph may be off by through rounding, apart from what steps add.

No bound can be derived for a whole model. A value may be off by a share of itself and of its size, and by
its floor. Its size is its tensor's largest value, unless the tensor is put together from unlike parts, such
as boxes in pixels and their scores. The floor is what remains where a sum cancels, or in a Sigmoid's tail.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.core.values import Value, dtypes_in
from opverdict.cutting.allowances import arrays_of, size_of, terms_of
from opverdict.cutting.answers import Expected, Unanswerable, expected_of, moves_values
from opverdict.cutting.pieces import Piece
from opverdict.generated.accuracy import largest
from opverdict.generated.numbers import Array, dtype_of, is_float, rounded, widened
from opverdict.inspection.nodes import OF_SHAPES

MOST_APART = 8  # in size, for values to count as alike
_SHARES = {"bfloat16": 1e-1, "float16": 2e-2}  # by the coarsest type that a value has passed through
_SHARE = 1e-3
_LEAST_SIZE = 2.0**-14  # of the tensor's
_MOST_SIZED = 1 << 24  # elements of a tensor that each have a size of their own
_AT_ONCE = 1 << 20  # elements
_TO_WHOLE_NUMBERS = ("Round", "Floor", "Ceil", "Sign", "Hardmax")
_EXACT_ON_WHOLE_NUMBERS = ("Add", "Sub", "Mul", "Sum", "ReduceSum", "CumSum", "Cast")
_SUMS = ("Add", "Sub", "Sum")
_SAME_SIZE = ("Cast", "CastLike", "Relu", "Clip", "Abs", "Neg")
_NOT_ENLARGING = (
    *("Min", "Max", "TopK", "Resize", "Upsample", "Sin", "Cos", "Tanh", "ReduceMin", "ReduceMax"),
    *("ReduceMean", "MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", *_SAME_SIZE, *_SUMS),
)


@dataclass(frozen=True)
class Margin:
    share: float = _SHARE
    is_rounded: bool = False  # its last bits may differ from runtime to runtime
    # Both are broadcast to its elements. Without sizes, each element has its tensor's.
    floor: Array | float = 0
    sizes: Array | None = None

    def absolute(self, value: Any) -> Array:
        """To which comes the share of each element itself."""
        floats = filter(is_float, arrays_of({"": value}))
        sizes = max(map(size_of, floats), default=0.0) if self.sizes is None else self.sizes
        return np.asarray(self.share * sizes + self.floor)


class Margins:
    def __init__(self, inputs: Mapping[str, Value]) -> None:
        self._known = {name: Margin(_share_of(dtypes_in(value))) for name, value in inputs.items()}

    def __getitem__(self, name: str) -> Margin:
        return self._known.get(name, Margin())

    def forget(self, name: str) -> None:
        self._known.pop(name, None)

    def follow(self, piece: Piece, expected: Expected, is_fixed: bool) -> None:
        """What follows from constants alone counts as exact."""
        reads_rounded = any(self[name].is_rounded for name in piece.values)
        is_rounded = (
            not is_fixed
            and piece.operator not in _TO_WHOLE_NUMBERS
            and (reads_rounded or (bool(expected.tolerance.rtol) and not _is_exact(piece, expected)))
        )
        dtypes = {dtype_of(each) for each in arrays_of(expected.values)}
        read = () if piece.operator in OF_SHAPES else piece.values
        share = max([_share_of(dtypes), *(self[name].share for name in read)])
        self._known |= dict.fromkeys(expected.values, Margin(share, is_rounded))
        floats = {name: y for name, y in expected.values.items() if is_rounded and is_float(y)}
        if not floats:
            return
        floors = {name: self._floor(piece, name, expected) for name in piece.values if self[name].is_rounded}
        sizes = self._unlike_sizes(piece, floats)
        apart = self._carried(piece, floors) if sizes else {}
        for name, y in floats.items():
            # A node's own bound on a sum is for the worst order of its terms, which would excuse too much.
            own = expected.tolerance.atol / math.sqrt(max(1, terms_of(piece, y)))
            inherited = apart[name] if name in sizes and name in apart else _largest_floor(piece, floors)
            self._known[name] = Margin(share, True, np.maximum(own, inherited), sizes.get(name))

    def _size(self, piece: Piece, name: str) -> Array:
        own = self[name].sizes
        return np.asarray(size_of(piece.values[name])) if own is None else own

    def _floor(self, piece: Piece, name: str, expected: Expected) -> Array:
        """Of an input. A sum may cancel, and leave only the last bits of its terms."""
        is_term = piece.operator in _SUMS and is_float(piece.values[name])
        lost = expected.tolerance.rtol * self._size(piece, name) if is_term else 0
        return np.asarray(self[name].floor + lost)

    def _unlike_sizes(self, piece: Piece, outputs: Mapping[str, Array]) -> dict[str, Array]:
        floats = {name: x for name, x in piece.values.items() if is_float(x)}
        is_moved = moves_values(piece)
        if not is_moved and piece.operator not in (*_SAME_SIZE, *_SUMS, "Mul", "Div"):
            return {}
        if not all(0 < each.size <= _MOST_SIZED for each in outputs.values()):
            return {}
        sizes = {name: self._size(piece, name) for name in floats}
        is_plain = is_moved and all(self[name].sizes is None for name in floats)
        if is_plain and MOST_APART * min(sizes.values(), default=0) >= max(sizes.values(), default=0):
            return {}
        found: dict[str, Array] = {}
        for name, carried in self._carried(piece, sizes).items():
            if name in outputs:
                size = size_of(outputs[name])
                within = np.asarray(np.clip(np.nan_to_num(carried, nan=size), _LEAST_SIZE * size, size))
                found |= {name: within} if MOST_APART * within.min() < size else {}
        return found

    def _carried(self, piece: Piece, amounts: Mapping[str, Array]) -> dict[str, Array]:
        """By output: what becomes of an amount of each input, where a node keeps elements apart."""
        operator, read = piece.operator, [name for name in piece.node.input if name]
        if moves_values(piece):
            return _moved(piece, amounts)
        # An exact term, such as a mask, adds no error.
        inexact = [amounts[name] for name in read if self[name].is_rounded and name in amounts]
        if not inexact or not all(is_float(piece.values[name]) for name in read):
            return {}
        if operator in _SUMS:
            return {piece.node.output[0]: functools.reduce(np.maximum, inexact)}
        is_first = self[read[0]].is_rounded
        if operator in _SAME_SIZE:
            return {piece.node.output[0]: inexact[0]} if is_first else {}
        if len(inexact) > 1 or not (is_first or operator == "Mul"):
            return {}
        factor = np.abs(widened(piece.values[read[is_first]]))
        return {piece.node.output[0]: inexact[0] * (factor if operator == "Mul" else 1 / factor)}


def _moved(piece: Piece, amounts: Mapping[str, Array]) -> dict[str, Array]:
    """The node is given the amounts in place of its inputs' values."""
    floats = {name: x for name, x in piece.values.items() if is_float(x)}
    if sum(x.size for x in floats.values()) > _MOST_SIZED:
        return {}
    given = {
        name: rounded(np.broadcast_to(amounts.get(name, 0.0), x.shape), dtype_of(x))
        for name, x in floats.items()
    }
    try:
        moved = expected_of(replace(piece, values={**piece.values, **given}), is_sample=True).values
    except Unanswerable:
        return {}
    return {name: widened(each) for name, each in moved.items() if is_float(each)}


def _largest_floor(piece: Piece, floors: Mapping[str, Array]) -> float:
    """An input's floor is followed only through nodes that tell by how much they enlarge it."""
    operator, most = piece.operator, {name: largest(each) for name, each in floors.items()}
    if operator == "Mul":
        factors = zip(piece.node.input, reversed(piece.node.input), strict=True)
        return max((most[one] * size_of(piece.values[by]) for one, by in factors if one in most), default=0)
    return max(most.values(), default=0) if operator in _NOT_ENLARGING or moves_values(piece) else 0


def _share_of(dtypes: set[str]) -> float:
    return next((share for dtype, share in _SHARES.items() if dtype in dtypes), _SHARE)


def _is_exact(piece: Piece, expected: Expected) -> bool:
    """As a mask is that was turned into floats."""
    if piece.operator not in _EXACT_ON_WHOLE_NUMBERS:
        return False
    floats = filter(is_float, arrays_of({**piece.values, **expected.values}))
    parts = (each.flat[at : at + _AT_ONCE] for each in floats for at in range(0, each.size, _AT_ONCE))
    return all(np.array_equal(part, np.trunc(part)) for part in parts)
