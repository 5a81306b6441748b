"""Products with a weight that is quantised in blocks."""

import math
from dataclasses import replace

import numpy as np

from opverdict.generated.accuracy import Allowance, by_row, largest
from opverdict.generated.disputes import left_open
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.families.contrib.weights import unpacked
from opverdict.generated.families.matrix_products import summed_products
from opverdict.generated.numbers import Array, Undefined, limits, rounded, widened
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.redefinitions import is_before

INT8_LEVEL = 4
_DOWNCASTS = {2: ("float16", 2.0**-10), 3: ("bfloat16", 2.0**-7)}  # by accuracy level, with their steps
_DEVIATIONS = 6  # of a sum of independent roundings; a model's output has millions of them
_UNFIT = "the accuracy level lets A pass through a type that cannot hold it"

# The values of bitsandbytes' codes, by quant_type. FP4 has a sign bit, and NF4's are quantiles of a normal.
_FP4 = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
_NF4_BELOW = [1.0, 0.6961928010, 0.5250730515, 0.3949174881, 0.2844413817, 0.1847734302, 0.0910500363]
_NF4_ABOVE = [
    0.0795802996,
    0.1609302014,
    0.2461123019,
    0.3379152417,
    0.4407098293,
    0.5626170039,
    0.7229568362,
]
_CODE_BOOKS = {0: np.concatenate([_FP4, -_FP4]), 1: np.array([*np.negative(_NF4_BELOW), 0, *_NF4_ABOVE, 1])}


def product(call: Call, a: Array, w: Array) -> Array:
    """`w` has a row for each feature of the output."""
    return np.asarray(a @ w.T if call.may_use_blas else np.einsum("...k,nk->...n", a, w))


def rounding_steps(a: Array, level: int, block: int) -> Array:
    """Between the values that the accuracy level lets each element of A be rounded to."""
    if level != INT8_LEVEL or not a.size:
        return np.abs(a) * (_DOWNCASTS[level][1] if level in _DOWNCASTS else 0)
    peaks = np.maximum.reduceat(np.abs(a), range(0, a.shape[-1], block), axis=-1)
    return np.asarray(np.repeat(peaks / 127, block, axis=-1)[..., : a.shape[-1]])


def coarsening(call: Call, a: Array, w: Array, level: int, block: int) -> Array:
    """How far each element of the product may move if A is first rounded as the accuracy level permits."""
    steps = rounding_steps(a, level, block)
    if level == INT8_LEVEL:
        usual = np.rint(a / np.where(steps, steps, 1)) * steps
    elif level in _DOWNCASTS:
        usual = widened(rounded(a, _DOWNCASTS[level][0]))
    else:
        return np.zeros(())
    roundings = 2 if level in _DOWNCASTS else 1  # a product in a float type rounds the weight too
    independent = _DEVIATIONS * np.sqrt(roundings * product(call, steps * steps, w * w) / 12)
    worst = roundings * product(call, steps / 2, np.abs(w))
    # Equal values round the same way, and then the errors add up.
    return np.asarray(np.maximum(np.minimum(independent, worst), np.abs(product(call, usual - a, w))))


def dequantised(codes: Array, zeros: Array | int, scales: Array, groups: Array) -> Array:
    """`groups` says which zero point and scale of a row each of its codes has."""
    w = codes.astype(np.float64)
    w -= zeros if isinstance(zeros, int) else zeros.take(groups, axis=-1)
    w *= scales.take(groups, axis=-1)
    return w


def _multiplied(call: Call, a: Array, w: Array, bias: Array | float = 0, lost: Array | float = 0) -> Answer:
    """`lost` is what each element may lose beyond the rounding of its sum."""
    magnitude = product(call, np.abs(a), np.abs(w)) + np.abs(bias)
    answer = summed_products(product(call, a, w) + bias, magnitude, a.shape[-1] + 2, call.dtype)
    allowance = answer.allowance + Allowance(fixed=largest(lost))
    return replace(answer, allowance=allowance, rows=by_row(magnitude, lost))


@modelling("MatMulNBits", 6, "K N accuracy_level bits block_size weight_prepacked")
def matmul_n_bits(call: Call) -> Answer:
    if call.attribute("weight_prepacked"):
        raise NotImplementedError("the weights are in a provider's own layout")
    if "bits" not in call.attributes and is_before("1.23.0", "bits had no default"):
        raise Undefined("an attribute is missing")
    n, block, level = map(call.attribute, ("N", "block_size", "accuracy_level"))
    a, bias = call.input(0), call.input(5, 0.0)
    if not call.typed[1].size:
        if is_before("1.32.0", "an empty B did not stand for an omitted projection"):
            raise Undefined("B has the wrong shape")
        return Answer([np.zeros((*a.shape[:-1], n)) + bias])
    w = _weight(call)
    answer = _multiplied(call, a, w, bias, coarsening(call, a, w, level, block))
    is_unfit = np.zeros(a.shape, bool)
    if level == INT8_LEVEL:
        is_unfit = ~np.isfinite(a)
    elif level in _DOWNCASTS:
        is_unfit = np.isfinite(a) & (np.abs(a) > limits(_DOWNCASTS[level][0])[1])
    disputed = left_open(_UNFIT, is_unfit.any(axis=-1, keepdims=True)) or answer.disputed
    return replace(answer, disputed=disputed)


def _weight(call: Call) -> Array:
    k, n, bits, block = map(call.attribute, ("K", "N", "bits", "block_size"))
    if bits not in (2, 4, 8):
        raise NotImplementedError(f"the docs do not say how codes of {bits} bits are packed")
    blocks, zeros = math.ceil(k / block), call.input(3)
    groups = call.input(4, np.arange(k) // block)[:k]
    if groups.min() < 0 or groups.max() >= blocks:
        raise Undefined("g_idx names a block that is not there")
    if zeros is None:
        zeros = 2 ** (bits - 1)
    elif zeros.dtype == np.uint8:
        zeros = unpacked(zeros.reshape(n, math.ceil(blocks * bits / 8)), bits)
    else:
        zeros = zeros.reshape(n, blocks)
    codes = unpacked(call.typed[1].reshape(n, blocks * block * bits // 8), bits, k)
    return dequantised(codes, zeros, call.input(2).reshape(n, blocks), groups)  # older models' are flat


@modelling("MatMulBnb4", 3, "K N block_size quant_type training_mode transB")
def matmul_bnb4(call: Call) -> Answer:
    k, n, block = map(call.attribute, ("K", "N", "block_size"))
    codes = unpacked(call.typed[1].reshape(-1, 1), 4)[:, ::-1].reshape(-1)[: n * k]  # the high bits first
    w = _CODE_BOOKS[call.attribute("quant_type")][codes] * np.repeat(call.input(2), block)[: n * k]
    return _multiplied(
        call, call.input(0), w.reshape(n, k) if call.attribute("transB") else w.reshape(n, k).T
    )
