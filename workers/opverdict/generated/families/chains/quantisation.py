"""Quantise and dequantise pairs, and the operators between them that become integer kernels."""

import numpy as np

from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.families.chains.recipes import BOTH, OPSETS, product, recipe
from opverdict.generated.families.chains.steps import Step, step
from opverdict.generated.numbers import Array, limits
from opverdict.generated.pairwise import pairwise
from opverdict.generated.sites import onnx_type

_FLOAT = ["float32"]
_BYTES = ["uint8", "int8"]
_SCALE = 0.125


def _zero(c: Chain, to: str, where: str = "middle") -> Array:
    lowest, highest = limits(to)
    return c.of({"lowest": lowest, "middle": (lowest + highest) // 2 + 4, "highest": highest}[where], to)


def _round_trip(c: Chain, x: str, scale: float, zero: Array) -> str:
    parameters = c.constant(scale), c.constant(zero)
    return c.op("DequantizeLinear", c.op("QuantizeLinear", x, *parameters), *parameters)


def _dequantised(c: Chain, to: str, *shape: int) -> str:
    zero = _zero(c, to)
    return c.op(
        "DequantizeLinear", c.feed(c.uniform(shape, int(zero) - 20, int(zero) + 20, to)), _SCALE, zero
    )


def _clear_scale(c: Chain, x: str) -> float:
    """The scale that keeps the values furthest from ties, so that any accurate kernel rounds them alike."""
    values = c.tensors[x].astype(np.float64).reshape(-1, 1)
    scales = 2.0 ** np.ceil(np.log2(np.abs(values).max() + 2.0**-6)) * np.arange(33, 256, 2) / 2**12
    return float(scales[np.abs(values / scales % 1 - 0.5).min(axis=0).round(4).argmax()])


def _requantised(c: Chain, x: str, to: str) -> str:
    return c.op("QuantizeLinear", x, _clear_scale(c, x), _zero(c, to))


_CLAMPS: dict[str, Step] = {
    "Relu": step("Relu"),
    "Clip": step("Clip", min=0, max=6),
    "Clip_wide": step("Clip", min=-40, max=40),
    "Clip_min": step("Clip", min=-1),
}


@recipe(
    "{clamp}-QuantizeLinear",
    product(clamp=_CLAMPS, to=_BYTES, zero=["lowest", "middle", "highest", None]),
    product(clamp=["Relu", "Clip"], to=["uint16", "int16"], zero=["lowest", "middle"]),
    dtypes=["float32", "float16"],
)
def clamped(c: Chain, clamp: str, to: str, zero: str | None) -> str:
    y = _CLAMPS[clamp](c, c.feed(c.grid((4, 8), -48, 48)))
    if zero:
        return c.op("QuantizeLinear", y, _SCALE, _zero(c, to, zero))
    return c.op("QuantizeLinear", y, _SCALE, output_dtype=None if to == "uint8" else onnx_type(to))


@recipe(
    "QDQ-QDQ",
    product(to=_BYTES, second=[_SCALE, 3 * _SCALE, _SCALE / 4], zero=["middle", "lowest"]),
    dtypes=_FLOAT,
)
def two_round_trips(c: Chain, to: str, second: float, zero: str) -> str:
    y = _round_trip(c, c.feed(c.grid((4, 8), -24, 24)), _SCALE, _zero(c, to))
    return _round_trip(c, y, second, _zero(c, to, zero))


@recipe(
    "DequantizeLinear-QuantizeLinear",
    product(source=_BYTES, to=_BYTES, scale=[_SCALE, 3 * _SCALE], zero=["middle", "lowest"]),
    dtypes=_FLOAT,
)
def requantised(c: Chain, source: str, to: str, scale: float, zero: str) -> str:
    return c.op("QuantizeLinear", _dequantised(c, source, 3, 5), scale, _zero(c, to, zero))


_MOVES: dict[str, Step] = {
    "MaxPool": step("MaxPool", kernel_shape=[2, 2]),
    "Reshape": step("Reshape", [-1, 9]),
    "Transpose": step("Transpose", perm=[0, 2, 3, 1]),
    "Unsqueeze": step("Unsqueeze", axes=[0]),
    "Slice": step("Slice", [1], [3], [2]),
    "Gather": step("Gather", [1, 0], axis=1),
    "Pad": step("Pad", [0, 0, 1, 0, 0, 0, 0, 1]),
    "ReduceMax": step("ReduceMax", axes=[2]),
    "ReduceMin": step("ReduceMin", axes=[2]),
    "Relu": step("Relu"),
    "Abs": step("Abs"),
}


@recipe(
    "DQ-{move}-Q",
    product(move=_MOVES, to=["int8"], scale=[_SCALE, 3 * _SCALE], negative=[False]),
    product(move=_MOVES, to=["uint8"], scale=[_SCALE], negative=BOTH),
    dtypes=_FLOAT,
)
def moved(c: Chain, move: str, to: str, scale: float, negative: bool) -> str:
    """The pair may be dropped only if both ends agree, and around a maximum only if the scale is positive."""
    sign, zero = -1 if negative else 1, _zero(c, to)
    x = c.op("DequantizeLinear", c.feed(c.uniform((1, 2, 3, 3), *limits(to), to)), sign * _SCALE, zero)
    return c.op("QuantizeLinear", _MOVES[move](c, x), sign * scale, zero)


@recipe(
    "DQ-{move}",
    product(move=["Transpose", "Unsqueeze", "Reshape", "Slice", "MaxPool"], axis=[1, -1], back=BOTH),
    dtypes=_FLOAT,
    opsets=OPSETS[1:],
)
def moved_per_axis(c: Chain, move: str, axis: int, back: bool) -> str:
    x = c.feed(c.uniform((1, 3, 3, 3), -20, 20, "int8"))
    y = c.op("DequantizeLinear", x, c.of([0.5, 0.25, 1]), c.of([0, 3, -2], "int8"), axis=axis)
    y = _MOVES[move](c, y)
    return _requantised(c, y, "int8") if back else y


_KERNELS: dict[str, Step] = {
    "AveragePool": step("AveragePool", kernel_shape=[2, 2]),
    "AveragePool_padded": step("AveragePool", kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
    "AveragePool_counting": step("AveragePool", kernel_shape=[2, 2], pads=[1, 0, 0, 1], count_include_pad=1),
    "AveragePool_ceil": step(
        "AveragePool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, count_include_pad=1
    ),
    "GlobalAveragePool": step("GlobalAveragePool"),
    "LeakyRelu": step("LeakyRelu", alpha=0.25),
    "Sigmoid": step("Sigmoid"),
    "Softmax": step("Softmax", axis=-1),
    "Softmax_inner": step("Softmax", axis=2),
}


@recipe("DQ-{kernel}-Q", product(kernel=_KERNELS, to=_BYTES), dtypes=_FLOAT)
def unary_kernel(c: Chain, kernel: str, to: str) -> str:
    return _requantised(c, _KERNELS[kernel](c, _dequantised(c, to, 1, 2, 3, 3)), to)


@recipe(
    "DQ-{operator}-Q",
    product(operator=["Add", "Mul", "Sub", "Where"], to=_BYTES, other=[(2, 3), (), (2, 1)]),
    product(operator=["Concat"], to=_BYTES, other=[(1, 3)]),
    dtypes=_FLOAT,
)
def binary_kernel(c: Chain, operator: str, to: str, other: tuple[int, ...]) -> str:
    condition = [c.feed(c.uniform((2, 3), dtype="bool"))] if operator == "Where" else []
    operands = *condition, _dequantised(c, to, *other), _dequantised(c, to, 2, 3)
    return _requantised(c, c.op(operator, *operands, axis=0 if operator == "Concat" else None), to)


@recipe(
    "DQ-{operator}",
    pairwise(
        operator=["Conv", "MatMul", "Gemm"],
        to=_BYTES,
        weights=_BYTES,
        axis=[None, 0, 1],
        bias=[None, "matching", "rescaled"],
        end=["quantised", "float", "relu"],
    ),
    product(
        operator=["Conv", "MatMul", "Gemm"],
        to=["uint8"],
        weights=["int8"],
        axis=[None, 0, 1],
        bias=["matching", "rescaled"],
        end=["clipped"],
    ),
    dtypes=_FLOAT,
)
def weighted(
    c: Chain, operator: str, to: str, weights: str, axis: int | None, bias: str | None, end: str
) -> str:
    """An integer kernel takes the bias to have the product's scale, and scales to run along its outputs."""
    x = _dequantised(c, to, *((1, 3, 3, 3) if operator == "Conv" else (2, 3)))
    scale = c.of(0.25 if axis is None else [0.25, 0.5, 0.125])
    whole = c.uniform((3, 3, 2, 2) if operator == "Conv" else (3, 3), -4, 4, weights)
    w = c.op("DequantizeLinear", whole, scale, c.of(np.full(scale.shape, 2), weights), axis=axis)
    b = None
    if bias:
        bias_scale = c.of(scale * _SCALE * (1 if bias == "matching" else 4))
        b = c.op("DequantizeLinear", c.uniform([3], -60, 60, "int32"), bias_scale, axis=axis and 0)
    y = (
        c.op("Add", c.op(operator, x, w), b)
        if b and operator == "MatMul"
        else c.op(operator, x, w, *[b] if b else [])
    )
    y = (
        {"relu": _CLAMPS["Relu"], "clipped": _CLAMPS["Clip_min"]}[end](c, y)
        if end in ("relu", "clipped")
        else y
    )
    return y if end == "float" else _requantised(c, y, to)


@recipe(
    "MatMulInteger-Cast-Mul",
    pairwise(weights=_BYTES, scale=[(), (3,), (3, 1)], bias=[None, (3,), (3, 1), (3, 3)]),
    dtypes=_FLOAT,
)
def integer_product(c: Chain, weights: str, scale: tuple[int, ...], bias: tuple[int, ...] | None) -> str:
    a, b = c.feed(c.uniform((3, 4), 0, 20, "uint8")), c.uniform((4, 3), -8, 8, weights)
    y = c.op("Cast", c.op("MatMulInteger", a, b, c.of(9, "uint8"), c.of(2, weights)), to=onnx_type(c.dtype))
    y = c.op("Mul", y, c.op("Mul", c.feed(c.of(_SCALE)), c.grid(scale, 0.25, 2)))
    return c.op("Add", y, c.nonzero(bias)) if bias else y
