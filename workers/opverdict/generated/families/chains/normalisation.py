"""Normalisations and activations spelt out as exporters do, and near misses that only resemble them."""

import math

from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.families.chains.recipes import BOTH, product, recipe
from opverdict.generated.pairwise import pairwise

Sizes = tuple[int, ...]

_NORM_MISSES = [None, "epsilon", "power", "reversed", "inverted", "axis", "squeezed", "product"]


@recipe(
    "spelt-{norm}",
    product(norm=["LayerNorm", "RMSNorm"], axes=[[-1]], scale=[(4,)], miss=_NORM_MISSES),
    product(
        norm=["LayerNorm", "RMSNorm"], axes=[[2], [1], [1, 2], [0, 2]], scale=[(4,), (4, 4)], miss=[None]
    ),
    product(norm=["LayerNorm", "RMSNorm"], axes=[[-1]], scale=[(), (4, 1), (1, 1, 1, 4), None], miss=[None]),
    product(norm=["LayerNorm", "RMSNorm"], axes=[[-1]], scale=[(1,), (2, 1, 1, 1)], miss=[None]),
)
def spelt_norm(c: Chain, norm: str, axes: list[int], scale: Sizes | None, miss: str | None) -> str:
    """All sizes are equal, so that a mistaken axis still fits. No row is flat, which would magnify errors."""
    x = c.feed(c.of(c.distinct((4, 4, 4)) / 16))
    if norm == "LayerNorm":
        x = c.either_way("Sub", x, c.op("ReduceMean", x, axes=axes), miss == "reversed")
    square = c.op("Mul", x, x) if miss == "product" else c.op("Pow", x, 4 if miss == "power" else 2)
    mean = c.op("ReduceMean", square, axes=[1] if miss == "axis" else axes, keepdims=int(miss != "squeezed"))
    epsilon = 0.5 if miss == "epsilon" else 2.0**-10
    root = c.op("Sqrt", c.either_way("Add", mean, epsilon, miss == "reversed"))
    y = c.op("Mul", x, c.op("Reciprocal", root)) if miss == "inverted" else c.op("Div", x, root)
    if scale is None:
        return y
    y = c.op("Mul", y, c.nonzero(scale))
    return c.op("Add", y, c.grid(scale)) if norm == "LayerNorm" else y


@recipe("spelt-RMSNorm-widened", product(scale=[(3,), (2, 3)]))
def widened_norm(c: Chain, scale: Sizes) -> str:
    """The scale broadcasts the normalised axis, where a fused kernel expects it to fit."""
    x = c.feed(c.nonzero((2, 1)))
    root = c.op("Sqrt", c.op("Add", c.op("ReduceMean", c.op("Pow", x, 2), axes=[-1]), 0.25))
    return c.op("Mul", c.op("Div", x, root), c.nonzero(scale))


@recipe(
    "Add-LayerNormalization",
    product(skip=[(2, 4, 4), (1, 4, 4), (4, 4), (2, 1, 4), (4,)], bias=[None], axis=[-1, 1], scale=[None]),
    product(skip=[(2, 4, 4)], bias=[(4,), (4, 1), (1,)], axis=[-1, 1], scale=[None]),
    product(skip=[(2, 4, 4)], bias=[None, (4,)], axis=[-1, 1], scale=[(4,), (1,)]),
)
def skip_norm(c: Chain, skip: Sizes, bias: Sizes | None, axis: int, scale: Sizes | None) -> str:
    x = c.feed(c.of(c.distinct((2, 4, 4)) / 4))
    y = c.op("Add", c.op("Add", x, c.nonzero(bias)) if bias else x, c.input(*skip))
    shape = scale or c.shape(y)[axis:]
    return c.op("LayerNormalization", y, c.nonzero(shape), c.grid(shape), axis=axis, epsilon=0.25)


