"""Products with integer weights, whose activations are floats or are quantised as they come."""

import math

import numpy as np

from opverdict.generated.families.chains.builder import Operand
from opverdict.generated.sites import Shape
from opverdict.graph_suite.growth import broadcast_form, given, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import cast, commuted
from opverdict.graph_suite.quantising import BYTES, QUANTISED, QUANTISED_OPSETS, codes, dequantise, grid_for
from opverdict.graph_suite.registry import FLOAT32, pattern
from opverdict.graph_suite.trades import LEAST_BLOCK


def _whole_bytes(g: PatternGraph, shape: Shape) -> str:
    """Activations that int8 holds exactly, in blocks of any size."""
    whole = g.random.randint(-127, 128, tuple(shape))
    whole[..., ::LEAST_BLOCK] = np.where(whole[..., ::LEAST_BLOCK] < 0, -127, 127)
    return g.source(g.of(whole / 64))


def _biased(g: PatternGraph, y: str) -> str:
    """A kernel takes one value for each column."""
    shape = g.shape(y)
    form = g.often([*shape[-1:]], broadcast_form(g, shape), [*shape[-2:-1], 1], [1, 1, 1, *shape[-1:]], [1])
    return commuted(g, "Add", y, g.data(form))


def _weight_only(g: PatternGraph, dtype: str, axis: int | None, block: int | None, inner: int) -> str:
    rows, columns = g.pick(1, 2, 5), g.pick(1, 3, 4, 8, min(inner, 16))
    shape = g.usually([inner, columns], [2, inner, columns])
    axis = axis if axis is None else g.often(axis + len(shape) - 2, axis - 2, 1 - axis)
    grid = grid_for(g, shape, dtype, axis, block)
    w = dequantise(g, codes(g, shape, grid, 60), grid._replace(zero=g.pick(grid.zero, grid.zero, None)))
    if len(shape) == 2 and g.chance(0.3):
        bias = g.pick(None, g.data(g.often([columns], [rows, 1], [1], [rows, columns])))
        factors = {"alpha": g.usually(None, 0.5), "beta": g.usually(None, 2)}
        return g.op("Gemm", _whole_bytes(g, [rows, inner]), w, bias, **factors)
    y = g.op("MatMul", _whole_bytes(g, g.usually([*g.pick([], [2]), rows, inner], [inner])), w)
    return _biased(g, y) if g.chance(0.4) else y


@pattern("DQ_blocks-MatMul", dtypes=(*FLOAT32 * 4, "float16"), opsets=[21], weight=3)
def blocks(g: PatternGraph) -> str:
    block = g.often(g.pick(16, 32, 32, 64), 8, 24, 128, 512)
    inner = min(block, 64) * g.number(1, 3) - g.pick(0, 0, 1, 6)
    return _weight_only(g, g.usually(g.pick("int4", "uint4", "int4", *BYTES), "int16"), 0, block, inner)


@pattern("DQ_channels-MatMul", dtypes=QUANTISED, opsets=QUANTISED_OPSETS[1:], weight=2)
def channels(g: PatternGraph) -> str:
    dtype = g.pick(*BYTES, *["int4", "uint4"] * (g.opset >= 21))
    return _weight_only(g, dtype, g.pick(None, 1, 1), None, g.pick(4, 16, 31, 32, 40, 65))


@pattern("Cast-Sub-Mul-MatMul", dtypes=QUANTISED)
def decompressed(g: PatternGraph) -> str:
    """OpenVINO keeps such weights compressed, with a scale for each row or for each group of a row."""
    rows, groups, size, dtype = g.pick(2, 4, 16), g.pick(1, 2), g.pick(16, 32), g.pick(*BYTES)
    shape = [rows, groups, size] if groups > 1 else [rows, size]
    form = g.often([*shape[:-1], 1], [], [size], shape)
    w = cast(g, g.uniform(shape, -15, 15, dtype), g.dtype)
    w = g.op("Sub", w, g.of(g.random.randint(0, 9, g.pick(form, [])))) if g.chance(0.6) else w
    w = g.op("Mul", w, g.of(g.random.uniform(0.01, 0.05, form)))
    w = g.op("Reshape", w, [rows, -1]) if groups > 1 else w
    return g.op(
        "MatMul", _whole_bytes(g, [*g.pick([], [1]), g.pick(1, 3), groups * size]), g.op("Transpose", w)
    )


@pattern("DQ-Gather", dtypes=QUANTISED, opsets=QUANTISED_OPSETS[1:])
def embedding(g: PatternGraph) -> str:
    shape = [g.number(2, 6), g.pick(4, 16, 32)]
    dtype, block = (g.pick(*BYTES, "int4", "uint4"), g.pick(None, 16)) if g.opset >= 21 else ("int8", None)
    grid = grid_for(g, shape, dtype, g.often(1 if block else 0, 0, 1, -1), block)
    indices = g.feed(g.uniform(g.sizes(g.number(0, 2)), -2, 1, "int64"))
    return g.op("Gather", dequantise(g, codes(g, shape, grid), grid), indices, axis=g.usually(0, 1))


