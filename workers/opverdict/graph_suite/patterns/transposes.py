"""Transposes that are pushed through other operators until they cancel."""

from opverdict.graph_suite.growth import broadcast_form, given, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import (
    ALL_NUMBERS,
    ALL_OPSETS,
    ALL_TYPES,
    inverse,
    resized,
    sizes,
    split,
    tensor,
)
from opverdict.graph_suite.patterns.reductions import REDUCTIONS
from opverdict.graph_suite.registry import FLOATS, NUMBERS, pattern


def _turned(g: PatternGraph, x: str) -> tuple[str, list[int]]:
    axes = [*range(g.rank(x))]
    last, first = [*axes[:1], *axes[2:], *axes[1:2]], [*axes[:1], *axes[:0:-1][:1], *axes[1:-1]]
    order = g.varied(first if len(axes) > 2 else axes[::-1], g.shuffled(axes), g.shuffled(axes), last)
    return g.op("Transpose", x, perm=order), order


def _back(g: PatternGraph, y: str, order: list[int]) -> str:
    if g.usually(False, True) or not g.rank(y):
        return y
    return g.op(
        "Transpose", y, perm=inverse(order) if g.rank(y) == len(order) else g.shuffled(range(g.rank(y)))
    )


def _through(
    title: str, operators: tuple[str, ...], dtypes: tuple[str, ...], weight: int, rank: int = 0
) -> None:
    @pattern(f"Transpose-{title}", dtypes, ALL_OPSETS, weight)
    def build(g: PatternGraph) -> str:
        y, order = _turned(g, tensor(g, rank or g.pick(2, 3, 3), rank or 4))
        return _back(g, grow_from(g, y, g.varied(*operators)), order)


_through("Transpose", ("Identity", "Transpose", "Transpose", "Cast", "CastLike"), ALL_TYPES, 1)
_through("unary", ("Relu", "Clip", "Sigmoid", "Dropout", "Gelu", "CumSum", "Trilu", "TopK"), FLOATS, 1)
_through("broadcast", ("Add", "Mul", "Sub", "Div", "Pow", "Max", "Sum", "PRelu", "Where", "Less"), NUMBERS, 2)
_through("Reduce", (*REDUCTIONS, "ArgMax", "ArgMin", "ArgMax"), NUMBERS, 2)
_through("Softmax", ("Softmax", "LogSoftmax", "Hardmax", "LayerNormalization"), FLOATS, 1)
_through("Slice", ("Slice", "Slice", "Gather", "Gather", "GatherElements"), ALL_TYPES, 2)
_through("Pad", ("Pad",), NUMBERS, 2)
_through("Tile", ("Tile", "Tile", "Expand"), NUMBERS, 1)
_through("Reshape", ("Unsqueeze", "Squeeze", "Reshape", "Flatten", "Shape"), ALL_TYPES, 2)
_through("Resize", ("Resize",), (*FLOATS, "uint8"), 2, 4)
_through(
    "window",
    ("MaxPool", "MaxPool", "AveragePool", "BatchNormalization"),
    (*FLOATS, "int8", "uint8"),
    1,
    4,
)


@pattern("Transposes-joined", NUMBERS, weight=2)
def joined(g: PatternGraph) -> str:
    shape, operator = sizes(g, 2), g.pick("Concat", "Concat", "Add", "Mul", "Sum", "Where")
    first, order = _turned(g, g.input(*shape))
    axis = g.axis(len(shape))
    form = (
        resized(shape, order[axis], g.number(1, 3))
        if operator == "Concat"
        else [g.pick(n, n, 1) for n in shape]
    )
    other = g.usually(order, g.shuffled(order))
    parts = [first, g.op("Transpose", g.input(*form), perm=other)]
    if operator == "Concat":
        more = [given(g, g.data(g.shape(first)))] * g.chance(0.4)
        return _back(g, g.op(operator, *g.shuffled([*parts, *more]), axis=axis), order)
    mask = [given(g, g.data(broadcast_form(g, g.shape(first)), dtype="bool"))] * (operator == "Where")
    return _back(g, g.op(operator, *mask, *parts), order)


@pattern("Transpose-Split", ALL_TYPES)
def parted(g: PatternGraph) -> list[str]:
    y, order = _turned(g, tensor(g, 2))
    axis = g.axis(g.rank(y))
    first = g.number(1, g.shape(y)[axis] - 1)
    return [_back(g, each, order) for each in split(g, y, axis, [first, g.shape(y)[axis] - first])]


@pattern("Transposes-shared", NUMBERS)
def shared_constant(g: PatternGraph) -> list[str]:
    """A constant is transposed in place for one reader, and must be turned back for the others."""
    size, rank = g.pick(2, 3), g.pick(2, 3, 4)
    constant, ys = g.constant(g.data([size] * g.number(1, rank))), []
    for _ in range(g.pick(2, 2, 3)):
        y, order = _turned(g, g.input(*[size] * rank))
        ys.append(_back(g, g.op(g.pick("Add", "Mul", "Sub"), y, constant), order))
    return ys


@pattern("Transpose-as-Reshape", ALL_TYPES, weight=2)
def as_reshape(g: PatternGraph) -> str:
    """Either can stand for the other only while the axes that are longer than 1 keep their order."""
    y = g.input(*g.shuffled([1, g.pick(1, 2, 3), *sizes(g, 1, 2)]))
    for operator in g.varied("TR", "RT", "TRT", "TT"):
        if operator == "T":
            y = _turned(g, y)[0]
            continue
        ones = g.shuffled(size == 1 for size in g.shape(y))
        longer = (size for size in g.usually(g.shape(y), g.shape(y)[::-1]) if size != 1)
        y = g.op("Reshape", y, [1 if is_one else next(longer) for is_one in ones])
    return y


@pattern("Transpose-Shape", ALL_NUMBERS)
def shape_of(g: PatternGraph) -> list[str]:
    y, order = _turned(g, tensor(g, 2))
    g.named_sizes |= {*g.shape(y)}
    ends = {name: g.pick(None, g.number(-5, 5)) for name in ("start", "end") if g.opset >= 15}
    return [g.op("Shape", y, **ends), _back(g, y, order)]
