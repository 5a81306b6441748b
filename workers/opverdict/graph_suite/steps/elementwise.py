"""Steps that keep elements apart."""

from typing import Any

import numpy as np

from opverdict.generated.numbers import kind_of
from opverdict.generated.sites import onnx_type
from opverdict.graph_suite.graph import Graph
from opverdict.graph_suite.growth import ANY, FLOAT, given, grows, partner

_FACTORS = {
    **dict.fromkeys(("LeakyRelu", "Elu", "Celu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
    "Shrink": ("bias", "lambd"),
}


@grows("Relu", weight=6)
@grows("Neg", "Abs", weight=2)
@grows("Sign")
@grows("Identity", weight=2, kinds=ANY)
@grows("Not", weight=6, kinds=["bool"])
@grows("Sigmoid", "Tanh", weight=2, kinds=FLOAT)
@grows("Erf", "Exp", "Floor", "Ceil", "Round", "Softplus", "Softsign", "HardSwish", "Mish", kinds=FLOAT)
@grows("Sin", "Cos", "Atan", "Dropout", "Gelu", *_FACTORS, kinds=FLOAT)
def unary(g: Graph, operator: str, x: str) -> str:
    settings: dict[str, Any] = {name: g.pick(None, 0.25, 1.5) for name in _FACTORS.get(operator, ())}
    return g.op(operator, x, approximate=g.pick(None, "tanh") if operator == "Gelu" else None, **settings)


@grows("Sqrt", "Log", "Reciprocal", kinds=FLOAT)
def of_positive(g: Graph, operator: str, x: str) -> str:
    if g.tensors[x].min(initial=1) < 0.1:
        x = g.op("Add", g.op("Abs", x) if g.chance(0.5) else g.op("Mul", x, x), g.pick(0.5, 1))
    return g.op(operator, x)


@grows("Clip", weight=4)
def clip(g: Graph, operator: str, x: str) -> str:
    low, high = (np.asarray(each) for each in np.sort(g.data([2], dtype=g.type(x))))
    least, most = (given(g, each) if g.opset >= 11 else each for each in (low, high))
    return g.op(operator, x, min=g.pick(None, 0, least), max=g.pick(None, 6, most))


@grows("Add", "Mul", weight=12)
@grows("Sub", weight=5)
@grows("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual")
@grows("And", "Or", "Xor", weight=3, kinds=["bool"])
@grows("BitwiseAnd", "BitwiseOr", "BitwiseXor", kinds=["int"])
def binary(g: Graph, operator: str, x: str) -> str:
    return g.either_way(operator, x, partner(g, x), g.chance(0.3))


@grows("Div", weight=5)
@grows("Mod")
def quotient(g: Graph, operator: str, x: str) -> str:
    other = g.constant(partner(g, x, lambda shape: g.factors(shape, g.type(x))))
    a, b = (other, x) if g.chance(0.25) else (x, other)
    is_truncating = operator == "Mod" and (kind_of(g.type(x)) == "float" or g.chance(0.5))
    return g.op(operator, a, b, fmod=int(is_truncating) or None)


@grows("Pow", weight=2)
def power(g: Graph, operator: str, x: str) -> str:
    exponent = np.full([1] * g.pick(0, 0, 1, g.rank(x) + 1), g.pick(2, 2, 3, 1, 0.5, -1, 0))
    return g.op(operator, x, g.of(exponent, g.pick(g.type(x), g.type(x), "int64", "float32")))


@grows("Max", "Min", "Sum", weight=2)
@grows("Mean", kinds=FLOAT)
def variadic(g: Graph, operator: str, x: str) -> str:
    return g.op(operator, *g.shuffled([x, *(partner(g, x) for _ in range(g.pick(0, 1, 1, 1, 2)))]))


@grows("PRelu")
def slope(g: Graph, operator: str, x: str) -> str:
    return g.op(operator, x, partner(g, x, must_fit=True))


@grows("Where", weight=4, kinds=ANY)
def choice(g: Graph, operator: str, x: str) -> str:
    if g.type(x) == "bool":
        values = g.input(*g.shape(x))
        return g.op(operator, x, *g.shuffled([values, partner(g, values)]))
    if g.chance(0.5):
        condition = g.op(g.pick("Less", "Greater", "GreaterOrEqual"), x, partner(g, x))
    else:
        condition = g.constant(given(g, g.data(g.shape(x)[g.number(0, g.rank(x)) :], dtype="bool")))
    return g.op(operator, condition, *g.shuffled([x, partner(g, x)]))


@grows("Cast", weight=4)
@grows("Cast", weight=8, kinds=["int", "bool"])
@grows("CastLike", kinds=ANY)
def cast(g: Graph, operator: str, x: str) -> str:
    to = g.pick(*[g.dtype] * 6, "float32", "float64", "int32", "int64", "bool", "int8", "uint8")
    if operator == "CastLike":
        return g.op(operator, x, given(g, g.data([1], dtype=to)))
    return g.op(operator, x, to=onnx_type(to))


@grows("QuantizeLinear", "DequantizeLinear", weight=2, kinds=FLOAT)
def round_trip(g: Graph, _: str, x: str) -> str:
    to, axis = g.pick("int8", "uint8"), g.axis(g.rank(x)) if g.chance(0.2) else None
    shape = () if axis is None else (g.shape(x)[axis],)
    scale = g.constant(g.of(g.random.uniform(0.02, 0.2, shape), g.type(x)))
    zero = g.constant(g.of(np.full(shape, g.pick(0, 3, 100) + 128 * (to == "uint8")), to))
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, scale, zero, axis=axis), scale, zero, axis=axis)
