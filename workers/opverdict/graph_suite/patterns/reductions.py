"""Reductions that merge, move or make up a normalisation."""

import math

from opverdict.graph_suite.growth import grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import ALL_OPSETS, commuted, scaled, tensor
from opverdict.graph_suite.registry import NUMBERS, pattern

REDUCTIONS = tuple(
    f"Reduce{each}" for each in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
)


def _squared(g: PatternGraph, x: str) -> str:
    return g.op("Pow", x, 2) if g.chance(0.7) else g.op("Mul", x, x)


@pattern("spelt-L2")
def l2(g: PatternGraph) -> str:
    x, guard = tensor(g, 2), g.pick("Add", "Max")
    total = g.op("ReduceSum", _squared(g, x), axes=g.pick([1], [-1], g.axes(g.rank(x))))
    epsilon, is_inside = g.pick(1e-3, 0.5, 2), g.usually(True, False)
    norm = g.op("Sqrt", commuted(g, guard, total, epsilon) if is_inside else total)
    norm = norm if is_inside else commuted(g, guard, norm, epsilon)
    return g.op("Div", x, norm) if g.chance(0.7) else commuted(g, "Mul", x, g.op("Pow", norm, -1))


@pattern("spelt-MeanVariance", weight=2)
def mean_variance(g: PatternGraph) -> str:
    x = tensor(g, 2)
    axes = g.pick([-1], [*range(1, g.rank(x))], [*range(2, g.rank(x))] or [0], g.axes(g.rank(x)))
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes=axes))
    again = centred if g.chance(0.6) else g.op("Sub", x, g.op("ReduceMean", x, axes=axes))
    variance, epsilon = g.op("ReduceMean", _squared(g, again), axes=axes), g.pick(0.01, 0.25)
    if g.chance(0.3):
        return g.op("Div", centred, commuted(g, "Add", g.op("Sqrt", variance), epsilon))
    variance = commuted(g, "Add", variance, epsilon)
    if g.chance(0.5):
        return g.op("Div", centred, g.op("Sqrt", variance))
    return commuted(g, "Mul", centred, g.op("Pow", variance, -0.5))


@pattern("Reshape-InstanceNormalization")
def group_norm(g: PatternGraph) -> str:
    shape, groups = [g.pick(1, 2), g.pick(2, 4), *[g.pick(2, 3, 4)] * g.pick(1, 2)], g.pick(1, 2)
    x, by_channel = g.input(*shape), [shape[1], *[1] * (len(shape) - 2)]
    y = g.op("Reshape", x, [g.pick(0, shape[0]), groups, -1])
    y = g.op("InstanceNormalization", y, g.of([1] * groups), g.of([0] * groups), epsilon=g.pick(None, 0.25))
    y = g.op("Reshape", y, g.usually(shape, [shape[0], *shape[:0:-1]]) if g.chance(0.6) else g.op("Shape", x))
    return commuted(g, "Add", commuted(g, "Mul", y, g.factors(by_channel)), g.data(by_channel))


@pattern("Reduce-Reduce", NUMBERS, ALL_OPSETS, weight=2)
def merged(g: PatternGraph) -> str:
    y, operator, keeps = tensor(g, 3), g.pick(*REDUCTIONS), g.pick(0, 1)
    for _ in range(2):
        y = g.op(operator, y, axes=g.axes(g.rank(y))[: g.pick(1, 1, 2)], keepdims=keeps)
    return y


@pattern("Reduce-movement", NUMBERS, weight=2)
def with_movement(g: PatternGraph) -> str:
    """Axes of size 1 come and go, and a reduction over only those still squares or takes a magnitude."""
    x, before = tensor(g, 1, 3), g.pick(None, "Unsqueeze", "Unsqueeze", "Reshape", "Expand", "Concat", "Pad")
    x = grow_from(g, x, before) if before else x
    ones = [at for at, size in enumerate(g.shape(x)) if size == 1]
    axes = g.pick(g.axes(g.rank(x)), g.axes(g.rank(x)), ones or None)
    y = g.op(g.pick(*REDUCTIONS), x, axes=axes, keepdims=int(bool(before) and g.chance(0.5)))
    if before or not axes:
        return y
    kept = [1 if {at, at - g.rank(x)} & {*axes} else size for at, size in enumerate(g.shape(x))]
    if g.chance(0.6):
        return g.op("Reshape", y, g.usually(kept, g.shuffled(kept)))
    return g.op("Unsqueeze", y, axes=axes)


@pattern("spelt-mean", NUMBERS)
def mean(g: PatternGraph) -> str:
    x = tensor(g, 2, 5)
    axes = g.pick([-1], [*range(2, g.rank(x))] or [1], g.axes(g.rank(x)))  # the second is a pool's
    y = g.op("ReduceSum", _squared(g, x) if g.chance(0.5) else x, axes=axes, keepdims=g.pick(0, 1, 1))
    count = max(1, math.prod(g.shape(x)[at] for at in axes))
    return scaled(g, y, count) if g.is_float else g.op("Div", y, count)
