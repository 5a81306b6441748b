"""Slice, Pad and CenterCropPad."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.generated.disputes import one_of
from opverdict.generated.drafts import Trial
from opverdict.generated.families.movement import (
    filled,
    has_edges,
    last_axis,
    listed,
    moves,
    resized,
    with_zero,
    zero_like,
)
from opverdict.generated.numbers import Array, Undefined, limits, rounded
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, ints


@oracle("Slice")
def slice_of(call: Call) -> Answer:
    y, starts, ends = call.typed[0], listed(call, "starts", 1), listed(call, "ends", 2)
    axes, steps = listed(call, "axes", 3) or range(len(starts)), listed(call, "steps", 4) or [1] * len(starts)
    x, reason, others = y, None, []
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = y.shape[axis]
        places = _places(size, start, end, step)
        options = [places]
        if call.version < 13 and places != range(size)[start:end:step]:
            reason = "before version 13 the spec does not say how a backward slice is clamped"
            options.append(range(size)[start:end:step])
        if call.version < 11 and step < 0 and end >= limits("int32")[1]:
            reason = "this version recommends INT_MAX for the end of an axis, in whichever direction"
            options.append(range(size)[start::step])
        others.append(options)
        y = np.take(y, ints(places), axis)
    return Answer([y], disputed=one_of(reason, lambda: _taken(x, axes, others)) if reason else None)


def _taken(x: Array, axes: Sequence[int], options: Sequence[Sequence[Any]]) -> Iterator[Array]:
    """For each choice of one list of places on every axis."""
    for chosen in itertools.product(*options):
        y = x
        for axis, places in zip(axes, chosen, strict=True):
            y = np.take(y, ints(places), axis)
        yield y


def _places(size: int, start: int, end: int, step: int) -> range:
    start, end = (place + size if place < 0 else place for place in (start, end))
    if step > 0:
        return range(min(max(start, 0), size), min(max(end, 0), size), step)
    return range(min(max(start, 0), size - 1), min(max(end, -1), size - 1), step)


@oracle("Pad")
def pad(call: Call) -> Answer:
    y, pads, mode = call.typed[0], listed(call, "pads", 1), call.attribute("mode")
    x, axes = y, call.input(3, range(y.ndim))
    reason, is_too_long, options = None, False, []
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        size = y.shape[axis]
        kept = np.arange(max(-before, 0), size - max(-after, 0))
        if min(before, 0) + min(after, 0) < -size:
            raise Undefined("more is removed than there is")
        if mode == "constant":
            y = _shifted(y, axis, before, size + before + after, _filler(call))
            continue
        added = max(before, 0), max(after, 0)
        if any(added) and not len(kept):
            raise Undefined("there is nothing to repeat")
        places, whole = np.pad(kept, added, mode), np.pad(np.arange(size), added, mode)
        options.append([places, whole[max(-before, 0) :][: len(places)]])
        if (places != options[-1][1]).any():
            reason = "the spec does not say whether elements are removed before or after others are added"
        if mode == "reflect" and max(added) >= max(len(kept), 1):
            reason, is_too_long = (
                "the spec does not say whether a reflection may be longer than what it mirrors",
                True,
            )
        y = np.take(y, places, axis)
    return Answer(
        [y], disputed=one_of(reason, lambda: _taken(x, axes, options), is_too_long) if reason else None
    )


def _filler(call: Call) -> Array:
    if call.version < 11:
        return rounded(call.attribute("value"), call.dtype)
    given: Array | None = call.typed[2] if len(call.typed) > 2 else None
    return zero_like(call.typed[0]) if given is None else given.reshape(())


def _shifted(x: Array, axis: int, shift: int, length: int, filler: Array) -> Array:
    places, size = np.arange(length) - shift, x.shape[axis]
    extended = np.concatenate([x, np.broadcast_to(filler, resized(x.shape, axis, 1))], axis)
    return np.take(extended, np.where((places >= 0) & (places < size), places, size), axis)


@oracle("CenterCropPad")
def center_crop_pad(call: Call) -> Answer:
    def centred(zero: Array) -> Array:
        y: Array = call.typed[0]
        for axis, length in zip(call.attribute("axes", range(y.ndim)), call.input(1).tolist(), strict=True):
            y = _shifted(y, axis, int((length - y.shape[axis]) / 2), length, zero)
        return y

    return with_zero(call.typed[0], centred)


def _sliced(site: Site, name: str, shape: Shape, *lists: Any, index: str = "int64") -> Trial:
    """`lists` are the starts, ends, axes and steps."""
    if site.version < 10:
        return Trial(name, [filled(site, shape)], dict(zip(("starts", "ends", "axes"), lists, strict=False)))
    inputs = [None if each is None else site.of(each, index) for each in lists]
    return Trial(name, [filled(site, shape), *inputs], constants=range(1, len(lists) + 1))


@moves("Slice")
def windows(site: Site) -> Iterator[Trial]:
    yield _sliced(site, "plain", (3, 4, 5), [1, 1], [3, 4], [0, 2])
    yield _sliced(site, "no_axes", (3, 4, 5), [1, 0, 2], [3, 3, 5])
    yield _sliced(site, "unsorted_axes", (3, 4, 5), [1, 2], [4, 3], [last_axis(site, 3), 0])
    yield _sliced(site, "rank=5", (2, 3, 2, 4, 3), [1, 1], [3, 3], [1, 3])
    yield _sliced(site, "empty_input", (2, 0, 3), [0, 1], [5, 3], [1, 2])
    lowest, highest = limits("int64")
    bounds = [(-4, -1), (-99, 99), (3, 3), (4, 2), (99, 100), (lowest, highest), (1, 2**32 + 2)]
    for at, (start, end) in enumerate(bounds):
        yield _sliced(site, label(start=start, end=end), (5, 6, 2), [start], [end], [at % 2])


@forms("Slice")
def strides(site: Site) -> Iterator[Trial]:
    if site.version < 10:
        return
    for index in ("int64", "int32"):
        lowest, highest = limits(index)
        walks = [(-1, lowest, -1), (highest, lowest, -2), (1, highest, 3), (4, highest, -1)]
        walks += [(1, 5, highest), (4, 0, lowest)]
        if index == "int64":
            walks += [(4, 0, -1), (4, -1, -1), (1, 4, -1), (99, -99, -3), (-99, -99, -1), (0, 5, 7)]
        for at, (start, end, step) in enumerate(walks):
            name = label(index, start=start, end=end, step=step)
            yield _sliced(site, name, (5, 7), [start], [end], [at % 2], [step], index=index)
    yield _sliced(site, "steps_without_axes", (5, 7), [0, 6], [5, 0], None, [2, -2])
    yield _sliced(site, "all_reversed", (2, 3, 4), [-1] * 3, [-9] * 3, [0, 1, 2], [-1] * 3)
    yield _sliced(site, "inner_axes_whole", (5, 3, 4), [4, 0, 0], [0, 3, 4], [0, 1, 2], [-2, 1, 1])
    yield _sliced(site, "empty_reversed", (0, 3), [-1], [-9], [0], [-1])


def _padded(site: Site, shape: Shape, pads: Sequence[int], mode: str | None, value: Any = None) -> Trial:
    name = label(shape=shape, pads=pads, mode=mode, value=value is not None)
    if site.version < 11:
        attributes = {"pads": pads, "mode": mode, "value": None if value is None else float(value)}
        return Trial(name, [filled(site, shape)], attributes)
    return Trial(name, [filled(site, shape), ints(pads), value], {"mode": mode}, constants=[1, 2])


def _modes(site: Site) -> list[str | None]:
    return [None, "reflect", "edge", *(["wrap"] if site.version >= 19 else [])]


@moves("Pad")
def borders(site: Site) -> Iterator[Trial]:
    value = site.of(1.5) if site.is_float else site.uniform((), 1, 9)
    yield _padded(site, (4, 5), (1, 0, 2, 3), None, value)
    for mode in _modes(site):
        yield _padded(site, (3, 4), (1, 3, 2, 1), mode)
        yield _padded(site, (3, 2, 3), (2, 0, 0, 1, 0, 0), mode)
        yield _padded(site, (2, 2, 3, 4), (0, 0, 0, 2, 0, 0, 1, 0), mode)
        yield _padded(site, (5, 6), (-1, 2, 1, -2), mode)
        yield _padded(site, (2, 3), (0, 7, 3, 4), mode)
        yield _padded(site, (0, 3), (0, 1, 0, 2), mode)
    yield _padded(site, (4, 5), (-1, -2, -1, 0), "edge")
    yield _padded(site, (2, 3), (0, 0, 0, 0), None)
    yield _padded(site, (2, 0), (0, 1, 1, 2), "constant", value)
    yield _padded(site, (2, 3), (0, -3, 0, 2), None, value)
    yield _padded(site, (2, 3), (0, -1, 0, -2), None)
    yield _padded(site, (17,), (16, 1), "reflect", value)


@forms("Pad")
def chosen_axes(site: Site) -> Iterator[Trial]:
    if site.input_types(3):
        for chosen in pairwise(
            axes=[(2, 0), (-1,), (-2, 2)], mode=_modes(site)[::2], index=["int64", "int32"]
        ):
            pads = ints([1, 2, 0, 1][: 2 * len(chosen["axes"])])
            inputs = [filled(site, (2, 3, 4)), pads, None, site.of(chosen["axes"], chosen["index"])]
            constants = [1, 3] if chosen["index"] == "int64" else []  # ONNX's checker reads only int64 axes
            yield Trial(label(**chosen), inputs, {"mode": chosen["mode"]}, constants=constants)


@values("Pad")
def extreme_fillers(site: Site) -> Iterator[Trial]:
    if has_edges(site):
        value = site.of(-np.inf if site.is_float else limits(site.dtype)[1] - 1)
        yield _padded(site, (3,), (1, 2), None, value)


@moves("CenterCropPad")
def centres(site: Site) -> Iterator[Trial]:
    targets: list[tuple[Shape, Any]] = [((3, 8, 2), None), ((2, 3, 1), None), ((7, 8, 5), None)]
    targets += [((4, 5, 2), None), ((8,), [1]), ((3, 1), [-1, 0]), ((2, 7), [-2, -3]), ((0,), [0])]
    for at, (target, axes) in enumerate(targets):
        inputs = [filled(site, (4, 5, 2)), site.of(list(target), "int32" if at % 3 == 2 else "int64")]
        yield Trial(label(to=target, axes=axes), inputs, {"axes": axes}, constants=[1])