@pattern("MatMulNBits-Add", dtypes=(*FLOAT32 * 4, "float16"), weight=2)
def packed(g: PatternGraph) -> str:
    block, bits, columns = g.pick(16, 32), g.pick(4, 4, 8), g.pick(2, 3, 8)
    inner = block * g.number(1, 2) - g.pick(0, 0, 3)
    count = math.ceil(inner / block)
    w = g.uniform([columns, count, block * bits // 8], 0, 255, "uint8")
    scales = g.of(g.random.uniform(0.2, 0.6, [columns, count]) / 2**bits)
    zeros = g.pick(None, g.uniform([columns, math.ceil(count * bits / 8)], 0, 255, "uint8"))
    x, own = g.input(*g.pick([], [2]), g.pick(1, columns), inner), g.often(None, g.data([columns]))
    settings = {"K": inner, "N": columns, "bits": bits, "block_size": block}
    # Its other inputs must keep their shapes and its layout, so no near miss changes it.
    y = g.aside(lambda: g.op("com.microsoft.MatMulNBits", x, w, scales, zeros, None, own, **settings))
    g.outputs += [y] * g.usually(0, 1)
    return _biased(g, y)


def _integer_weights(g: PatternGraph, shape: Shape, zeros: Shape) -> tuple[Operand, Operand]:
    """Small, so that no processor's sum of two products saturates."""
    dtype = g.pick(*BYTES)
    middle = 128 * (dtype == "uint8")
    w, zero = (g.uniform(each, middle - n, middle + n, dtype) for each, n in ((shape, 9), (zeros, 3)))
    return given(g, w), g.often(zero, None)


def _rescaled(g: PatternGraph, y: str, scale: str, form: Shape) -> str:
    own = g.of(g.random.uniform(0.02, 0.1, tuple(form)))
    y = cast(g, y, g.dtype)
    if g.usually(False, True):
        return g.op("Mul", g.op("Mul", y, scale), own)
    return commuted(g, "Mul", y, commuted(g, "Mul", scale, own))


def _integer_product(g: PatternGraph, x: str, scale: str, zero: Operand) -> str:
    *_, rows, inner = g.shape(x)
    columns = g.pick(rows, rows, 1, 5, 17)
    form = g.pick([], [columns])
    batch = g.usually([], [2])
    w, own = _integer_weights(g, [*batch, inner, columns], [*batch, 1, columns] if batch and form else form)
    y = g.aside(lambda: g.op("MatMulInteger", x, w, zero, own))
    y = _rescaled(
        g, y, scale, g.often(form, [rows, 1], [1, columns], [1, 1, 1, 1], [rows, columns], [columns])
    )
    return _biased(g, y) if g.chance(0.6) else y


@pattern("MatMulInteger-Cast-Mul", dtypes=QUANTISED, weight=2)
def integer_product(g: PatternGraph) -> str:
    shape, dtype = [*g.pick([], [2]), g.number(2, 4), g.pick(3, 4, 17)], g.often("uint8", "int8")
    form = g.often([], [shape[-2], 1], [1])
    scale = g.constant(given(g, g.of(g.random.uniform(0.01, 0.05, form)))) if form else g.feed(g.of(0.03))
    x = g.source(g.uniform(shape, -60, 100, dtype))
    return _integer_product(g, x, scale, g.often(g.of(g.number(0, 60), dtype), None))


def _dynamic(g: PatternGraph, shape: Shape) -> list[str]:
    x = g.source(g.uniform(shape, g.pick(-2, -2, 0.5), 2))
    stored, scale, zero = g.aside(lambda: g.several("DynamicQuantizeLinear", 3, [x], {}))
    g.outputs += g.usually([], [stored], [scale], [zero])
    return [stored, g.usually(scale, g.feed(g.of(0.02))), zero]


@pattern("DynamicQuantizeLinear-MatMulInteger", dtypes=FLOAT32, weight=2)
def dynamic_product(g: PatternGraph) -> list[str]:
    stored, scale, zero = _dynamic(g, [*g.pick([], [2]), g.number(2, 4), g.pick(3, 4, 17)])
    zeros: list[Operand] = [g.often(zero, None, g.of(100, "uint8")) for _ in range(g.usually(1, 2))]
    return [_integer_product(g, stored, scale, each) for each in zeros]


@pattern("DynamicQuantizeLinear-ConvInteger", dtypes=FLOAT32)
def dynamic_convolution(g: PatternGraph) -> str:
    size = g.number(2, 3)
    stored, scale, zero = _dynamic(g, [1, size, 3, 3])
    w, own = _integer_weights(g, [size, size, 2, 2], [])
    pads = g.pick(None, [1, 0, 0, 1])
    y = g.aside(lambda: g.op("ConvInteger", stored, w, g.pick(zero, zero, None), own, pads=pads))
    y = _rescaled(g, y, scale, g.pick([], [size, 1, 1]))
    return g.op("Add", y, g.data(g.usually([size, 1, 1], g.shape(y)[-1:])))


@pattern("QLinearConv-moves", dtypes=FLOAT32, opsets=QUANTISED_OPSETS[1:])
def integer_convolution(g: PatternGraph) -> str:
    """As quantisers write it that fuse the layers themselves. Its neighbours change their layout too."""
    size, dtype = g.number(2, 4), g.pick("uint8", "uint8", "int8")
    zero, w = g.of(g.number(0, 60), dtype), g.uniform([size, size, 2, 2], -20, 20, "int8")
    x, scale = g.source(g.uniform([g.pick(1, 2), size, 4, 4], -40, 100, dtype)), g.of(0.0625)
    scales = g.of(2.0 ** -g.random.randint(4, 6, g.pick([], [size])))
    zeros, bias = np.zeros(scales.shape, np.int8), g.pick(None, g.uniform([size], -500, 500, "int32"))
    y = g.aside(lambda: g.op("QLinearConv", x, scale, zero, w, scales, zeros, g.of(0.1371), zero, bias))
    for operator in g.shuffled(["MaxPool", "Transpose", "Pad", "Concat", "Split"])[: g.number(1, 2)]:
        y = g.op(operator, y, kernel_shape=[1, 2]) if operator == "MaxPool" else grow_from(g, y, operator)
    return g.op("DequantizeLinear", y, scale, zero)
