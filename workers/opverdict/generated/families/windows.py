"""The sliding window that pooling and convolution share: where it lies, and which windows to try."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.sites import Shape, Site

SAME = ("SAME_UPPER", "SAME_LOWER")
NEGATIVE_PADDING = "the formula for SAME gives negative padding"


@dataclass(frozen=True)
class Axis:
    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int  # of windows

    @property
    def positions(self) -> Array:
        """Of each window's taps, counted from the first element that is not padding."""
        starts = np.arange(self.count)[:, None] * self.stride - self.before
        return starts + np.arange(self.kernel) * self.dilation


def geometry(kernel: Shape, attributes: Mapping[str, Any]) -> Iterator[tuple[int, int, int, int, int]]:
    """Each axis's kernel size, stride, dilation and explicit pads."""
    rank = len(kernel)
    pads = attributes.get("pads") or [0] * 2 * rank
    strides, dilations = (attributes.get(name) or [1] * rank for name in ("strides", "dilations"))
    return zip(kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)


def split(total: int, auto_pad: str | None) -> tuple[int, int]:
    less, more = total // 2, total - total // 2
    return (less, more) if auto_pad == "SAME_UPPER" else (more, less)


def slide(sizes: Shape, kernel: Shape, attributes: Mapping[str, Any], skips_late: bool = False) -> list[Axis]:
    """`skips_late` ignores the window that ceil_mode would start past the input."""
    auto_pad, axes = attributes.get("auto_pad") or "NOTSET", []
    for size, (taps, stride, dilation, before, after) in zip(
        sizes, geometry(kernel, attributes), strict=True
    ):
        reach = (taps - 1) * dilation + 1
        if auto_pad in SAME:
            before, after = split(max(0, (-(-size // stride) - 1) * stride + reach - size), auto_pad)
        count, rest = divmod(size + before + after - reach + stride, stride)
        if count < 1:
            raise Undefined("the kernel is larger than the padded input")
        if rest and attributes.get("ceil_mode") and auto_pad == "NOTSET":
            count += not (skips_late and count * stride >= size + before)
        axes.append(Axis(size, taps, stride, dilation, before, after, count))
    return axes


def needs_negative_padding(axes: Sequence[Axis], attributes: Mapping[str, Any]) -> bool:
    """The windows stop short of the input's end. Pads cannot be negative, so a runtime may refuse."""
    return attributes.get("auto_pad") in SAME and any(axis.positions.max() < axis.size - 1 for axis in axes)


def cropped(axes: Sequence[Axis]) -> Iterator[list[Axis]]:
    """Where windows stop short of the end, they may start at the first element or be centred."""
    options = []
    for axis in axes:
        total = min(0, (axis.count - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1 - axis.size)
        halves = sorted({0, *split(total, None)})
        options.append(
            [replace(axis, before=half, after=total - half) for half in halves] if total else [axis]
        )
    return map(list, itertools.product(*options))


def recounted(axes: Sequence[Axis], new_counts: Sequence[int], auto_pad: str) -> list[Axis]:
    """With SAME's padding for other numbers of windows."""
    made = []
    for axis, count in zip(axes, new_counts, strict=True):
        reach = (count - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1
        before, after = split(max(0, reach - axis.size), auto_pad)
        made.append(replace(axis, before=before, after=after, count=count))
    return made


def counts(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.count for axis in axes)


def tap_positions(axes: Sequence[Axis]) -> list[Array]:
    """For each axis, [window, tap]."""
    windows = np.indices(counts(axes)).reshape(len(axes), -1, 1)
    taps = np.indices([axis.kernel for axis in axes]).reshape(len(axes), 1, -1)
    return [axis.positions[windows[at], taps[at]] for at, axis in enumerate(axes)]


def tap_indices(axes: Sequence[Axis]) -> Array:
    """[window, tap] into one flattened channel, and -1 outside it."""
    flat: Any = 0
    inside: Any = True
    for axis, positions in zip(axes, tap_positions(axes), strict=True):
        flat, inside = flat * axis.size + positions, inside & (positions >= 0) & (positions < axis.size)
    return np.where(inside, flat, -1)


def flattened(x: Array) -> Array:
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


def gathered(x: Array, indices: Array, padding: float = 0) -> Array:
    """[batch, channel, window, tap]."""
    return np.where(indices < 0, padding, flattened(x)[:, :, indices])


def scattered(columns: Array, axes: Sequence[Axis]) -> Array:
    """Adds [batch, channel, window, tap] into an image."""
    sizes = [axis.size for axis in axes]
    image = np.zeros((*columns.shape[:2], math.prod(sizes) + 1), columns.dtype)  # the last takes the padding
    np.add.at(image.transpose(2, 0, 1), tap_indices(axes), columns.transpose(2, 3, 0, 1))
    return image[:, :, :-1].reshape(*columns.shape[:2], *sizes)


_SIZES = {1: (18,), 2: (7, 8), 3: (5, 4, 6)}
# An attribute of lower rank takes the last values. Every pad is smaller than its kernel.
_KERNELS = {"square": (3, 3, 3), "oblong": (2, 3, 2)}
_STEPS = {None: None, "equal": (2, 2, 2), "mixed": (2, 1, 3)}
_DILATIONS = {None: None, "mixed": (2, 1, 2)}
_PADS = {"even": ((1, 1, 1), (1, 1, 1)), "before": ((1, 2, 1), (0, 0, 0)), "uneven": ((0, 1, 0), (1, 2, 1))}


def window_forms(
    site: Site, ranks: Sequence[int] = (2, 1, 3), **factors: Sequence[Any]
) -> Iterator[tuple[str, Shape, dict[str, Any], dict[str, Any]]]:
    """A label, spatial sizes, the window's attributes, and the options chosen among `factors`."""
    automatic = (*SAME, "VALID") if site.has_attribute("auto_pad") else ()
    for chosen in pairwise(
        pads=[None, *_PADS, *automatic],
        rank=ranks,
        kernel=list(_KERNELS),
        strides=list(_STEPS),
        dilations=list(_DILATIONS) if site.has_attribute("dilations") else [None],
        **factors,
    ):
        rank, pads = chosen["rank"], chosen["pads"]
        whole = {
            "kernel_shape": _KERNELS[chosen["kernel"]],
            "strides": _STEPS[chosen["strides"]],
            "dilations": _DILATIONS[chosen["dilations"]],
        }
        attributes: dict[str, Any] = {name: list(each[-rank:]) for name, each in whole.items() if each}
        if pads in _PADS:
            attributes["pads"] = [pad for side in _PADS[pads] for pad in side[-rank:]]
        elif pads:
            attributes["auto_pad"] = pads
        others = {name: chosen[name] for name in factors}
        yield label(window_label(attributes), **others), _SIZES[rank], attributes, others


def window_label(attributes: Mapping[str, Any]) -> str:
    return label(**{name.replace("kernel_shape", "kernel"): value for name, value in attributes.items()})
