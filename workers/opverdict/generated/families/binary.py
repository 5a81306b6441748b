"""Oracles of the element-wise operators of several tensors."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opverdict.core import dtypes
from opverdict.generated.accuracy import EXACT, ROUNDED, Allowance, accumulated, approximated, largest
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
        return Answer([_whole(call)], EXACT, "this version keeps fmod=1 for floats" if is_barred else None)
    a, b = call.inputs
    if call.version >= 28:
        is_unsure = largest(a / b) > _LARGEST_SURE_QUOTIENT or np.any(
            np.isinf(a / b) & np.isfinite(a) & (b != 0)
        )
        disputed = "the spec's formula rounds so large a quotient" if is_unsure else None
        allowance = ROUNDED + Allowance(absolute_steps=largest(np.where(np.abs(a) < np.abs(b), 0, a)))
        return Answer([np.fmod(a, b) if truncates else np.mod(a, b)], allowance, disputed)
    if not truncates:
        raise Undefined("floats need fmod=1")
    is_open = call.version == 10 and not (np.all(a) and np.all(b))
    return Answer([np.fmod(a, b)], EXACT, "this version leaves zeros to the platform" if is_open else None)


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
    disputed = "the spec gives no special values of a power" if is_open.any() else None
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
    loses_bits = call.version < 28 and np.any(x << within >> within != x)
    disputed = "this version does not say what becomes of bits that leave" if loses_bits else None
    return Answer([np.where(is_beyond, 0, x << within)], EXACT, disputed)


@oracle("Max", "Min")
def extremum(call: Call) -> Answer:
    choose = np.maximum if call.schema.name == "Max" else np.minimum
    return Answer([functools.reduce(choose, call.inputs)], EXACT, open_nan(*call.inputs))


@oracle("Sum", "Mean")
def total(call: Call) -> Answer:
    terms = call.inputs
    divisor = len(terms) if call.schema.name == "Mean" else 1
    magnitude = sum(np.abs(term) for term in terms)
    disputed = "a partial sum may overflow" if largest(magnitude) > limits(call.dtype)[1] else None
    return Answer([sum(terms) / divisor], accumulated(magnitude / divisor, len(terms)), disputed)


@oracle("Where")
def where(call: Call) -> Answer:
    return Answer([np.where(*call.typed)])


@oracle("Clip")
def clip(call: Call) -> Answer:
    x, (lowest, highest) = call.input(0), limits(call.dtype)
    low, high = call.input(1, call.attribute("min", lowest)), call.input(2, call.attribute("max", highest))
    y = np.minimum(high, np.maximum(x, low))
    disputed = open_nan(y)
    if call.version < 13 and np.any(low > high):
        disputed = "this version does not say which bound wins"
    has_low = "min" in call.attributes or call.input(1) is not None
    has_high = "max" in call.attributes or call.input(2) is not None
    if (not has_low and np.any(x < low)) or (not has_high and np.any(x > high)):
        disputed = "the text bounds by the type's limits, but the function body leaves an absent bound open"
    return Answer([y], EXACT, disputed)
