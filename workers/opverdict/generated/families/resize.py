"""What Resize and Upsample compute, one axis at a time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from opverdict.generated.accuracy import EXACT, Allowance, accumulated, largest
from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.numbers import Array, Undefined, kind_of, limits
from opverdict.generated.oracles import Answer, Call, oracle

_NEAR = 1e-4  # pixels; float32 moves the coordinates of a small image by less
_CORNERS = ("align_corners", "tf_crop_and_resize")
_BY_DIRECTION = "by_direction"  # down when enlarging, and up when shrinking
_OLD_WAYS = ("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners")
_OLD_RULES = ("floor", "round_prefer_floor", "round_prefer_ceil", _BY_DIRECTION)
_ON_A_BORDER = "a sample lies on the border of two pixels, and the spec sets no precision for its place"


class _BetweenPixels(Undefined):
    pass


@dataclass(frozen=True)
class Stretch:
    axis: int
    size: int
    resized: int
    scale: Fraction
    start: float
    end: float

    @property
    def width(self) -> Fraction:
        """The resized length before rounding."""
        return self.size * self.scale


def linear_weights(distance: Array) -> Array:
    return np.asarray(np.maximum(0, 1 - np.abs(distance)))


def cubic_weights(distance: Array, a: float = -0.75) -> Array:
    """Keys' kernel."""
    d = np.abs(distance)
    return np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (d < 2) * a * (((d - 5) * d + 8) * d - 4))


def coordinate_error(x: Array, dtype: str) -> Allowance:
    """Coordinates are float32, and their rounding is multiplied by the step between neighbours."""
    is_felt = dtype in ("float32", "float64")
    return Allowance(absolute_steps=is_felt * 4 * max(x.shape) * largest(x), at_best="float32")


@oracle("Resize", "Upsample")
def resize(call: Call) -> Answer:
    x, mode = call.input(0), call.attribute("mode")
    how = call.attribute("coordinate_transformation_mode", "asymmetric")
    if mode != "nearest" and kind_of(call.dtype) not in ("float", "int"):
        raise Undefined(f"{call.dtype} cannot be interpolated")
    stretches = _stretches(call, x.shape, how)
    rule, disputed = call.attribute("nearest_mode", "floor"), _dispute(call, stretches, how)
    try:
        y, gain, terms = _resampled(call, x, stretches, how, rule)
    except _BetweenPixels:
        y, gain, terms = _resampled(call, x, stretches, how, rule, [0] * len(stretches))
        disputed = disputed or Dispute(_ON_A_BORDER, lambda: [_alternative(call, stretches, how, rule)])
    allowance = accumulated(gain * largest(x), terms) + coordinate_error(x, call.dtype) if terms else EXACT
    return Answer([y], allowance if kind_of(call.dtype) == "float" else EXACT, disputed)


def _resampled(
    call: Call, x: Array, stretches: list[Stretch], how: str, rule: str, nudges: Sequence[float] = ()
) -> tuple[Array, float, int]:
    """With the weights' gain and their number. `nudges`, one for each axis, decide what lies near a tie."""
    y, gain, terms, outside = x, 1.0, 0, np.zeros([1] * x.ndim, bool)
    for number, stretch in enumerate(stretches):
        at, is_exact = _coordinates(stretch, how)
        if np.array_equal(at, np.arange(stretch.size)) or (stretch.size, stretch.resized) == (1, 1):
            continue
        if how == "tf_crop_and_resize":
            if _is_near(np.minimum(np.abs(at), np.abs(at - stretch.size + 1)), is_exact):
                raise Undefined("float32 could round a coordinate across the image's edge")
            beyond = (at < 0) | (at > stretch.size - 1)
            outside = outside | beyond.reshape(-1, *[1] * (x.ndim - stretch.axis - 1))
            at = np.where(beyond, 0, at)
        if call.attribute("mode") == "nearest":
            if nudges and not is_exact:
                halves = np.rint(2 * at) / 2  # where float64 itself just misses one
                at = np.where(np.abs(at - halves) < 1e-11, halves, at) + nudges[number] * (at != 0)
            own = ("ceil" if stretch.scale < 1 else "floor") if rule == _BY_DIRECTION else rule
            y = np.take(y, _nearest(own, at, stretch.size, is_exact, is_nudged=bool(nudges)), stretch.axis)
            continue
        weights = _weights(call, at, stretch)
        y = np.moveaxis(np.tensordot(weights, y, (1, stretch.axis)), 0, stretch.axis)
        gain *= largest(np.abs(weights).sum(axis=1))
        terms += np.count_nonzero(weights, axis=1).max(initial=0)
    if terms and not np.isfinite(x).all():
        raise Undefined("a weight of zero may or may not spread what is not finite")
    if outside.any():
        y = np.where(outside, call.attribute("extrapolation_value"), y)
    return y, gain, terms


