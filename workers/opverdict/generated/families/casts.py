"""Oracles of Cast, CastLike and BitCast."""

import re

import numpy as np

from opverdict.core import dtypes
from opverdict.core.values import numpy_dtype
from opverdict.generated.accuracy import EXACT, Allowance
from opverdict.generated.disputes import Dispute, each_of, one_of
from opverdict.generated.numbers import Array, Undefined, dtype_of, exact, kind_of, limits, rounded
from opverdict.generated.oracles import Answer, Call, oracle

POWERS_OF_TWO = "float8_e8m0fnu"
_REAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf|nan", re.IGNORECASE)
_WHOLE = re.compile(r"[+-]?\d+")
_RANGES_DEFINED = 13  # the first version that says what becomes of values out of range


@oracle("Cast", "CastLike")
def cast(call: Call) -> Answer:
    is_like = call.schema.name == "CastLike"
    target = dtype_of(call.typed[1]) if is_like else dtypes.BY_ONNX_TYPE[call.attribute("to")].name
    if target == call.dtype and dtypes.BY_NAME[target].bits != 8:
        return Answer([call.typed[0]])
    x = _parsed(call.input(0), target) if call.dtype == "string" else call.input(0)
    if kind_of(call.dtype) == "int" and not dtypes.BY_NAME[call.dtype].in_numpy:
        x = x.astype(np.int8)
    if target == "string":
        raise Undefined("the spec fixes no spelling of numbers")
    if target == "bool":
        return Answer([x != 0])
    if kind_of(target) == "int":
        return _to_integer(call, x, target)
    x = x.astype(np.float64)
    if target == POWERS_OF_TWO:
        return _to_power_of_two(call, x)
    bits = dtypes.BY_NAME[target].bits
    return (_to_float if bits > 8 else _to_float8 if bits == 8 else _to_narrower_float)(call, x, target)


def _parsed(x: Array, target: str) -> Array:
    is_real = kind_of(target) == "float"
    texts = [each.decode() if isinstance(each, bytes) else each for each in x.reshape(-1).tolist()]
    if target == "bool" or not all((_REAL if is_real else _WHOLE).fullmatch(text) for text in texts):
        raise Undefined("not a number that the spec reads")
    if is_real:
        return np.array([float(text) for text in texts]).reshape(x.shape)
    return rounded([int(text) for text in texts], target).reshape(x.shape)


def _to_integer(call: Call, x: Array, target: str) -> Answer:
    if x.dtype.kind == "f":
        ways = np.rint(x), np.trunc(x + np.copysign(0.5, x)), np.floor(x)
        reason = "the spec does not say whether a fraction is cut or rounded"
        disputed = one_of(reason, lambda: (np.clip(each, *limits(target)) for each in ways))
        return Answer(
            [rounded(np.trunc(x), target)], EXACT, disputed if np.any(np.trunc(x) != ways[0]) else None
        )
    lowest, highest = limits(target)
    items = [int(item) for item in x.reshape(-1).tolist()]
    wrapped = [(item - lowest) % (highest - lowest + 1) + lowest for item in items]
    disputed_range = _out_of_range(call, exact(x), target) if wrapped != items else None
    return Answer([rounded(wrapped, target).reshape(x.shape)], EXACT, disputed_range)


def _out_of_range(call: Call, x: Array, target: str) -> Dispute | None:
    """What is wrapped or made infinite from version 13 on may saturate before."""
    if call.version >= _RANGES_DEFINED:
        return None
    saturated = np.where(np.abs(x) == np.inf, x, np.clip(x, *limits(target)))
    return one_of("this version has no rule for values out of range", lambda: [saturated])


def _to_float(call: Call, x: Array, target: str) -> Answer:
    y = rounded(x, target)
    wide = y.astype(np.float64)
    # The spec names no rounding mode for these types, so either neighbour is right.
    is_inexact = np.any(
        np.isfinite(wide) & ((wide != x) | (np.abs(x) > 2**53) & (kind_of(call.dtype) == "int"))
    )
    allowance = Allowance(relative_steps=1.01) if is_inexact else EXACT
    return Answer(
        [y], allowance, _out_of_range(call, x, target) if np.any(np.isinf(wide) & np.isfinite(x)) else None
    )


def _to_float8(call: Call, x: Array, target: str) -> Answer:
    if not call.attribute("saturate"):
        return Answer([rounded(x, target)])
    saturated = np.clip(x, *limits(target))
    if not target.endswith("fnuz") or call.version >= 24:
        return Answer([rounded(saturated, target)])
    y, reason = (
        np.where(np.isinf(x), np.nan, saturated),
        "version 24 corrects the table that makes infinity NaN",
    )
    return Answer([rounded(y, target)], EXACT, each_of(reason, y, np.isinf(x), saturated))


def _to_narrower_float(call: Call, x: Array, target: str) -> Answer:
    if not np.all(np.abs(x) <= limits(target)[1]):
        raise Undefined("the type has neither NaN nor the infinity that the spec asks for")
    y = rounded(x, target)
    every = np.arange(2 ** dtypes.BY_NAME[target].bits, dtype=np.uint8).view(numpy_dtype(target))
    ordered, wide = np.sort(every.astype(np.float64)), y.astype(np.float64)
    neighbours = ordered[np.searchsorted(ordered, x, "right") - 1], ordered[np.searchsorted(ordered, x)]
    return Answer(
        [y], EXACT, each_of(f"{call.schema.name} names no rounding mode for it", wide, wide != x, *neighbours)
    )


def _to_power_of_two(call: Call, x: Array) -> Answer:
    mode, saturates, (lowest, highest) = (
        call.attribute("round_mode"),
        call.attribute("saturate"),
        limits(POWERS_OF_TWO),
    )
    is_outside = (x < lowest) | (x > highest)
    is_tabled = (mode, bool(saturates)) in (("up", True), ("nearest", False))
    if np.any(x <= 0) or (is_outside.any() and not is_tabled):
        raise Undefined("the spec's table has no answer that the type can hold")
    fraction, exponent = np.frexp(np.clip(x, lowest, highest))
    goes_up = {"up": fraction > 0.5, "down": False, "nearest": fraction >= 0.75}[mode]
    y = np.where(np.isnan(x) | is_outside & (not saturates), np.nan, np.ldexp(0.5, exponent + goes_up))
    return Answer([y.astype(numpy_dtype(POWERS_OF_TWO))])


@oracle("BitCast")
def bit_cast(call: Call) -> Answer:
    target = dtypes.BY_ONNX_TYPE[call.attribute("to")]
    x = np.asarray(call.typed[0])
    if target.bits < 8:
        x = np.asarray(x.view(np.uint8) & (2**target.bits - 1))
    if target.name == "bool" and np.any(x.view(np.uint8) > 1):
        raise Undefined("not the bits of a bool")
    return Answer([x.view(numpy_dtype(target.name))])
