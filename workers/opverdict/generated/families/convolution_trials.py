"""The cases for the convolutions and Col2Im."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families import windows
from opverdict.generated.numbers import Array, limits
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, ints

_QUANTISED = ("ConvInteger", "QLinearConv")
_CONVOLUTIONS = ("Conv", "ConvTranspose", *_QUANTISED)
# Input channels, output channels and groups.
_CHANNELS = {"dense": (2, 3, None), "grouped": (4, 6, 2), "depthwise": (3, 3, 3), "multiplied": (2, 4, 2)}
_LONG_SUM = 64  # terms


@dataclass(frozen=True)
class Layer:
    shape: Shape  # of the input
    features: int
    kernel: Shape
    attributes: dict[str, Any] = field(default_factory=dict)
    has_bias: bool = True
    is_fed: bool = False  # otherwise all but the first input are initializers, which runtimes repack


def _weight_shape(site: Site, layer: Layer) -> Shape:
    channels, groups = layer.shape[1], layer.attributes.get("group") or 1
    if site.operator == "ConvTranspose":
        return channels, layer.features // groups, *layer.kernel
    return layer.features, channels // groups, *layer.kernel


def _trial(site: Site, name: str, layer: Layer, inputs: list[Any] | None = None, **more: Any) -> Trial:
    if inputs is None and site.operator in _QUANTISED:
        inputs = _quantised(site, layer)
    elif inputs is None:
        bias = site.uniform([layer.features]) if layer.has_bias else None
        weights = _weight_shape(site, layer)
        # A long sum is mostly positive, or it would cancel to little more than its tolerance.
        low = -0.25 if math.prod(weights[1:]) > _LONG_SUM else -1
        inputs = [site.uniform(layer.shape, 4 * low), site.uniform(weights, low, 1), bias]
    return Trial(name, inputs, layer.attributes, constants=() if layer.is_fed else range(1, 9), **more)


def _quantised(
    site: Site,
    layer: Layer,
    weights: str = "",
    output: str = "",
    zeros: str = "both",
    per_channel: bool = False,
) -> list[Any]:
    """Weights take seven bits, so that pairs of products fit 16; `integer_limits` tries all eight."""
    weights, output = weights or site.dtype, output or site.dtype
    channels = [layer.features] if per_channel else []
    x = site.uniform(layer.shape, -128, 255)
    w = site.uniform(_weight_shape(site, layer), -63, 63, weights)
    x_zero = site.of(sum(limits(site.dtype)) // 2 + 7) if zeros in ("both", "input") else None
    w_zero = site.uniform(channels, 25, 35, weights) if zeros in ("both", "weights") else None
    if site.operator == "ConvInteger":
        return [x, w, x_zero, w_zero]
    # Sums are in effect divided by an odd number, so none comes near a tie.
    divisor = 2 * int(40 * math.sqrt(w[0].size)) + 1
    return [
        x,
        site.of(0.5, "float32"),
        site.of(0) if x_zero is None else x_zero,
        w,
        site.of(site.uniform(channels, 1, 2, "int32") / 4, "float32"),
        site.of(np.zeros(channels), weights) if w_zero is None else w_zero,
        site.of(divisor / 8, "float32"),
        site.of(sum(limits(output)) // 2 - 4, output),
        site.uniform([layer.features], -2000, 2000, "int32") if layer.has_bias else None,
    ]


@forms(*_CONVOLUTIONS)
def convolution_windows(site: Site) -> Iterator[Trial]:
    bias = [False] if site.operator == "ConvInteger" else [False, True]
    for name, sizes, window, chosen in windows.window_forms(
        site, channels=list(_CHANNELS), bias=bias, fed=[False, True]
    ):
        channels, features, groups = _CHANNELS[chosen["channels"]]
        if site.operator == "ConvTranspose":
            sizes = [size // 2 for size in sizes]
        shape = (2 if len(sizes) < 3 else 1, channels, *sizes)
        attributes = window | {"group": groups}
        layer = Layer(shape, features, window["kernel_shape"], attributes, chosen["bias"], chosen["fed"])
        yield _trial(site, name, layer)


@forms(*_CONVOLUTIONS)
def special_layers(site: Site) -> Iterator[Trial]:
    """Shapes that kernels have paths of their own for. The kernel's shape is left to be inferred."""
    padded, halved = {"pads": [1, 1, 1, 1]}, {"strides": [2, 2]}
    layers = {
        "pointwise": Layer((2, 5, 3, 3), 7, (1, 1)),
        "pointwise_strided": Layer((1, 3, 4, 5), 2, (1, 1), halved),
        "pointwise_padded": Layer((1, 3, 4, 4), 2, (1, 1), {"pads": [0, 1, 1, 0]}),
        "pointwise_grouped": Layer((2, 4, 3, 3), 6, (1, 1), {"group": 2}),
        "pointwise_32_channels": Layer((1, 32, 2, 3), 16, (1, 1)),
        "whole_image": Layer((2, 2, 3, 4), 3, (3, 4)),
        "whole_rows": Layer((1, 1, 5, 4), 3, (2, 4)),
        "whole_columns": Layer((1, 1, 4, 5), 3, (4, 1)),
        "kernel_past_image": Layer((1, 2, 2, 1), 2, (3, 3), padded),
        "pads_past_kernel": Layer((1, 2, 6, 6), 2, (2, 2), {"pads": [3, 0, 2, 3]}),
        "gaps": Layer((1, 1, 5, 7), 2, (2, 2), {"strides": [3, 4]}),
        "gaps_same": Layer((1, 1, 4, 8), 2, (1, 2), {"strides": [4, 4], "auto_pad": "SAME_UPPER"}),
        "wide_rows": Layer((1, 1, 3, 35), 2, (3, 3), padded),
        "long_kernel": Layer((1, 1, 40), 2, (17,), {"pads": [8, 8]}),
        "colour_image": Layer((1, 3, 5, 5), 16, (3, 3), padded | halved),
        "16_channels": Layer((1, 16, 3, 3), 16, (3, 3), padded),
        "17_channels": Layer((1, 17, 3, 3), 5, (2, 2)),
        "depthwise_16": Layer((1, 16, 4, 4), 16, (3, 3), padded | {"group": 16}),
        "depthwise_17": Layer((1, 17, 4, 4), 17, (3, 3), padded | halved | {"group": 17}),
        "depthwise_5x5": Layer((1, 16, 3, 4), 16, (5, 5), {"group": 16, "pads": [2, 2, 2, 2]}),
        "depthwise_one_column": Layer((1, 2, 4, 1), 2, (3, 3), padded | {"group": 2}),
        "empty_batch": Layer((0, 2, 4, 4), 3, (3, 3)),
    }
    if site.operator == "ConvTranspose":
        del layers["gaps_same"]  # the text and shape inference give different sizes, so no model is valid
    for name, layer in layers.items():
        yield _trial(site, name, layer)
    yield _trial(site, "dynamic_shapes", Layer((1, 2, 4, 5), 3, (3, 3), padded), has_dynamic_shapes=True)


