"""What the Reduce operators compute."""

import math
from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np

from opverdict.core.values import numpy_dtype
from opverdict.generated.accuracy import EXACT, ROUNDED, Allowance, accumulated, approximated, largest
from opverdict.generated.numbers import Array, Undefined, exact, kind_of, limits
from opverdict.generated.oracles import Answer, Call, oracle

OVERFLOW = "an intermediate value leaves the type's range, though the answer fits"
NAN_ORDER = "the spec does not say where NaN ranks"
_EXP_RANGE = 700  # of float64, in which ReduceLogSumExp's function body takes plain exponentials

Reducer = Callable[[Array, str], Answer]  # takes one row for each element of the output, and the dtype
REDUCERS: dict[str, Reducer] = {}


def _reduces(operator: str) -> Callable[[Reducer], Reducer]:
    def register(reducer: Reducer) -> Reducer:
        REDUCERS[operator] = reducer
        oracle(operator)(_reduce)
        return reducer

    return register


def _reduce(call: Call) -> Answer:
    x = exact(call.input(0))
    axes = reduced_axes(
        call.attribute("axes", call.input(1)), x.ndim, bool(call.attribute("noop_with_empty_axes"))
    )
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    count, terms = (math.prod(x.shape[axis] for axis in side) for side in (kept, axes))
    answer = REDUCERS[call.schema.name](x.transpose(*kept, *axes).reshape(count, terms), call.dtype)
    result = answer.outputs[0].reshape([x.shape[axis] for axis in kept])
    if call.attribute("keepdims"):
        result = np.expand_dims(result, axes)
    return Answer([result], answer.allowance, answer.disputed)


def reduced_axes(given: Sequence[int] | None, rank: int, is_noop_if_empty: bool = False) -> list[int]:
    if given is None or not len(given):
        return [] if is_noop_if_empty else list(range(rank))
    if not all(-rank <= axis < rank for axis in given) or len({axis % rank for axis in given}) < len(given):
        raise Undefined("an axis is out of range or repeated")
    return sorted(int(axis) % rank for axis in given)


@_reduces("ReduceSum")
def _sum(rows: Array, dtype: str) -> Answer:
    total = rows.sum(axis=1)
    lowest, highest = limits(dtype)
    # Some order of adding meets all the positive terms first, or all the negative ones.
    above, below = (np.where(side, rows, 0).sum(axis=1) for side in (rows > 0, rows < 0))
    overflows = ((above > highest) | (below < lowest)) & (total >= lowest) & (total <= highest)
    allowance = accumulated(np.abs(rows).sum(axis=1), rows.shape[1])
    return Answer([total], allowance, OVERFLOW if overflows.any() else None)


@_reduces("ReduceL1")
def _l1(rows: Array, dtype: str) -> Answer:
    return Answer([np.abs(rows).sum(axis=1)], _like_signs(rows))


@_reduces("ReduceSumSquare")
def _sum_square(rows: Array, dtype: str) -> Answer:
    return Answer([(rows * rows).sum(axis=1)], _like_signs(rows))


