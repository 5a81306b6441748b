"""Tensors that are taken apart and put together."""

import itertools

import numpy as np

from opverdict.generated.sites import ints
from opverdict.graph_suite.growth import given, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import (
    ALL_OPSETS,
    ALL_TYPES,
    END,
    cut,
    resized,
    sizes,
    split,
    tensor,
)
from opverdict.graph_suite.registry import NUMBERS, pattern


def _divisible(g: PatternGraph, is_even: bool = False) -> tuple[str, int, list[int]]:
    """A tensor, one of its axes, and lengths that add up to that."""
    shape, count = sizes(g, 1, 3), g.pick(2, 3, 3)
    axis = g.axis(len(shape))
    lengths = [1] * count if is_even else [g.pick(1, 1, 2, 3) for _ in range(count)]
    return g.input(*resized(shape, axis, sum(lengths))), axis, lengths


def _spans(lengths: list[int]) -> list[tuple[int, int]]:
    return [*itertools.pairwise(itertools.accumulate(lengths, initial=0))]


@pattern("Gathers-as-Split", ALL_TYPES, weight=3)
def as_split(g: PatternGraph) -> list[str]:
    x, axis, lengths = _divisible(g, is_even=g.varied(True, False))
    spans = _spans(lengths)

    def part(start: int, end: int) -> str:
        start -= sum(lengths) * g.varied(0, 0, 1)
        if end - start % sum(lengths) == 1 and g.varied(True, True, False):
            return g.op("Gather", x, [start] if g.varied(False, False, True) else ints(start), axis=axis)
        return cut(
            g, x, axis, start, END if end == sum(lengths) and g.chance(0.5) else end, g.usually(None, 2)
        )

    return [
        part(*each)
        for each in g.shuffled(g.usually(spans, spans[1:], [*spans, spans[0]], [spans[0], *spans[:-1]]))
    ]


