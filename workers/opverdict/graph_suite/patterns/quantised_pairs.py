"""QuantizeLinear and DequantizeLinear that are dropped, merged, copied or moved past other nodes."""

import numpy as np

from opverdict.generated.numbers import limits
from opverdict.graph_suite.growth import broadcast_form, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import inverse, split
from opverdict.graph_suite.quantising import (
    BYTES,
    QUANTISED_OPSETS,
    Grid,
    codes,
    dequantise,
    finish,
    fitted,
    floats,
    grid_for,
    quantise,
    quantised,
    quantised_data,
    quantised_input,
    requantised,
    round_trip,
    stored_type,
    weight,
)

_PROPAGATED = ("Transpose", "Reshape", "Unsqueeze", "Slice", "MaxPool")
_DROPPED = (
    *("Gather", "GatherElements", "Flatten", "Expand", "Tile", "Squeeze", "Resize", "DepthToSpace"),
    *("SpaceToDepth", "ReduceMax", "ReduceMin", "Abs", "Relu", "Pad"),
)


def _image(g: PatternGraph) -> list[int]:
    return g.pick([1, 4, 2, 4], [2, 2, 2, 2], [1, 3, 3, 3], [1, 4, 4, 2])


def _nearly(g: PatternGraph, grid: Grid) -> Grid:
    """The same grid, as the two ends of a pair must have."""
    zero = np.zeros(grid.scale.shape) if grid.zero is None else grid.zero.astype(np.float64)
    shifted = g.of(np.clip(zero + g.pick(-3, 1), *limits(grid.dtype)), grid.dtype)
    other = BYTES[grid.dtype == "uint8"]
    return g.often(
        grid,
        grid._replace(scale=g.of(grid.scale * g.pick(3, 0.5, 1.0625))),
        grid._replace(zero=shifted),
        grid._replace(zero=None),
        grid._replace(dtype=other, zero=g.of(np.clip(zero, 0, 127), other)),
        grid._replace(axis=grid.axis and -1),
    )


def _signed(g: PatternGraph, grid: Grid) -> Grid:
    """A negative scale turns a maximum into a minimum."""
    return grid._replace(scale=g.of(grid.scale * g.usually(1, -1)))


@quantised("DQ-move-Q", weight=4)
def dropped(g: PatternGraph) -> str:
    shape = _image(g)
    grid = _signed(g, grid_for(g, shape, stored_type(g)))
    operator = g.varied(*_PROPAGATED, *_DROPPED)
    return finish(g, grow_from(g, quantised_data(g, shape, grid, reach=120), operator), _nearly(g, grid))


@quantised("DQ-Split-Q")
def parted(g: PatternGraph) -> list[str]:
    count, shape = g.pick(2, 2, 3), g.sizes(g.number(1, 3))
    axis, sizes = g.axis(len(shape)), [g.number(1, 2) for _ in range(count)]
    shape[axis] = sum(sizes)
    x, grid = quantised_input(g, shape)
    parts = split(g, x, axis, sizes)
    return [finish(g, part, _nearly(g, grid)) if g.usually(True, False) else part for part in parts]


def _moved(g: PatternGraph, x: str) -> str:
    for _ in range(g.pick(1, 1, 2, 3)):
        x = grow_from(g, x, g.pick(*_PROPAGATED[: None if g.rank(x) == 4 else -1]))
    return x


@quantised("DQ-moves", weight=2)
def forwards(g: PatternGraph) -> str:
    """A pair is put after each move, with the same grid."""
    shape = _image(g)
    grid = _signed(g, grid_for(g, shape, stored_type(g)))
    return _moved(g, quantised_data(g, shape, grid._replace(zero=g.often(grid.zero, None))))


@quantised("moves-Q", weight=2)
def backwards(g: PatternGraph) -> str:
    y = _moved(g, g.op(g.pick("Neg", "Tanh"), g.input(*_image(g))))
    grid = _signed(g, fitted(g, y, stored_type(g)))
    return finish(g, y, grid._replace(zero=g.often(grid.zero, None)))


def _from_lowest(g: PatternGraph, y: str) -> Grid:
    """A grid that has nothing below zero."""
    grid = fitted(g, y, stored_type(g))
    lowest = np.full(grid.scale.shape, limits(grid.dtype)[0])
    last_above = lowest + 5 * (np.arange(lowest.size) == lowest.size - 1).reshape(lowest.shape)
    zero = g.often(g.of(lowest, grid.dtype), None, g.of(last_above, grid.dtype), grid.zero)
    return grid._replace(zero=zero)


@quantised("Relu-Q")
def relu(g: PatternGraph) -> str:
    y = g.op("Relu", g.op("Neg", g.input(*g.sizes(2))))
    return finish(g, y, _from_lowest(g, y))


@quantised("Clip-Q", weight=2)
def clip(g: PatternGraph) -> str:
    """The Clip may go if the grid ends where it does, and in a near miss that is only just untrue."""
    shape, dtype = g.sizes(2), stored_type(g)
    grid = grid_for(g, shape, dtype)
    grid = grid._replace(scale=g.of(grid.scale / (256 if "16" in dtype else 1)))
    scale, zero = float(grid.scale.flat[0]), float(grid.spread(grid.zero, shape).flat[0])
    low, high = ((end - zero) * scale for end in limits(dtype))
    steps = g.random.randint(-8, 9, shape) + g.random.choice([low, 0, high], shape) // scale
    x = g.op("Neg", g.source(g.of(-(steps + 0.125) * scale)))
    inside = [g.often(g.pick(-0.25, -40), 0.75, 1, 5) * scale for _ in range(2)]
    y = g.op("Clip", x, min=g.usually(low + inside[0], None), max=g.usually(high - inside[1], None))
    return finish(g, y, grid)


