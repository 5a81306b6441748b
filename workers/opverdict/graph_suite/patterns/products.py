"""What is folded into matrix products."""

from collections.abc import Callable

from opverdict.generated.families.chains.builder import Operand
from opverdict.graph_suite.growth import broadcast_form, given, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import (
    ALL_OPSETS,
    activation,
    batch_norm,
    beside,
    cast,
    commuted,
    either,
    linear,
    resized,
    scaled,
    sizes,
    tensor,
)
from opverdict.graph_suite.registry import NUMBERS, pattern


def _weights(g: PatternGraph, x: str, columns: int = 0) -> Operand:
    inner = g.shape(x)[-1]
    matrix = [inner, columns or g.pick(inner, *g.sizes(2))]
    return g.weights(g.often(matrix, [inner], [1, *matrix], [2, *matrix]), inner)


def _gemm(g: PatternGraph, a: str, has_bias: bool) -> str:
    turn_a, turn_b = g.pick(0, 0, 1), g.pick(0, 1)
    (rows, inner), [columns] = g.shape(a)[:: -1 if turn_a else 1], g.sizes(1)
    b = given(g, g.weights([inner, columns][:: -1 if turn_b else 1], inner))
    c = g.data(broadcast_form(g, [rows, columns], True)) if has_bias else None
    factors = {"alpha": g.pick(None, None, 0.5), "beta": g.pick(None, None, 2, 0)}
    return g.op("Gemm", a, b, c, transA=turn_a, transB=turn_b, **factors)


@pattern("MatMul-Add", NUMBERS, ALL_OPSETS, weight=3)
def matmul_add(g: PatternGraph) -> str:
    x = tensor(g, g.varied(2, 2, 1), g.varied(2, 3, 4))
    y = g.op("MatMul", x, _weights(g, x))
    form = g.varied([*g.shape(y)[-1:]], broadcast_form(g, g.shape(y)))
    y = commuted(g, "Add", y, given(g, g.data(form)))
    return activation(g, y) if g.varied(False, False, True) else y


