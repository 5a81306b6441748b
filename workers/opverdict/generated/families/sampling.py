"""Operators that read an image between its pixels: GridSample, with AffineGrid, and DeformConv."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.generated.accuracy import accumulated, largest
from opverdict.generated.disputes import Alternative, Dispute, one_of
from opverdict.generated.drafts import Trial
from opverdict.generated.families import windows
from opverdict.generated.families.convolution import biased, filtered
from opverdict.generated.families.resize import coordinate_error, cubic_weights, linear_weights
from opverdict.generated.numbers import Array, Undefined, kind_of
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, ints

_CUBIC_GAIN = 1.375  # the largest sum of one axis's absolute weights


def sampled(
    image: Array, at: Sequence[Array], mode: str = "linear", padding: str = "zeros", on_centres: bool = False
) -> Array:
    """[channel, *points]. `at` has the points' pixel coordinates for each spatial axis."""
    offsets = {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[mode]
    weigh = cubic_weights if mode == "cubic" else linear_weights
    axes = []
    for position, size in zip(at, image.shape[1:], strict=True):
        base = (np.rint(position) if mode == "nearest" else np.floor(position)).astype(np.int64)
        taps = [(base + by, weigh(base + by - position)) for by in offsets]
        axes.append([(*_padded(tap, size, padding, on_centres), weight) for tap, weight in taps])
    total: Any = 0
    for corner in itertools.product(*axes):
        indices, insides, weights = zip(*corner, strict=True)
        pixels, inside = image[(slice(None), *indices)], functools.reduce(np.logical_and, insides)
        if mode == "nearest":
            if image.dtype == object and not inside.all():
                raise Undefined("text has no zero")
            return np.where(inside, pixels, np.zeros((), image.dtype))
        total = total + pixels * (inside * math.prod(weights))
    return np.asarray(total)


def _padded(tap: Array, size: int, padding: str, on_centres: bool) -> tuple[Array, Array]:
    """The pixel that stands for each tap, and whether it counts. Mirrors stand on centres or on edges."""
    if padding == "reflection":
        period = max(1, 2 * size - 2 * on_centres)
        tap = np.minimum(tap % period, period - tap % period - (not on_centres))
    return np.clip(tap, 0, size - 1), (padding != "zeros") | ((tap >= 0) & (tap < size))


@oracle("GridSample")
def grid_sample(call: Call) -> Answer:
    x, grid, kind = call.input(0), call.input(1), kind_of(call.dtype)
    mode, padding = call.attribute("mode").removeprefix("bi"), call.attribute("padding_mode")
    aligned, sizes = bool(call.attribute("align_corners")), np.array(x.shape[2:])
    if not np.isfinite(grid).all() or (mode != "nearest" and kind not in ("float", "int")):
        raise Undefined("there is nothing to interpolate")
    at = (grid[..., ::-1] + 1) / 2 * (sizes - aligned) - (0 if aligned else 0.5)

    def read(at: Array) -> Array:
        y = np.empty((*x.shape[:2], *grid.shape[1:-1]), x.dtype if mode == "nearest" else np.float64)
        for item, image in enumerate(x):
            y[item] = sampled(image, list(np.moveaxis(at[item], -1, 0)), mode, padding, aligned)
        return np.trunc(y) if kind == "int" and mode != "nearest" else y

    y, is_outside, disputed = read(at), (at < 0) | (at > sizes - 1), None
    if mode == "nearest":
        is_open = (at % 1 == 0.5) & ((call.version < 20) | (padding == "reflection") & is_outside)
        sides = list(itertools.product((-0.25, 0.25), repeat=len(sizes)))
        if is_open.any():
            reason = "the spec does not settle this tie"
            disputed = Dispute(reason, lambda: [Alternative([[read(at + is_open * side)] for side in sides])])
        return Answer([y], disputed=disputed)
    if mode == "cubic" and padding == "border" and is_outside.any():
        # The border lies on the outer pixels' centres or, without align_corners, on their edges.
        half, centres = 0 if aligned else 0.5, np.clip(at, 0, sizes - 1)
        is_beyond = (at < -half) | (at > sizes - 1 + half)
        clamped = centres, np.clip(at, -half, sizes - 1 + half), np.where(is_beyond, centres, at)
        disputed = one_of("the border may clamp the location or each of its taps", lambda: map(read, clamped))
    if kind == "int":
        return Answer([y], disputed=disputed)
    gain = _CUBIC_GAIN ** len(sizes) if mode == "cubic" else 1
    error = coordinate_error(x, call.dtype) * max(1, largest(grid))
    return Answer([y], accumulated(gain * largest(x), 2 ** len(sizes)) + error, disputed)


@oracle("AffineGrid")
def affine_grid(call: Call) -> Answer:
    theta, sizes, aligned = call.input(0), call.input(1).tolist()[2:], call.attribute("align_corners")

    def grid(sole_centre: float) -> Array:
        lines = [
            np.linspace(-1 if size > 1 else sole_centre, 1, size)
            if aligned
            else (2 * np.arange(size) + 1) / size - 1
            for size in sizes
        ]
        points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)], axis=-1)
        return np.asarray(np.einsum("nij,...j->n...i", theta, points))

    reason = "a single pixel's centre cannot be both -1 and 1"
    disputed = one_of(reason, lambda: map(grid, (0, 1))) if aligned and 1 in sizes else None
    return Answer([grid(-1)], accumulated(np.abs(theta).sum(axis=-1), len(sizes) + 1), disputed)


