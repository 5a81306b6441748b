"""Oracles of the element-wise operators of several tensors."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opverdict.core import dtypes
from opverdict.generated.accuracy import EXACT, ROUNDED, Allowance, accumulated, approximated, largest
from opverdict.generated.disputes import Alternative, Dispute, each_of, left_open, one_of, overflowing
from opverdict.generated.families.unary import open_nan
from opverdict.generated.numbers import Array, Undefined, kind_of, limits
from opverdict.generated.oracles import Answer, Call, oracle

IntegerRule = Callable[[int, int], int | None]  # None where there is no whole answer

COMPARISONS = {
    "Equal": operator.eq,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
}
BITWISE = {
    **dict.fromkeys(("And", "BitwiseAnd"), operator.and_),
    **dict.fromkeys(("Or", "BitwiseOr"), operator.or_),
    **dict.fromkeys(("Xor", "BitwiseXor"), operator.xor),
}
_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": operator.truediv}
_LARGEST_SURE_QUOTIENT = 64  # whose whole part every float type still holds, with a bit to spare


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _power(a: int, b: int) -> int | None:
    if abs(a) == 1:
        return a if b % 2 else 1
    return int(a**b) if b >= 0 and (b < 64 or not a) else None


def integer_rule(name: str, attributes: Mapping[str, Any]) -> IntegerRule | None:
    """Of an operator whose integer answer may not exist, or may not fit."""
    rules: dict[str, IntegerRule] = {
        **_ARITHMETIC,
        "Div": lambda a, b: _quotient(a, b) if b else None,
        "Mod": lambda a, b: None if not b else a - _quotient(a, b) * b if attributes.get("fmod") else a % b,
        "Pow": _power,
        "PRelu": lambda a, b: a * b if a < 0 else a,
    }
    return rules.get(name)


def _whole(call: Call) -> Array:
    rule, pairs = integer_rule(call.schema.name, call.attributes), np.broadcast(*call.inputs)
    assert rule
    if not np.all(np.mod(call.input(1), 1) == 0):
        raise Undefined("the spec does not say how an integer result is rounded")
    answers = [rule(int(a), int(b)) for a, b in pairs]
    if None in answers:
        raise Undefined("there is no whole answer")
    return np.array(answers, dtype=object).reshape(pairs.shape)


def _is_integer(call: Call) -> bool:
    return kind_of(call.dtype) == "int"


@oracle(*_ARITHMETIC)
def arithmetic(call: Call) -> Answer:
    if _is_integer(call):
        return Answer([_whole(call)])
    return Answer([_ARITHMETIC[call.schema.name](*call.inputs)], ROUNDED)


@oracle(*COMPARISONS, *BITWISE)
def compare_or_combine(call: Call) -> Answer:
    return Answer([{**COMPARISONS, **BITWISE}[call.schema.name](*call.inputs)])


@oracle("Mod")
def mod(call: Call) -> Answer:
    truncates = call.attribute("fmod")
    if _is_integer(call):
        is_barred = truncates and call.version == 13
        disputed = Dispute("this version keeps fmod=1 for floats", may_refuse=True) if is_barred else None
        return Answer([_whole(call)], EXACT, disputed)
    a, b = call.inputs
    if call.version >= 28:
        y = np.fmod(a, b) if truncates else np.mod(a, b)
        allowance = ROUNDED + Allowance(absolute_steps=largest(np.where(np.abs(a) < np.abs(b), 0, a)))
        return Answer([y], allowance, _large_quotients(a, b, y, call.dtype))
    if not truncates:
        raise Undefined("floats need fmod=1")
    disputed = left_open(
        "this version leaves a zero divisor to the platform", (b == 0) & (call.version == 10)
    )
    return Answer([np.fmod(a, b)], EXACT, disputed)


def _large_quotients(a: Array, b: Array, y: Array, dtype: str) -> Dispute | None:
    """A rounded quotient moves the remainder by the divisor, and an infinite one makes it infinite."""
    size = np.where(np.isfinite(a) & (b != 0), np.abs(a / b), 0)
    is_unsure = size > _LARGEST_SURE_QUOTIENT
    if not is_unsure.any():
        return None
    bounds = np.where(is_unsure, -np.abs(b), y), np.where(is_unsure, np.abs(b), y)
    overflowed = np.where(size > limits(dtype)[1], np.copysign(np.inf, -a), y)
    by_formula = Alternative([[y], [overflowed]], bounds={0: bounds})
    return Dispute("the spec's formula rounds so large a quotient", lambda: [by_formula])


@oracle("Pow")
def power(call: Call) -> Answer:
    if _is_integer(call):
        return Answer([_whole(call)])
    x, exponent = call.inputs
    y = np.power(x, exponent.astype(np.float64))
    if exponent.dtype.kind in "iu":  # float64 loses the parity of a large one
        y = np.where(exponent % 2 == 1, np.copysign(y, x), y)
    is_open = np.isnan(y) | ~np.isfinite(x) | ~np.isfinite(exponent) | (x == 0) & (exponent < 0)
    # As exp(exponent * log(x)), the error grows with the product.
    allowance = approximated() + Allowance(relative_steps=min(largest(np.log(np.abs(y))), 4))
    of_magnitude = np.power(np.abs(x), exponent.astype(np.float64)) if is_open.any() else y
    disputed = each_of("the spec gives no special values of a power", y, is_open, np.nan, of_magnitude)
    return Answer([y], allowance, disputed, is_in_output_type=True)


@oracle("PRelu")
def prelu(call: Call) -> Answer:
    if _is_integer(call):
        return Answer([_whole(call)])
    x, slope = call.inputs
    return Answer([np.where(x < 0, slope * x, x)], ROUNDED)


@oracle("BitShift")
def bit_shift(call: Call) -> Answer:
    x, amount = call.inputs
    is_left, bits = call.attribute("direction") == "LEFT", dtypes.BY_NAME[call.dtype].bits
    is_beyond = (amount < 0) | (amount >= bits)
    if call.version < 28 and is_beyond.any():
        raise Undefined("this version does not define a shift by the whole width")
    within = np.where(is_beyond, 0, amount).astype(x.dtype)
    if not is_left:
        return Answer([np.where(is_beyond, x >> (bits - 1) >> 1, x >> within)])
    loses_bits = (x << within >> within != x) & (call.version < 28)
    disputed = left_open("this version does not say what becomes of bits that leave", loses_bits)
    return Answer([np.where(is_beyond, 0, x << within)], EXACT, disputed)


@oracle("Max", "Min")
def extremum(call: Call) -> Answer:
    choose, of_numbers = (np.maximum, np.fmax) if call.schema.name == "Max" else (np.minimum, np.fmin)
    y = functools.reduce(choose, call.inputs)
    return Answer([y], EXACT, open_nan(y, functools.reduce(of_numbers, call.inputs)))


@oracle("Sum", "Mean")
def total(call: Call) -> Answer:
    terms = call.inputs
    divisor = len(terms) if call.schema.name == "Mean" else 1
    magnitude = sum(np.abs(term) for term in terms)
    y, highest = np.asarray(sum(terms) / divisor), limits(call.dtype)[1]
    above, below = (sum(np.maximum(sign * term, 0) for term in terms) > highest for sign in (1, -1))
    disputed = overflowing(y, above & np.isfinite(y), below & np.isfinite(y))
    return Answer([y], accumulated(magnitude / divisor, len(terms)), disputed)


@oracle("Where")
def where(call: Call) -> Answer:
    return Answer([np.where(*call.typed)])


@oracle("Clip")
def clip(call: Call) -> Answer:
    x, (lowest, highest) = call.input(0), limits(call.dtype)
    low, high = call.input(1, call.attribute("min", lowest)), call.input(2, call.attribute("max", highest))
    y = np.minimum(high, np.maximum(x, low))
    if call.version < 13 and np.any(low > high):
        lower_wins = np.maximum(low, np.minimum(x, high))
        in_turn = np.where(x < low, low, np.minimum(x, high))
        upper_first = np.where(x > high, high, np.maximum(x, low))
        reason = "this version does not say which bound wins"
        return Answer([y], EXACT, one_of(reason, lambda: [lower_wins, in_turn, upper_first]))
    return Answer([y], EXACT, open_nan(y, low, high))