@pattern("MatMul-BatchNormalization", weight=2)
def matmul_batch_norm(g: PatternGraph) -> str:
    """The channels must still be the product's columns when they are normalised."""
    columns = g.pick(2, 3, 4)
    x = g.input(*g.usually([], [columns]), rows := columns * g.pick(1, 1, 2), g.pick(2, 3))
    y = g.op("MatMul", x, _weights(g, x, columns))
    way = g.varied("direct", "last", "first", "turned")
    if way in ("last", "first"):
        y = g.op("Reshape", y, [-1, rows // columns, columns] if way == "last" else [-1, columns, columns])
    if way in ("last", "turned"):
        y = g.op("Transpose", y, perm=[0, 2, 1] if g.rank(y) == 3 else None)
    return batch_norm(g, y)


@pattern("Gemm-Sum", weight=2)
def gemm_sum(g: PatternGraph) -> str:
    y = _gemm(g, tensor(g, 2, 2), g.usually(False, True))
    other = g.constant(given(g, g.data(g.varied([*g.shape(y)], broadcast_form(g, g.shape(y))))))
    return g.op(
        g.varied("Sum", "Sum", "Add"), *g.shuffled(g.usually([y, other], [y, other, other], [y, y], [y]))
    )


@pattern("Gemm-Transpose", opsets=ALL_OPSETS, weight=2)
def gemm_transpose(g: PatternGraph) -> str:
    rows, inner, columns = sizes(g, 3, 3)
    flags, places = [g.pick(0, 1), g.pick(0, 1)], g.varied("a", "b", "y", "ab", "ay", "aby", "same")

    def turned(x: str) -> str:
        return g.op("Transpose", x, perm=g.usually(g.pick([1, 0], None), [0, 1]))

    def operand(place: str, shape: list[int]) -> str:
        return turned(g.input(*shape[::-1])) if place in places else g.input(*shape)

    a = operand("a", [rows, inner][:: -1 if flags[0] else 1])
    b = a if places == "same" else operand("b", [inner, columns][:: -1 if flags[1] else 1])
    c = g.data(g.pick([], [1], [columns], [rows, 1])) if g.opset < 11 or g.chance(0.4) else None
    y = g.op("Gemm", a, b, c, transA=flags[0], transB=flags[1], alpha=g.pick(None, 0.5))
    return turned(y) if "y" in places else y


@pattern("Gemm-activation", opsets=ALL_OPSETS, weight=2)
def gemm_activation(g: PatternGraph) -> str:
    y = _gemm(g, tensor(g, 2, 2), g.opset < 11 or g.chance(0.6))
    other = g.varied(None, None, "ThresholdedRelu", "Selu", "HardSigmoid", "Elu", "Celu")
    return grow_from(g, y, other) if other else activation(g, y)


@pattern("Transpose-MatMul", NUMBERS, weight=3)
def transpose_matmul(g: PatternGraph) -> str:
    *batch, rows, inner, columns = sizes(g, g.varied(4, 3, 3), g.varied(4, 4, 5))
    places, to = g.pick("a", "a", "b", "b", "ab"), g.varied(*[None] * 5, "float32", "float64")

    def operand(place: str, shape: list[int]) -> str:
        if place not in places:
            x = g.input(*g.varied(shape, shape[-2:], [inner], [inner], [g.pick(1, 2), *shape]))
        else:
            *others, a, b = range(len(shape))
            rolled = [*range(1, b), 0, b], [*range(1, b), b, 0]  # which move the batch as well
            order = g.usually(
                g.varied(*[[*others, b, a]] * 2, *rolled if batch else ()), g.shuffled(range(len(shape)))
            )
            x = g.op("Transpose", g.input(*(shape[order.index(at)] for at in range(len(shape)))), perm=order)
        return cast(g, x, to) if to else x

    y = g.op("MatMul", operand("a", [*batch, rows, inner]), operand("b", [*batch, inner, columns]))
    after = g.varied(None, None, "Transpose", "Mul")
    return grow_from(g, y, after) if after else y


@pattern("MatMul-scale", NUMBERS, ALL_OPSETS, weight=3)
def matmul_scale(g: PatternGraph) -> str:
    def at(place: str, x: str) -> str:
        if place not in places:
            return x
        return scaled(g, x, g.pick(2, 4, -0.5, 3)) if g.is_float else g.op(g.pick("Mul", "Div"), x, 2)

    places, a = g.pick("a", "b", "y", "y", "ab", "ay", "aby", "yz"), tensor(g, g.varied(2, 1))
    b = g.source(g.data([g.shape(a)[-1], *g.sizes(g.often(1, 0))]))
    a = at("a", a)
    return at("z", at("y", g.op("MatMul", a, g.usually(at("b", b), a))))


@pattern("MatMul-linear", NUMBERS, weight=2)
def matmul_linear(g: PatternGraph) -> str:
    """Whatever goes into the weights, or into the kernel that stores the product."""
    x = tensor(g, 2, 3)
    x = linear(g, x, beside(g, x).shape) if g.chance(0.3) else x
    y = grow_from(g, x, g.pick("MatMul", "MatMul", "Gemm" if g.rank(x) == 2 else "Einsum"))
    for _ in range(g.number(1, 3)):
        other = g.pick(None, None, None, "Max", "Min", "LeakyRelu", "Add")
        y = grow_from(g, y, other) if other else linear(g, y, beside(g, y).shape)
    return y


@pattern("Concat-MatMul", NUMBERS)
def concat_matmul(g: PatternGraph) -> str:
    shape, axis = sizes(g, 2, 3), g.usually(-1, -2, 0)
    parts = [g.input(*resized(shape, axis, g.number(1, 3))) for _ in range(g.pick(2, 3))]
    return grow_from(g, g.op("Concat", *parts, axis=axis), g.pick("MatMul", "MatMul", "Einsum"))


@pattern("product-movement", weight=2)
def product_movement(g: PatternGraph) -> str:
    moves = "Reshape", "Transpose", "Unsqueeze", "Slice"
    x = grow_from(g, tensor(g, 2, 3), g.pick(*moves, "Expand"))
    y = grow_from(g, x, g.pick("MatMul", "Einsum"))
    y = commuted(g, "Add", y, beside(g, y)) if g.chance(0.4) else y
    return grow_from(g, y, g.pick(*moves, "Split", "Gather", "ReduceSum"))


@pattern("Reshape-MatMul-Reshape")
def flattened_matmul(g: PatternGraph) -> str:
    x = tensor(g, 3, 4)
    *leading, inner = g.shape(x)
    y = g.op("MatMul", g.op("Reshape", x, [-1, inner]), g.weights([inner, columns := g.pick(2, 4)], inner))
    y = commuted(g, "Add", y, g.data([columns])) if g.chance(0.6) else y
    return g.op("Reshape", y, g.usually([*leading, columns], [*leading[::-1], -1], [columns, *leading]))


@pattern("Mul-ReduceSum", NUMBERS)
def spelt_product(g: PatternGraph) -> str:
    x = tensor(g, 2)
    y = commuted(g, "Mul", x, either(g, x, g.input(*broadcast_form(g, g.shape(x))), beside(g, x)))
    return g.op("ReduceSum", y, axes=g.axes(g.rank(y))[: g.usually(1, 2)], keepdims=g.pick(0, 1))


@pattern("shared-matrix")
def shared_matrix(g: PatternGraph) -> list[str]:
    """Each kernel packs the weights in its own way, and may then free them."""
    size = g.pick(2, 3, 4)
    x, w = g.input(size, size), g.constant(g.weights([size, size], size))
    readers: list[Callable[[], str]] = [
        lambda: g.op("MatMul", x, w),
        lambda: g.op("MatMul", w, x),
        lambda: g.op("MatMul", x, g.op("Transpose", w)),
        lambda: g.op("Gemm", x, w, g.pick(None, w), transB=1),
        lambda: batch_norm(g, g.op("MatMul", x, w)),
        lambda: scaled(g, g.op("MatMul", x, w), 2),
        lambda: g.op("Gather", w, g.feed(g.uniform([size], 0, size - 1, "int64"))),
    ]
    return [each() for each in g.shuffled(readers)[: g.pick(2, 3)]]