@oracle("DeformConv")
def deformable_conv(call: Call) -> Answer:
    x, w, groups = call.input(0), call.input(1), call.attribute("offset_group")
    axes, bias = windows.slide(x.shape[2:], w.shape[2:], call.attributes), call.input(3, np.zeros(len(w)))
    regular = np.array(windows.tap_positions(axes))
    rank, count, taps = regular.shape
    at = regular + call.input(2).reshape(len(x), groups, taps, rank, count).transpose(0, 1, 3, 4, 2)
    mask = call.input(4, np.ones(at.size // rank)).reshape(len(x), groups, 1, taps, count).swapaxes(3, 4)
    images = x.reshape(len(x), groups, x.shape[1] // groups, *x.shape[2:])

    def convolved(images: Array, mask: Array, w: Array, bias: Array) -> Array:
        columns = np.empty((*images.shape[:3], count, taps))
        for where in np.ndindex(len(x), groups):
            columns[where] = sampled(images[where], list(at[where])) * mask[where]
        y = filtered(columns.reshape(*x.shape[:2], count, taps), w, call.attribute("group"))
        return biased(y.reshape(*y.shape[:2], *windows.counts(axes)), bias)

    magnitude = convolved(*map(np.abs, (images, mask, w, bias)))
    allowance = accumulated(magnitude, w[0].size + 2**rank) + coordinate_error(x, call.dtype)
    return Answer([convolved(images, mask, w, bias)], allowance)


def _grid(site: Site, shape: Shape, reach: float, dtype: str | None = None) -> Array:
    """Odd sixteenths: every float type holds them, and none lies halfway between two pixels."""
    odd = 2 * site.uniform(shape, -8 * reach, 8 * reach - 1, "int32") + 1
    return site.of(odd / 16, dtype or (site.dtype if site.is_float else "float32"))


def _mode(site: Site, mode: str) -> str:
    return f"bi{mode}" if site.version < 20 and mode != "nearest" else mode


@forms("GridSample")
def grids(site: Site) -> Iterator[Trial]:
    plain = [site.uniform((2, 2, 4, 5)), _grid(site, (2, 3, 4, 2), 0.75)]
    yield Trial("plain", plain, {"mode": None if site.is_float else "nearest"})
    modes = ["linear", "nearest", "cubic"] if site.is_float else ["linear", "nearest"]
    shapes = [(4, 5), (1, 3), *([(3, 4, 2), (5,)] if site.version >= 20 else [])]
    for mode in modes:
        for chosen in pairwise(
            padding_mode=[None, "border", "reflection"], align_corners=[None, 1], sizes=shapes, reach=[1, 3]
        ):
            name, sizes, reach = label(mode=mode, **chosen), chosen.pop("sizes"), chosen.pop("reach")
            grid = _grid(site, (2, *(2, 3, 5)[-len(sizes) :], len(sizes)), reach)
            yield Trial(name, [site.uniform((2, 2, *sizes)), grid], chosen | {"mode": _mode(site, mode)})
    for dtype in ("float32", "float64"):
        yield Trial(label(grid=dtype), [plain[0], site.of(plain[1], dtype)], {"mode": "nearest"})
    yield Trial("constant_grid", plain, constants=[1])
    yield Trial("17_channels", [site.uniform((1, 17, 3, 3)), _grid(site, (1, 1, 17, 2), 1)])
    yield Trial("empty_batch", [plain[0][:0], plain[1][:0]])


@values("GridSample")
def grid_edges(site: Site) -> Iterator[Trial]:
    if site.is_integer:
        x = site.of([[[site.extremes()]]])
        grid = site.of([[[[at, 0] for at in np.linspace(-1, 1, x.size)]]], "float32")
        yield Trial("extremes", [x, grid], {"mode": "nearest", "align_corners": 1})
    if not site.is_float:
        return
    x, line = site.distinct((1, 1, 5, 5)), np.linspace(-1, 1, 9)
    halves = site.of(np.stack(np.meshgrid(line, line), axis=-1)[None])
    yield Trial("ties", [x, halves], {"mode": "nearest", "align_corners": 1})
    for padding in ("zeros", "border", "reflection"):
        yield Trial(label("on_the_edges", padding), [x, halves], {"padding_mode": padding})
    far = site.of([[[[1e4, 0], [0, -1e4], [-1e4, 1e4]]]])
    for padding in ("zeros", "border"):
        yield Trial(label("far_outside", padding), [x, far], {"padding_mode": padding, "mode": "nearest"})


@forms("AffineGrid")
def transformations(site: Site) -> Iterator[Trial]:
    shapes = [(2, 3, 4, 5), (2, 1, 2, 3, 4), (1, 1, 2, 17), (1, 2, 1, 3), (1, 1, 3, 1, 2)]
    for chosen in pairwise(size=shapes, align_corners=[None, 1], fed=[False, True]):
        size = chosen["size"]
        inputs = [site.uniform((size[0], len(size) - 2, len(size) - 1), -2, 2), ints(size)]
        attributes = {"align_corners": chosen["align_corners"]}
        yield Trial(label(**chosen), inputs, attributes, constants=() if chosen["fed"] else [1])


@forms("DeformConv")
def deformations(site: Site) -> Iterator[Trial]:
    factors: dict[str, Any] = {"group": [None, 2], "offset_group": [None, 2], "bias": [False, True]}
    factors |= {"mask": [False, True], "offsets": ["fractional", "whole", "far"]}
    for name, sizes, window, chosen in windows.window_forms(site, ranks=(2, 1), **factors):
        kernel, sizes = window["kernel_shape"], [min(size, 6) for size in sizes]
        output = windows.counts(windows.slide(sizes, kernel, window))
        taps = (chosen["offset_group"] or 1) * math.prod(kernel)
        reach, parts = {"fractional": (6, 4), "whole": (2, 1), "far": (14, 2)}[chosen["offsets"]]
        inputs = [
            site.uniform((2, 2, *sizes)),
            site.uniform((2, 2 // (chosen["group"] or 1), *kernel), -1, 1),
            site.of(site.uniform((2, taps * len(sizes), *output), -reach, reach, "int32") / parts),
            site.uniform([2]) if chosen["bias"] else None,
            site.uniform((2, taps, *output), 0, 1) if chosen["mask"] else None,
        ]
        attributes = window | {key: chosen[key] for key in ("group", "offset_group")}
        yield Trial(name, inputs, attributes, constants=[1, 3])
