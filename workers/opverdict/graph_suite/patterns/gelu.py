"""Gelu in the spellings of exporters, and the gated units of transformers."""

import math

from opverdict.graph_suite.growth import broadcast_form, given
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import cast, commuted, cut, split
from opverdict.graph_suite.registry import FLOAT32, pattern

_CUBIC, _ROOT = 0.044715, math.sqrt(2 / math.pi)
_WITH_GELU = (20, 21)


def _input(g: PatternGraph) -> str:
    return g.input(*g.pick(g.sizes(g.number(1, 3)), [2, g.pick(9, 17, 33)]))


def _halved(g: PatternGraph, x: str, odd: str, order: str) -> str:
    """Half of x, times one more than the odd function."""
    gate = commuted(g, "Add", odd, 1)
    if order == "x first":
        return commuted(g, "Mul", commuted(g, "Mul", x, 0.5), gate)
    if order == "gate first":
        return commuted(g, "Mul", x, commuted(g, "Mul", gate, 0.5))
    product = commuted(g, "Mul", x, gate)
    return g.op("Div", product, 2) if order == "divided" else commuted(g, "Mul", product, 0.5)


def _by_erf(g: PatternGraph, x: str) -> str:
    scaled = g.op("Div", x, math.sqrt(2)) if g.often(True, False) else commuted(g, "Mul", x, math.sqrt(0.5))
    return _halved(g, x, g.op("Erf", scaled), g.often(g.pick("x first", "last"), "gate first", "divided"))


def _by_tanh(g: PatternGraph, x: str) -> str:
    spelling = g.often(g.pick("power", "factored"), "cubed", "expanded")
    if spelling == "factored":
        factor = commuted(g, "Add", commuted(g, "Mul", commuted(g, "Mul", x, _CUBIC), x), 1)
        inner = commuted(g, "Mul", commuted(g, "Mul", x, _ROOT), factor)
    elif spelling == "expanded":
        inner = g.op("Add", g.op("Mul", x, _ROOT), g.op("Mul", g.op("Pow", x, 3), _CUBIC * _ROOT))
    else:
        cube = g.op("Pow", x, 3) if spelling == "power" else commuted(g, "Mul", g.op("Mul", x, x), x)
        inner = commuted(g, "Mul", commuted(g, "Add", x, commuted(g, "Mul", cube, _CUBIC)), _ROOT)
    return _halved(g, x, g.op("Tanh", inner), g.often("x first", "last", "gate first"))


@pattern("spelt-Gelu", opsets=(11, 12, 13, 14, 17, 19), weight=2)
def erf_gelu(g: PatternGraph) -> str:
    return _by_erf(g, _input(g))


@pattern("spelt-Gelu_20", opsets=_WITH_GELU)
def standard_gelu(g: PatternGraph) -> str:
    """Where the opset has a Gelu, it is fused earlier and into that."""
    return _by_erf(g, _input(g))


@pattern("spelt-TanhGelu", weight=2)
def tanh_gelu(g: PatternGraph) -> str:
    return _by_tanh(g, _input(g))


@pattern("Cast-spelt-TanhGelu", dtypes=FLOAT32)
def widened_gelu(g: PatternGraph) -> str:
    """As training in mixed precision leaves it: half of x is taken before the cast."""
    x = g.source(g.data(g.sizes(2), dtype=g.varied("float32", "float16", "float16", "float64")))
    wide = cast(g, x, g.dtype)
    inner = g.op("Mul", g.op("Add", wide, g.op("Mul", g.op("Pow", wide, 3), _CUBIC)), _ROOT)
    half = cast(g, g.op("Mul", x, 0.5), g.dtype)
    return g.op("Mul", half, g.op("Add", g.op("Tanh", inner), 1))


@pattern("Add-Gelu", opsets=(13, 17, *_WITH_GELU), weight=2)
def biased_gelu(g: PatternGraph) -> str:
    x = _input(g)
    shape = g.shape(x)
    form = g.often([shape[-1]], broadcast_form(g, shape), [1], [shape[0]], [1] * len(shape) + [shape[-1]])
    x = commuted(g, "Add", g.usually(x, g.input(*shape[:-1], 1)), given(g, g.data(form)))
    way = g.pick("spelt", "contrib", *["standard"] * 2 * (g.opset in _WITH_GELU))
    if way == "standard":
        return g.op("Gelu", x, approximate=g.pick(None, "none", "tanh"))
    if way == "contrib":
        return g.op(g.pick("com.microsoft.Gelu", "com.microsoft.FastGelu"), x)
    return g.pick(_by_erf, _by_tanh)(g, x)


def _swish(g: PatternGraph, x: str) -> str:
    alpha = g.pick(None, None, 1.702, -0.75)
    form = g.often([], [1], [1] * (g.rank(x) + 1), g.shape(x)[-1:])
    inner = x if alpha is None else commuted(g, "Mul", x, g.of(alpha * g.random.uniform(1, 1.2, form)))
    return commuted(g, "Mul", g.usually(x, inner), g.op("Sigmoid", inner))


@pattern("spelt-QuickGelu", weight=2)
def quick_gelu(g: PatternGraph) -> str:
    return _swish(g, _input(g))


@pattern("spelt-GLU", weight=2)
def gated(g: PatternGraph) -> str:
    """The gate and the values are two inputs, two products of one input, or the parts of one tensor."""
    rows, size, way = g.sizes(g.number(1, 2)), g.pick(2, 3, 8), g.pick("apart", "products", "split", "sliced")
    if way == "apart":
        parts = [g.input(*rows, size), g.input(*g.often([*rows, size], [size], [*rows, 1], [2, *rows, size]))]
    elif way == "products":
        x = g.input(*rows, 4)
        parts = [g.op("MatMul", x, g.weights([4, size], 4)) for _ in range(2)]
    elif way == "split":
        lengths = g.usually([size, size], [2 * size - 1, 1])
        parts = split(g, g.input(*rows, 2 * size), -1, lengths)
    else:
        x, is_woven = g.input(*rows, 2 * size), g.chance(0.5)
        spans = [(0, 2 * size, 2), (1, 2 * size, 2)] if is_woven else [(0, size, 1), (size, 2 * size, 1)]
        parts = [cut(g, x, -1, *span) for span in spans]
    gate, values = g.shuffled(parts)
    if g.often(False, True):
        gate, values = g.op("Min", gate, 1), g.op("Add", g.op("Clip", values, min=-1, max=1), 1)
    return commuted(g, "Mul", g.often(_swish, _by_erf)(g, gate), values)
