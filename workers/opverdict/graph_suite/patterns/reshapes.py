"""Changes of shape that merge, vanish or spell out another operator."""

import math

import numpy as np

from opverdict.generated.families.chains.builder import Operand
from opverdict.generated.sites import ints
from opverdict.graph_suite.growth import grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import (
    ALL_OPSETS,
    ALL_TYPES,
    END,
    cast,
    cut,
    produced,
    resized,
    sizes,
    tensor,
)
from opverdict.graph_suite.registry import NUMBERS, pattern
from opverdict.graph_suite.steps.movement import regrouped

_RESHAPES = ("Reshape", "Reshape", "Unsqueeze", "Squeeze", "Flatten")


@pattern("Reshape-Reshape", ALL_TYPES, ALL_OPSETS, weight=2)
def chain(g: PatternGraph) -> str:
    y = tensor(g)
    for _ in range(g.pick(2, 2, 3)):
        y = grow_from(g, y, g.varied("Reshape", *_RESHAPES))
    return y


@pattern("empty-Reshape", NUMBERS, (14, 17, 19, 21), weight=2)
def empty_chain(g: PatternGraph) -> str:
    """A zero in a shape copies a size or is one, by `allowzero`, and the merged node must mean the same."""
    y = g.input(*g.shuffled([0, *g.sizes(g.number(1, 2))]))
    ways = g.shuffled(("zero", "open", "other"))[: g.pick(1, 1, 2)]
    for way in (*ways, g.usually("zero", "open", "other")):
        shape = [0 if way == "zero" else -1, *(g.pick(1, 2, 3, 5) for _ in range(g.number(1, 2)))]
        shape = g.shuffled([*shape, *[0] * (way == "zero" and g.chance(0.4))])
        if way == "other":
            y = grow_from(g, y, g.pick(*_RESHAPES))
        else:
            y = g.op("Reshape", y, shape, allowzero=int(way == "zero") or None)
    return y


@pattern("Squeeze-Unsqueeze", ALL_TYPES, ALL_OPSETS, weight=2)
def ones(g: PatternGraph) -> str:
    y = g.input(*g.shuffled([1, g.pick(1, 2), *sizes(g, 0, 2)]))
    g.named_sizes |= {*g.shape(y)} if g.chance(0.3) else set()
    between = [g.pick("Gather", "Add", "Relu", "Softmax", "Concat", "Slice")] * g.chance(0.5)
    for operator in (g.pick("Squeeze", "Unsqueeze"), *between, g.pick("Squeeze", "Unsqueeze")):
        y = grow_from(g, y, operator)
    return y


@pattern("Reshape-elementwise-Reshape", NUMBERS)
def there_and_back(g: PatternGraph) -> str:
    x = tensor(g, 2)
    y = g.op("Reshape", x, regrouped(g, g.shape(x)))
    y = grow_from(g, y, g.pick("Add", "Mul", "Relu", "Softmax", "PRelu", "CumSum", "Where"), keeps_form=True)
    return g.op("Reshape", y, g.op("Shape", x) if g.chance(0.3) else [*g.shape(x)])


@pattern("Shape-Reshape", NUMBERS, weight=3)
def computed_shape(g: PatternGraph) -> str:
    """A size that is read from the same place in the same tensor becomes 0, and one other may become -1."""
    x = tensor(g, 3)
    shape, kept = g.shape(x), g.number(1, 2)
    g.named_sizes |= {*shape}
    source = g.usually(x, g.feed(g.data([shape[1], shape[0], *shape[2:]])))
    start = g.usually(None, 1) if g.opset >= 15 else None

    def size(at: int) -> str:
        lengths = g.op("Shape", source, start=start)
        if g.varied(True, True, False):
            return g.op("Unsqueeze", g.op("Gather", lengths, ints(at)), axes=[0])
        return g.op("Gather", lengths, [at]) if g.chance(0.5) else cut(g, lengths, 0, at, at + 1)

    parts: list[Operand] = [size(at) for at in g.usually([0, 1], [1, 0], [-1, 1], [2, 0])[:kept]]
    if g.varied(False, False, True) and kept + 2 == len(shape):
        parts.append(g.op("Mul", size(kept), size(kept + 1)))
    else:
        parts.append(g.varied([-1], [-1, 1], [math.prod(shape[kept:])]))
    return g.op("Reshape", x, g.op("Concat", *parts, axis=0))


@pattern("Shape-arithmetic", NUMBERS, weight=2)
def shape_arithmetic(g: PatternGraph) -> str:
    """Runtimes work out such values as they infer shapes, apart from their kernels."""
    x = tensor(g, 2)
    g.named_sizes |= {*g.shuffled(g.shape(x))[: g.number(0, 2)]}
    y = g.op(
        "Shape",
        x,
        **{each: g.pick(None, None, g.axis(g.rank(x))) for each in ("start", "end") if g.opset >= 15},
    )
    for _ in range(g.number(1, 3)):
        operator = g.pick(
            "Gather", "Slice", "Concat", "Add", "Sub", "Mul", "Div", "Cast", "ReduceProd", "Max", "Size"
        )
        if operator in ("Cast", "Size"):
            y = (
                cast(g, cast(g, y, g.pick("int32", "float32", "bool")), "int64")
                if operator == "Cast"
                else g.op(operator, y)
            )
        else:
            y = grow_from(g, y, operator)
    if g.type(y) == "int64" and g.tensors[y].size < 5 and np.isin(g.tensors[y], range(7)).all():
        if not g.rank(y):
            return g.op("Range", ints(0), y, ints(1))
        return g.op("Expand", g.input(1), y) if g.chance(0.6) else g.op("ConstantOfShape", y)
    return y