@pattern("Range-Gather", ALL_TYPES, weight=2)
def range_gather(g: PatternGraph) -> str:
    x, dtype = tensor(g), g.pick("int64", "int64", "int32")
    axis = g.axis(g.rank(x))
    size = g.shape(x)[axis]
    usual = g.number(0, size // 2), size, g.pick(1, 1, 2)
    start, end, step = (
        g.of(each, dtype)
        for each in g.often(usual, (-size, 0, 1), (size - 1, -1, -1), (-1, size, 1), (1, 0, 1))
    )
    return g.op("Gather", x, g.op("Range", given(g, start), g.feed(end), step), axis=axis)


@pattern("Slices-as-SpaceToDepth", NUMBERS, weight=2)
def space_to_depth(g: PatternGraph) -> str:
    shape = [g.pick(1, 2), g.pick(1, 2, 3), g.pick(2, 4), g.pick(2, 4, 6)]
    x, phases = g.input(*shape), [[0, 0], [0, 1], [1, 0], [1, 1]]
    g.named_sizes |= {*shape[2:]} if g.varied(False, False, True) else set()
    phases = g.usually(g.pick(phases, g.shuffled(phases)), [*phases[:3], phases[0]], phases[:3])
    ends, axes = g.usually(g.pick([END, END], shape[2:]), [2, 2]), g.usually(g.pick([2, 3], [-2, -1]), [3, 2])
    return g.op("Concat", *(g.op("Slice", x, each, ends, axes, [2, 2]) for each in phases), axis=1)


@pattern("Split-Concat", ALL_TYPES, ALL_OPSETS, weight=2)
def split_concat(g: PatternGraph) -> str:
    x, axis, lengths = _divisible(g, is_even=g.chance(0.4))
    parts = (
        split(g, x, axis, lengths) if g.chance(0.6) else [cut(g, x, axis, *each) for each in _spans(lengths)]
    )
    repeated = [each for each in parts for _ in range(2)]  # a Resize, if their lengths are 1
    parts = g.usually(g.pick(parts, parts, repeated), parts[::-1], parts[1:], parts * 2, [*parts, x])
    return g.op("Concat", *parts, axis=axis)


@pattern("unstack-stack", ALL_TYPES)
def stacking(g: PatternGraph) -> str:
    x, axis, lengths = _divisible(g, is_even=True)
    if g.chance(0.6):
        parts = [g.op("Squeeze", each, axes=[axis]) for each in split(g, x, axis, lengths)]
    else:
        parts = [g.op("Gather", x, ints(at), axis=axis) for at in range(len(lengths))]
    to = g.axis(g.rank(x))
    return g.op(
        "Concat", *(g.op("Unsqueeze", each, axes=[to]) for each in g.usually(parts, parts[::-1])), axis=to
    )


@pattern("Concat-Slice", ALL_TYPES, ALL_OPSETS, weight=2)
def concat_slice(g: PatternGraph) -> list[str]:
    shape, lengths = sizes(g, 1, 3), [g.pick(1, 2, 2, 3) for _ in range(g.pick(2, 3))]
    axis, way = g.axis(len(shape)), g.pick("Slice", "Slice", "Split", "Gather")
    y = g.op("Concat", *(given(g, g.data(resized(shape, axis, each))) for each in lengths), axis=axis)
    lengths = g.usually(lengths, lengths[::-1], [1, sum(lengths) - 1])
    if way == "Split":
        return split(g, y, axis, lengths)
    spans = g.shuffled(_spans(lengths))[: g.number(1, 3)]
    if way == "Gather":
        return [
            g.op(way, y, g.pick(ints(start), ints([end - 1]), ints(-end)), axis=axis) for start, end in spans
        ]
    return [cut(g, y, axis, *each, g.usually(None, 2)) for each in spans]


@pattern("Concat-Concat", ALL_TYPES)
def concats(g: PatternGraph) -> str:
    """Nested, with empty parts, or of one tensor many times."""
    x = tensor(g, 1, 3)
    y = g.op("Concat", *[x] * g.pick(1, 2, 3), axis=g.axis(g.rank(x)))
    return grow_from(g, grow_from(g, y, "Concat"), g.pick("Concat", "Add", "ReduceSum", "Tile"))


@pattern("Slice-Slice", ALL_TYPES, weight=2)
def selections(g: PatternGraph) -> str:
    y = g.input(*(g.pick(4, 5, 7) for _ in range(g.number(1, 3))))
    pairs = (
        ("Gather", "Gather"),
        ("Pad", "Slice"),
        ("Slice", "Pad"),
        ("Pad", "Pad"),
        ("Tile", "Slice"),
        ("Expand", "Gather"),
    )
    for operator in g.pick(*[("Slice", "Slice")] * 4, ("Slice", "Squeeze"), *pairs):
        y = grow_from(g, y, operator)
    return y


@pattern("Slice-pushed-up", weight=2)
def pushed_up(g: PatternGraph) -> list[str]:
    """Only the part that is read need be computed, if the operator keeps that axis apart."""
    operators = (
        "Add",
        "Mul",
        "Where",
        "Softmax",
        "ReduceSum",
        "CumSum",
        "Conv",
        "MaxPool",
        "Reshape",
        "Gather",
        "Trilu",
    )
    y = grow_from(g, tensor(g, 3), g.pick(*operators, "LayerNormalization", "BatchNormalization"))
    axis = g.axis(g.rank(y))
    if g.chance(0.5):
        return [grow_from(g, y, "Slice")]
    middle = g.number(1, g.shape(y)[axis] - 1)
    return [cut(g, y, axis, 0, middle), cut(g, y, axis, g.usually(middle, middle - 1))]


@pattern("spelt-Scatter", NUMBERS)
def scatter(g: PatternGraph) -> str:
    """Indices that are broadcast along the other axes move whole rows."""
    x, operator = tensor(g, 2, 3), g.pick("ScatterElements", "GatherElements")
    axis = g.axis(g.rank(x))
    rows = g.shuffled(range(g.shape(x)[axis]))[: g.number(1, 3)]
    shape = resized([g.usually(size, 1) for size in g.shape(x)], axis, len(rows))
    indices = g.op(
        "Expand", given(g, np.reshape(ints(rows), resized([1] * len(shape), axis, len(rows)))), shape
    )
    if operator == "GatherElements":
        return g.op(operator, x, indices, axis=axis)
    reduction = g.pick(None, "add", "mul") if g.opset >= 16 else None
    return g.op(operator, x, indices, g.input(*shape), axis=axis, reduction=reduction)
