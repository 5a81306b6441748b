"""What stays in a layout with blocks of 8 or 16 channels, once a convolution has brought it there."""

from opverdict.graph_suite.growth import grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.convolution import conv
from opverdict.graph_suite.patterns.pieces import ALL_OPSETS, activation, batch_norm, commuted
from opverdict.graph_suite.registry import FLOAT32, pattern


def _image(g: PatternGraph, channels: int = 0) -> str:
    return g.input(g.pick(1, 1, 2), channels or g.pick(3, 3, 16, 20), g.pick(2, 3, 4), g.pick(2, 3, 4))


def _blocked(g: PatternGraph, x: str, maps: int = 0) -> str:
    return conv(g, x, maps=maps or g.varied(16, 16, 16, 8, 20, 5), kernel=1, group=1)


@pattern("blocked-Conv", FLOAT32, ALL_OPSETS)
def convolutions(g: PatternGraph) -> str:
    y = _blocked(g, _image(g))
    y = activation(g, y) if g.chance(0.5) else y
    return batch_norm(g, y) if g.chance(0.3) else conv(g, y)


@pattern("blocked-Add", FLOAT32, weight=2)
def sums(g: PatternGraph) -> str:
    x = _image(g)
    y, operator = _blocked(g, x), g.pick("Add", "Add", "Sum", "Mul")
    batch, maps, height, width = g.shape(y)
    forms = [batch, 3, 1, 1], [1, 3, height, width], [batch, 3, 1, width], [batch, 3, height, 1]
    form = g.varied(None, None, *forms)
    if g.varied(True, True, True, False):
        other = _blocked(g, g.input(*form) if form else x, g.usually(maps, 1))
    else:
        other = g.constant(g.factors(g.pick([maps, 1, 1], [1, maps, 1, 1])))
    y = activation(g, y) if g.chance(0.3) else y
    y = commuted(g, operator, y, other)
    return activation(g, y) if g.chance(0.5) else y


@pattern("blocked-Concat", FLOAT32)
def concat(g: PatternGraph) -> str:
    x = _image(g, 3)
    y = g.op("Concat", _blocked(g, x), _blocked(g, x), axis=g.usually(1, -3, 0, 2))
    return grow_from(g, y, g.pick("Relu", "BatchNormalization", "MaxPool", "Sigmoid", "Split"))


@pattern("blocked-pool", FLOAT32, ALL_OPSETS, weight=2)
def pools(g: PatternGraph) -> str:
    y = _blocked(g, _image(g)) if g.chance(0.6) else _image(g, 16)
    return grow_from(g, y, g.pick(*("MaxPool", "AveragePool") * 3, "GlobalMaxPool", "GlobalAveragePool"))


@pattern("blocked-Resize", FLOAT32, (11, 13, 18, 19, 21), weight=2)
def resize(g: PatternGraph) -> str:
    y, mode = _blocked(g, _image(g, 3)), g.pick("nearest", "linear")
    scales = [
        1,
        g.usually(1, 2) if mode == "nearest" else 1,
        g.pick(1, 2, 3),
        g.usually(g.pick(1, 2), 1.5, 0.5),
    ]
    axes = g.varied(None, [0, 1, 3, 2], [2, 3]) if g.opset >= 18 else None
    scales, lengths = ([each[at] for at in axes or range(4)] for each in (scales, g.shape(y)))
    has_sizes = g.opset >= 13 and g.chance(0.4)
    usual = "asymmetric" if mode == "nearest" else g.pick("asymmetric", "align_corners", None)
    return g.op(
        "Resize",
        y,
        roi=g.of([]) if g.opset < 13 else None,
        scales=None if has_sizes else g.of(scales),
        sizes=[int(a * b) for a, b in zip(scales, lengths, strict=True)] if has_sizes else None,
        mode=g.usually(mode, "cubic"),
        coordinate_transformation_mode=g.usually(usual, "half_pixel", "pytorch_half_pixel"),
        nearest_mode=g.usually("floor", "ceil", None) if mode == "nearest" else None,
        axes=axes,
    )


@pattern("blocked-Transpose", FLOAT32)
def channels_last(g: PatternGraph) -> str:
    x = g.input(g.pick(1, 2), g.pick(2, 4), g.pick(3, 4), g.pick(4, 16, 20))
    y = _blocked(g, g.op("Transpose", x, perm=g.usually([0, 3, 1, 2], [0, 3, 2, 1])))
    y = grow_from(g, y, g.pick("Relu", "MaxPool", "Tanh")) if g.chance(0.5) else y
    return g.op("Transpose", y, perm=g.usually([0, 2, 3, 1], [0, 3, 2, 1], [0, 3, 1, 2]))
