"""What a node of a real model is allowed beyond a generated case."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.core.closeness import FILLS_APART, LEAST_FILL
from opverdict.cutting.pieces import Piece
from opverdict.generated.accuracy import Allowance, accumulated, approximated, largest
from opverdict.generated.evaluation import arrays_in, largest_float
from opverdict.generated.families.contrib.composition import contrib
from opverdict.generated.numbers import Array, dtype_of

# onnxruntime's operators, and the standard one whose sums are as long.
_SUMMING_ALIKE = {
    **dict.fromkeys(contrib("MatMulNBits", "MatMulBnb4", "FusedMatMul"), "MatMul"),
    **dict.fromkeys(contrib("SimplifiedLayerNormalization", "SkipLayerNormalization"), "LayerNormalization"),
    "com.microsoft.SkipSimplifiedLayerNormalization": "LayerNormalization",
    "com.microsoft.FusedConv": "Conv",
    "com.microsoft.FusedGemm": "Gemm",
}


def arrays_of(values: Mapping[str, Any]) -> list[Any]:
    return [np.asarray(each) for value in values.values() for each in arrays_in(value)]


def size_of(x: Array) -> float:
    """Its largest magnitude, but for values that only mask an element, which would excuse any error."""
    size = largest(x)
    if size < LEAST_FILL:
        return size
    is_masked = x < -LEAST_FILL
    rest = largest(x[~is_masked])
    return rest if rest and is_masked.any() and FILLS_APART * rest < -float(x[is_masked].max()) else size


def for_unknown_arithmetic(piece: Piece, outputs: Mapping[str, Any]) -> Allowance:
    """A sum along the longest axis, and a function of it."""
    terms = max((size for array in arrays_of(piece.values) for size in array.shape), default=1)
    scale = largest_float(arrays_of(outputs))
    return accumulated(scale, terms) + approximated(scale) + Allowance(at_best="float32")


def for_like_terms(allowance: Allowance, piece: Piece, outputs: Mapping[str, Any]) -> Allowance:
    """The oracles take a sum's roundings for a random walk. Equal terms, as in a flat part of an image, round
    the same way, so their error grows with their number and not with its root.

    In 16 bits that bound would pass any answer, and runtimes sum in 32.
    """
    inputs, results = arrays_of(piece.values), arrays_of(outputs)
    if not inputs or not results or dtype_of(inputs[0]) not in ("float32", "float64"):
        return allowance
    gain = math.sqrt(max(1, terms_of(piece, results[0])))
    return replace(allowance, absolute_steps=allowance.absolute_steps * gain)


def terms_of(piece: Piece, y: Any) -> int:
    """Of the sum behind one element of `y`."""
    operator, inputs = piece.operator, [piece.values.get(name) for name in piece.node.input]
    operator = _SUMMING_ALIKE.get(operator, operator)
    if "." in operator or not y.size:
        return 1
    if operator in ("Conv", "ConvTranspose"):
        w = np.asarray(inputs[1])
        return int(w.size // max(1, w.shape[operator == "ConvTranspose"]))
    x = np.asarray(inputs[0]) if inputs and isinstance(inputs[0], np.ndarray) else np.zeros(1)
    if operator in ("MatMul", "LayerNormalization", "RMSNormalization"):
        return int(x.shape[-1])
    if operator == "Gemm":
        return int(x.size // len(y))
    if operator in ("InstanceNormalization", "GroupNormalization"):
        return math.prod(x.shape[2:])
    if operator in ("CumSum", "Einsum"):
        return int(max(x.shape, default=1))
    if operator.startswith(("Reduce", "Global")):
        return int(x.size // y.size)
    return math.prod(
        size for each in piece.node.attribute if each.name == "kernel_shape" for size in each.ints
    )
