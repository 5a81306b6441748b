"""The normalisations of transformers, spelt out or with the sums before them."""

import numpy as np

from opverdict.generated.families.chains.builder import Operand
from opverdict.generated.numbers import Array
from opverdict.generated.sites import Shape, ints
from opverdict.graph_suite.graph import need
from opverdict.graph_suite.growth import broadcast_form
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import cast, commuted
from opverdict.graph_suite.registry import FLOAT32, pattern

_WITH_LAYER_NORM = (17, 18, 19, 21)
_NARROW = (*FLOAT32 * 5, "float16")


def _spread(g: PatternGraph, shape: Shape, dtype: str | None = None) -> Array:
    """No two are close, since a flat row would magnify errors. Small ones show a wrong epsilon."""
    return g.of(g.distinct(shape, "float64") * g.pick(4, 4, 0.125) / np.prod(shape), dtype)


def _shape(g: PatternGraph, rank: int) -> list[int]:
    return g.pick([g.number(3, 4)] * rank, [*g.sizes(rank - 1), g.pick(3, 4, 8, 17)])


def _axes(g: PatternGraph, rank: int) -> list[int]:
    start = g.varied(-rank, -rank, 0)
    trailing = [start + at for at in range(rank)][-g.varied(1, 1, 2) :]
    return g.often(trailing, g.axes(rank), trailing[::-1], [0])


def _parameter_form(g: PatternGraph, shape: Shape, count: int) -> list[int]:
    usual = [*shape[-count:]]
    return g.often(usual, [1, *usual], usual[-1:], [usual[-1], 1], [], broadcast_form(g, shape))


def _divided(g: PatternGraph, x: str, axes: list[int]) -> str:
    """By the root of its mean square."""
    exponent = g.usually(g.of(2, g.type(x)), ints(2), g.of(4, g.type(x)))
    square = g.op("Pow", x, exponent) if g.often(True, False) else g.op("Mul", x, x)
    mean = g.op("ReduceMean", square, axes=g.usually(axes, [-1], [0], None))
    epsilon, way = (
        g.pick(1e-5, 1e-6, 1e-12, 0.01, 0.25),
        g.often("root", "reciprocal", "one", "power", "outside"),
    )
    if way == "outside":
        return g.op("Div", x, g.op("Add", g.op("Sqrt", mean), epsilon))
    shifted = g.either_way("Add", mean, epsilon, g.usually(False, True))
    if way == "power":
        return g.op("Mul", x, g.op("Pow", shifted, -0.5))
    root = g.op("Sqrt", shifted)
    if way == "root":
        return g.op("Div", x, root)
    return commuted(g, "Mul", x, g.op("Div", 1, root) if way == "one" else g.op("Reciprocal", root))


def _spelt(g: PatternGraph, is_centred: bool, stored: str | None = None) -> str:
    """With `stored`, the input and the parameters have that type, and only the middle is in the graph's."""
    shape = _shape(g, g.number(2, 3))
    x, axes = (
        g.source(_spread(g, shape, stored)),
        _axes(g, len(shape)) if is_centred else [g.often(-1, 0, -2)],
    )
    x = cast(g, x, g.dtype) if stored else x
    x = g.op("Sub", x, g.op("ReduceMean", x, axes=axes)) if is_centred else x
    y = _divided(g, x, axes)
    is_cast_early = stored and g.chance(0.7)
    y = cast(g, y, stored) if stored and is_cast_early else y
    y = commuted(g, "Mul", y, g.factors(_parameter_form(g, shape, len(axes)), g.type(y)))
    if g.usually(is_centred, not is_centred):
        y = commuted(g, "Add", y, g.data(_parameter_form(g, shape, len(axes)), dtype=g.type(y)))
    return cast(g, y, stored) if stored and not is_cast_early else y


@pattern("spelt-LayerNorm", opsets=_WITH_LAYER_NORM, weight=2)
def layer_norm(g: PatternGraph) -> str:
    return _spelt(g, is_centred=True)


@pattern("spelt-LayerNorm_13", opsets=(11, 12, 13, 15))
def early_layer_norm(g: PatternGraph) -> str:
    """Before the opset has a LayerNormalization, it is fused later and into onnxruntime's own."""
    return _spelt(g, is_centred=True)


@pattern("spelt-RMSNorm", weight=2)
def rms_norm(g: PatternGraph) -> str:
    return _spelt(g, is_centred=False)


@pattern("Cast-spelt-norm-Cast", dtypes=(*FLOAT32 * 3, "float64"), weight=2)
def widened(g: PatternGraph) -> str:
    return _spelt(g, g.chance(0.5), g.pick("float16", "float16", "float32", "float64"))


@pattern("spelt-LayerNorm_moments")
def by_moments(g: PatternGraph) -> str:
    """As TensorFlow writes it, with the mean folded into the shift."""
    shape = _shape(g, g.number(2, 3))
    x, axes = g.source(_spread(g, shape)), _axes(g, len(shape))
    mean = g.op("ReduceMean", x, axes=axes)
    apart = g.op("Sub", x, mean)
    variance = g.op("ReduceMean", g.op("Mul", apart, apart), axes=axes)
    inverse = g.op("Reciprocal", g.op("Sqrt", g.op("Add", variance, g.pick(1e-3, 0.25))))
    factor = g.op("Mul", inverse, g.factors(_parameter_form(g, shape, 1)))
    return g.op("Add", g.op("Mul", x, factor), g.op("Sub", g.data(shape[-1:]), g.op("Mul", mean, factor)))


