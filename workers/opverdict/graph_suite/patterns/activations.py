"""Activations that are spelt out."""

from opverdict.graph_suite.growth import given
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import beside, commuted, either, scaled, tensor
from opverdict.graph_suite.registry import NUMBERS, pattern


@pattern("spelt-Swish")
def swish(g: PatternGraph) -> str:
    x, beta = tensor(g), g.pick(None, 1.5, 0.5)
    y = x if beta is None else commuted(g, "Mul", x, beta)
    if g.varied(True, False):
        return commuted(g, "Mul", x, g.op("Sigmoid", y))
    return g.op("Div", either(g, x, x, 1), commuted(g, "Add", g.op("Exp", g.op("Neg", y)), 1))


@pattern("spelt-HardSwish", weight=2)
def hard_swish(g: PatternGraph) -> str:
    x, way = tensor(g, reach=5), g.pick("Relu", "Max", "Clip", "Clip", "HardSigmoid")
    if way == "HardSigmoid":
        return commuted(g, "Mul", x, g.op(way, x, alpha=g.usually(1 / 6, None), beta=g.pick(None, 0.5)))
    y, product = commuted(g, "Add", x, 3), g.pick("before", "after", None)
    if way == "Clip":
        y = g.op(way, y, min=0, max=6)
    else:
        y = commuted(g, "Min", g.op(way, y) if way == "Relu" else commuted(g, way, y, 0), 6)
    y = scaled(g, commuted(g, "Mul", x, y) if product == "before" else y, 6)
    return commuted(g, "Mul", x, y) if product == "after" else y


@pattern("spelt-Mish")
def mish(g: PatternGraph) -> str:
    x, is_spelt = tensor(g), g.chance(0.6)
    y = g.op("Log", commuted(g, "Add", g.op("Exp", x), 1)) if is_spelt else g.op("Softplus", x)
    return y if is_spelt and g.chance(0.4) else commuted(g, "Mul", x, g.op("Tanh", y))


@pattern("spelt-LeakyRelu", NUMBERS)
def leaky_relu(g: PatternGraph) -> str:
    """The greater of x and a multiple of it is that only for slopes up to 1."""
    x = tensor(g)
    y = commuted(g, "Mul", x, g.varied(0.25, 0.125, -0.5, 1.5, 2) if g.is_float else g.pick(2, -1))
    if g.chance(0.7):
        return commuted(g, "Max", x, y)
    return g.op("Where", g.op(g.pick("Greater", "GreaterOrEqual"), x, 0), x, y)


@pattern("spelt-PRelu", weight=2)
def prelu(g: PatternGraph) -> str:
    x, way = tensor(g), g.pick("Neg", "Neg", "Mul", "Abs", "Min")
    slope = either(g, 0.25, beside(g, x))
    if way == "Abs":
        below = commuted(g, "Mul", commuted(g, "Mul", g.op("Sub", x, g.op("Abs", x)), slope), 0.5)
    elif way == "Min":
        below = commuted(g, "Mul", g.op("Min", x, 0), slope)
    else:
        below = g.op("Relu", g.op("Neg", x) if way == "Neg" else commuted(g, "Mul", x, -1))
        below = commuted(g, "Mul", g.op("Neg", below) if g.chance(0.5) else below, slope)
    return g.op(g.pick("Add", "Add", "Sub"), g.op("Relu", x), below)


@pattern("spelt-Softmax", weight=2)
def softmax(g: PatternGraph) -> str:
    x = tensor(g)
    axes = g.usually([g.axis(g.rank(x))], g.axes(g.rank(x)))
    y = g.op("Exp", g.op("Sub", x, g.op("ReduceMax", x, axes=axes)) if g.chance(0.6) else x)
    total = g.op("ReduceSum", y, axes=axes)
    return g.op("Div", y, total) if g.chance(0.8) else commuted(g, "Mul", y, g.op("Reciprocal", total))


@pattern("Softmax-neighbours")
def around_softmax(g: PatternGraph) -> str:
    x = tensor(g, 2)
    y = commuted(g, g.pick("Add", "Add", "Mul"), x, given(g, beside(g, x)))
    y, after = (
        g.op("Softmax", y, axis=g.pick(-1, g.axis(g.rank(y)))),
        g.pick(None, "Log", "ArgMax", "Dropout"),
    )
    return g.op(after, y, axis=g.axis(g.rank(y)) if after == "ArgMax" else None) if after else y
