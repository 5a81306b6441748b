"""Forms that are nearly those that a rewrite removes or fuses, with values that show the difference."""

import numpy as np

from opverdict.generated.sites import onnx_type
from opverdict.graph_suite.growth import grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.registry import FLOAT32, OPSETS, pattern

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1}


def _layer(g: PatternGraph, reach: float) -> str:
    """Of outputs several times as large as `reach`."""
    operator = g.pick("Conv", "Conv", "Gemm", "Gemm", "MatMul")
    if operator == "Conv":
        x = g.source(g.data([1, 3, 4, 4], -reach, reach))
        return g.op(operator, x, g.data([g.pick(2, 16), 3, 2, 2], -1, 1))
    x, w = g.source(g.data([4, 6], -reach, reach)), g.data([6, 5], -1, 1)
    if operator == "MatMul":
        return g.op("Add", g.op(operator, x, w), g.data([5]))
    return g.op(operator, x, w, g.factors([5]), alpha=g.pick(None, 0.5), beta=g.pick(0, 0.5, 3))


@pattern("layer-bounded_activation", FLOAT32, (10, *OPSETS), weight=2)
def bounded(g: PatternGraph) -> str:
    """Its values pass both bounds, of which a fused kernel may keep only one."""
    y, kind = _layer(g, 6), g.pick("Clip", "Clip", "Clip", "Relu", "LeakyRelu", "Min", "HardSigmoid")
    if kind == "Clip":
        return g.op(kind, y, min=g.usually(0, -1), max=g.usually(6, 1))
    return g.op(kind, g.op("Relu", y), 6) if kind == "Min" else g.op(kind, y)


@pattern("nearly-neutral", FLOAT32, weight=2)
def nearly_neutral(g: PatternGraph) -> str:
    operator = g.pick(*_NEUTRAL)
    x = g.op("Abs", g.source(g.data(g.sizes(g.number(1, 3)), 1.5, 2)))
    return g.op(operator, x, _NEUTRAL[operator] + g.pick(-1, 1) * g.pick(2.0**-10, 2.0**-12))


@pattern("Cast-through-integers", FLOAT32)
def through_integers(g: PatternGraph) -> str:
    """Fractions under a half, which cutting and rounding treat alike."""
    shape, through = g.sizes(g.number(1, 3)), g.pick("int8", "uint8", "int32", "int64", "bool")
    x = g.source(g.of(np.floor(g.data(shape, 0, 9)) + g.data(shape, 0.25, 0.45)))
    return g.op("Cast", g.op("Cast", x, to=onnx_type(through)), to=onnx_type(g.dtype))


@pattern("overridden", FLOAT32, weight=2)
def overridden(g: PatternGraph) -> str:
    """An initializer that is also an input is only a default, which no rewrite may rely on."""
    operator = g.pick(*_NEUTRAL, "Clip", "MatMul", "Conv")
    x = _layer(g, 1) if g.chance(0.5) else g.op("Abs", g.source(g.data([1, 2, 3, 3], 0.5, 2)))
    shapes = {"MatMul": [g.shape(x)[-1], 2], "Conv": [2, g.shape(x)[1], 1, 1]}
    fed = g.feed(
        g.of(np.full(shapes.get(operator, []), g.pick(2, 3) if operator == "Pow" else g.pick(0.75, 1.5)))
    )
    g.defaults[fed] = np.full_like(g.tensors[fed], _NEUTRAL.get(operator, 0))
    y = g.op(operator, x, g.op(g.pick("Identity", "Abs"), fed) if g.chance(0.3) else fed)
    return grow_from(g, y, g.pick("Relu", "Add", "Mul"))


@pattern("DQ-mixing-Q", FLOAT32, weight=2)
def one_grid(g: PatternGraph) -> str:
    """Both ends agree, as around a move, but the node mixes values. Wide steps keep its means off ties."""
    to, operator = (
        g.pick("uint8", "int8"),
        g.pick(*["Resize"] * 3, "AveragePool", "ReduceMean", "Pad", "Clip"),
    )
    codes = 16 * g.uniform([1, 2, 2, g.pick(2, 4)], 0, 7, "int64") - 64 * (to == "int8")
    grid = g.constant(g.pick(0.125, 0.25)), g.constant(g.of(g.pick(0, 16), to))
    y = grow_from(g, g.op("DequantizeLinear", g.source(g.of(codes, to)), *grid), operator)
    return g.op("QuantizeLinear", y, *grid)


@pattern("DQ_wide-moves", FLOAT32)
def wide_codes(g: PatternGraph) -> str:
    """DequantizeLinear takes types that QuantizeLinear cannot give."""
    codes = g.source(g.uniform(g.sizes(g.number(2, 4)), -500, 500, g.pick("int32", "int32", "int16")))
    y = g.op("DequantizeLinear", codes, 0.125, g.pick(None, g.of(0, g.type(codes))))
    return grow_from(g, y, g.pick("Reshape", "Transpose", "Unsqueeze", "Slice"))