def _normalised(g: PatternGraph, x: str) -> list[str]:
    axis = g.often(g.pick(None, -1, g.rank(x) - 1), 1, -2, 0)
    form = g.often(
        [*g.shape(x)[axis if axis is not None else -1 :]], [*g.shape(x)[-1:]], [1], [*g.shape(x)[-2:]]
    )
    operands = x, g.factors(form), g.usually(g.data(form), None, g.data([1]))
    settings = {"axis": axis, "epsilon": g.pick(None, None, 1e-12, 0.01, 0.25)}
    return g.several("LayerNormalization", g.usually(1, 2, 3), operands, settings)[:1]


def _skipped(g: PatternGraph, shape: list[int]) -> tuple[str, str]:
    """The two terms of a residual sum. The first may come from a layer with a bias."""
    values, size = _spread(g, shape), shape[-1]
    x = g.source(values)
    if g.chance(0.5):
        x = g.op("MatMul", x, g.of(np.eye(size) + g.weights([size, size], 100)))
        bias = g.data(g.often([size], [1], [shape[-2], 1], [1, size], shape[-2:])) * np.abs(values).max() / 4
        x = commuted(g, "Add", x, g.of(bias))
    form = g.often(shape, shape[1:], [1, *shape[1:]], [size], [shape[0], 1, size], [*shape[:-1], 1])
    return x, g.source(g.of(g.data(form) * np.abs(values).max() / 8))


@pattern("Add-LayerNormalization", dtypes=_NARROW, opsets=_WITH_LAYER_NORM, weight=3)
def skip_norm(g: PatternGraph) -> list[str]:
    total = g.op("Add", *g.shuffled(_skipped(g, _shape(g, g.usually(3, 2, 4)))))
    g.outputs += [total] * g.usually(0, 1)
    return _normalised(g, total)


@pattern("MatMul-Add-SkipLayerNormalization", dtypes=_NARROW)
def biased_skip_norm(g: PatternGraph) -> str:
    shape = [g.number(1, 2), g.number(2, 3), g.number(3, 4)]
    g.named_sizes |= {shape[1]} - {shape[2]}  # or the product and its bias would become a Gemm first
    size = shape[-1]
    x = g.op("MatMul", g.source(_spread(g, shape)), g.of(np.eye(size) + g.weights([size, size], 100)))
    x = commuted(g, "Add", x, g.data(g.often([size], [1], [shape[1], 1]), -0.25, 0.25))
    need(g.rank(x) == 3 and g.shape(x)[-1] == size)
    skip, scale, shift = g.source(g.data(g.shape(x), -0.25, 0.25)), g.factors([size]), g.data([size])
    operands = *g.shuffled([x, skip]), scale, g.usually(shift, None), g.usually(None, g.data([size]))
    # No near miss may change the shapes that the operator asks for.
    operator, epsilon = "com.microsoft.SkipLayerNormalization", g.pick(None, 1e-5, 0.25)
    return g.aside(lambda: g.op(operator, *operands, epsilon=epsilon))


@pattern("Add-spelt-RMSNorm", dtypes=_NARROW)
def skip_rms_norm(g: PatternGraph) -> list[str]:
    total = g.op("Add", *g.shuffled(_skipped(g, shape := _shape(g, 3))))
    g.outputs += [total] * g.pick(0, 1)
    return [g.op("Mul", g.factors(shape[-1:]), _divided(g, total, [-1]))]


def _positions(g: PatternGraph, words: str) -> Operand:
    """They count from zero in each row, and exporters derive them from the words' shape."""
    rows, length = g.shape(words)
    if g.often(True, False):
        counted = np.tile(np.arange(length), (g.usually(rows, 1), 1))
        return g.usually(
            counted, counted[:, ::-1].copy(), counted + np.arange(len(counted))[:, None], counted + 1
        )
    g.named_sizes.add(length)
    size = g.op("Gather", g.op("Shape", words), ints(1))
    counting = g.op("Range", ints(0), cast(g, size, "int64"), ints(1))
    return g.op("Expand", g.op("Unsqueeze", counting, axes=[0]), g.op("Shape", words))


@pattern("Gather-Add-LayerNormalization", dtypes=_NARROW, opsets=_WITH_LAYER_NORM, weight=3)
def embedding(g: PatternGraph) -> list[str]:
    shape, size, kind = [g.pick(1, 2, 3), g.number(2, 3)], g.pick(3, 4, 8), g.pick("int64", "int32")
    table = _spread(g, [5, size])

    def looked_up(rows: int, indices: Operand) -> str:
        return g.op("Gather", g.of(g.data([rows, size]) * np.abs(table).max() / 8), indices)

    words = g.feed(g.uniform(shape, g.often(0, -5), 4, kind))
    y = g.op("Add", g.op("Gather", table, words), looked_up(6, _positions(g, words)))
    if g.often(True, False):
        y = g.op(
            "Add", y, looked_up(2, g.feed(g.uniform(g.usually(shape, shape[1:], [1, shape[1]]), 0, 1, kind)))
        )
    [y] = _normalised(g, y)
    if g.varied(False, False, False, True):
        return [y]
    need(g.rank(y) == 3 and g.shape(y)[-1] == size)
    weights, bias = g.weights([size, 3 * size], 64), g.data([3 * size], -0.5, 0.5)
    # It is fused only before this operator, whose inputs must keep their shapes.
    return [g.aside(lambda: g.op("com.microsoft.Attention", y, weights, bias, num_heads=1))]
