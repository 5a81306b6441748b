"""Steps that mix elements: products, windows, reductions and normalisations."""

import math
from typing import Any

from opverdict.generated.families.chains.builder import Operand
from opverdict.generated.numbers import is_float
from opverdict.generated.sites import ints
from opverdict.graph_suite.graph import Graph, need
from opverdict.graph_suite.growth import FLOAT, alike, broadcast_form, given, grows


def _shape(g: Graph, x: str, lowest_rank: int, highest_rank: int = 6) -> tuple[int, ...]:
    need(lowest_rank <= g.rank(x) <= highest_rank)
    return g.shape(x)


@grows("MatMul", weight=9)
def matmul(g: Graph, operator: str, x: str) -> str:
    shape, is_second = _shape(g, x, 1), g.chance(0.25)
    inner = shape[-2:][0] if is_second else shape[-1]
    fitting = [y for y in alike(g, x) if g.rank(y) > 1 and g.shape(y)[-1 if is_second else -2] == inner]
    if fitting and g.chance(0.3):
        return g.either_way(operator, x, g.pick(*fitting[-3:]), is_second)
    matrix = [inner, *g.sizes(1)][:: -1 if is_second else 1]
    form = g.pick(matrix, matrix, matrix, [inner], [*broadcast_form(g, shape[:-2]), *matrix])
    return g.either_way(operator, x, given(g, g.weights(form, inner, g.type(x))), is_second)


@grows("Gemm", weight=8, kinds=FLOAT)
def gemm(g: Graph, operator: str, x: str) -> str:
    turn_a, turn_b = g.pick(0, 0, 1), g.pick(0, 1)
    (rows, inner), [columns] = _shape(g, x, 2, 2)[:: -1 if turn_a else 1], g.sizes(1)
    b = given(g, g.weights([inner, columns][:: -1 if turn_b else 1], inner, g.type(x)))
    c = given(g, g.data(broadcast_form(g, [rows, columns], True), dtype=g.type(x))) if g.chance(0.6) else None
    factors = {"alpha": g.pick(None, None, 0.5, -2), "beta": g.pick(None, None, 0, 2)}
    return g.op(operator, x, b, c, transA=turn_a, transB=turn_b, **factors)


@grows("Einsum", kinds=FLOAT)
def einsum(g: Graph, operator: str, x: str) -> str:
    sizes = dict(zip("abcd", _shape(g, x, 1, 4), strict=False))
    own, sizes["z"] = "".join(sizes), g.number(1, 4)
    other = "".join(g.shuffled(sizes)[: g.number(1, 3)])
    kept = "".join(each for each in g.shuffled(dict.fromkeys(own + other)) if g.chance(0.7))
    weights = given(g, g.weights([sizes[each] for each in other], 4, g.type(x)))
    return g.op(operator, x, weights, equation=f"{own},{other}->{kept}")


