"""What the pooling operators and MaxUnpool compute."""

import math

import numpy as np

from opverdict.generated.accuracy import accumulated, approximated
from opverdict.generated.families import windows
from opverdict.generated.numbers import Array, Undefined, limits
from opverdict.generated.oracles import Answer, Call, oracle


def _pools(call: Call) -> tuple[list[windows.Axis], Array, str | None]:
    """The axes, each window's taps, and what is disputed about them."""
    sizes, operator = call.typed[0].shape[2:], call.schema.name
    skips_late = call.version >= 22 and operator != "LpPool"
    axes = windows.slide(sizes, call.attribute("kernel_shape", sizes), call.attributes, skips_late)
    indices = windows.tap_indices(axes)
    if (indices < 0).all(axis=1).any() and not _counts_padding(call, axes):
        raise Undefined("a window holds no element")
    disputed = None
    if call.attribute("auto_pad") in windows.SAME:
        if windows.needs_negative_padding(axes, call.attributes):
            disputed = windows.NEGATIVE_PADDING
        elif (operator, call.version) == ("AveragePool", 11) and any(a.size % a.stride for a in axes):
            disputed = "this version rounds the size for SAME both down and up"
        elif (operator, call.version) == ("LpPool", 2) and any(axis.stride > 1 for axis in axes):
            disputed = "this version says that SAME keeps the input's size, whatever the stride"
    return axes, indices, disputed


def _counts_padding(call: Call, axes: list[windows.Axis]) -> bool:
    starts_in_time = all(axis.positions[-1, 0] < axis.size for axis in axes)
    return bool(call.attribute("count_include_pad")) and starts_in_time


def _shaped(y: Array, axes: list[windows.Axis]) -> Array:
    return y.reshape(*y.shape[:2], *windows.counts(axes))


@oracle("MaxPool", "GlobalMaxPool")
def max_pool(call: Call) -> Answer:
    x = call.input(0).astype(np.float64)
    axes, indices, disputed = _pools(call)
    taps = windows.gathered(x, indices, -np.inf)
    y = taps.max(axis=-1)
    if np.isnan(y).any():
        disputed = "the spec does not say whether NaN is the maximum"
    if call.output_count == 1:
        return Answer([_shaped(y, axes)], disputed=disputed)
    is_best = ((taps == y[..., None]) | np.isnan(taps)) & (indices >= 0)
    if (is_best.sum(axis=-1) > 1).any():
        disputed = "the spec does not say which of equal maxima is selected"
    chosen = indices[np.arange(len(indices)), is_best.argmax(axis=-1)]
    sizes, planes = x.shape[2:], np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], 1)
    if call.attribute("storage_order"):
        chosen = np.ravel_multi_index(np.unravel_index(chosen, sizes), sizes, order="F")
        if planes.size > 1:
            disputed = "column-major order may or may not take in the batch and channel axes"
    return Answer([_shaped(y, axes), _shaped(chosen + planes * math.prod(sizes), axes)], disputed=disputed)


@oracle("AveragePool", "GlobalAveragePool")
def average_pool(call: Call) -> Answer:
    axes, indices, disputed = _pools(call)
    taps, counted = windows.gathered(call.input(0), indices), indices >= 0
    if call.attribute("count_include_pad"):
        positions = zip(axes, windows.tap_positions(axes), strict=True)
        counted = np.all([at < axis.size + axis.after for axis, at in positions], axis=0)
        if not counted.all():
            disputed = "an official case counts what ceil_mode reaches beyond the pads; onnxruntime does not"
    divisor, magnitude = counted.sum(axis=-1), np.abs(taps).sum(axis=-1)
    if (magnitude[np.isfinite(magnitude)] > limits(call.dtype)[1]).any():
        disputed = "the sum overflows the tensor's type, though the mean does not"
    allowance = accumulated(magnitude / divisor, indices.shape[1])
    return Answer([_shaped(taps.sum(axis=-1) / divisor, axes)], allowance, disputed)


@oracle("LpPool", "GlobalLpPool")
def lp_pool(call: Call) -> Answer:
    axes, indices, disputed = _pools(call)
    p = call.attribute("p")
    total = (np.abs(windows.gathered(call.input(0), indices)) ** p).sum(axis=-1)
    if (total[np.isfinite(total)] > limits(call.dtype)[1]).any():
        disputed = "the sum of powers overflows the tensor's type, though the norm may not"
    y = _shaped(total ** (1 / p), axes)
    return Answer([y], accumulated(y / p, indices.shape[1]) + approximated(), disputed)


@oracle("MaxUnpool")
def max_unpool(call: Call) -> Answer:
    x, indices = call.input(0), call.input(1).reshape(-1)
    axes = zip(x.shape[2:], windows.geometry(call.attribute("kernel_shape"), call.attributes), strict=True)
    sizes = [(count - 1) * stride + taps - before - after for count, (taps, stride, _, before, after) in axes]
    shape = call.input(2, np.array([*x.shape[:2], *sizes])).tolist()
    if shape[2:] != sizes:
        raise Undefined("the text and the official case disagree on which shape the indices refer to")
    y = np.zeros(math.prod(shape))
    y[indices] = x.reshape(-1)
    if not np.array_equal(y[indices], x.reshape(-1), equal_nan=True):
        raise Undefined("two values have one index")
    return Answer([y.reshape(shape)])
