"""What is worked out before the run: shapes, constants, and nodes that look alike."""

from typing import Any

import numpy as np

from opverdict.generated.families.chains.builder import Chain, Operand
from opverdict.generated.families.chains.recipes import BOTH, NUMBERS, product, recipe
from opverdict.generated.families.chains.steps import Step, conv, step
from opverdict.generated.sites import onnx_type


def _size(c: Chain, x: str, axis: int) -> str:
    return c.op("Unsqueeze", c.op("Gather", c.op("Shape", x), c.of(axis, "int64")), axes=[0])


@recipe(
    "Shape-Gather-Concat-{consumer}",
    product(
        consumer=["Reshape"], axes=[[0, 1], [1, 0], [0], [2], [-1, 0]], of=["same", "other"], dynamic=BOTH
    ),
    product(consumer=["Expand", "ConstantOfShape"], axes=[[1, 0]], of=["same"], dynamic=BOTH),
)
def computed_shape(c: Chain, consumer: str, axes: list[int], of: str, dynamic: bool) -> str:
    c.has_dynamic_shapes = dynamic
    x = c.feed(c.distinct((2, 3, 4)))
    source = x if of == "same" else c.input(3, 4, 2)
    last: Operand = [-1 if consumer == "Reshape" else 2]
    shape = c.op("Concat", *(_size(c, source, axis) for axis in axes), last, axis=0)
    if consumer == "ConstantOfShape":
        return c.op(consumer, shape, value=c.of([2]))
    return c.op(consumer, x if consumer == "Reshape" else c.input(2), shape)


_OF_SHAPES: dict[str, Step] = {
    "Slice": step("Slice", [-2], [9]),
    "Slice_backwards": step("Slice", [-1], [-9], [0], [-1]),
    "Gather": step("Gather", [-1, 0]),
    "Add": step("Add", [1]),
    "Sub": lambda c, x: c.op("Sub", [7], x),
    "Mul": step("Mul", [1, 2, 1]),
    "Div": step("Div", [2]),
    "ReduceProd": step("ReduceProd"),
}


@recipe("Shape-{operator}-Expand", product(operator=_OF_SHAPES, dynamic=BOTH))
def shape_arithmetic(c: Chain, operator: str, dynamic: bool) -> list[str]:
    c.has_dynamic_shapes = dynamic
    y = c.op("Expand", c.input(1), _OF_SHAPES[operator](c, c.op("Shape", c.input(2, 3, 5))))
    return [y, c.op("Shape", y)]


@recipe(
    "{producer}-Shape-folded",
    product(producer=["Cast", "Transpose", "NonZero"], start=[None, 1, -9], end=[None, -1]),
)
def shape_of(c: Chain, producer: str, start: int | None, end: int | None) -> str:
    y = c.op(producer, c.input(2, 3, 4), to=onnx_type("bool") if producer == "Cast" else None)
    return c.op("Shape", y, start=start, end=end)


@recipe("Reshape-Reshape", product(first=[[0, 6], [3, 0, 2]], second=[[6, 0], [0, 2, 3]]))
def empty_reshapes(c: Chain, first: list[int], second: list[int]) -> str:
    return c.op("Reshape", c.op("Reshape", c.input(2, 0, 3), first, allowzero=1), second, allowzero=1)


_FOLDED: dict[str, Step] = {
    "Mul": lambda c, x: c.op("Mul", x, x),
    "Div": step("Div", 3),
    "Transpose": step("Transpose"),
    "Unsqueeze": step("Unsqueeze", axes=[-1, 0]),
    "ReduceSum": step("ReduceSum", axes=[0]),
    "MatMul": lambda c, x: c.op("MatMul", x, x),
    "Cast": lambda c, x: c.op("Cast", c.op("Cast", x, to=onnx_type("bool")), to=onnx_type(c.dtype)),
}


@recipe("{folded}-Add-folded", product(folded=_FOLDED, reused=BOTH), dtypes=NUMBERS)
def folded_constant(c: Chain, folded: str, reused: bool) -> list[str]:
    constant, x = c.constant(c.grid((3, 3), 0, 4)), c.feed(c.grid([3], 0, 4))
    return [c.op("Add", x, each) for each in (_FOLDED[folded](c, constant), *[constant] * reused)]


