"""What the pooling operators and MaxUnpool compute."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from opverdict.generated.accuracy import accumulated, approximated
from opverdict.generated.disputes import OVERFLOW, Alternative, Dispute, each_of, overflowing, whole
from opverdict.generated.families import windows
from opverdict.generated.numbers import Array, Undefined, limits
from opverdict.generated.oracles import Answer, Call, oracle

Pool = Callable[[Call, list[windows.Axis]], Answer]


def _pooled(call: Call, pool: Pool) -> Answer:
    """Lays out the windows, in each way that the spec can be read."""
    sizes, operator, auto_pad = call.typed[0].shape[2:], call.schema.name, call.attribute("auto_pad")
    skips_late = call.version >= 22 and operator != "LpPool"
    axes = windows.slide(sizes, call.attribute("kernel_shape", sizes), call.attributes, skips_late)
    if (windows.tap_indices(axes) < 0).all(axis=1).any() and not _counts_padding(call, axes):
        raise Undefined("a window holds no element")
    answer, reason, layouts = pool(call, axes), None, [axes]
    if auto_pad not in windows.SAME:
        return answer
    rounds_down = (operator, call.version) == ("AveragePool", 11) and not call.attribute("ceil_mode")
    if rounds_down and any(axis.size % axis.stride for axis in axes):
        reason = "this version rounds the size for SAME both down and up"
        layouts.append(windows.recounted(axes, [max(1, axis.size // axis.stride) for axis in axes], auto_pad))
    elif (operator, call.version) == ("LpPool", 2) and any(axis.stride > 1 for axis in axes):
        reason = "this version says that SAME keeps the input's size, whatever the stride"
        layouts.append(windows.recounted(axes, sizes, auto_pad))
    is_short = windows.needs_negative_padding(axes, call.attributes)
    if not (reason := windows.NEGATIVE_PADDING if is_short else reason):
        return answer

    def alternatives() -> Iterator[Alternative]:
        for other in (pool(call, each) for layout in layouts for each in windows.cropped(layout)):
            yield whole(*other.outputs)
            yield from other.disputed.alternatives() if other.disputed else ()

    return Answer(answer.outputs, answer.allowance, Dispute(reason, alternatives, may_refuse=is_short))


def _counts_padding(call: Call, axes: list[windows.Axis]) -> bool:
    starts_in_time = all(axis.positions[-1, 0] < axis.size for axis in axes)
    return bool(call.attribute("count_include_pad")) and starts_in_time


def _shaped(y: Array, axes: list[windows.Axis]) -> Array:
    return y.reshape(*y.shape[:2], *windows.counts(axes))


@oracle("MaxPool", "GlobalMaxPool")
def max_pool(call: Call) -> Answer:
    return _pooled(call, _maxima)


def _maxima(call: Call, axes: list[windows.Axis]) -> Answer:
    x, indices = call.input(0).astype(np.float64), windows.tap_indices(axes)
    taps = windows.gathered(x, indices, -np.inf)
    y, of_numbers = taps.max(axis=-1), np.fmax.reduce(taps, axis=-1, initial=-np.inf)
    reason = "the spec does not say whether NaN is the maximum"
    if call.output_count == 1:
        y = _shaped(y, axes)
        return Answer([y], disputed=each_of(reason, y, np.isnan(y), _shaped(of_numbers, axes)))
    sizes, planes = x.shape[2:], np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], 1)

    def outputs(tap: Array, orders_planes: bool = False) -> list[Array]:
        chosen = indices[np.arange(len(indices)), tap] + planes * math.prod(sizes)
        if call.attribute("storage_order"):
            shape = x.shape if orders_planes else sizes
            plane, within = np.divmod(chosen, math.prod(shape))
            chosen = plane * math.prod(shape) + np.ravel_multi_index(
                np.unravel_index(within, shape), shape, order="F"
            )
        return [_shaped(np.take_along_axis(taps, tap[..., None], -1)[..., 0], axes), _shaped(chosen, axes)]

    first = (((taps == y[..., None]) | np.isnan(taps)) & (indices >= 0)).argmax(axis=-1)
    may_win = ((taps == of_numbers[..., None]) | np.isnan(taps)) & (indices >= 0)

    def alternatives() -> Iterator[Alternative]:
        winners = [np.where(may_win[..., tap], tap, first) for tap in range(indices.shape[1])]
        for orders_planes in (False, True):
            yield Alternative([outputs(each, orders_planes) for each in winners])

    if call.attribute("storage_order") and planes.size > 1:
        reason = "column-major order may or may not take in the batch and channel axes"
    elif not (may_win.sum(axis=-1) > 1).any():
        return Answer(outputs(first))
    elif not np.isnan(y).any():
        reason = "the spec does not say which of equal maxima is selected"
    return Answer(outputs(first), disputed=Dispute(reason, alternatives))


@oracle("AveragePool", "GlobalAveragePool")
def average_pool(call: Call) -> Answer:
    return _pooled(call, _averages)


def _averages(call: Call, axes: list[windows.Axis]) -> Answer:
    indices = windows.tap_indices(axes)
    taps, counted = windows.gathered(call.input(0), indices), indices >= 0
    if call.attribute("count_include_pad"):
        positions = zip(axes, windows.tap_positions(axes), strict=True)
        counted = np.all([at < axis.size + axis.after for axis, at in positions], axis=0)
    divisor, total = counted.sum(axis=-1), taps.sum(axis=-1)
    y, allowance = (
        _shaped(total / divisor, axes),
        accumulated(np.abs(taps).sum(axis=-1) / divisor, indices.shape[1]),
    )
    if call.attribute("count_include_pad") and not counted.all():
        reason = "the spec does not say whether what ceil_mode reaches beyond the pads is counted"
        return Answer(
            [y], allowance, Dispute(reason, lambda: [whole(_shaped(total / indices.shape[1], axes))])
        )
    sums = (_shaped(np.maximum(sign * taps, 0).sum(axis=-1), axes) for sign in (1, -1))
    above, below = (np.isfinite(y) & (each > limits(call.dtype)[1]) for each in sums)
    return Answer([y], allowance, overflowing(y, above, below))


@oracle("LpPool", "GlobalLpPool")
def lp_pool(call: Call) -> Answer:
    return _pooled(call, _norms)


def _norms(call: Call, axes: list[windows.Axis]) -> Answer:
    p, indices = call.attribute("p"), windows.tap_indices(axes)
    total = _shaped((np.abs(windows.gathered(call.input(0), indices)) ** p).sum(axis=-1), axes)
    y, overflows = total ** (1 / p), np.isfinite(total) & (total > limits(call.dtype)[1])
    return Answer(
        [y], accumulated(y / p, indices.shape[1]) + approximated(), each_of(OVERFLOW, y, overflows, np.inf)
    )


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
