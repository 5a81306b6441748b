"""Mixtures of experts.

The docs leave the routing to the papers that they cite: `router_probs` holds logits, and an expert's share is
their softmax. Without `normalize_routing_weights`, the shares of the chosen experts add up to less than 1.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opverdict.generated.accuracy import ROUNDED, Allowance, by_row, largest
from opverdict.generated.disputes import OVERFLOW, Alternative, Dispute
from opverdict.generated.families import unary
from opverdict.generated.families.contrib.block_products import INT8_LEVEL, coarsening, dequantised, product
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.families.contrib.weights import unpacked
from opverdict.generated.numbers import Array, Undefined, limits
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.redefinitions import is_before

_ATTRIBUTES = """
    activation_alpha activation_beta activation_type k normalize_routing_weights swiglu_fusion swiglu_limit
    swiglu_limit_after_activation use_sparse_mixer
"""
_OF_QUANTISED = """
    accuracy_level block_size expert_weight_bits fc1_expert_weight_bits fc2_expert_weight_bits
    fc3_expert_weight_bits quant_type weights_prepacked
"""
_STEEPEST = 1.13  # of the slopes of Gelu and Swish
_NEAREST_LOGITS = 2.0**-20  # that a softmax in float32 still tells apart
_OWN_LAYOUT = "unless weights_prepacked is 0, each provider may have its own layout of the weights"


class Bounded(NamedTuple):
    value: Array
    error: Array  # in steps of the dtype, and on a second sheet what int8 activations add


@dataclass(frozen=True)
class Projection:
    w: Array
    bias: Array | float
    int8_block: int  # if its input may be quantised

    def __call__(self, call: Call, x: Bounded) -> Bounded:
        a, w = x.value, self.w
        magnitude = product(call, np.abs(a), np.abs(w)) + np.abs(self.bias)
        error = np.sqrt(product(call, x.error**2, w * w))  # those of its inputs are independent
        error[0] += magnitude * (1 + math.sqrt(a.shape[-1]) / 2)
        if self.int8_block:
            error[1] = np.hypot(error[1], coarsening(call, a, w, INT8_LEVEL, self.int8_block))
        return Bounded(product(call, a, w) + self.bias, error)


def _bits(call: Call, number: int) -> Any:
    return call.attribute(f"fc{number}_expert_weight_bits", call.attribute("expert_weight_bits"))


def _projection(call: Call, number: int, expert: int) -> Projection | None:
    """FC1, FC2 or FC3."""
    parts = {
        each.name.removeprefix(f"fc{number}_"): value[expert].astype(np.float64, copy=False)
        if value.dtype != np.uint8
        else value[expert]
        for each, value in zip(call.schema.inputs, call.typed, strict=False)
        if each.name.startswith(f"fc{number}_") and value is not None
    }
    if (w := parts.pop("experts_weights", None)) is None:
        return None
    bias, block, int8_block = parts.pop("experts_bias", 0.0), call.attribute("block_size", 0), 0
    if call.attribute("quant_type") == "int":
        bits = _bits(call, number)
        codes, scales = unpacked(w, bits), parts.pop("scales").reshape(len(w), -1)
        zeros: Array | int = 2 ** (bits - 1)
        if (packed := parts.pop("zero_points", None)) is not None:
            zeros = unpacked(packed, bits) if packed.ndim > 1 else unpacked(packed, bits, len(w))[:, None]
        if block <= 0 and scales.shape[1] > 1:
            raise NotImplementedError("the scales are for blocks, but no block_size is given")
        span = block if scales.shape[1] > 1 else codes.shape[1]
        w = dequantised(codes, zeros, scales, np.arange(codes.shape[1]) // span)
        if call.attribute("accuracy_level") == INT8_LEVEL or (bits in (2, 8) and block > 0):
            int8_block = span
    elif call.attribute("quant_type") == "fp8" and block > 0:
        w = w * parts.pop("scales")[np.ix_(*(np.arange(size) // block for size in w.shape))]
    elif call.attribute("quant_type") == "fp8":
        w = w * parts.pop("global_scale")
    elif call.attribute("quant_type"):
        raise NotImplementedError(f"the docs give no one layout of {call.attribute('quant_type')} weights")
    if parts:
        raise NotImplementedError(f"the oracle of {call.operator} does not model fc{number}_{min(parts)}")
    return Projection(w, bias, int8_block)


def _activated(call: Call, g: Array, gelu: str) -> tuple[Array, Array | float]:
    """With a bound on its slope."""
    kind, limit = call.attribute("activation_type"), call.attribute("swiglu_limit", math.inf)
    match kind:
        case "identity":
            return g, 1
        case "relu":
            return np.maximum(g, 0), 1
        case "relu2":
            return np.maximum(g, 0) ** 2, 2 * np.abs(g)
        case "gelu" | "geglu":
            form = {"approximate": "tanh" if kind == "geglu" else gelu}
            return unary.gelu(replace(call, typed=[g], attributes=form)).outputs[0], _STEEPEST
        case "silu":
            return g / (1 + np.exp(-g)), _STEEPEST
        case "swiglu":
            g = g if call.attribute("swiglu_limit_after_activation") else np.minimum(g, limit)
            y = g / (1 + np.exp(-call.attribute("activation_alpha") * g))
            return np.minimum(y, limit) if call.attribute("swiglu_limit_after_activation") else y, _STEEPEST
    raise NotImplementedError(f"the oracle of {call.operator} does not model {kind}")


def _hidden(call: Call, x: Bounded, expert: int, gelu: str) -> Bounded:
    first, third = _projection(call, 1, expert), _projection(call, 3, expert)
    assert first
    kind, fusion = call.attribute("activation_type"), call.attribute("swiglu_fusion")
    gate, linear = first(call, x), third(call, x) if third else None
    if kind in ("swiglu", "geglu") and fusion in (1, 2) and not third:
        half = len(first.w) // 2
        halves = (
            (np.s_[..., ::2], np.s_[..., 1::2]) if fusion == 1 else (np.s_[..., :half], np.s_[..., half:])
        )
        gate, linear = (Bounded(gate.value[each], gate.error[each]) for each in halves)
    elif kind == "geglu" or (kind == "swiglu" and (fusion or not third)):
        raise NotImplementedError("swiglu_fusion does not fit the weights that are given")
    y, slope = _activated(call, gate.value, gelu)
    error = gate.error * slope
    error[0] += np.abs(y)
    if linear is None:
        return Bounded(y, error)
    factor = linear.value
    if kind == "swiglu":
        limit = call.attribute("swiglu_limit", math.inf)
        factor = np.clip(factor, -limit, limit) + call.attribute("activation_beta")
    return Bounded(y * factor, np.hypot(error * factor, linear.error * y))


def _routes(call: Call) -> tuple[Array, Array, Array]:
    """Each token's experts, their shares, and whether another expert ties with the last of them."""
    logits, k = call.input(1), call.attribute("k")
    order = np.argsort(-logits, axis=1, kind="stable")
    ranked = np.take_along_axis(logits, order[:, : k + 1], axis=1)
    is_tied = (ranked[:, k - 1 : k] - ranked[:, k:] <= _NEAREST_LOGITS).any(axis=1)
    powers = np.exp(logits - ranked[:, :1])
    shares = np.take_along_axis(
        call.input(14, powers / powers.sum(axis=1, keepdims=True)), order[:, :k], axis=1
    )
    if call.attribute("normalize_routing_weights"):
        shares = shares / shares.sum(axis=1, keepdims=True)
    return order[:, :k], shares, is_tied


