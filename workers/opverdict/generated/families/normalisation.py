"""What the normalising operators compute."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx

from opverdict.generated.accuracy import ROUNDED, Allowance, accumulated, approximated, largest
from opverdict.generated.disputes import OVERFLOW, Alternative, Dispute, each_of
from opverdict.generated.families.reductions import reduced_axes
from opverdict.generated.numbers import Array, Undefined, limits, rounded
from opverdict.generated.oracles import Answer, Call, oracle

_STASHES = {
    onnx.TensorProto.FLOAT: "float32",
    onnx.TensorProto.DOUBLE: "float64",
    onnx.TensorProto.FLOAT16: "float16",
    onnx.TensorProto.BFLOAT16: "bfloat16",
}
_CANCELLATION = "this version takes the variance as E[x²] - E[x]², which cancels here"
_MILD_CANCELLATION = 100  # the squared mean over the variance, up to which the allowance covers that formula


@dataclass(frozen=True)
class Moments:
    x: Array
    mean: Array
    variance: Array

    @classmethod
    def over(cls, x: Array, axes: Sequence[int], is_centred: bool = True) -> "Moments":
        if not math.prod(x.shape[axis] for axis in axes):
            raise Undefined("the mean of nothing")
        mean = x.mean(tuple(axes), keepdims=True) if is_centred else np.zeros(())
        return cls(x, mean, np.square(x - mean).mean(tuple(axes), keepdims=True))

    @property
    def terms(self) -> int:
        return self.x.size // max(1, self.variance.size)

    def normalised(
        self,
        deviation: Array,
        scale: Array | float = 1,
        bias: Array | float = 0,
        *,
        computed_in: str,
        is_two_pass: bool = False,
    ) -> Answer:
        gain = scale / deviation
        scaled = (self.x - self.mean) * gain
        # Kernels fold the mean into the bias, so the error follows the size of x and not of x - mean.
        size = largest((np.abs(self.x) + np.abs(self.mean)) * np.abs(gain) + np.abs(bias))
        # In a long running sum of squares the roundings can lean one way.
        steps = size * (2 + math.sqrt(self.terms) / 4 + self.terms // 256)
        if not is_two_pass:
            steps += largest(np.minimum(np.square(self.mean / deviation), _MILD_CANCELLATION) * scaled)
        y, highest = scaled + bias, limits(computed_in)[1]
        # An infinite variance leaves the bias, and one that is a difference of infinities NaN.
        overflows = ((self.variance + np.square(self.mean)) * self.terms > highest) & np.isfinite(y)
        of_infinities = np.where(np.square(self.mean) * self.terms > highest, np.nan, y)
        disputed = each_of(OVERFLOW, y, overflows, bias, of_infinities)
        return Answer([y], ROUNDED + Allowance(absolute_steps=steps), disputed)

    def cancelled(self, dtype: str) -> Dispute | None:
        """What (x - mean) / sqrt(E[x²] - E[x]²) can be: anything, where the difference may be negative."""
        if largest(np.square(self.mean) / self.variance) <= _MILD_CANCELLATION:
            return None
        error = accumulated(np.square(self.mean) + self.variance, self.terms).tolerance([dtype]).atol
        ends = [(self.x - self.mean) / np.sqrt(self.variance + side * error) for side in (-1, 1)]
        by_formula = Alternative(
            open={0: self.variance <= error}, bounds={0: (np.fmin(*ends), np.fmax(*ends))}
        )
        return Dispute(_CANCELLATION, lambda: [by_formula])


def _deviation(call: Call, moments: Moments) -> Array:
    return np.asarray(np.sqrt(moments.variance + call.attribute("epsilon")))


def _by_channel(parameter: Array, rank: int) -> Array:
    return parameter.reshape(parameter.shape + (1,) * (rank - 1 - parameter.ndim))


def _stash(call: Call) -> str:
    if call.attribute("stash_type") not in _STASHES:
        raise Undefined("the stash type is no float")
    return _STASHES[call.attribute("stash_type")]


def _stashed(call: Call, answer: Answer) -> Answer:
    return replace(answer, allowance=answer.allowance + Allowance(at_best=_stash(call)))


def _at_least_float32(dtype: str) -> str:
    return "float64" if dtype == "float64" else "float32"


@oracle("BatchNormalization")
def batch_normalisation(call: Call) -> Answer:
    x = call.input(0)
    scale, bias, mean, variance = (_by_channel(each, x.ndim) for each in call.inputs[1:])
    if not call.attribute("training_mode"):
        if call.output_count > 1:
            raise Undefined("before version 14 the spec has no formulas for training")
        gain = scale / np.sqrt(variance + call.attribute("epsilon"))
        size = (np.abs(x) + np.abs(mean)) * np.abs(gain) + np.abs(bias)
        return Answer([(x - mean) * gain + bias], accumulated(size, 4))
    moments = Moments.over(x, [axis for axis in range(x.ndim) if axis != 1])
    computed_in = _at_least_float32(call.dtype) if call.version >= 15 else call.dtype
    answer = moments.normalised(_deviation(call, moments), scale, bias, computed_in=computed_in)
    momentum = call.attribute("momentum")
    running = [
        old.ravel() * momentum + new.ravel() * (1 - momentum)
        for old, new in ((mean, moments.mean), (variance, moments.variance))
    ]
    allowance = answer.allowance + Allowance(relative_steps=math.sqrt(moments.terms) / 2)
    return Answer([*answer.outputs, *running], allowance, answer.disputed)


@oracle("InstanceNormalization")
def instance_normalisation(call: Call) -> Answer:
    x = call.input(0)
    scale, bias = (_by_channel(each, x.ndim) for each in call.inputs[1:])
    moments = Moments.over(x, range(2, x.ndim))
    return moments.normalised(_deviation(call, moments), scale, bias, computed_in=call.dtype)


@oracle("GroupNormalization")
def group_normalisation(call: Call) -> Answer:
    x, groups = call.input(0), call.attribute("num_groups")
    if call.version < 21:
        raise Undefined("this version is deprecated")
    grouped = x.reshape(len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:]))
    scale, bias = (each.reshape(groups, -1, 1) for each in call.inputs[1:])
    moments = Moments.over(grouped, (2, 3))
    answer = moments.normalised(_deviation(call, moments), scale, bias, computed_in=_stash(call))
    disputed = answer.disputed and answer.disputed.mapped(lambda y: y.reshape(x.shape))
    return _stashed(call, replace(answer, outputs=[answer.outputs[0].reshape(x.shape)], disputed=disputed))


@oracle("LayerNormalization", "RMSNormalization")
def layer_normalisation(call: Call) -> Answer:
    x, stash = call.input(0), _stash(call)
    axes = range(call.attribute("axis") % x.ndim, x.ndim)
    moments = Moments.over(x, axes, is_centred=call.schema.name == "LayerNormalization")
    deviation = _deviation(call, moments)
    answer = moments.normalised(deviation, call.input(1), call.input(2, 0), computed_in=stash)
    outputs = [*answer.outputs, rounded(moments.mean, stash), rounded(1 / deviation, stash)]
    return _stashed(call, replace(answer, outputs=outputs))


@oracle("MeanVarianceNormalization")
def mean_variance_normalisation(call: Call) -> Answer:
    x, is_stable = call.input(0), call.version >= 29
    moments = Moments.over(x, reduced_axes(call.attribute("axes"), x.ndim))
    # Version 9 has no epsilon in its formula, and 1e-9 is zero in float16.
    if not moments.variance.all() and not is_stable and (call.version < 13 or call.dtype == "float16"):
        raise Undefined("zero is divided by zero")
    deviation = np.sqrt(moments.variance) + call.attribute("epsilon", 1e-9)
    computed_in = _at_least_float32(call.dtype) if is_stable else call.dtype
    answer = moments.normalised(deviation, computed_in=computed_in, is_two_pass=is_stable)
    cancelled = moments.cancelled(call.dtype) if call.version == 13 else None
    return replace(answer, disputed=answer.disputed or cancelled)


@oracle("LpNormalization")
def lp_normalisation(call: Call) -> Answer:
    x, axis, p = call.input(0), call.attribute("axis"), call.attribute("p")
    powers = (np.abs(x) ** p).sum(axis, keepdims=True)
    y = np.where(powers == 0, 0, x / powers ** (1 / p))
    allowance = ROUNDED + Allowance(relative_steps=2 + math.sqrt(x.shape[axis]) / 2)
    return Answer(
        [y], allowance, each_of(OVERFLOW, y, np.isfinite(powers) & (powers > limits(call.dtype)[1]), 0)
    )


@oracle("LRN")
def local_response_normalisation(call: Call) -> Answer:
    x = call.input(0)
    size, alpha, beta, bias = map(call.attribute, ("size", "alpha", "beta", "bias"))
    squares, sums = x * x, np.zeros_like(x)
    for channel in range(x.shape[1]):
        sums[:, channel] = squares[:, max(0, channel - (size - 1) // 2) : channel + size // 2 + 1].sum(axis=1)
    allowance = approximated() + Allowance(relative_steps=2 + abs(beta) * math.sqrt(size))
    y, overflows = (
        x / (bias + alpha / size * sums) ** beta,
        np.isfinite(sums) & (sums > limits(call.dtype)[1]),
    )
    return Answer([y], allowance, each_of(OVERFLOW, y, overflows, x / np.inf**beta))