@recipe("Gather-Add-LayerNormalization", product(positions=["counted", "shuffled", "fed"], negative=BOTH))
def embedding_norm(c: Chain, positions: str, negative: bool) -> str:
    words = c.op("Gather", c.grid((5, 4)), c.feed(c.uniform((2, 3), -5 * negative, 4, "int64")))
    order = c.of([[0, 1, 2] if positions == "counted" else [2, 0, 1]] * 2, "int64")
    places = c.op("Gather", c.grid((3, 4)), c.feed(order) if positions == "fed" else order)
    return c.op("LayerNormalization", c.op("Add", words, places), c.nonzero([4]), c.grid([4]), epsilon=0.25)


def _halved(c: Chain, x: str, gate: str, half: float, order: str) -> str:
    c.gain = 2  # the gate's error is multiplied by half of x
    if order == "first":
        return c.op("Mul", c.op("Mul", x, half), gate)
    return c.op("Mul", c.op("Mul", x, gate), half)


@recipe(
    "spelt-Gelu",
    product(order=["first", "last"], miss=[None, "root", "one", "half", "inverted", "input"], bias=[None]),
    product(order=["last"], miss=[None], bias=[(4,), (4, 1), (1,), (1, 1, 4)]),
)
def spelt_gelu(c: Chain, order: str, miss: str | None, bias: Sizes | None) -> str:
    x = c.feed(c.nonzero((4, 4))) if miss == "inverted" else c.input(4, 4)
    x = c.op("Add", x, c.nonzero(bias)) if bias else x
    erf = c.op("Erf", c.either_way("Div", x, 1.5 if miss == "root" else math.sqrt(2), miss == "inverted"))
    gate = c.op("Add", erf, 1.25 if miss == "one" else 1)
    return _halved(c, c.input(4, 4) if miss == "input" else x, gate, 0.75 if miss == "half" else 0.5, order)


@recipe(
    "spelt-TanhGelu",
    product(order=["first", "last"], miss=[None, "power", "cubic", "root", "half"], bias=[None]),
    product(order=["first"], miss=[None], bias=[(4,), (4, 1)]),
)
def spelt_tanh_gelu(c: Chain, order: str, miss: str | None, bias: Sizes | None) -> str:
    x = c.op("Add", c.input(4, 4), c.nonzero(bias)) if bias else c.input(4, 4)
    cube = c.op("Mul", c.op("Pow", x, 2 if miss == "power" else 3), 0.1 if miss == "cubic" else 0.044715)
    inner = c.op("Mul", c.op("Add", x, cube), 0.75 if miss == "root" else math.sqrt(2 / math.pi))
    return _halved(c, x, c.op("Add", c.op("Tanh", inner), 1), 0.75 if miss == "half" else 0.5, order)


@recipe(
    "{gate}-Mul",
    product(gate=["Sigmoid"], alpha=[None, 1.702, -2], shape=[(), (1, 1, 1)], of=["same", "other", "both"]),
    product(gate=["HardSigmoid", "Tanh"], alpha=[None], shape=[()], of=["same", "other"]),
)
def gated(c: Chain, gate: str, alpha: float | None, shape: Sizes, of: str) -> str:
    c.gain = 2
    x = c.input(3, 4)
    inner = x if alpha is None else c.op("Mul", x, c.of(alpha).reshape(shape))
    y = c.op("Mul", c.input(3, 4) if of == "other" else x, c.op(gate, inner))
    return c.op("Mul", y, c.feed(c.grid((3, 4), -1, 1))) if of == "both" else y


@recipe("spelt-Softmax", pairwise(axis=[-1, 0], peak=[None, -1, 0], keepdims=[1, 0]))
def spelt_softmax(c: Chain, axis: int, peak: int | None, keepdims: int) -> str:
    x = c.input(3, 3)
    powers = c.op("Exp", x if peak is None else c.op("Sub", x, c.op("ReduceMax", x, axes=[peak])))
    return c.op("Div", powers, c.op("ReduceSum", powers, axes=[axis], keepdims=keepdims))


@recipe("Add-Softmax", pairwise(bias=[(2, 3, 3), (3,), (2, 1, 3), (3, 1)], axis=[None, -1, 1], log=BOTH))
def biased_softmax(c: Chain, bias: Sizes, axis: int | None, log: bool) -> str:
    y = c.op("Softmax", c.op("Add", c.input(2, 3, 3), c.input(*bias)), axis=axis)
    return c.op("Log", y) if log else y
