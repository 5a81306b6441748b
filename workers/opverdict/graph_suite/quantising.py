"""The quantised tensors that patterns are made of."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from opverdict.generated.numbers import Array, limits
from opverdict.generated.sites import Shape, onnx_type
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.registry import pattern
from opverdict.graph_suite.trades import DQ, Q

QUANTISED = (*["float32"] * 15, "float16")
QUANTISED_OPSETS = (11, 13, 13, 15, 17, 18, 19, 19, 21, 21, 21, 21)
BYTES = ("uint8", "int8")
_WORDS, _NIBBLES = ("uint16", "int16"), ("uint4", "int4")
_FIRST_WITH_ALL_TYPES = 21
_SCALES_TRIED = 40


quantised = functools.partial(pattern, dtypes=QUANTISED, opsets=QUANTISED_OPSETS)


class Grid(NamedTuple):
    """How floats are stored as integers."""

    dtype: str
    scale: Array
    zero: Array | None
    axis: int | None = None
    block: int | None = None

    def spread(self, values: Array | None, shape: Shape) -> Array:
        """A scale or a zero point, in a shape that broadcasts to the tensor's."""
        wide = np.zeros(()) if values is None else values.astype(np.float64)
        if self.axis is None or not wide.ndim:
            return wide
        if self.block:
            return np.asarray(wide.take(np.arange(shape[self.axis]) // self.block, self.axis))
        return wide.reshape([-1 if at == self.axis % len(shape) else 1 for at in range(len(shape))])


def stored_type(g: PatternGraph, like: str | None = None) -> str:
    """On x86, more is fused for unsigned bytes than for signed ones."""
    usual = like or g.varied("uint8", "uint8", "int8")
    return g.usually(usual, *BYTES, *_WORDS, *_NIBBLES * (g.opset >= _FIRST_WITH_ALL_TYPES))


def _zero(g: PatternGraph, dtype: str, shape: Shape, is_centred: bool = False) -> Array | None:
    lowest, highest = limits(dtype)
    middle, slack = (lowest + highest + 1) // 2, min(12, (highest - lowest) // 6)
    near = g.uniform(shape, middle - slack, middle + slack, dtype)
    usual = g.pick(near, near, g.of(np.full(shape, middle if is_centred else g.pick(middle, lowest)), dtype))
    return g.usually(usual, None, None, g.of(np.full(shape, lowest), dtype))


def grid_for(
    g: PatternGraph, shape: Shape, dtype: str, axis: int | None = None, block: int | None = None
) -> Grid:
    """Without an axis, a near miss has one."""
    if axis is None and shape and g.opset >= 13:
        axis = g.usually(None, g.axis(len(shape)))
    sizes = [] if axis is None else [shape[axis]]
    if block and axis is not None:
        sizes = [
            math.ceil(size / block) if at == axis % len(shape) else size for at, size in enumerate(shape)
        ]
    scale = g.pick(2.0 ** -g.random.randint(4, 7, sizes), g.random.uniform(0.015, 0.06, sizes))
    return Grid(
        dtype, g.of(scale * (8 if dtype in _NIBBLES else 1)), _zero(g, dtype, sizes, True), axis, block
    )


def fitted(g: PatternGraph, y: str, dtype: str) -> Grid:
    """Its scale keeps the values furthest from ties, so that any accurate kernel rounds them alike."""
    values = g.tensors[y].astype(np.float64)
    grid = grid_for(g, values.shape, dtype)
    ratios = g.of(g.random.randint(4, 9, grid.scale.shape) / 4 if grid.scale.ndim else 1)
    values = (values / grid.spread(ratios, values.shape)).reshape(-1, 1)
    reach = 6 if dtype in _NIBBLES else 500 if dtype in _WORDS else g.pick(30, 90, 160)
    peak = 2.0 ** round(math.log2(np.abs(values).max(initial=0) + 2.0**-6))
    scales = g.of(peak / reach * g.random.uniform(0.7, 1.4, _SCALES_TRIED)).astype(np.float64)
    clearest = np.abs(values / scales % 1 - 0.5).min(axis=0, initial=1).round(4).argmax()
    return grid._replace(scale=g.of(ratios * scales[clearest]), zero=_zero(g, dtype, grid.scale.shape))


def _node(g: PatternGraph, operator: str, x: str | Array, grid: Grid, **settings: Any) -> str:
    """Before ONNX had 16-bit types, quantisers wrote onnxruntime's own operators for them."""
    if grid.dtype in _WORDS and g.opset < _FIRST_WITH_ALL_TYPES:
        operator = f"com.microsoft.{operator}"
    return g.op(operator, x, grid.scale, grid.zero, axis=grid.axis, block_size=grid.block, **settings)


def quantise(g: PatternGraph, x: str | Array, grid: Grid) -> str:
    if grid.zero is not None or grid.dtype == "uint8":
        return _node(g, Q, x, grid)
    if g.opset >= _FIRST_WITH_ALL_TYPES:
        return _node(g, Q, x, grid, output_dtype=onnx_type(grid.dtype))
    return _node(g, Q, x, grid._replace(zero=g.of(np.zeros(grid.scale.shape), grid.dtype)))


def dequantise(g: PatternGraph, x: str | Array, grid: Grid) -> str:
    return _node(g, DQ, x, grid)


def round_trip(g: PatternGraph, x: str | Array, grid: Grid) -> str:
    return dequantise(g, quantise(g, x, grid), grid)


def codes(g: PatternGraph, shape: Shape, grid: Grid, reach: int = 45) -> Array:
    """Stored values around the zero point."""
    lowest, highest = limits(grid.dtype)
    zero = grid.spread(grid.zero, shape)
    low, high = np.maximum(lowest, zero - reach), np.minimum(highest, zero + reach)
    return g.of(np.floor(low + g.random.random_sample(tuple(shape)) * (high - low + 1)), grid.dtype)


def floats(g: PatternGraph, shape: Shape, grid: Grid, reach: int = 45) -> Array:
    """Values between the grid's points, and far from its ties."""
    steps = codes(g, shape, grid, reach).astype(np.float64) - grid.spread(grid.zero, shape)
    return g.of((steps + g.random.uniform(-0.3, 0.3, tuple(shape))) * grid.spread(grid.scale, shape))


def quantised_data(g: PatternGraph, shape: Shape, grid: Grid, reach: int = 45) -> str:
    """Signed bytes are made unsigned only where the graph itself quantises them."""
    if grid.dtype in _NIBBLES or g.chance(0.8 if grid.dtype == "int8" else 0.3):
        return round_trip(g, g.source(floats(g, shape, grid, reach)), grid)
    return dequantise(g, g.source(codes(g, shape, grid, reach)), grid)


def quantised_input(g: PatternGraph, shape: Shape, like: str | None = None) -> tuple[str, Grid]:
    grid = grid_for(g, shape, stored_type(g, like))
    return quantised_data(g, shape, grid), grid


def weight(g: PatternGraph, shape: Shape, grid: Grid) -> str:
    """As a quantiser stores it, or as training leaves it."""
    if g.usually(False, True):
        return round_trip(g, floats(g, shape, grid, 20), grid)
    return dequantise(g, codes(g, shape, grid, 20), grid)


def finish(g: PatternGraph, y: str, grid: Grid) -> str:
    """Quantises the pattern's result."""
    is_restored = grid.dtype in _NIBBLES or g.chance(0.8 if grid.dtype == "int8" else 0.4)
    return round_trip(g, y, grid) if is_restored else quantise(g, y, grid)


def requantised(g: PatternGraph, y: str, like: Grid, may_clamp: bool = False) -> str:
    y = _clamped(g, y) if may_clamp and g.often(False, True) else y
    return finish(g, y, fitted(g, y, stored_type(g, like.dtype)))


def _clamped(g: PatternGraph, y: str) -> str:
    """Quantisers leave these in, and a runtime drops them if the next grid clamps as much."""
    if g.chance(0.5):
        return g.op("Relu", y)
    peak = float(np.abs(g.tensors[y]).max(initial=0))
    low, high = (round(8 * peak * each) / 8 for each in (g.pick(0, 0, -0.5, -4), g.pick(0.5, 4, 4)))
    return g.op("Clip", y, min=g.usually(low, None), max=g.usually(high, None))
