"""What the operators compute that dequantise, do as a standard one does, and quantise again."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opverdict.generated.accuracy import accumulated
from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.families.contrib.composition import WINDOW, in_own_layout, modelling, standard
from opverdict.generated.families.quantisation import slack
from opverdict.generated.numbers import Array, NearTie, Undefined, dtype_of, limits, rounded, side_of_tie
from opverdict.generated.oracles import Answer, Call

_SPAN = 256  # kernels may fold zero points into one constant, and so round numbers of this size
_DIGITS = 9  # of a quotient, past which float64's own rounding would hide a tie


def _scalar(call: Call, position: int) -> float:
    given = call.input(position, np.array(0))
    if given.size != 1:
        raise Undefined("a scale or a zero point must be a scalar")
    return float(given.item())


def _real(call: Call, position: int) -> Array:
    """The input whose scale and zero point follow it."""
    steps = call.input(position).astype(np.float64) - _scalar(call, position + 2)
    return np.asarray(steps * _scalar(call, position + 1))


def requantised(call: Call, real: Answer, position: int, dtype: str) -> Answer:
    """By the scale at that position, and the zero point after it."""
    scale, zero = _scalar(call, position), _scalar(call, position + 1)
    if not scale:
        raise Undefined("division by zero")
    error = real.allowance.tolerance(["float32"])

    def steps(y: Array, side: int) -> Array:
        quotient = np.round(y / scale, _DIGITS)
        doubt = np.abs(quotient) * (error.rtol + slack("float32")) + error.atol / abs(scale)
        whole = np.rint(quotient + side * (doubt + _SPAN * slack("float32")))
        return rounded(np.clip(whole + zero, *limits(dtype)), dtype)

    def alternatives() -> Iterator[Alternative]:
        for each in (Alternative(), *(real.disputed.alternatives() if real.disputed else ())):
            options = [choice[0] if choice else y for choice in each.choices]
            yield Alternative([[steps(option, side)] for option in options for side in (-1, 1)], each.open)

    y, side = np.asarray(real.outputs[0]), 0
    disputed = real.disputed and replace(real.disputed, alternatives=alternatives)
    if (is_near := steps(y, -1) != steps(y, 1)).any():
        try:
            side = side_of_tie("float32 could round the result either way")
        except NearTie:
            if (np.round(y[is_near] / scale, _DIGITS) % 1 != 0.5).any():
                raise
            disputed = disputed or Dispute("the docs do not say how ties are rounded", alternatives)
    return Answer([steps(y, side)], disputed=disputed)


@modelling("QLinearAdd", 8)
def add(call: Call) -> Answer:
    reach = _SPAN * (abs(_scalar(call, 1)) + abs(_scalar(call, 4)))
    return requantised(call, Answer([_real(call, 0) + _real(call, 3)], accumulated(reach, 4)), 6, call.dtype)


@modelling("QLinearMul", 8)
def multiply(call: Call) -> Answer:
    return requantised(call, standard(call, "Mul", [_real(call, 0), _real(call, 3)]), 6, call.dtype)


@modelling("QLinearLeakyRelu", 5, "alpha")
@modelling("QLinearSigmoid", 5)
def activation(call: Call) -> Answer:
    return requantised(call, standard(call, _twin(call), [_real(call, 0)]), 3, call.dtype)


@modelling("QLinearSoftmax", 5, "axis opset")
def softmax(call: Call) -> Answer:
    real = standard(call, "Softmax", [_real(call, 0)], call.attributes["opset"], axis=call.attribute("axis"))
    return requantised(call, real, 3, call.dtype)


@modelling("QLinearReduceMean", 5, "axes keepdims")
def mean(call: Call) -> Answer:
    if not call.typed[0].size:
        raise Undefined("no integer is the mean of nothing")
    return requantised(call, standard(call, "ReduceMean", [_real(call, 0)], 13), 3, call.dtype)


@modelling("QLinearAveragePool", 5, f"{WINDOW} ceil_mode channels_last count_include_pad")
@modelling("QLinearGlobalAveragePool", 5, "channels_last")
def average_pool(call: Call) -> Answer:
    return requantised(call, in_own_layout(call, _twin(call), _real(call, 0)), 3, call.dtype)


@modelling("QLinearWhere", 9)
def where(call: Call) -> Answer:
    real = standard(call, "Where", [call.typed[0], _real(call, 1), _real(call, 4)])
    return requantised(call, real, 7, dtype_of(call.typed[1]))


@modelling("QLinearConcat", None, "axis")
def concat(call: Call) -> Answer:
    real = standard(call, "Concat", [_real(call, at) for at in range(2, len(call.typed), 3)])
    return requantised(call, real, 0, dtype_of(call.typed[1]))


def _twin(call: Call) -> str:
    return call.schema.name.removeprefix("QLinear")
