"""What QuantizeLinear and DequantizeLinear compute."""

import ml_dtypes
import numpy as np

from opverdict.core import dtypes
from opverdict.core.values import numpy_dtype
from opverdict.generated.accuracy import ROUNDED
from opverdict.generated.disputes import OVERFLOW, each_of, one_of
from opverdict.generated.numbers import Array, Undefined, dtype_of, kind_of, limits, rounded, side_of_tie
from opverdict.generated.oracles import Answer, Call, oracle

_NAMES = {dtype.onnx_type: name for name, dtype in dtypes.BY_NAME.items()}
_DIVISION_STEPS = 2  # a reciprocal and a product, of operands that may have been rounded first


def slack(dtype: str) -> float:
    """The relative error of a quotient in this type."""
    coarse = dtype if dtype in ("float16", "bfloat16") else "float32"
    return _DIVISION_STEPS * float(ml_dtypes.finfo(numpy_dtype(coarse)).eps)


def quantised(
    quotient: Array, doubt: Array | float, zero: Array, target: str, saturate: bool = True
) -> Array:
    """Raises NearTie if moving the quotient by the relative error `doubt` changes the result."""
    low, high = (_nearest(quotient * (1 + side * doubt), zero, target, saturate) for side in (-1, 1))
    if not np.array_equal(low.astype(np.float64), high.astype(np.float64), equal_nan=True):
        side = side_of_tie("a quotient lies so near a tie that the rounding of the arithmetic decides")
        return _nearest(quotient * (1 + side * doubt), zero, target, saturate)
    return low


def _nearest(quotient: Array, zero: Array, target: str, saturate: bool) -> Array:
    lowest, highest = limits(target)
    is_float8 = target.startswith("float8")
    if not is_float8 and np.isnan(quotient).any():
        raise Undefined(f"{target} has no NaN")
    if kind_of(target) == "int":
        whole = np.clip(np.rint(quotient) + zero, lowest, highest)
        return np.asarray(whole).astype(np.int64).astype(numpy_dtype(target))
    if saturate and target.endswith("fnuz") and np.isinf(quotient).any():
        raise Undefined("the spec's tables have differed on whether infinity saturates in this type")
    shifted = quotient + zero
    return rounded(np.clip(shifted, lowest, highest) if saturate or not is_float8 else shifted, target)


def _spread(call: Call, position: int) -> Array:
    """A scale or a zero point, in a shape that broadcasts to the input's."""
    shape, axis = call.typed[0].shape, call.attribute("axis", 1)
    given: Array = call.input(position, np.array(0)).astype(np.float64)
    if given.size == 1:
        return given.reshape(())
    if block := call.attribute("block_size"):
        return np.asarray(np.take(given, np.arange(shape[axis]) // block, axis=axis))
    return given.reshape([given.size if at == axis % len(shape) else 1 for at in range(len(shape))])


@oracle("QuantizeLinear")
def quantize_linear(call: Call) -> Answer:
    x, scale, zero = call.input(0).astype(np.float64), _spread(call, 1), _spread(call, 2)
    if not scale.all():
        raise Undefined("division by zero")
    asked = call.attribute("output_dtype")
    target = _NAMES[asked] if asked else "uint8" if call.input(2) is None else dtype_of(call.typed[2])
    precision = (
        _NAMES[call.attribute("precision")] if call.attribute("precision") else dtype_of(call.typed[1])
    )
    quotient = np.asarray(x / scale)
    if precision == "int32" and (quotient % 1).any():
        raise Undefined("the spec does not say whether a division of integers truncates")
    precision = precision if precision in ("float16", "bfloat16") else "float32"
    is_exact = np.ones(x.shape, dtype=bool)
    for operand in (x, scale, quotient):
        is_exact &= rounded(operand, precision).astype(np.float64) == operand
    doubt = np.where(is_exact, 0.0, slack(precision))
    y = quantised(quotient, doubt, zero, target, bool(call.attribute("saturate", 1)))
    if kind_of(target) == "float" and zero.any():
        saturate = bool(call.attribute("saturate", 1))
        early = np.rint(quotient), _nearest(quotient, zero * 0, target, saturate).astype(np.float64)
        reason = "the spec does not say how a float quotient is rounded before the shift"
        return Answer(
            [y], disputed=one_of(reason, lambda: (_nearest(each, zero, target, saturate) for each in early))
        )
    return Answer([y])


@oracle("DequantizeLinear")
def dequantize_linear(call: Call) -> Answer:
    asked = call.attribute("output_dtype")
    target = _NAMES[asked] if asked else dtype_of(call.typed[1])
    steps = call.input(0).astype(np.float64) - _spread(call, 2)
    y, overflows = steps * _spread(call, 1), np.isfinite(steps) & (np.abs(steps) > limits(target)[1])
    disputed = each_of(OVERFLOW, y, overflows, y * np.inf)
    return Answer([rounded(y, target)], ROUNDED, disputed, is_in_output_type=True)