def window(g: Graph, rank: int, may_dilate: bool = True) -> dict[str, Any]:
    def each_axis(probability: float, *options: int, count: int = rank) -> list[int] | None:
        return [g.pick(*options) for _ in range(count)] if g.chance(probability) else None

    settings: dict[str, Any] = {"strides": each_axis(0.3, 1, 2)}
    if g.chance(0.15):
        return settings | {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    return settings | {
        "pads": each_axis(0.5, 0, 1, count=2 * rank),
        "dilations": each_axis(0.15 * may_dilate, 1, 2),
    }


@grows("Conv", weight=12, kinds=FLOAT)
@grows("ConvTranspose", weight=2, kinds=FLOAT)
def convolution(g: Graph, operator: str, x: str) -> str:
    _, channels, *space = _shape(g, x, 3, 5)
    group = g.pick(1, 1, 1, channels or 1, 2 - channels % 2)
    maps, kernel = group * g.pick(1, 2, 3, 4), [g.number(1, min(3, size)) for size in space]
    form = [maps, channels // group] if operator == "Conv" else [channels, maps // group]
    w = g.weights([*form, *kernel], channels // group * math.prod(kernel), g.type(x))
    bias = g.data([maps], dtype=g.type(x)) if g.chance(0.6) else None
    return g.op(operator, x, g.feed(w) if g.chance(0.1) else w, bias, group=group, **window(g, len(space)))


@grows("MaxPool", "AveragePool", weight=4)
def pool(g: Graph, operator: str, x: str) -> str:
    space = _shape(g, x, 3, 5)[2:]
    settings = window(g, len(space), operator == "MaxPool" or g.opset >= 19)
    settings["ceil_mode"] = None if "auto_pad" in settings else g.pick(None, None, 1)
    settings["count_include_pad"] = g.pick(None, 1) if operator == "AveragePool" else None
    return g.op(operator, x, kernel_shape=[g.number(1, min(3, size + 1)) for size in space], **settings)


@grows("GlobalAveragePool", "GlobalMaxPool", kinds=FLOAT)
def global_pool(g: Graph, operator: str, x: str) -> str:
    need(math.prod(_shape(g, x, 3)))
    return g.op(operator, x)


@grows("Resize", weight=3)
def resize(g: Graph, operator: str, x: str) -> str:
    shape, mode = _shape(g, x, 4, 4), g.pick("nearest", "linear") if is_float(g.tensors[x]) else "nearest"
    need(math.prod(shape))
    scales = [1, 1, g.pick(1, 2, 2, 3), g.pick(1, 2, 2)]
    target: dict[str, Operand] = {"scales": g.of(scales, "float32")}
    if g.opset < 13:
        target["roi"] = g.of([], "float32")
    else:
        axes = g.pick([2, 3], [-1, -2], g.shuffled(range(4))) if g.opset >= 18 and g.chance(0.4) else None
        target = {"scales": g.of([scales[at] for at in axes or range(4)], "float32"), "axes": axes}
        if g.chance(0.4):
            target |= {"scales": None, "sizes": [shape[at] * scales[at] for at in axes or range(4)]}
    coordinates = g.pick(None, "asymmetric", "align_corners")
    rounding = g.pick(None, "floor") if mode == "nearest" else None
    return g.op(
        operator, x, mode=mode, coordinate_transformation_mode=coordinates, nearest_mode=rounding, **target
    )


@grows("ReduceSum", "ReduceMean", "ReduceMax", weight=2)
@grows("ReduceMin", "ReduceProd", "ReduceL1", "ReduceSumSquare")
@grows("ReduceL2", "ReduceLogSumExp", kinds=FLOAT)
def reduction(g: Graph, operator: str, x: str) -> str:
    axes = g.axes(g.rank(x))[:2] if g.chance(0.93) else None
    return g.op(operator, x, axes=axes, keepdims=g.pick(None, 1, 0))


@grows("ArgMax", "ArgMin", "TopK", "CumSum")
def along_an_axis(g: Graph, operator: str, x: str) -> str:
    axis = g.axis(g.rank(x))
    count = g.number(1, g.shape(x)[axis])
    if operator == "TopK":
        return g.several(operator, 2, [x, [count]], {"axis": axis, "largest": g.pick(None, 0)})[0]
    if operator == "CumSum":
        return g.op(operator, x, ints(axis), exclusive=g.pick(None, 1), reverse=g.pick(None, 1))
    return g.op(operator, x, axis=axis, keepdims=g.pick(None, 0))


@grows("Softmax", weight=3, kinds=FLOAT)
@grows("LogSoftmax", "Hardmax", kinds=FLOAT)
def softmax(g: Graph, operator: str, x: str) -> str:
    return g.op(operator, x, axis=g.pick(-1, g.axis(g.rank(x))))


@grows("BatchNormalization", weight=5, kinds=FLOAT)
@grows("InstanceNormalization", "LayerNormalization", weight=2, kinds=FLOAT)
def normalisation(g: Graph, operator: str, x: str) -> str:
    shape, dtype = _shape(g, x, 2), g.type(x)
    need(math.prod(shape))
    axis = g.pick(-1, g.axis(len(shape))) if operator == "LayerNormalization" else None
    size = shape[1:2] if axis is None else shape[axis:]
    parameters: list[Operand] = [g.factors(size, dtype), g.data(size, dtype=dtype)]
    if operator == "BatchNormalization":
        parameters += [g.data(size, dtype=dtype), g.data(size, 0.5, 2, dtype)]
    elif axis is not None and g.chance(0.3):
        parameters.pop()
    return g.op(operator, x, *parameters, axis=axis, epsilon=g.pick(None, 0.01, 0.25))