def _stretches(call: Call, shape: tuple[int, ...], how: str) -> list[Stretch]:
    axes = [axis % len(shape) for axis in call.attribute("axes", range(len(shape)))]
    lengths, sizes = [shape[axis] for axis in axes], call.input(3, ())
    roi = call.input(1, ()) if how == "tf_crop_and_resize" else [0] * len(axes) + [1] * len(axes)
    if len(roi) != 2 * len(axes):
        raise Undefined("there is no region to crop")
    if len(sizes):
        resized = [int(size) for size in sizes]
        if any(size and not length for size, length in zip(resized, lengths, strict=True)):
            raise Undefined("there is nothing to sample")
        scales = [Fraction(a, b) if b else Fraction(1) for a, b in zip(resized, lengths, strict=True)]
        if (policy := call.attribute("keep_aspect_ratio_policy", "stretch")) != "stretch":
            scales = [min(scales) if policy == "not_larger" else max(scales)] * len(axes)
            resized = [math.floor(scales[0] * length + Fraction(1, 2)) for length in lengths]
    elif how == "tf_crop_and_resize":
        raise Undefined("the text scales the region, and shape inference the whole input")
    else:
        given = call.attribute("scales", call.input(2 if call.version >= 11 else 1))
        scales = [Fraction(float(scale)) for scale in given]
        resized = [math.floor(scale * length) for scale, length in zip(scales, lengths, strict=True)]
        if resized != np.floor(np.array(given, np.float32) * np.array(lengths, np.float32)).tolist():
            raise Undefined("float32 rounds the output's size up")
    columns = axes, lengths, resized, scales, roi[: len(axes)], roi[len(axes) :]
    return [Stretch(*row) for row in zip(*columns, strict=True)]


def _coordinates(stretch: Stretch, how: str) -> tuple[Array, bool]:
    """In the input, and whether float32 finds them without rounding."""
    at, last = np.arange(stretch.resized, dtype=np.float64), stretch.size - 1
    if not stretch.resized or (stretch.resized == 1 and how == "pytorch_half_pixel"):
        return at, True
    if how in _CORNERS:
        if stretch.resized != 1:
            step = (stretch.end - stretch.start) * last / (stretch.resized - 1)
            return stretch.start * last + at * step, _fits_float32(step)
        if how == "align_corners" and last:
            raise Undefined("align_corners divides by zero for one output element")
        return at + (stretch.start + stretch.end) * last / 2, True
    scale = float(stretch.scale)
    if how == "asymmetric":
        return at / scale, _fits_float32(scale)
    shift = 0.0 if how == "tf_half_pixel_for_nn" else -0.5
    adjustment = float(stretch.resized / stretch.width) if how == "half_pixel_symmetric" else 1
    offset = stretch.size / 2 * (1 - adjustment)
    return offset + (at + 0.5) / scale + shift, _fits_float32(scale) and _fits_float32(adjustment)


def _fits_float32(number: float) -> bool:
    return float(np.float32(number)) == number


def _is_near(distance: Array, is_exact: bool | Array) -> bool:
    return bool(np.any((distance < _NEAR) & ~((distance == 0) & is_exact)))


