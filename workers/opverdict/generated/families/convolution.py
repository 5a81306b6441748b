"""What the convolutions and Col2Im compute."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.accuracy import accumulated
from opverdict.generated.disputes import Alternative, Dispute, one_of, whole
from opverdict.generated.families import windows
from opverdict.generated.numbers import Array, Undefined, dtype_of, exact, kind_of, limits, side_of_tie
from opverdict.generated.oracles import Answer, Call, oracle

_SAME_SIZE = "before opset 11, SAME padding is said to keep the input's size, whatever the stride"
_FLOAT32_SLACK = 2.0**-21  # relative: four roundings of a requantisation


def convolve(
    x: Array,
    w: Array,
    attributes: Mapping[str, Any],
    bias: Array | None = None,
    axes: list[windows.Axis] | None = None,
    may_use_blas: bool = False,
) -> Array:
    """With Conv's attributes. In int64 for integers, which is exact, and otherwise in float64."""
    wide = np.int64 if kind_of(dtype_of(x)) == "int" else np.float64
    axes = axes or windows.slide(x.shape[2:], w.shape[2:], attributes)
    columns = windows.gathered(x.astype(wide), windows.tap_indices(axes))
    y = filtered(columns, w.astype(wide), attributes.get("group") or 1, may_use_blas)
    return biased(y.reshape(*y.shape[:2], *windows.counts(axes)), bias)


