"""Convolutions and matrix products of quantised tensors, which become integer kernels."""

import contextlib
import math

import numpy as np

from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.sites import Shape
from opverdict.graph_suite.growth import grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.quantising import (
    BYTES,
    Grid,
    dequantise,
    fitted,
    grid_for,
    quantised,
    quantised_data,
    quantised_input,
    requantised,
    round_trip,
    stored_type,
    weight,
)
from opverdict.graph_suite.steps.layers import window


def _weights(g: PatternGraph, shape: Shape, outputs_axis: int) -> tuple[str, Grid]:
    """An integer kernel takes one scale, or one for each output. Other axes are summed over."""
    axis = g.pick(None, outputs_axis, outputs_axis - len(shape)) if g.opset >= 13 else None
    axis = axis if axis is None else g.often(axis, g.axis(len(shape)))
    grid = grid_for(g, shape, stored_type(g, g.pick(*BYTES)), axis)
    if grid.zero is not None and grid.zero.ndim:
        alike = np.full_like(grid.zero, grid.zero[0])
        grid = grid._replace(zero=g.often(alike, grid.zero))
    return weight(g, shape, grid), grid


def _bias(g: PatternGraph, shape: Shape, x: Grid, w: Grid) -> str:
    """An integer kernel adds it to the sum as it is, as if its scale were the product of the others."""
    fits = w.scale.shape == (*shape[-1:],)
    usual = x.scale.flat[0] * (w.scale if fits else w.scale.flat[0])
    uneven = usual * g.random.uniform(1, 4, shape[-1:]) if g.opset >= 13 else usual / 2
    scale = g.of(g.often(usual, usual * 4, usual * 1.5, usual / 3, uneven))
    zero = g.pick(None, np.zeros(scale.shape, np.int32))
    grid = Grid("int32", scale, zero, len(shape) - 1 if scale.ndim else None)
    return dequantise(g, g.uniform(shape, -900, 900, "int32"), grid)


def _image(g: PatternGraph, rank: int = 2) -> list[int]:
    return [g.pick(1, 1, 2), g.pick(2, 3, 4), *(g.number(3, 4 if rank < 3 else 3) for _ in range(rank))]