@forms("ConvTranspose")
def output_sizes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        rank=[2, 1, 3],
        cut=[None, 0, 1, 2, 3],  # by how much output_shape is below the full size
        auto_pad=[None, *windows.SAME],
        output_padding=[1, None],
        group=[None, 2],
    ):
        rank, cut, extra = chosen["rank"], chosen["cut"], chosen["output_padding"]
        sizes = (3, 4, 3)[:rank]
        attributes = {"strides": [2] * rank, "output_padding": extra and [extra] * rank}
        attributes |= {"group": chosen["group"], "auto_pad": None if cut is None else chosen["auto_pad"]}
        if cut is None:
            attributes["pads"] = [0] * rank + [2] * rank
        else:
            attributes["output_shape"] = [2 * size + 1 + (extra or 0) - cut for size in sizes]
        name = label(windows.window_label(attributes), rank=rank)
        yield _trial(site, name, Layer((1, 2, *sizes), 2, [3] * rank, attributes))


@forms(*_QUANTISED)
def quantisations(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        weights=site.input_types(1 if site.operator == "ConvInteger" else 3),
        zeros=["both", "none", "input", "weights"],
        per_channel=[False, True],
        group=[None, 2, 16],
    ):
        group = chosen.pop("group")
        layer = Layer((1, 16 if group == 16 else 4, 3, 4), 16, (3, 3), {"pads": [1, 1, 0, 1], "group": group})
        yield _trial(site, label(**chosen, group=group), layer, _quantised(site, layer, **chosen))