def _nearest(rule: str, at: Array, size: int, is_exact: bool, is_nudged: bool) -> Array:
    shifted = at + {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rule, 0)
    whole = np.floor if rule in ("floor", "round_prefer_ceil") else np.ceil
    below, chosen, above = (np.clip(whole(shifted + by), 0, size - 1) for by in (-_NEAR, 0, _NEAR))
    distance = np.where(below == above, 1, np.abs(shifted - np.rint(shifted)))
    if not is_nudged and _is_near(distance, is_exact | (at == 0)):
        raise _BetweenPixels(_ON_A_BORDER)
    return np.asarray(chosen, np.int64)


def _weights(call: Call, at: Array, stretch: Stretch) -> Array:
    """[output, input]. Taps outside the input repeat its edge, unless they are excluded."""
    narrowing = min(1.0, float(stretch.scale)) if call.attribute("antialias") and len(at) else 1
    reach = math.ceil(2 / narrowing)
    taps = np.floor(at).astype(np.int64)[:, None] + np.arange(-reach, reach + 1)
    distance = (taps - at[:, None]) * narrowing
    is_cubic = call.attribute("mode") == "cubic"
    weights = (
        cubic_weights(distance, call.attribute("cubic_coeff_a")) if is_cubic else linear_weights(distance)
    )
    if call.attribute("exclude_outside"):
        weights = weights * ((taps >= 0) & (taps < stretch.size))
    matrix = np.zeros((len(at), stretch.size))
    rows, columns = np.arange(len(at))[:, None], np.clip(taps, 0, stretch.size - 1)
    np.add.at(matrix, (rows, columns), weights / weights.sum(axis=1, keepdims=True))
    return matrix


def _dispute(call: Call, stretches: list[Stretch], how: str) -> Dispute | None:
    by_ratio = [
        replace(each, scale=Fraction(each.resized, each.size)) if each.size else each for each in stretches
    ]
    layouts, ways, rules = [stretches, by_ratio], [how], [call.attribute("nearest_mode")]
    uses_scale = call.attribute("antialias") or how not in (*_CORNERS, "half_pixel_symmetric")
    if call.version < 11:
        if call.attribute("mode") == "nearest" and all(each.scale % 1 == 0 for each in stretches):
            return None
        reason, ways, rules = (
            "before opset 11, the spec does not say where the samples lie",
            [*_OLD_WAYS],
            [*_OLD_RULES],
        )
    elif uses_scale and any(each.width != each.resized for each in stretches):
        reason = "the text divides by the ratio of the lengths, and the official cases by the given scale"
    elif how == "tf_half_pixel_for_nn" and any(each.scale == 1 and each.size > 1 for each in stretches):
        reason = "the formula shifts axes that are not resized"
    else:
        return None
    # An axis that keeps its length may be left as it is.
    layouts.append([each for each in stretches if each.resized != each.size])

    def alternatives() -> Iterator[Alternative]:
        for chosen in itertools.product(
            layouts, ways, rules if call.attribute("mode") == "nearest" else rules[:1]
        ):
            with suppress(Undefined):  # that way has no answer for these sizes
                yield _alternative(call, *chosen)

    return Dispute(reason, alternatives)


def _alternative(call: Call, stretches: list[Stretch], how: str, rule: str) -> Alternative:
    x = call.input(0)
    if call.attribute("mode") == "nearest":
        sides = [(0,) if _coordinates(each, how)[1] else (-_NEAR, _NEAR) for each in stretches]
        return Alternative(
            [_resampled(call, x, stretches, how, rule, each)[:1] for each in itertools.product(*sides)]
        )
    y = _resampled(call, x, stretches, how, rule)[0]
    if kind_of(call.dtype) == "float":
        return Alternative([[y]])
    # No rounding is named for integers.
    return Alternative([[np.clip(each(y), *limits(call.dtype))] for each in (np.floor, np.ceil)])
