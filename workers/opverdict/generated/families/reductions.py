"""What the Reduce operators compute."""

import math
from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np

from opverdict.core.values import numpy_dtype
from opverdict.generated.accuracy import EXACT, ROUNDED, Allowance, accumulated, approximated
from opverdict.generated.disputes import OVERFLOW, Alternative, Dispute, each_of, left_open, overflowing
from opverdict.generated.numbers import Array, Undefined, exact, kind_of, limits
from opverdict.generated.oracles import Answer, Call, oracle

NAN_ORDER = "the spec does not say where NaN ranks"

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

    def shaped(values: Array) -> Array:
        values = values.reshape([x.shape[axis] for axis in kept])
        return np.expand_dims(values, axes) if call.attribute("keepdims") else values

    return Answer(
        [shaped(answer.outputs[0])], answer.allowance, answer.disputed and answer.disputed.mapped(shaped)
    )


def reduced_axes(given: Sequence[int] | None, rank: int, is_noop_if_empty: bool = False) -> list[int]:
    if given is None or not len(given):
        return [] if is_noop_if_empty else list(range(rank))
    if not all(-rank <= axis < rank for axis in given) or len({axis % rank for axis in given}) < len(given):
        raise Undefined("an axis is out of range or repeated")
    return sorted(int(axis) % rank for axis in given)


@_reduces("ReduceSum")
def _sum(rows: Array, dtype: str) -> Answer:
    total = rows.sum(axis=1)
    allowance = accumulated(np.abs(rows).sum(axis=1), rows.shape[1])
    return Answer([total], allowance, _partial_sums(rows, total, dtype))


def _partial_sums(rows: Array, y: Array, dtype: str) -> Dispute | None:
    """Some order of adding meets all the positive terms first, or all the negative ones."""
    (lowest, highest), fits = limits(dtype), ~_beyond(y, dtype) & (y == y)
    above, below = (np.where(side, rows, 0).sum(axis=1) for side in (rows > 0, rows < 0))
    return overflowing(y, (above > highest) & fits, (below < lowest) & fits)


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
        mean = (rows / terms).sum(axis=1)
    allowance = accumulated((np.abs(rows) / terms).sum(axis=1), terms)
    return Answer([mean], allowance, _partial_sums(rows, mean, dtype))


@_reduces("ReduceProd")
def _product(rows: Array, dtype: str) -> Answer:
    product = rows.prod(axis=1)
    overflows = _beyond(np.maximum(np.abs(rows), 1).prod(axis=1), dtype) & ~_beyond(product, dtype)
    if rows.dtype == object:
        return Answer([product])
    infinite = np.where(product == 0, np.nan, np.copysign(np.inf, product))
    disputed = each_of(OVERFLOW, product, overflows & np.isfinite(rows).all(axis=1), infinite)
    return Answer([product], multiplied(rows.shape[1]), disputed)


@_reduces("ReduceL2")
def _l2(rows: Array, dtype: str) -> Answer:
    squares = (rows * rows).sum(axis=1)
    if rows.dtype == object:
        floors = np.array([math.isqrt(square) for square in squares], dtype=object)
        fractions = ((squares - floors * floors) / (2 * floors + 1)).astype(np.float64)
        return Answer([_whole(floors, fractions)], EXACT, left_open(OVERFLOW, _beyond(squares, dtype)))
    norm = np.hypot.reduce(rows, axis=1, initial=0.0)
    norm[np.isnan(squares)] = np.nan  # C's hypot prefers infinity
    info = ml_dtypes.finfo(numpy_dtype(dtype))
    underflows = (squares < float(info.tiny)) & (norm > 0)
    overflows = _beyond(squares, dtype) & ~_beyond(norm, dtype)
    # The function body takes the root in float32.
    allowance = _like_signs(rows) + Allowance(at_best="float32")
    if not (underflows | overflows).any():
        return Answer([norm], allowance)
    # Each square may be flushed to zero, or rounded up to the next subnormal value.
    most: Array = np.hypot(norm, math.sqrt(rows.shape[1]) * math.sqrt(info.smallest_subnormal))
    bounds = np.where(underflows, 0, norm), np.where(underflows, most, norm)
    in_type = Alternative([[norm], [np.where(overflows, np.inf, norm)]], bounds={0: bounds})
    return Answer([norm], allowance, Dispute(OVERFLOW, lambda: [in_type]))


@_reduces("ReduceLogSum")
def _log_sum(rows: Array, dtype: str) -> Answer:
    wide = rows.astype(np.float64)
    total = wide.sum(axis=1)
    logarithm = np.log(total)
    # The sum's relative error is the logarithm's absolute one.
    allowance = approximated() + accumulated(np.abs(wide).sum(axis=1) / total, rows.shape[1])
    overflows = _beyond(total, dtype) & np.isfinite(logarithm)
    y = _logarithm_as(logarithm, dtype)
    return Answer(
        [y],
        allowance,
        overflowing(y, overflows) if kind_of(dtype) == "float" else left_open(OVERFLOW, overflows),
    )


@_reduces("ReduceLogSumExp")
def _log_sum_exp(rows: Array, dtype: str) -> Answer:
    result = np.logaddexp.reduce(rows.astype(np.float64), axis=1, initial=-np.inf)
    allowance = approximated(1) + accumulated(1, rows.shape[1])
    return Answer([_logarithm_as(result, dtype)], allowance)


@_reduces("ReduceMax")
def _max(rows: Array, dtype: str) -> Answer:
    start = -np.inf if kind_of(dtype) == "float" else limits(dtype)[0]
    y = rows.max(axis=1, initial=start)
    return Answer([y], EXACT, each_of(NAN_ORDER, y, y != y, np.fmax.reduce(rows, axis=1, initial=start)))


@_reduces("ReduceMin")
def _min(rows: Array, dtype: str) -> Answer:
    start = np.inf if kind_of(dtype) == "float" else limits(dtype)[1]
    y = rows.min(axis=1, initial=start)
    return Answer([y], EXACT, each_of(NAN_ORDER, y, y != y, np.fmin.reduce(rows, axis=1, initial=start)))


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