_VIEWS: dict[str, Step] = {
    "Reshape": step("Reshape", [-1, 64]),
    "Flatten": step("Flatten", axis=0),
    "Unsqueeze": step("Unsqueeze", axes=[0]),
    "Identity": step("Identity"),
    "Transpose": step("Transpose"),
}


@recipe("{first}-{second}-Add-folded", product(first=_VIEWS, second=_VIEWS), dtypes=NUMBERS)
def folded_views(c: Chain, first: str, second: str) -> str:
    """The result may share the memory of a constant that is then dropped. Large ones are kept apart."""
    y = _VIEWS[second](c, _VIEWS[first](c, c.constant(c.grid((16, 32)))))
    return c.op("Add", c.input(c.shape(y)[-1]), y)


_TWINS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "nothing": ("Neg", {}, {}),
    "float": ("LeakyRelu", {"alpha": 0.25}, {"alpha": 0.5}),
    "default": ("LeakyRelu", {}, {"alpha": 0.5}),
    "name": ("HardSigmoid", {"alpha": 0.25}, {"beta": 0.25}),
    "int": ("Softmax", {"axis": 0}, {"axis": 1}),
    "ints": ("Transpose", {"perm": [0, 1]}, {"perm": [1, 0]}),
    "string": ("Pad", {"pads": [1] * 4, "mode": "edge"}, {"pads": [1] * 4, "mode": "reflect"}),
    "position": ("Clip", {"min": 1}, {"max": 1}),
    "axes": ("ReduceMax", {"axes": [0]}, {"axes": [1]}),
    "constant": ("Add", {"B": 1}, {"B": 2}),
}


@recipe("twins", product(differing=_TWINS))
def common_subexpression(c: Chain, differing: str) -> list[str]:
    operator, one, other = _TWINS[differing]
    x = c.input(3, 3)
    return [c.op("Neg", c.op(operator, x, **settings)) for settings in (one, other)]


@recipe("twins-{operator}", product(operator=["Sub", "Div", "MatMul", "Less", "Concat"]), dtypes=NUMBERS)
def swapped_operands(c: Chain, operator: str) -> str:
    a, b = (c.feed(c.grid((3, 3), 0.5, 3)) for _ in range(2))
    axis = 0 if operator == "Concat" else None
    return c.op("Concat", c.op(operator, a, b, axis=axis), c.op(operator, b, a, axis=axis), axis=0)


_PRODUCERS: dict[str, Step] = {
    "Neg": step("Neg"),
    "Conv": lambda c, x: conv(c, x, kernel=1),
    "MatMul": lambda c, x: c.op("MatMul", c.op("Reshape", x, [-1, 4]), c.grid((4, 4))),
    "Gemm": lambda c, x: c.op("Gemm", c.op("Reshape", x, [-1, 4]), c.grid((4, 4))),
    "Transpose": step("Transpose", perm=[0, 1, 3, 2]),
}


@recipe(
    "{producer}-{operator}-itself",
    product(producer=_PRODUCERS, operator=["Add", "Sum", "Mul", "Max", "MatMul", "Concat"], relu=BOTH),
)
def repeated_operand(c: Chain, producer: str, operator: str, relu: bool) -> str:
    """One consumer with two edges, neither of which a fusion or a reuse of memory may overlook."""
    y = _PRODUCERS[producer](c, c.input(1, 1, 4, 4))
    y = c.op(operator, y, y, axis=1 if operator == "Concat" else None)
    return c.op("Relu", y) if relu else y


@recipe("twins-ConstantOfShape", product(second=[2, 1], of=[None, "int32"]), dtypes=NUMBERS)
def filled_twins(c: Chain, second: int, of: str | None) -> list[str]:
    shape = c.feed(c.of([2, 3], "int64"))
    return [c.op("Neg", c.op("ConstantOfShape", shape, value=v)) for v in (c.of([1]), c.of([second], of))]


@recipe("twin-constants", product(differing=["shape", "rank", "sign"]))
def shared_constants(c: Chain, differing: str) -> list[str]:
    """Constants with equal values, which may be shared only if nothing else tells them apart."""
    pairs = {
        "shape": (np.ones((1, 2)), np.ones((2, 1))),
        "rank": (np.full((), 2), np.full((1, 1), 2)),
        "sign": (np.array(0.0), np.array(-0.0)),
    }
    return [c.op("Div", c.feed(c.nonzero([2])), c.of(each)) for each in pairs[differing]]