def _mixed(call: Call, gelu: str) -> tuple[Bounded, Array]:
    """With the tokens for which a value on the way leaves the dtype's range."""
    x = call.input(0).reshape(-1, call.typed[0].shape[-1])
    (chosen, shares, _), total = _routes(call), Bounded(np.zeros_like(x), np.zeros((2, *x.shape)))
    overflows = np.zeros(len(x), bool)
    for expert in np.unique(chosen).tolist():
        tokens, ranks = np.nonzero(chosen == expert)
        share, second = shares[tokens, ranks, None], _projection(call, 2, expert)
        assert second
        hidden = _hidden(call, Bounded(x[tokens], np.zeros((2, len(tokens), x.shape[1]))), expert, gelu)
        y = second(call, hidden)
        total.value[tokens] += share * y.value
        total.error[:, tokens] = np.hypot(total.error[:, tokens], share * y.error)
        for each in (hidden.value, y.value):
            overflows[tokens] |= (np.isfinite(each) & (np.abs(each) > limits(call.dtype)[1])).any(axis=1)
    return total, overflows


@modelling("MoE", 8, _ATTRIBUTES)
@modelling("QMoE", 17, _ATTRIBUTES + _OF_QUANTISED)
def mixture_of_experts(call: Call) -> Answer:
    if call.attribute("use_sparse_mixer"):
        raise NotImplementedError("the docs do not define the sparse mixer")
    if is_before("1.23.0", "the weights' last two axes were the other way round"):
        raise Undefined("the weights have the wrong shape")
    is_integer = call.attribute("quant_type") == "int"
    if is_integer and call.attribute("weights_prepacked") == 1:
        raise NotImplementedError("the weights are in a provider's own layout")
    shape, ((y, error), overflows), is_tied = call.typed[0].shape, _mixed(call, "tanh"), _routes(call)[2]
    has_own_layout = is_integer and call.attribute("weights_prepacked") != 0
    is_gelu = call.attribute("activation_type") == "gelu"
    # The docs give 8-bit blocks int8 activations at every level, and are silent about 2-bit ones.
    is_lossy = call.attribute("accuracy_level") == INT8_LEVEL or 8 in map(partial(_bits, call), (1, 2, 3))
    rounding, lost = by_row(*error.reshape(2, *shape))
    permitted, doubted = (lost, 0 * lost) if is_lossy else (0 * lost, lost)
    doubts = {
        _OWN_LAYOUT: has_own_layout,
        "the docs do not say which of two experts with equal scores is taken": is_tied.any(),
        OVERFLOW: overflows.any(),
        "the docs do not say how accurate the products of 2-bit blocks are": doubted.any(),
        "the docs do not say whether gelu is the exact one": is_gelu,
    }
    is_open = {0: (is_tied | overflows | has_own_layout).reshape(*shape[:-1], 1)}

    def alternatives() -> list[Alternative]:
        answers = [y, _mixed(call, "none")[0].value] if is_gelu else [y]
        return [
            Alternative([[each]], is_open, {0: (each - doubted, each + doubted)} if doubted.any() else {})
            for each in np.reshape(answers, (len(answers), *shape))
        ]

    allowance = ROUNDED + Allowance(absolute_steps=largest(rounding), fixed=largest(permitted))
    allowance += Allowance(relative_approximations=1)  # the softmax
    disputed = next((Dispute(reason, alternatives) for reason, holds in doubts.items() if holds), None)
    return Answer(
        [y.reshape(shape)], allowance, disputed, is_in_output_type=True, rows=by_row(rounding, permitted)
    )
