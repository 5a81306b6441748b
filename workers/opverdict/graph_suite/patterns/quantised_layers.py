"""Other layers between DequantizeLinear and QuantizeLinear."""

import numpy as np

from opverdict.generated.sites import Shape
from opverdict.graph_suite.growth import broadcast_form, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.quantising import (
    Grid,
    finish,
    fitted,
    grid_for,
    quantised,
    quantised_data,
    quantised_input,
    requantised,
    stored_type,
    weight,
)

_TABULATED = (
    "Tanh",
    "HardSwish",
    "HardSigmoid",
    "Erf",
    "Elu",
    "Softplus",
    "Relu",
    "Neg",
    "Abs",
    "Exp",
    "Clip",
)


@quantised("DQ-activation-Q")
def activations(g: PatternGraph) -> str:
    """Any chain of functions of one byte can become a table."""
    x, grid = quantised_input(g, g.pick(g.sizes(g.number(0, 3)), [g.pick(17, 33, 65)]))
    for operator in g.often([g.pick("Sigmoid", "LeakyRelu")], g.shuffled(_TABULATED)[: g.number(1, 3)]):
        x = grow_from(g, x, operator)
    return requantised(g, x, grid)


@quantised("DQ-pool-Q", weight=2)
def pools(g: PatternGraph) -> str:
    space = [g.number(2, 4) for _ in range(g.pick(1, 2, 2, 3))]
    x, grid = quantised_input(g, [g.pick(1, 2), g.pick(1, 2, 3, 9), *space])
    return requantised(g, grow_from(g, x, g.pick(*["AveragePool"] * 3, "GlobalAveragePool")), grid)


@quantised("DQ-Softmax-Q")
def softmax(g: PatternGraph) -> str:
    x, grid = quantised_input(g, g.sizes(g.number(2, 4)))
    y = g.op("Softmax", x, axis=g.pick(None, -1, g.axis(g.rank(x))))
    own = fitted(g, y, stored_type(g, grid.dtype))
    if own.axis is None and g.chance(0.7):  # as quantisers choose it
        own = own._replace(scale=g.of(1 / 256), zero=g.of(-128 * (own.dtype == "int8"), own.dtype))
    return finish(g, y, own)


def _operand(g: PatternGraph, shape: Shape, like: Grid) -> str:
    """On the same grid or on its own, and constant or not."""
    is_shared = like.axis is None and g.chance(0.3)
    grid = like if is_shared else grid_for(g, shape, stored_type(g, like.dtype))
    return weight(g, shape, grid) if g.chance(0.3) else quantised_data(g, shape, grid)


@quantised("DQ-binary-Q", weight=2)
def binary(g: PatternGraph) -> str:
    x, grid = quantised_input(g, g.pick(g.sizes(g.number(1, 4)), [2, g.pick(9, 17, 33)]))
    other = x if g.usually(False, True) else _operand(g, broadcast_form(g, g.shape(x)), grid)
    y = g.either_way(g.often(g.pick("Add", "Mul"), "Sub", "Max", "Min"), x, other, g.chance(0.5))
    return requantised(g, y, grid, may_clamp=True)


@quantised("DQ-Concat-Q")
def concat(g: PatternGraph) -> str:
    x, grid = quantised_input(g, g.sizes(g.number(1, 4)))
    axis, parts = g.axis(g.rank(x)), [x]
    for _ in range(g.pick(0, 1, 1, 1, 2, 3)):
        shape = [*g.shape(x)]
        shape[axis] = g.usually(g.number(1, 3), 0)
        parts.append(x if g.usually(False, True) else _operand(g, shape, grid))
    y = g.op("Concat", *g.shuffled(parts), axis=axis)
    return finish(g, y, grid) if grid.axis is None and g.chance(0.4) else requantised(g, y, grid)


def _choice(g: PatternGraph, x: str, other: str | float, grid: Grid) -> str:
    condition = g.feed(g.data(g.pick(g.shape(x), broadcast_form(g, g.shape(x))), dtype="bool"))
    y = g.op("Where", condition, *g.shuffled([x, other]))
    return finish(g, y, grid) if grid.axis is None and g.chance(0.4) else requantised(g, y, grid)


@quantised("DQ-Where-Q")
def where(g: PatternGraph) -> str:
    x, grid = quantised_input(g, g.sizes(g.number(1, 3)))
    return _choice(g, x, _operand(g, broadcast_form(g, g.shape(x)), grid), grid)


@quantised("DQ-Where_scalar-Q")
def masked(g: PatternGraph) -> str:
    x, grid = quantised_input(g, g.sizes(g.number(1, 3)))
    return _choice(g, x, g.pick(0, -1.3, 0.7, 5.1, -100), grid)


@quantised("DQ-ArgMax")
def ranked(g: PatternGraph) -> str:
    """The stored values rank as the real ones do only if one positive scale serves them all."""
    shape = [g.number(2, 4) for _ in range(g.number(1, 2))]
    grid = grid_for(g, shape, stored_type(g), g.often(None, -1))
    x = quantised_data(g, shape, grid._replace(scale=g.of(grid.scale * g.often(1, -1))), reach=120)
    operator, axis = g.often("ArgMax", "ArgMin", "TopK"), g.axis(len(shape))
    if operator != "TopK":
        return g.op(operator, x, axis=axis, keepdims=g.pick(None, 0))
    return finish(g, g.several(operator, 2, [x, [2]], {"axis": axis})[0], grid)


@quantised("DQ-affine-Q", weight=2)
def affine(g: PatternGraph) -> str:
    """OpenVINO folds constant factors and shifts into the grids on either side."""
    x, grid = quantised_input(g, g.sizes(g.number(2, 4)))
    for _ in range(g.number(1, 2)):
        form = g.pick([], [g.shape(x)[1], *[1] * (g.rank(x) - 2)], broadcast_form(g, g.shape(x)))
        operator = g.pick("Mul", "Mul", "Add", "Sub", "Div")
        x = g.either_way(operator, x, g.factors(form), operator != "Div" and g.chance(0.3))
    return requantised(g, x, grid, may_clamp=True)


_COMMUTING = (
    *(
        "ReduceSum",
        "ReduceMean",
        "ReduceMax",
        "ReduceMin",
        "PRelu",
        "Relu",
        "Clip",
        "Resize",
        "Pad",
        "MaxPool",
    ),
    *("AveragePool", "InstanceNormalization", "LayerNormalization", "BatchNormalization", "Concat", "CumSum"),
)


@quantised("DQ-layer", weight=3)
def postponed(g: PatternGraph) -> str:
    """OpenVINO and tract apply the scale after the layer, if its sign, axis and zero point allow."""
    shape = [g.pick(1, 2), *(g.number(2, 3) for _ in range(3))]
    grid = grid_for(g, shape, stored_type(g), g.pick(None, g.often(1, g.axis(4))) if g.opset >= 13 else None)
    signs = g.often(1, -1, np.where(g.random.random_sample(grid.scale.shape) < 0.5, -1, 1))
    y = grow_from(
        g, quantised_data(g, shape, grid._replace(scale=g.of(grid.scale * signs))), g.pick(*_COMMUTING)
    )
    return requantised(g, y, grid) if g.chance(0.5) else y