@quantised("QDQ-QDQ", weight=2)
def two_pairs(g: PatternGraph) -> list[str]:
    """The finer grid holds every point of the coarser one, so that merging them loses nothing."""
    shape, dtype = g.sizes(g.number(1, 3)), stored_type(g)
    coarse = grid_for(g, shape, dtype)
    coarse = coarse._replace(scale=g.of(np.full(coarse.scale.shape, 0.25)))
    fine = coarse._replace(scale=g.of(coarse.scale / g.pick(1, 2, 4)))
    values = g.of(g.random.randint(-g.pick(20, 200), 200, shape) / 4)
    first, second = (coarse, fine) if g.chance(0.5) else (fine, coarse)
    x = g.source(values if first is coarse else np.clip(values, -7, 7))
    y = dequantise(g, quantise(g, g.op("Neg", x), first), _nearly(g, first))
    stored = quantise(g, y, second)
    return [dequantise(g, stored, _nearly(g, second)) for _ in range(g.pick(1, 1, 2))]


@quantised("DQ-Q")
def undone(g: PatternGraph) -> list[str]:
    """Unless the pair is the whole graph, an earlier optimiser takes it."""
    shape = g.sizes(g.number(0, 3))
    grid = grid_for(g, shape, g.varied("uint8", *BYTES, "uint16", "int16"))
    x = dequantise(g, g.source(codes(g, shape, grid, reach=200)), grid)
    ends = [quantise(g, x, _nearly(g, grid)) for _ in range(g.usually(1, 2))]
    return g.varied([], ends, ends)


@quantised("Q-DQ_signed")
def made_unsigned(g: PatternGraph) -> list[str]:
    shape = g.sizes(g.number(1, 3))
    grid = grid_for(g, shape, stored_type(g, "int8"))
    stored = quantise(g, g.source(g.of(floats(g, shape, grid) * g.pick(1, 7))), grid)
    return [dequantise(g, stored, _nearly(g, grid)) for _ in range(g.usually(1, 2))]


@quantised("DQ_shared")
def shared(g: PatternGraph) -> list[str]:
    """Each reader gets a copy of its own, and so does a subgraph or an output."""
    x, grid = quantised_input(g, g.sizes(g.number(1, 3)))
    g.outputs += [x] * g.pick(0, 1)
    readers = g.shuffled(["Sigmoid", "Transpose", "LeakyRelu", "Add", "Concat", g.often("Abs", "If", "Loop")])
    ends = [grow_from(g, x, operator) for operator in readers[: g.number(2, 3)]]
    return [requantised(g, y, grid) if g.chance(0.6) else y for y in ends]


@quantised("Transpose-QDQ-Transpose", weight=2, opsets=QUANTISED_OPSETS[1:])
def turned(g: PatternGraph) -> str:
    """When a Transpose is pushed through, the axis of the scales must follow, and blocks must turn too."""
    rank = g.number(2, 4)
    order, shape = g.pick([*range(1, rank), 0], [rank - 1, *range(rank - 1)]), [g.number(2, 4)] * rank
    shape = g.pick(shape, g.sizes(rank)) if rank < 4 else [2, 3, 2, 2]
    axis, turned_shape = g.pick(None, 1, g.axis(rank), g.axis(rank)), [shape[at] for at in order]
    block = g.often(None, 2) if g.opset >= 21 and axis is not None else None
    grid = grid_for(g, turned_shape, stored_type(g), axis, block)
    back = inverse(order)
    if "4" in grid.dtype or g.chance(0.6):
        x = g.op("Transpose", g.source(floats(g, turned_shape, grid).transpose(back).copy()), perm=order)
        y = round_trip(g, x, grid)
    else:
        x = g.op("Transpose", g.source(codes(g, turned_shape, grid).transpose(back).copy()), perm=order)
        y = dequantise(g, x, grid)
    return g.op("Transpose", g.op("Relu", y) if g.chance(0.3) else y, perm=back)


@quantised("Transpose-DQ_constant-Transpose", weight=2, opsets=QUANTISED_OPSETS[1:])
def turned_constant(g: PatternGraph) -> list[str]:
    """The constant is given axes and turned behind its DequantizeLinear, which others may read as well."""
    rank = g.number(2, 4)
    order = g.pick([*range(1, rank), 0], [rank - 1, *range(rank - 1)])
    x = g.op("Transpose", g.input(*g.pick([g.pick(2, 3)] * rank, g.sizes(rank))), perm=order)
    shape = g.shape(x)[g.number(0, rank - 1) :]
    axis = g.pick(None, g.axis(len(shape)))
    block = g.often(None, 2) if g.opset >= 21 and axis is not None else None
    w = weight(g, shape, grid_for(g, shape, stored_type(g), axis, block))
    y = g.op("Transpose", g.either_way(g.pick("Add", "Mul"), x, w, g.chance(0.5)), perm=inverse(order))
    return [y, *[g.op("Add", g.input(*shape), w) for _ in range(g.often(0, 1))]]


@quantised("DQ_constant-move-Q")
def folded(g: PatternGraph) -> str:
    """A constant's DequantizeLinear is folded only as part of a whole group."""
    shape = g.sizes(g.number(1, 3))
    grid = grid_for(g, shape, stored_type(g))
    w = grow_from(g, weight(g, shape, grid), g.pick("Transpose", "Reshape", "Unsqueeze", "Neg"))
    w = round_trip(g, w, _nearly(g, grid))
    return g.op(g.pick("Add", "Mul"), g.input(*broadcast_form(g, g.shape(w))), w)
