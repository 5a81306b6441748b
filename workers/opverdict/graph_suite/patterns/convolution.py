"""What is folded into convolutions and pools."""

import math
from typing import Any

from opverdict.graph_suite.growth import broadcast_form, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import (
    ALL_OPSETS,
    END,
    activation,
    batch_norm,
    cast,
    commuted,
    cut,
    linear,
    split,
)
from opverdict.graph_suite.registry import FLOAT32, pattern
from opverdict.graph_suite.steps.layers import window

_DTYPES = (*FLOAT32 * 7, "float16")


def _image(g: PatternGraph, rank: int = 0, channels: int = 0) -> str:
    rank = rank or g.pick(1, 2, 2, 2, 3)
    space = [g.pick(4, 4, 4, 3, 5) if rank < 3 else g.pick(2, 3) for _ in range(rank)]
    return g.input(g.pick(1, 1, 2, 4 // rank), channels or g.pick(1, 2, 3, 4, 4), *space)


def conv(
    g: PatternGraph, x: str, operator: str = "Conv", maps: int = 0, kernel: int = 0, **settings: Any
) -> str:
    """Without settings, it draws its groups and its window."""
    _, channels, *space = g.shape(x)
    if not settings:
        settings = {"group": g.pick(1, 1, 1, channels, math.gcd(2, channels)) if not maps else 1}
        settings |= window(g, len(space)) if g.chance(0.4) else {}
    group = settings.get("group", 1)
    maps = maps or group * g.pick(1, 2, max(1, 4 // group), max(1, 4 // group))
    form = [maps, channels // group] if operator == "Conv" else [channels, maps // group]
    extent = [kernel or g.pick(1, 1, 2, min(3, size)) for size in space]
    w = g.weights([*form, *extent], channels // group * math.prod(extent))
    return g.op(operator, x, w, g.data([maps]) if g.varied(True, True, False) else None, **settings)


def _by_channel(g: PatternGraph, x: str) -> list[int]:
    batch, channels, *space = g.shape(x)
    own = [channels, *[1] * len(space)]
    return g.often(g.pick(own, [1, *own]), [], [1], space[-1:], [batch, *own], [batch, 1, *own[1:]])


@pattern("Conv-BatchNormalization", _DTYPES, ALL_OPSETS, weight=2)
def conv_batch_norm(g: PatternGraph) -> str:
    return batch_norm(g, conv(g, _image(g), g.varied("Conv", "Conv", "ConvTranspose")))


@pattern("Conv-Add", _DTYPES, ALL_OPSETS)
def conv_add(g: PatternGraph) -> str:
    y = conv(g, _image(g))
    return commuted(g, "Add", y, g.data(_by_channel(g, y)))


@pattern("Conv-Mul", _DTYPES, ALL_OPSETS)
def conv_mul(g: PatternGraph) -> str:
    y = conv(g, _image(g))
    return commuted(g, "Mul", y, g.factors(_by_channel(g, y)))


@pattern("Conv-linear", _DTYPES)
def conv_linear(g: PatternGraph) -> str:
    first = g.varied("Conv", "ConvTranspose", "ConvTranspose", "BatchNormalization")
    y = batch_norm(g, _image(g)) if first == "BatchNormalization" else conv(g, _image(g), first)
    for _ in range(g.number(1, 3)):
        y = batch_norm(g, y) if g.chance(0.2) else linear(g, y, _by_channel(g, y))
    return activation(g, y) if g.chance(0.4) else y


@pattern("linear-Conv", _DTYPES)
def linear_conv(g: PatternGraph) -> str:
    """A shift cannot pass the padding, and a scale must follow the groups."""
    x, way = _image(g), g.pick("linear", "linear", "linear", "normalised", "reversed")
    if way == "reversed":
        x = g.op("Gather", x, [*range(g.shape(x)[1])][::-1], axis=1)
    x = batch_norm(g, x) if way == "normalised" else linear(g, x, _by_channel(g, x))
    return conv(g, x, g.pick("Conv", "Conv", "ConvTranspose"))


@pattern("Conv-activation", _DTYPES, ALL_OPSETS, weight=2)
def conv_activation(g: PatternGraph) -> str:
    y = activation(g, conv(g, _image(g), g.usually("Conv", "ConvTranspose")))
    return g.op("PRelu", y, g.data(_by_channel(g, y))) if g.varied(False, False, False, True) else y


@pattern("Conv-residual", _DTYPES, weight=2)
def conv_residual(g: PatternGraph) -> str:
    x, group = (
        _image(g, g.varied(2, 2, 2, 1, 3), 4),
        g.varied(2, 2, 1, 4),
    )  # small groups are not put in blocks
    way = g.varied("fed", "fed", "own input", "Conv", "itself")
    y = conv(g, x, group=group) if way == "fed" else conv(g, x, maps=4, kernel=1, group=group)
    if way == "fed":
        other = g.input(*g.usually([*g.shape(y)], broadcast_form(g, g.shape(y)), [2, *g.shape(y)]))
    else:
        other = conv(g, x, maps=4, kernel=1, group=group) if way == "Conv" else x
    y = activation(g, y) if g.usually(False, True) else y
    y = commuted(g, "Add", y, y if way == "itself" else other)
    return activation(g, y) if g.varied(True, True, False) else y


@pattern("shared-weights", _DTYPES)
def shared_weights(g: PatternGraph) -> list[str]:
    """What is folded into one reader's weights must not reach the other's."""
    x = _image(g, channels=4)
    w, bias = g.constant(g.weights([4, 4, *[2] * (g.rank(x) - 2)], 8)), g.constant(g.data([4]))
    ys = [
        g.op(each, g.pick(x, g.input(*g.shape(x))), w, bias)
        for each in ("Conv", g.pick("Conv", "ConvTranspose"))
    ]
    return [batch_norm(g, y) if g.chance(0.4) else linear(g, y, _by_channel(g, y)) for y in ys]


def _padded(g: PatternGraph, x: str) -> str:
    space = [g.pick(0, 1, 1, g.varied(1, 2)) for _ in range(2 * g.rank(x) - 4)]
    space[0], leading = g.often(1, -1), g.usually([0, 0], [0, 1], [1, 0])
    pads = [*leading, *space[: len(space) // 2], 0, 0, *space[len(space) // 2 :]]
    value = {"constant_value" if g.opset >= 11 else "value": g.often(g.pick(None, 0), 1, -1)}
    if g.opset >= 18 and g.varied(False, False, True):  # as many amounts as without axes, or fewer
        axes = g.pick([*range(2, g.rank(x))], g.shuffled(range(g.rank(x))))
        y = g.op(
            "Pad", x, pads=[pads[at + side] for side in (0, g.rank(x)) for at in axes], axes=axes, **value
        )
    else:
        y = g.op("Pad", x, pads=pads, **value)
    return cast(g, y, g.pick(g.dtype, "float32")) if g.varied(False, False, False, True) else y


@pattern("Pad-Conv", _DTYPES, ALL_OPSETS, weight=2)
def pad_conv(g: PatternGraph) -> str:
    y = _padded(g, _image(g))
    if g.is_plain:
        return conv(g, y, group=1)
    return grow_from(g, _padded(g, y) if g.chance(0.2) else y, g.pick("Conv", "Conv", "ConvTranspose"))


@pattern("Pad-pool", opsets=ALL_OPSETS, weight=2)
def pad_pool(g: PatternGraph) -> str:
    """A pool's own padding is not zeros: MaxPool skips it, and AveragePool may not count it."""
    operator, x = g.varied("AveragePool", "AveragePool", "MaxPool", "MaxPool", "MaxPool"), _image(g)
    if operator == "MaxPool":  # a zero shows only where it is the largest
        x = g.source(g.data(g.shape(x), -2, -0.25))
    y = _padded(g, x)
    rank, is_mean = g.rank(y) - 2, operator == "AveragePool"
    settings = window(g, rank, not is_mean) if g.varied(False, True) else {}
    settings |= {"count_include_pad": g.varied(1, None) if is_mean else None}
    settings |= {"kernel_shape": [g.pick(2, 3)] * rank, "ceil_mode": g.varied(None, None, None, 1)}
    return g.several(operator, 1 if is_mean else g.usually(1, 2), [y], settings)[0]


@pattern("Split-Conv-Concat", _DTYPES)
def split_conv(g: PatternGraph) -> str:
    parts = split(g, _image(g, channels=4), 1, g.usually(g.pick([2, 2], [1] * 4), [1, 3]))
    ys = [conv(g, each, maps=g.usually(2, 1), kernel=1, group=1) for each in parts]
    return g.op("Concat", *g.usually(ys, ys[::-1]), axis=1)


@pattern("Conv-strides", _DTYPES)
def conv_strides(g: PatternGraph) -> list[str]:
    """A stride moves up through whatever keeps elements apart."""
    y = conv(g, _image(g, g.pick(1, 2, 2)), g.usually("Conv", "ConvTranspose"))
    rank, between = g.rank(y) - 2, g.pick(None, "Relu", "Add", "Mul", "MaxPool")
    y = grow_from(g, y, between) if between else y

    def thinned() -> str:
        if g.chance(0.5):
            return conv(g, y, kernel=1, strides=[g.usually(2, 3)] * rank)
        return cut(g, y, g.usually(-1, 1), g.pick(0, 0, 1), g.pick(END, -1), g.pick(2, 2, 3))

    return [thinned() for _ in range(g.pick(1, 1, 2))]


@pattern("Conv-as-product", _DTYPES)
def conv_as_product(g: PatternGraph) -> str:
    """Kernels of one element, or as large as the image, with the changes of axes around them."""
    rank, size = g.pick(1, 2, 2), g.pick(1, 2, 3)
    x = g.input(g.pick(1, 2), g.pick(1, 3, 4), *[size] * g.pick(rank, rank - 1))
    x = x if g.rank(x) == rank + 2 else g.op("Unsqueeze", x, axes=[g.number(2, rank + 1)])
    y = conv(g, x, kernel=g.pick(1, min(g.shape(x)[2:])))
    return grow_from(g, y, g.pick("Flatten", "Squeeze", "Reshape", "Transpose", "Slice", "GlobalAveragePool"))