def _conv(g: PatternGraph, x: str, grid: Grid, operator: str = "Conv", keeps_shape: bool = False) -> str:
    _, channels, *space = g.shape(x)
    group = g.pick(1, 1, channels, 2 - channels % 2)
    maps = channels if keeps_shape else g.pick(channels, channels, group * g.number(1, 3))
    kernel = [g.pick(1, 3)] * len(space) if keeps_shape else [g.number(1, min(3, size)) for size in space]
    form = [maps, channels // group] if operator == "Conv" else [channels, maps // group]
    w, own = _weights(g, [*form, *kernel], int(operator != "Conv"))
    settings = {"pads": [kernel[0] // 2] * 2 * len(space)} if keeps_shape else window(g, len(space))
    return g.op(
        operator, x, w, _bias(g, [maps], grid, own) if g.chance(0.8) else None, group=group, **settings
    )


def _stored(g: PatternGraph, y: str, like: Grid) -> tuple[str, Grid]:
    """Between two layers."""
    grid = fitted(g, y, like.dtype)
    return round_trip(g, y, grid), grid


@quantised("DQ-Conv-Q", weight=4)
def conv(g: PatternGraph) -> str:
    x, grid = quantised_input(g, _image(g, g.pick(1, 2, 2, 2, 3)))
    return requantised(g, _conv(g, x, grid), grid, may_clamp=True)


@quantised("DQ-ConvTranspose-Q")
def conv_transpose(g: PatternGraph) -> str:
    x, grid = quantised_input(g, _image(g, g.pick(1, 2)))
    return requantised(g, _conv(g, x, grid, "ConvTranspose"), grid, may_clamp=True)


@quantised("DQ-Conv_wide-Q")
def wide_conv(g: PatternGraph) -> str:
    """Symmetric weights and whole vectors of channels have kernels of their own."""
    channels, size = g.pick(8, 16, 16, 17, 32), g.pick(1, 3, 3, 5)
    x, grid = quantised_input(g, [1, channels, size + g.number(0, 1), size])
    group = g.pick(1, channels)
    shape = [channels if group > 1 else g.pick(8, 16), channels // group, size, size]
    own = grid_for(g, shape, "int8", g.pick(None, 0) if g.opset >= 13 else None)
    own = own._replace(zero=g.usually(np.zeros(own.scale.shape, np.int8), own.zero))
    y = g.op("Conv", x, weight(g, shape, own), _bias(g, shape[:1], grid, own), group=group)
    return requantised(g, y, grid, may_clamp=True)


@quantised("DQ-Conv-Add-Q")
def residual(g: PatternGraph) -> str:
    x, grid = quantised_input(g, _image(g))
    y = _conv(g, x, grid, keeps_shape=True)
    y = _stored(g, y, grid)[0] if g.often(True, False) else y
    other = x if g.chance(0.5) else quantised_input(g, g.usually(g.shape(y), g.shape(y)[-1:]), grid.dtype)[0]
    return requantised(
        g, g.either_way(g.pick("Add", "Add", "Mul"), y, other, g.chance(0.5)), grid, may_clamp=True
    )


@quantised("DQ-Pad-Conv-Q")
def padded(g: PatternGraph) -> str:
    """The padding is a real zero, which is the zero point and not a stored zero."""
    x, grid = quantised_input(g, _image(g))
    pads = [g.number(0, 1) if at % 4 > 1 else 0 for at in range(8)]
    y = g.op("Pad", x, pads, g.usually(g.pick(None, 0), g.of(grid.scale.flat[0] * 8)))
    y = round_trip(g, y, grid) if g.varied(True, True, False) else y
    if g.chance(0.6):
        return requantised(g, _conv(g, y, grid), grid, may_clamp=True)
    return requantised(g, grow_from(g, y, g.varied("AveragePool", "MaxPool")), grid)


_CHANNELS_LAST = (
    *("MaxPool", "AveragePool", "GlobalAveragePool", "Resize", "Concat", "Sigmoid", "LeakyRelu", "Softmax"),
    *("Transpose", "Pad", "Split", "ReduceMean", "Reshape", "Conv"),
)


@quantised("DQ-Conv-QDQ-layer-Q", weight=3)
def channels_last(g: PatternGraph) -> str:
    """An integer convolution has its channels last, and that layout spreads to the layers after it."""
    x, grid = quantised_input(g, _image(g))
    x, grid = _stored(g, _conv(g, x, grid, keeps_shape=True), grid)
    operator = g.pick(*_CHANNELS_LAST)
    if operator == "Conv":
        y = _conv(g, x, grid)
    elif operator == "Concat":
        y = g.op(operator, x, quantised_input(g, g.shape(x), grid.dtype)[0], axis=g.axis(4))
    else:
        y = grow_from(g, x, operator)
    if operator in ("MaxPool", "Resize", "Transpose", "Pad", "Split", "Reshape"):
        with contextlib.suppress(Undefined):
            return g.attempt(lambda: round_trip(g, y, grid))
    return requantised(g, y, grid)


def _matrix_sizes(g: PatternGraph) -> list[int]:
    return g.pick(g.sizes(3), [g.number(2, 4)] * 3, [g.number(1, 3), g.pick(16, 17, 33), g.pick(3, 16)])


@quantised("DQ-Gemm-Q", weight=3)
def gemm(g: PatternGraph) -> str:
    (rows, inner, columns), turn_a, turn_b = _matrix_sizes(g), g.pick(0, 0, 1), g.pick(0, 1)
    x, grid = quantised_input(g, [rows, inner][:: -1 if turn_a else 1])
    w, own = _weights(g, [inner, columns][:: -1 if turn_b else 1], 1 - turn_b)
    form = g.often([columns], [1, columns], [rows, 1], [rows, columns], [1])
    bias = _bias(g, form, grid, own) if g.chance(0.75) else None
    factors = {"alpha": g.often(None, 0.5, -2), "beta": g.often(None, 0.5, 0)}
    y = g.op("Gemm", x, w, bias, transA=turn_a, transB=turn_b, **factors)
    return requantised(g, y, grid, may_clamp=True) if g.chance(0.6) else y


@quantised("DQ-MatMul-Q", weight=3)
def matmul(g: PatternGraph) -> str:
    (rows, inner, columns), batch = _matrix_sizes(g), g.pick([], [], [2], [1, 2])
    x, grid = quantised_input(g, g.usually([*batch, rows, inner], [inner]))
    shape = g.usually([*g.pick([], [], batch), inner, columns], [inner], [2, 1, 1, inner, columns])
    w, own = _weights(g, shape, len(shape) - 1) if g.chance(0.7) else quantised_input(g, shape)
    y = g.op("MatMul", x, w)
    if g.chance(0.35):
        y = g.either_way("Add", y, _bias(g, g.shape(y)[-1:] or [1], grid, own), g.chance(0.3))
    return requantised(g, y, grid, may_clamp=True) if g.chance(0.6) else y


@quantised("DQ-Transpose-MatMul-Q")
def turned_matmul(g: PatternGraph) -> str:
    """As in attention, where a factor and a transposition lie between the integers and their product."""
    rows, inner, columns = _matrix_sizes(g)
    x, grid = quantised_input(g, [*g.pick([], [2]), rows, inner])
    w, _ = _weights(g, [columns, inner], 0) if g.chance(0.4) else quantised_input(g, [columns, inner])
    y = g.op("MatMul", x, g.op("Transpose", w))
    return requantised(g, g.op(g.pick("Mul", "Div"), y, 0.375) if g.chance(0.5) else y, grid)


def _whole_range(g: PatternGraph, shape: Shape, step: float) -> Array:
    """Float weights that int8 holds exactly."""
    whole = g.random.randint(-128, 128, math.prod(shape))
    whole[:2] = -128, 127
    return g.of(g.random.permutation(whole).reshape(shape) * step)


@quantised("DQ-float_weights-Q", weight=2)
def float_weights(g: PatternGraph) -> str:
    """onnxruntime quantises the weights and the bias that a quantiser has left out."""
    operator, size, dtype = g.pick("Conv", "Conv", "Gemm", "ConvTranspose"), g.number(2, 4), stored_type(g)
    turned = g.pick(0, 1) if operator == "Gemm" else None
    kernel = [] if operator == "Gemm" else [g.number(1, 2), 2]
    grid = Grid(dtype, g.of(2.0**-4), g.of({"uint8": 60, "int8": -70}.get(dtype, 2), dtype))
    x, shape = quantised_data(g, [2, size, *[3] * len(kernel)], grid), [size, size, *kernel]
    w: str | Array = _whole_range(g, shape, 2.0**-7)
    if g.chance(0.5):
        usual = int(operator == "Gemm" and not turned)
        axis = g.pick(None, g.often(usual, 1 - usual, -1)) if g.opset >= 13 else None
        own = grid_for(g, shape, g.pick(*BYTES), axis)
        w = weight(g, shape, own._replace(scale=g.of(2.0 ** -g.random.randint(4, 8, own.scale.shape))))
    bias = g.of(g.random.randint(-255, 256, size) / 128)
    return requantised(g, g.op(operator, x, w, bias, transB=turned), grid, may_clamp=True)
