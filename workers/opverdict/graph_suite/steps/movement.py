"""Steps that move, repeat or pick elements."""

import math

import numpy as np

from opverdict.generated.families.chains.builder import Operand
from opverdict.generated.sites import ints
from opverdict.graph_suite.graph import Graph, need
from opverdict.graph_suite.growth import ANY, FLOAT, alike, broadcast_form, given, grows

_END = 2**63 - 1


def _setting(g: Graph, values: list[int]) -> Operand:
    return g.feed(ints(values)) if g.chance(0.05) and not g.is_plain else values


@grows("Transpose", weight=10, kinds=ANY)
def transpose(g: Graph, operator: str, x: str) -> str:
    return g.op(operator, x, perm=g.shuffled(range(g.rank(x))) or None if g.chance(0.9) else None)


def regrouped(g: Graph, shape: tuple[int, ...]) -> list[int]:
    """Another shape with as many elements."""
    sizes = g.shuffled(shape) if g.chance(0.15) else [*shape]
    for _ in range(g.number(1, 2)):
        at, change = g.number(0, len(sizes)), g.pick("merge", "split", "split")
        factor = g.pick(*(each for each in (1, 2, 3, 4) if not math.prod(sizes[at : at + 1]) % each))
        if change == "merge":
            sizes[at : at + 2] = [math.prod(sizes[at : at + 2])]
        else:
            sizes[at : at + 1] = g.shuffled([factor, math.prod(sizes[at : at + 1]) // factor])
    return sizes


@grows("Reshape", weight=7, kinds=ANY)
def reshape(g: Graph, operator: str, x: str) -> str:
    old = g.shape(x)
    sizes = regrouped(g, old)
    if g.chance(0.5) if 0 in sizes else g.chance(0.1):
        return g.op(operator, x, _setting(g, sizes), allowzero=1)
    sizes = [0 if old[at : at + 1] == (size,) and g.chance(0.4) else size for at, size in enumerate(sizes)]
    if g.chance(0.4) and all(old):
        sizes[g.axis(len(sizes))] = -1
    return g.op(operator, x, _setting(g, sizes))


@grows("Shape", weight=3, kinds=ANY)
def by_own_shape(g: Graph, _: str, x: str) -> str:
    """As exporters write it where sizes are open."""
    shape, axis = g.op("Shape", x), g.axis(g.rank(x))
    use = g.pick("Reshape", "Reshape", "Expand", "ConstantOfShape")
    if use == "Expand":
        return g.op(use, given(g, g.data(broadcast_form(g, g.shape(x)), dtype=g.type(x))), shape)
    if use == "ConstantOfShape":
        return g.op(g.pick("Add", "Mul"), x, g.op(use, shape, value=g.of([g.pick(0, 1, 2)], g.type(x))))
    if g.chance(0.5):
        size = g.op("Slice", shape, [axis], [axis + 1 or _END])
    else:
        size = g.op("Unsqueeze", g.op("Gather", shape, ints(axis)), axes=[0])
    parts: list[Operand] = [size, [-1], *[[1]] * g.chance(0.3)]
    return g.op(use, x, g.op("Concat", *g.shuffled(parts), axis=0))


@grows("Flatten", kinds=ANY)
def flatten(g: Graph, operator: str, x: str) -> str:
    return g.op(operator, x, axis=g.number(-g.rank(x), g.rank(x)))


@grows("Unsqueeze", weight=3, kinds=ANY)
def unsqueeze(g: Graph, operator: str, x: str) -> str:
    count = g.pick(1, 1, 2)
    rank = g.rank(x) + count
    return g.op(operator, x, axes=[at - rank * g.chance(0.3) for at in g.shuffled(range(rank))[:count]])


@grows("Squeeze", weight=4, kinds=ANY)
def squeeze(g: Graph, operator: str, x: str) -> str:
    ones = [at - g.rank(x) * g.chance(0.3) for at, size in enumerate(g.shape(x)) if size == 1]
    axes = g.shuffled(ones)[: g.number(1, len(ones))]
    return g.op(operator, x, axes=axes if g.chance(0.8) else None)


@grows("Concat", weight=5, kinds=ANY)
def concat(g: Graph, operator: str, x: str) -> str:
    shape, axis = g.shape(x), g.axis(g.rank(x))
    rest = np.delete(shape, axis).tolist()
    fitting = [
        y for y in alike(g, x) if g.rank(y) == len(shape) and np.delete(g.shape(y), axis).tolist() == rest
    ]

    def another() -> Operand:
        if g.chance(0.6):
            return g.pick(*fitting[-3:])
        sizes = [*shape]
        sizes[axis] = g.pick(1, 2, 3, 1, 2, 0)
        return given(g, g.data(sizes, dtype=g.type(x)))

    return g.op(operator, *g.shuffled([x, *(another() for _ in range(g.pick(0, 1, 1, 1, 2)))]), axis=axis)


@grows("Split", weight=3, kinds=ANY)
def split(g: Graph, operator: str, x: str) -> str:
    axis = g.axis(g.rank(x))
    size, count = g.shape(x)[axis], g.pick(1, 2, 2, 2, 3)
    if not size % count and size and g.chance(0.5):
        return g.pick(
            *g.several(operator, count, [x], {"axis": axis, "num_outputs": count if g.opset >= 18 else None})
        )
    cuts = sorted(g.number(1, size - 1) for _ in range(count - 1))
    return g.pick(
        *g.several(operator, count, [x], {"axis": axis, "split": np.diff([0, *cuts, size]).tolist()})
    )


@grows("Slice", weight=5, kinds=ANY)
def sliced(g: Graph, operator: str, x: str) -> str:
    axes, starts, ends, steps = g.axes(g.rank(x)), [], [], []
    for axis in axes:
        size, step = g.shape(x)[axis], g.pick(1, 1, 1, 1, 2, -1, -2)
        first, last = sorted(g.number(0, size - 1) for _ in range(2))[:: 1 if step > 0 else -1]
        end = last + (1 if step > 0 else -1)
        starts.append(first - size * g.chance(0.3))
        ends.append(
            end - size * g.chance(0.3) if 0 <= end < size else g.pick(_END, size + 1) * (step // abs(step))
        )
        steps.append(step)
    return g.op(
        operator, x, _setting(g, starts), ends, axes, steps if {*steps} != {1} or g.chance(0.5) else None
    )


@grows("Pad", weight=4)
def pad(g: Graph, operator: str, x: str) -> str:
    need(g.rank(x))
    mode = g.pick(None, None, None, "reflect", "edge", "wrap" if g.opset >= 19 else "constant")
    axes = g.axes(g.rank(x)) if g.opset >= 18 and g.chance(0.5) else None
    untouched = 0 if axes or g.chance(0.4) else min(2, g.rank(x) - 1)
    amounts = (0, 0, 1, 1, 2, -1) if mode is None else (0, 0, 1, 1, 2)
    count = len(axes) if axes else g.rank(x)
    pads = [0 if at < untouched else g.pick(*amounts) for _ in range(2) for at in range(count)]
    return g.op(operator, x, pads, g.pick(None, 0, 1) if mode is None else None, axes=axes, mode=mode)


@grows("Tile", kinds=ANY)
def tile(g: Graph, operator: str, x: str) -> str:
    need(g.rank(x))
    return g.op(operator, x, [g.pick(1, 1, 1, 2, 3) for _ in range(g.rank(x))])


@grows("Expand", weight=2, kinds=ANY)
def expand(g: Graph, operator: str, x: str) -> str:
    sizes = [
        g.pick(1, 2, 3) if size == 1 else g.pick(1, size) for size in (*[1] * g.chance(0.4), *g.shape(x))
    ]
    return g.op(operator, x, _setting(g, sizes[g.number(0, len(sizes) - 1) * g.chance(0.3) :]))


def _indices(g: Graph, shape: list[int], size: int) -> Operand:
    need(size)
    return given(g, g.uniform(shape, -size * g.chance(0.4), size - 1, g.pick("int64", "int64", "int32")))


@grows("Gather", weight=4, kinds=ANY)
@grows("GatherElements", kinds=ANY)
def gather(g: Graph, operator: str, x: str) -> str:
    axis = g.axis(g.rank(x))
    shape = g.sizes(g.pick(0, 0, 1, 1, 2)) if operator == "Gather" else [g.number(1, n) for n in g.shape(x)]
    return g.op(operator, x, _indices(g, shape, g.shape(x)[axis]), axis=axis)


@grows("GatherND", "ScatterND")
def by_rows(g: Graph, operator: str, x: str) -> str:
    depth = g.number(1, min(2, g.rank(x)))
    places = g.shuffled(np.ndindex(g.shape(x)[:depth]))[: g.number(1, 3)]
    need(places)
    indices = given(g, np.array(places, np.int64))
    if operator == "GatherND":
        return g.op(operator, x, indices)
    updates = given(g, g.data([len(places), *g.shape(x)[depth:]], dtype=g.type(x)))
    return g.op(
        operator, x, indices, updates, reduction=g.pick(None, "add", "mul") if g.opset >= 16 else None
    )


@grows("Trilu")
def triangle(g: Graph, operator: str, x: str) -> str:
    need(g.rank(x) >= 2)
    return g.op(operator, x, g.pick(None, ints(1), ints(-1)), upper=g.pick(None, 0))


@grows("DepthToSpace", "SpaceToDepth", weight=2, kinds=FLOAT)
def blocks(g: Graph, operator: str, x: str) -> str:
    return g.op(operator, x, blocksize=2, mode=g.pick(None, "CRD") if operator == "DepthToSpace" else None)


@grows("SplitToSequence")
def through_a_sequence(g: Graph, operator: str, x: str) -> str:
    axis = g.axis(g.rank(x))
    need(g.tensors[x].size)
    items = g.op(operator, x, axis=axis, keepdims=g.pick(None, 0))
    if g.chance(0.5):
        return g.op("SequenceAt", items, ints(g.axis(g.shape(x)[axis])))
    return g.op("ConcatFromSequence", items, axis=0, new_axis=g.pick(0, 1))