@values(*_QUANTISED)
def integer_limits(site: Site) -> Iterator[Trial]:
    layer, at = Layer((1, 4, 3, 3), 4, (2, 2)), 1 if site.operator == "ConvInteger" else 3
    for weights in site.input_types(at):
        inputs = _quantised(site, layer, weights, zeros="none")
        inputs[0] = site.of(site.random.choice(limits(site.dtype), layer.shape))
        inputs[at] = site.of(site.random.choice(limits(weights), inputs[at].shape), weights)
        if site.operator == "QLinearConv":
            inputs[6] = site.of(8191 / 8, "float32")
        yield _trial(site, label("limits", weights=weights), layer, inputs)


@values("QLinearConv")
def requantisation(site: Site) -> Iterator[Trial]:
    layer = Layer((1, 2, 4, 4), 3, (2, 2))
    for output in site.output_types():
        yield _trial(site, label(output=output), layer, _quantised(site, layer, output=output))
    for name, scale in {"saturating": 3 / 8, "past_int32": 2.0**-24}.items():
        inputs = _quantised(site, layer)
        inputs[6] = site.of(scale, "float32")
        yield _trial(site, name, layer, inputs)
    one, zero = site.of(1, "float32"), site.of(0)
    halving = [one, zero, site.of([[[[1]]]]), one, zero, site.of(2, "float32"), zero]
    yield Trial("ties", [site.of(np.arange(20).reshape(1, 1, 4, 5)), *halving], constants=range(1, 8))


@values("ConvInteger")
def long_sums(site: Site) -> Iterator[Trial]:
    """An odd sum past 2^24, which float32 cannot hold."""
    x = site.of(np.full((1, 259, 1, 1), limits(site.dtype)[1]))
    zero = site.of(limits(site.dtype)[0])
    yield Trial("past_float32", [x, x, zero, zero], constants=[1, 2, 3])


@values("Conv", "ConvTranspose")
def convolved_values(site: Site) -> Iterator[Trial]:
    layer = Layer((1, 2, 5, 6), 2, (3, 3), {"pads": [1, 1, 1, 1]})
    w = site.uniform((2, 2, 3, 3), 0.25, 1)
    for name, value in {"nan": np.nan, "infinity": np.inf}.items():
        x = site.uniform(layer.shape)
        x[0, 0, 0, 1] = value
        yield _trial(site, name, layer, [x, w])
    for name, size in {"large": 2000, "small": 0.02}.items():
        yield _trial(site, name, layer, [site.uniform(layer.shape, -size, size), w])


def _columns(site: Site, sizes: Shape, block: Shape, window: dict[str, Any]) -> list[Array]:
    count = math.prod(windows.counts(windows.slide(sizes, block, window)))
    return [site.uniform((2, 2 * math.prod(block), count)), ints(sizes), ints(block)]


@forms("Col2Im")
def blocks(site: Site) -> Iterator[Trial]:
    tiled = {"strides": [2, 3]}
    yield Trial("tiles", _columns(site, (4, 6), (2, 3), tiled), tiled, constants=[1, 2])
    for name, sizes, window, chosen in windows.window_forms(site, ranks=(2, 3), fed=[False, True]):
        block = window.pop("kernel_shape")
        yield Trial(
            name, _columns(site, sizes, block, window), window, constants=() if chosen["fed"] else [1, 2]
        )


@values("Col2Im")
def moved_blocks(site: Site) -> Iterator[Trial]:
    if site.is_integer or site.is_float:
        edges = site.extremes() if site.is_integer else [np.nan, np.inf, -np.inf, 1]
        inputs = [site.of([[[edge] for edge in edges]]), ints([1, len(edges)]), ints([1, len(edges)])]
        yield Trial("extremes", inputs, constants=[1, 2])