@_reduces("ReduceMean")
def _mean(rows: Array, dtype: str) -> Answer:
    if not (terms := rows.shape[1]):
        raise Undefined("the mean of nothing")
    if rows.dtype == object:
        total = rows.sum(axis=1)
        mean = _whole(total // terms, (total % terms / terms).astype(np.float64))
    else:
        total, mean = rows.sum(axis=1), (rows / terms).sum(axis=1)
    overflows = _beyond(total, dtype) & ~_beyond(mean, dtype)
    allowance = accumulated((np.abs(rows) / terms).sum(axis=1), terms)
    return Answer([mean], allowance, OVERFLOW if overflows.any() else _sum(rows, dtype).disputed)


@_reduces("ReduceProd")
def _product(rows: Array, dtype: str) -> Answer:
    product = rows.prod(axis=1)
    overflows = _beyond(np.maximum(np.abs(rows), 1).prod(axis=1), dtype) & ~_beyond(product, dtype)
    is_unclear = rows.dtype != object and (overflows & np.isfinite(rows).all(axis=1)).any()
    return Answer([product], multiplied(rows.shape[1]), OVERFLOW if is_unclear else None)


@_reduces("ReduceL2")
def _l2(rows: Array, dtype: str) -> Answer:
    squares = (rows * rows).sum(axis=1)
    if rows.dtype == object:
        floors = np.array([math.isqrt(square) for square in squares], dtype=object)
        fractions = ((squares - floors * floors) / (2 * floors + 1)).astype(np.float64)
        reason = "the function body takes the root in float32" if largest(squares) > 2**24 else None
        return Answer([_whole(floors, fractions)], EXACT, reason)
    norm = np.hypot.reduce(rows, axis=1, initial=0.0)
    norm[np.isnan(squares)] = np.nan  # C's hypot prefers infinity
    underflows = (squares < float(ml_dtypes.finfo(numpy_dtype(dtype)).tiny)) & (norm > 0)
    overflows = _beyond(squares, dtype) & ~_beyond(norm, dtype)
    # The function body takes the root in float32.
    allowance = _like_signs(rows) + Allowance(at_best="float32")
    return Answer([norm], allowance, OVERFLOW if (underflows | overflows).any() else None)


@_reduces("ReduceLogSum")
def _log_sum(rows: Array, dtype: str) -> Answer:
    wide = rows.astype(np.float64)
    total = wide.sum(axis=1)
    logarithm = np.log(total)
    # The sum's relative error is the logarithm's absolute one.
    allowance = approximated() + accumulated(np.abs(wide).sum(axis=1) / total, rows.shape[1])
    overflows = _beyond(total, dtype) & np.isfinite(logarithm)
    return Answer([_logarithm_as(logarithm, dtype)], allowance, OVERFLOW if overflows.any() else None)


@_reduces("ReduceLogSumExp")
def _log_sum_exp(rows: Array, dtype: str) -> Answer:
    result = np.logaddexp.reduce(rows.astype(np.float64), axis=1, initial=-np.inf)
    allowance = approximated(1) + accumulated(1, rows.shape[1])
    reason = (
        "the function body's exponentials leave float64's range" if largest(result) > _EXP_RANGE else None
    )
    return Answer([_logarithm_as(result, dtype)], allowance, reason)


@_reduces("ReduceMax")
def _max(rows: Array, dtype: str) -> Answer:
    start = -np.inf if kind_of(dtype) == "float" else limits(dtype)[0]
    return Answer([rows.max(axis=1, initial=start)], EXACT, nan_order(rows))


@_reduces("ReduceMin")
def _min(rows: Array, dtype: str) -> Answer:
    start = np.inf if kind_of(dtype) == "float" else limits(dtype)[1]
    return Answer([rows.min(axis=1, initial=start)], EXACT, nan_order(rows))


def nan_order(x: Array) -> str | None:
    return NAN_ORDER if x.dtype == np.float64 and np.isnan(x).any() else None


def multiplied(factors: int) -> Allowance:
    return ROUNDED + Allowance(relative_steps=math.sqrt(factors))


def _like_signs(rows: Array) -> Allowance:
    """Nothing cancels, so a sum's error is relative."""
    return ROUNDED + Allowance(relative_steps=1 + math.sqrt(rows.shape[1]) / 2)


def _beyond(values: Array, dtype: str) -> Array:
    lowest, highest = limits(dtype)
    return np.asarray((values < lowest) | (values > highest))


def _logarithm_as(values: Array, dtype: str) -> Array:
    if kind_of(dtype) == "float":
        return values
    floors = np.floor(values)
    if not np.isfinite(values).all() or ((values - floors < 0.01) & (values != 0)).any():
        raise Undefined("the logarithm is no integer, or its last bits decide which")
    return _whole(floors, values - floors)


def _whole(floors: Array, fractions: Array) -> Array:
    """The spec names no rounding for integers, so rounding down, to zero and to nearest must all agree."""
    if not ((fractions == 0) | ((floors >= 0) & (fractions < 0.45))).all():
        raise Undefined("the answer depends on how it is rounded to an integer")
    return floors