def filtered(columns: Array, w: Array, groups: int, may_use_blas: bool = False) -> Array:
    """From [batch, channel, window, tap] to [batch, feature, window]."""
    batch, channels, count, taps = columns.shape
    grouped = columns.reshape(batch, groups, channels // groups, count, taps)
    filters = w.reshape(groups, -1, channels // groups, taps)
    y: Array = np.einsum("ngcwt,gmct->ngmw", grouped, filters, optimize=may_use_blas)
    return y.reshape(batch, len(w), count)


def biased(y: Array, bias: Array | None) -> Array:
    return y if bias is None else y + _along(bias.astype(y.dtype), y.ndim - 2)


def _along(values: Array, later_axes: int) -> Array:
    return values.reshape(-1, *[1] * later_axes)


def _has_old_same_padding(call: Call) -> bool:
    is_strided = max(call.attribute("strides", [1])) > 1
    return call.version < 11 and call.attribute("auto_pad") in windows.SAME and is_strided


def _other_layouts(
    call: Call, weights: int, answer: Callable[[list[windows.Axis]], Alternative]
) -> Dispute | None:
    sizes = call.typed[0].shape[2:]
    axes = windows.slide(sizes, call.typed[weights].shape[2:], call.attributes)
    is_short = windows.needs_negative_padding(axes, call.attributes)
    layouts = list(windows.cropped(axes)) if is_short else []
    if call.schema.name == "Conv" and _has_old_same_padding(call):
        layouts.append(windows.recounted(axes, sizes, call.attribute("auto_pad")))
    reason = windows.NEGATIVE_PADDING if is_short else _SAME_SIZE
    return Dispute(reason, lambda: map(answer, layouts), may_refuse=is_short) if layouts else None


@oracle("Conv")
def conv(call: Call) -> Answer:
    x, w = call.input(0), call.input(1)
    bias = call.input(2, np.zeros(len(w)))
    y = convolve(x, w, call.attributes, bias, may_use_blas=call.may_use_blas)
    magnitude = convolve(np.abs(x), np.abs(w), call.attributes, np.abs(bias), may_use_blas=call.may_use_blas)
    disputed = _other_layouts(call, 1, lambda axes: whole(convolve(x, w, call.attributes, bias, axes)))
    return Answer([y], accumulated(magnitude, w[0].size + 1), disputed)


def _centred(call: Call, x: int, x_zero: int, w: int, w_zero: int) -> tuple[Array, Array]:
    """Takes the inputs' positions. Padding stands for the real value 0, so it is added after centring."""
    weights, zero = call.input(w).astype(np.int64), np.zeros((), np.int64)
    data = call.input(x).astype(np.int64) - call.input(x_zero, zero)
    return data, weights - _along(call.input(w_zero, zero), weights.ndim - 1)


@oracle("ConvInteger")
def conv_integer(call: Call) -> Answer:
    x, w = _centred(call, 0, 2, 1, 3)
    disputed = _other_layouts(call, 1, lambda axes: whole(convolve(x, w, call.attributes, axes=axes)))
    return Answer([convolve(x, w, call.attributes)], disputed=disputed)


@oracle("QLinearConv")
def quantised_conv(call: Call) -> Answer:
    (x, w), zero = _centred(call, 0, 2, 3, 5), call.input(7)
    lowest, highest = (limit - int(zero.item()) for limit in limits(dtype_of(zero)))

    def unrounded(axes: list[windows.Axis] | None) -> Array:
        total = convolve(x, w, call.attributes, call.input(8), axes)
        real = total * _along(call.input(1) * call.input(4) / call.input(6), total.ndim - 2)
        return np.asarray(np.clip(real, lowest, highest))

    def either_way(axes: list[windows.Axis] | None) -> Alternative:
        real = unrounded(axes)
        return Alternative([[np.rint(real * (1 + side * _FLOAT32_SLACK)) + zero] for side in (-1, 1)])

    real = unrounded(None)
    from_tie = np.abs(real % 1 - 0.5)
    if is_near := np.any((from_tie > 0) & (from_tie < np.abs(real) * _FLOAT32_SLACK)):
        real = real * (1 + side_of_tie("float32 could round the result either way") * _FLOAT32_SLACK)
    disputed = _other_layouts(call, 3, either_way)
    if not disputed and not is_near and np.any(from_tie == 0):
        disputed = Dispute("the spec does not say how QLinearConv rounds ties", lambda: [either_way(None)])
    return Answer([np.rint(real) + zero], disputed=disputed)


@oracle("ConvTranspose")
def conv_transpose(call: Call) -> Answer:
    x, w, groups = call.input(0), call.input(1), call.attribute("group")
    bias = call.input(2, np.zeros(w.shape[1] * groups))
    batch, share, count, taps = len(x), len(w) // groups, math.prod(x.shape[2:]), math.prod(w.shape[2:])

    def spread(x: Array, w: Array, bias: Array, axes: list[windows.Axis]) -> Array:
        grouped = x.reshape(batch, groups, share, count), w.reshape(groups, share, -1, taps)
        columns = np.einsum("ngcw,gcmt->ngmwt", *grouped, optimize=call.may_use_blas)
        return biased(windows.scattered(columns.reshape(batch, len(bias), count, taps), axes), bias)

    axes, disputed = _transposed_axes(call, call.attribute("output_shape")), None
    if reason := _doubt_about_pads(call, axes):
        is_negative = any(axis.before + axis.after < 0 for axis in axes)
        disputed = one_of(
            reason, lambda: (spread(x, w, bias, each) for each in _other_pads(call, axes)), is_negative
        )
    magnitude = spread(np.abs(x), np.abs(w), np.abs(bias), axes)
    return Answer([spread(x, w, bias, axes)], accumulated(magnitude, share * taps + 1), disputed)


def _transposed_axes(call: Call, shape: Sequence[int] | None) -> list[windows.Axis]:
    """Each element of the input is one window on the output."""
    x, w, auto_pad, axes = call.typed[0], call.typed[1], call.attribute("auto_pad"), []
    extra = call.attribute("output_padding", [0] * (x.ndim - 2))
    for at, (taps, stride, dilation, before, after) in enumerate(
        windows.geometry(w.shape[2:], call.attributes)
    ):
        count = x.shape[2 + at]
        full = stride * (count - 1) + extra[at] + (taps - 1) * dilation + 1
        if shape or auto_pad in windows.SAME:
            before, after = windows.split(full - (shape[at] if shape else count * stride), auto_pad)
        axes.append(windows.Axis(full - before - after, taps, stride, dilation, before, after, count))
    return axes


def _doubt_about_pads(call: Call, axes: list[windows.Axis]) -> str | None:
    shape, totals = call.attribute("output_shape"), [axis.before + axis.after for axis in axes]
    if not shape and call.attribute("auto_pad") not in windows.SAME:
        return None
    if min(totals) < 0:
        return "the output's shape needs negative padding"
    if call.version < 11 and any(total % 2 for total in totals):
        return "before opset 11, the formula and auto_pad put the odd pad on opposite sides"
    return _SAME_SIZE if _has_old_same_padding(call) and not shape else None


def _other_pads(call: Call, axes: list[windows.Axis]) -> Iterator[list[windows.Axis]]:
    layouts = [axes]
    if _has_old_same_padding(call) and not call.attribute("output_shape"):
        layouts.append(_transposed_axes(call, call.typed[0].shape[2:]))
    if call.version < 11:
        layouts += [[replace(a, before=a.after, after=a.before) for a in each] for each in layouts]
    for layout in layouts:
        starts = [sorted({0, a.before, a.after}) if a.before + a.after < 0 else [a.before] for a in layout]
        for befores in itertools.product(*starts):
            yield [replace(axis, before=before) for axis, before in zip(layout, befores, strict=True)]


@oracle("Col2Im")
def columns_to_image(call: Call) -> Answer:
    x, sizes, block = exact(call.input(0)), call.input(1).tolist(), call.input(2).tolist()
    axes, taps = windows.slide(sizes, block, call.attributes), math.prod(block)
    columns = x.reshape(len(x), x.shape[1] // taps, taps, x.shape[2]).swapaxes(2, 3)
    if kind_of(call.dtype) not in ("bool", "string"):
        magnitude = windows.scattered(np.abs(columns), axes)
        return Answer([windows.scattered(columns, axes)], accumulated(magnitude, taps))
    indices = windows.tap_indices(axes).reshape(-1)
    if sorted(indices) != list(range(math.prod(sizes))):
        raise Undefined(f"{call.dtype} has no sum")
    return Answer([windows.flattened(columns)[:, :, np.argsort(indices)].reshape(*columns.shape[:2], *sizes)])
