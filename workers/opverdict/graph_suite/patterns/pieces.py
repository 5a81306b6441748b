"""What several patterns are made of."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opverdict.generated.families.chains.builder import Operand
from opverdict.generated.families.chains.steps import ACTIVATIONS
from opverdict.generated.numbers import Array
from opverdict.generated.sites import Shape, onnx_type
from opverdict.graph_suite.growth import broadcast_form
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.registry import FLOATS, NUMBERS, OPSETS

END = 2**63 - 1
ALL_OPSETS = (7, 9, 10, *OPSETS, 18, 19, 22)
ALL_NUMBERS = (*FLOATS, "float64", "int32", "int32", "int64", "int8", "uint8")
ALL_TYPES = (*NUMBERS, "int8", "uint8", "bool")


def sizes(g: PatternGraph, lowest_rank: int = 1, highest_rank: int = 4) -> list[int]:
    shape, odd = g.sizes(g.number(lowest_rank, highest_rank)), g.usually(None, 0, 1)
    if shape and odd is not None:
        shape[g.axis(len(shape))] = odd
    return shape


def tensor(g: PatternGraph, lowest_rank: int = 1, highest_rank: int = 4, reach: float = 2) -> str:
    return g.source(g.data(sizes(g, lowest_rank, highest_rank), -reach, reach))


def produced(g: PatternGraph, x: str) -> str:
    """Some rewrites leave alone a node that reads an input of the graph."""
    operator = "Not" if g.dtype == "bool" else "Neg" if g.is_signed else "Abs"
    return g.aside(lambda: g.op(operator, x))


def beside(g: PatternGraph, x: str, values: Callable[[Shape], Array] | None = None) -> Array:
    """A constant that broadcasts to the shape of `x`."""
    return (values or g.data)(broadcast_form(g, g.shape(x), must_fit=True))


def either(g: PatternGraph, *options: Operand) -> Operand:
    return options[g.number(0, len(options) - 1)]


def commuted(g: PatternGraph, operator: str, a: Operand, b: Operand) -> str:
    return g.either_way(operator, a, b, g.varied(False, False, True))


def scaled(g: PatternGraph, x: str, divisor: float) -> str:
    return g.op("Div", x, divisor) if g.chance(0.5) else commuted(g, "Mul", x, 1 / divisor)


def linear(g: PatternGraph, x: str, shape: Shape) -> str:
    operator = g.pick("Add", "Add", "Sub", "Mul", "Mul", "Div")
    return g.either_way(operator, x, g.factors(shape), operator != "Div" and g.chance(0.3))


def cast(g: PatternGraph, x: Operand, dtype: str) -> str:
    return g.op("Cast", x, to=onnx_type(dtype))


def activation(g: PatternGraph, x: str) -> str:
    return ACTIVATIONS[g.varied("Relu", "Relu", *ACTIVATIONS)](g, x)


def batch_norm(g: PatternGraph, x: str) -> str:
    size, epsilon = g.shape(x)[1:2], g.varied(0.01, 0.25, None)
    parameters = g.factors(size), g.data(size), g.data(size), g.data(size, 0.5, 2)
    return g.op("BatchNormalization", x, *parameters, epsilon=epsilon)


def cut(g: PatternGraph, x: str, axis: int, start: int, end: int = END, step: int | None = None) -> str:
    return g.op("Slice", x, starts=[start], ends=[end], axes=[axis], steps=step and [step])


def split(g: PatternGraph, x: str, axis: int, lengths: list[int]) -> list[str]:
    settings: dict[str, Any] = {"split": lengths}
    if len({*lengths}) == 1 and g.chance(0.5):
        settings = {"num_outputs": len(lengths) if g.opset >= 18 else None}
    return g.several("Split", len(lengths), [x], {"axis": axis, **settings})


def resized(shape: Shape, axis: int, size: int) -> list[int]:
    return [size if at == axis % len(shape) else each for at, each in enumerate(shape)]


def inverse(order: list[int]) -> list[int]:
    return [int(at) for at in np.argsort(order)]