@pattern("Expand", ALL_TYPES, weight=2)
def expand(g: PatternGraph) -> str:
    """It changes nothing, or is followed by another."""
    y = produced(g, g.input(*g.shuffled([1, *sizes(g, 0, 3)])))
    for _ in range(g.varied(1, 1, 2)):
        shape = [g.pick(1, size) for size in g.shape(y)]
        others = [1, *shape], *([other if size == 1 else size for size in g.shape(y)] for other in (0, 2))
        y = g.op("Expand", y, g.varied(shape[g.number(0, len(shape) - 1) :], shape, *others))
    return y


@pattern("no-change", ALL_TYPES, ALL_OPSETS, weight=2)
def no_change(g: PatternGraph) -> str:
    x = tensor(g, 2)
    rank, shape, axis = g.rank(x), g.shape(x), g.axis(g.rank(x))
    every = [*range(shape[axis])]
    pads = g.usually([0] * 2 * rank, [1, *[0] * (rank - 1), -1, *[0] * (rank - 1)])
    forms = [
        lambda: g.op("Pad", x, pads=pads),
        lambda: g.op("Tile", x, [1] * rank),
        lambda: g.op("Reshape", x, g.usually([*shape], [*shape[::-1]])),
        lambda: g.op("Transpose", x, perm=[*range(rank)]),
        lambda: g.op("Gather", x, g.usually(every, every[::-1], every[:1] * len(every)), axis=axis),
        lambda: g.op(
            "Concat",
            x,
            *[g.data(np.insert(np.delete(shape, axis), axis % rank, 0).tolist())] * g.chance(0.7),
            axis=axis,
        ),
        lambda: g.op("Split", x, axis=axis, split=[shape[axis]]),
        lambda: g.op(g.pick("Sum", "Max", "Mean"), x),
        lambda: g.op(g.pick("MaxPool", "AveragePool"), x, kernel_shape=[1] * (rank - 2)),
        lambda: g.op("Resize", x, None, g.of([1] * (rank - 1) + [g.usually(1, 1.125)], "float32")),
        lambda: g.op(g.pick("ReduceSum", "ReduceMax"), x, noop_with_empty_axes=1),
        lambda: g.op(
            "ScatterND",
            x,
            ints(g.usually([*range(shape[0])], [*range(shape[0])][::-1]))[:, None],
            g.input(*shape),
        ),
    ]
    return grow_from(g, g.pick(*forms)())


@pattern("Slice-of-all", ALL_TYPES, ALL_OPSETS, weight=2)
def whole_slice(g: PatternGraph) -> str:
    x = produced(g, tensor(g))
    axis = g.number(0, g.rank(x) - 1)
    size = g.shape(x)[axis]
    start, end, step = g.often(
        (0, g.varied(END, END, size, 2**31 - 1), None), (0, END, 2), (-1, -END, -1), (0, -1, 1)
    )
    if g.varied(True, False):
        return cut(g, x, axis, start, end, step)
    rank = g.rank(x)
    starts, ends, steps = (resized([a] * rank, axis, b) for a, b in ((0, start), (END, end), (1, step or 1)))
    return g.op("Slice", x, starts=starts, ends=ends, steps=steps if step else None)


@pattern("spelt-blocks", NUMBERS, weight=2)
def blocks(g: PatternGraph) -> str:
    """DepthToSpace in both modes, SpaceToDepth, and a shuffle of channels."""
    n, c, h, w, b = g.pick(1, 2), g.pick(1, 2, 3), g.pick(1, 2, 3), g.pick(2, 3), 2
    deep, wide = [n, c * b * b, h, w], [n, c, h * b, w * b]
    first, parts, order, last = g.pick(
        (deep, [n, b, b, c, h, w], [0, 3, 4, 1, 5, 2], wide),
        (deep, [n, c, b, b, h, w], [0, 1, 4, 2, 5, 3], wide),
        (wide, [n, c, h, b, w, b], [0, 3, 5, 1, 2, 4], deep),
        (deep, [n, b, c * b, h, w], [0, 2, 1, 3, 4], deep),
        (deep, [n, b, c * b, h * w], [0, 2, 1, 3], deep),
    )
    at = g.number(0, len(order) - 2)
    order = g.usually(order, [*order[:at], order[at + 1], order[at], *order[at + 2 :]])
    y = g.op("Reshape", g.input(*first), g.usually(parts, [*parts[:-2], *parts[:-3:-1]]))
    return g.op("Reshape", g.op("Transpose", y, perm=order), g.usually(last, [*last[:2], *last[:1:-1]]))


@pattern("spelt-upsampling", NUMBERS)
def upsampling(g: PatternGraph) -> str:
    n, h, w, c, scale = g.pick(1, 2), g.pick(2, 3), g.pick(2, 3), g.pick(1, 2, 3), g.pick(2, 3)
    y, way = g.op("Reshape", g.input(n, h, w, c), [n, h, 1, w, 1, c]), g.pick("Mul", "Mul", "Expand", "Tile")
    repeats = g.usually(
        [1, 1, scale, 1, scale, 1], [scale, 1, 1, 1, scale, 1] if n == 1 else [1, 1, scale * scale, 1, 1, 1]
    )
    y = g.op(way, y, g.of(np.ones(repeats)) if way == "Mul" else repeats)
    return g.op("Reshape", y, [n, h * scale, w * scale, c])
