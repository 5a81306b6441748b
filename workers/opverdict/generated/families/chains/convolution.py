"""What is folded into convolutions and pools, and what follows them into blocked layouts."""

from typing import Any

from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.families.chains.recipes import BOTH, OPSETS, product, recipe
from opverdict.generated.families.chains.steps import ACTIVATIONS, Step, batch_norm, conv, step
from opverdict.generated.pairwise import pairwise

_WINDOWS: dict[str, Step] = {
    "Conv": conv,
    "MaxPool": step("MaxPool", kernel_shape=[3, 3]),
    "AveragePool": step("AveragePool", kernel_shape=[3, 3]),
    "Conv_padded": lambda c, x: conv(c, x, pads=[1, 0, 0, 1], strides=[2, 1]),
    "Conv_same": lambda c, x: conv(c, x, auto_pad="SAME_UPPER"),
    "Conv_valid": lambda c, x: conv(c, x, auto_pad="VALID"),
    "MaxPool_padded": step("MaxPool", kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
    "MaxPool_ceil": step("MaxPool", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "AveragePool_padded": step("AveragePool", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    "AveragePool_counting": step("AveragePool", kernel_shape=[3, 3], pads=[1, 0, 0, 1], count_include_pad=1),
    "AveragePool_ceil": step("AveragePool", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "LpPool": step("LpPool", kernel_shape=[2, 2]),
}
_AROUND = [0, 0, 1, 1, 0, 0, 1, 1]
_PADS: dict[str, dict[str, Any]] = {
    "zeros": {"pads": _AROUND},
    "uneven": {"pads": [0, 0, 2, 0, 0, 0, 0, 1]},
    "ones": {"pads": _AROUND, "constant_value": 1},
    "reflect": {"pads": _AROUND, "mode": "reflect"},
    "crop": {"pads": [0, 0, -1, 1, 0, 0, 0, -1]},
    "channels": {"pads": [0, 1, 1, 1, 0, 0, 1, 1]},
    "axes": {"pads": [0, 0, 1, 0, 0, 0, 0, 1], "axes": [2, 3, 0, 1]},
}


@recipe(
    "Pad-{window}",
    product(window=list(_WINDOWS)[:3], pad=_PADS, negative=BOTH),
    product(window=list(_WINDOWS)[3:], pad=["zeros", "uneven"], negative=[True]),
    opsets=(10, *OPSETS),
)
def padded_window(c: Chain, window: str, pad: str, negative: bool) -> str:
    x = c.feed(c.grid((1, 2, 6, 5), -2, -0.25 if negative else 2))
    return _WINDOWS[window](c, c.op("Pad", x, **_PADS[pad]))


# Maps, height and width are all 4, so that a constant laid along the wrong axis still fits.
_CONVOLUTIONS: dict[str, Step] = {
    "Conv": conv,
    "Conv_unbiased": lambda c, x: conv(c, x, bias=False),
    "Conv_grouped": lambda c, x: conv(c, x, group=2),
    "ConvTranspose": lambda c, x: c.op("ConvTranspose", x, c.grid((2, 4, 2, 2), -0.5, 0.5), pads=[1] * 4),
}
_BROADCASTS = [(4, 1, 1), (1, 4, 1, 1), (), (1,), (4,), (4, 1), (4, 1, 1, 1), (1, 4, 4, 4), (1, 4, 1, 1, 1)]


@recipe(
    "{producer}-{operator}",
    product(producer=list(_CONVOLUTIONS)[:2], operator=["Add", "Mul"], shape=_BROADCASTS, swapped=[False]),
    pairwise(producer=list(_CONVOLUTIONS), operator=["Sub", "Div"], shape=_BROADCASTS[:3], swapped=[False]),
    product(producer=_CONVOLUTIONS, operator=["Add", "Mul", "Sub"], shape=_BROADCASTS[:1], swapped=[True]),
)
def conv_arithmetic(c: Chain, producer: str, operator: str, shape: tuple[int, ...], swapped: bool) -> str:
    c.gain = 2
    return c.either_way(operator, _CONVOLUTIONS[producer](c, c.input(1, 2, 5, 5)), c.nonzero(shape), swapped)


@recipe("{producer}-BatchNormalization", product(producer=_CONVOLUTIONS, epsilon=[None, 0.5], relu=BOTH))
def conv_batch_norm(c: Chain, producer: str, epsilon: float | None, relu: bool) -> str:
    y = batch_norm(c, _CONVOLUTIONS[producer](c, c.input(2, 2, 5, 5)), epsilon)
    return c.op("Relu", y) if relu else y


@recipe("Conv-{activation}", product(activation=ACTIVATIONS, residual=BOTH), opsets=(10, *OPSETS))
def conv_activation(c: Chain, activation: str, residual: bool) -> str:
    y = conv(c, c.input(1, 3, 5, 4))
    return ACTIVATIONS[activation](c, c.op("Add", y, c.input(*c.shape(y))) if residual else y)


@recipe(
    "Conv-Add-Relu", pairwise(space=[(5,), (3, 4), (3, 2, 3)], other=["whole", "row", "batch"], bias=BOTH)
)
def conv_residual(c: Chain, space: tuple[int, ...], other: str, bias: bool) -> str:
    y = conv(c, c.input(1, 2, *space), bias=bias)
    shape = {"whole": c.shape(y), "row": c.shape(y)[-1:], "batch": (2, *c.shape(y)[1:])}[other]
    return c.op("Relu", c.op("Add", c.input(*shape), y))


@recipe("Conv-Conv-{operator}", product(operator=["Mul", "Add", "BatchNormalization"]))
def shared_weights(c: Chain, operator: str) -> list[str]:
    """Folding into one convolution must leave the other's weights as they were."""
    weights, bias = c.constant(c.grid((3, 2, 2, 2), -1, 1)), c.constant(c.grid([3]))
    both = [c.op("Conv", c.input(1, 2, 3, 3), weights, bias) for _ in range(2)]
    if operator == "BatchNormalization":
        return [batch_norm(c, y) for y in both]
    return [c.op(operator, y, c.nonzero((3, 1, 1))) for y in both]


def _beside(operator: str, **settings: Any) -> Step:
    return lambda c, x: c.op(operator, x, conv(c, c.input(1, 2, 4, 4), c.shape(x)[1], 1), **settings)


_BLOCKED: dict[str, Step] = {
    "MaxPool": step("MaxPool", kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
    "MaxPool_dilated": step("MaxPool", kernel_shape=[2, 2], dilations=[2, 1]),
    "AveragePool": _WINDOWS["AveragePool_padded"],
    "AveragePool_ceil": step(
        "AveragePool", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1, count_include_pad=1
    ),
    "AveragePool_dilated": step("AveragePool", kernel_shape=[2, 2], dilations=[2, 1]),
    "GlobalMaxPool": step("GlobalMaxPool"),
    "GlobalAveragePool": step("GlobalAveragePool"),
    "BatchNormalization": lambda c, x: batch_norm(c, c.op("Relu", x)),
    "Conv_depthwise": lambda c, x: conv(c, x, c.shape(x)[1], group=c.shape(x)[1]),
    "Conv_pointwise": lambda c, x: conv(c, x, 5, 1),
    "Add": _beside("Add"),
    "Mul": _beside("Mul"),
    "Concat_channels": _beside("Concat", axis=1),
    "Concat_rows": _beside("Concat", axis=2),
    "Mul_pooled": lambda c, x: c.op("Mul", x, c.op("GlobalMaxPool", x)),
    "Add_pooled": lambda c, x: c.op("Add", c.op("GlobalMaxPool", x), x),
    "Transpose": step("Transpose", perm=[0, 2, 3, 1]),
}


@recipe("Conv-{consumer}", product(consumer=_BLOCKED, maps=[16, 10]), dtypes=["float32"])
def blocked_layout(c: Chain, consumer: str, maps: int) -> str:
    """Channels that fill whole vectors, and channels that leave padding in the last."""
    return _BLOCKED[consumer](c, conv(c, c.input(1, 3, 5, 5), maps))


@recipe(
    "Conv-Resize",
    product(
        mode=["nearest", "linear"],
        coordinates=["asymmetric", "half_pixel", "align_corners"],
        rounding=[None, "floor", "ceil"],
    ),
    dtypes=["float32"],
    opsets=OPSETS[1:],
)
def blocked_resize(c: Chain, mode: str, coordinates: str, rounding: str | None) -> str:
    y, scales = conv(c, c.input(1, 3, 3, 3), 16), c.of([1, 1, 2, 4])
    return c.op(
        "Resize",
        y,
        scales=scales,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding,
    )
