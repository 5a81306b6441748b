"""The cases for the pooling operators and MaxUnpool."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.windows import window_forms, window_label
from opverdict.generated.numbers import Array, limits
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, ints

_LOCAL = ("MaxPool", "AveragePool", "LpPool")
_GLOBAL = ("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")


def _image(site: Site, shape: Shape) -> Array:
    """Nothing ties within a channel, where a maximum is taken."""
    if "Max" not in site.operator:
        return site.uniform(shape, -2, 4)
    planes = [site.distinct(shape[2:]) for _ in range(shape[0] * shape[1])]
    return np.stack(planes).reshape(shape) if planes else site.uniform(shape)


def _variants(site: Site) -> list[dict[str, Any]]:
    """What an operator has besides its window."""
    if site.operator == "AveragePool":
        return [{}, {"count_include_pad": 1}]
    if site.operator == "MaxPool" and site.version >= 8:
        return [{}, {"indices": True}]
    return [{}]


def _trial(name: str, x: Array, attributes: dict[str, Any], is_dynamic: bool = False) -> Trial:
    rest = {key: value for key, value in attributes.items() if key != "indices"}
    return Trial(name, [x], rest, 2 if attributes.get("indices") else 1, has_dynamic_shapes=is_dynamic)


@forms(*_LOCAL)
def pooling_windows(site: Site) -> Iterator[Trial]:
    factors: dict[str, list[Any]] = {key: [None, on] for each in _variants(site) for key, on in each.items()}
    if site.has_attribute("p"):
        factors["p"] = [None, 1, 3]
    for name, sizes, window, chosen in window_forms(site, **factors):
        yield _trial(name, _image(site, (2, 2, *sizes)), window | chosen)


@forms(*_LOCAL)
def rounding_up(site: Site) -> Iterator[Trial]:
    """The last window fits, overhangs the input, overhangs the pads, or would start in them."""
    if not site.has_attribute("ceil_mode"):
        return
    windows: list[tuple[Shape, dict[str, Any]]] = [
        ((5, 5), {"kernel_shape": [3, 3], "strides": [2, 2]}),
        ((5, 6), {"kernel_shape": [2, 3], "strides": [2, 2]}),
        ((6, 6), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((8,), {"kernel_shape": [4], "strides": [3], "pads": [0, 1]}),
        ((4, 3, 4), {"kernel_shape": [3, 2, 3], "strides": [2, 2, 2], "pads": [1, 0, 1, 1, 0, 1]}),
        ((7, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ]
    if site.has_attribute("dilations"):
        windows.append(((6, 8), {"kernel_shape": [2, 3], "strides": [2, 2], "dilations": [2, 2]}))
        windows.append(((8,), {"kernel_shape": [3], "strides": [2], "dilations": [2], "pads": [1, 1]}))
    if site.version >= 22 and site.operator != "LpPool":
        windows.append(((5, 5), {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 1, 1, 1]}))
        windows.append(((6,), {"kernel_shape": [1], "strides": [2]}))
    for sizes, window in windows:
        for variant in _variants(site):
            attributes = {"ceil_mode": 1, **window, **variant}
            yield _trial(
                label(window_label(attributes), size=sizes), _image(site, (1, 2, *sizes)), attributes
            )


@forms(*_LOCAL)
def special_windows(site: Site) -> Iterator[Trial]:
    """Shapes that kernels have paths of their own for."""
    padded = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
    special: dict[str, tuple[Shape, dict[str, Any]]] = {
        "one_tap": ((1, 2, 5, 5), {"kernel_shape": [1, 1], "strides": [2, 2]}),
        "whole_image": ((2, 3, 4, 5), {"kernel_shape": [4, 5]}),
        "whole_image_padded": ((1, 2, 3, 3), padded),
        "kernel_past_image": ((1, 2, 2, 1), padded),
        "gaps": ((1, 2, 8, 9), {"kernel_shape": [2, 2], "strides": [3, 4]}),
        "long_kernel": ((1, 1, 70), {"kernel_shape": [33], "pads": [16, 2]}),
        "wide_rows": ((1, 1, 3, 35), padded | {"strides": [1, 2]}),
        "16_channels": ((1, 16, 4, 4), padded | {"strides": [2, 2]}),
        "17_channels": ((1, 17, 3, 4), padded),
        "empty_batch": ((0, 2, 4, 4), padded),
    }
    for name, (shape, window) in special.items():
        for variant in _variants(site):
            yield _trial(label(name, **variant), _image(site, shape), window | variant)
    yield _trial("dynamic_shapes", _image(site, (1, 2, 4, 5)), padded, is_dynamic=True)


@forms("MaxPool")
def column_major(site: Site) -> Iterator[Trial]:
    if site.has_attribute("storage_order"):
        for shape in [(1, 1, 7), (1, 1, 4, 7), (1, 1, 3, 4, 5), (2, 2, 4, 5)]:
            rank = len(shape) - 2
            window = {"kernel_shape": [2] * rank, "pads": [1] * rank + [0] * rank, "storage_order": 1}
            yield Trial(label("column_major", shape=shape), [_image(site, shape)], window, 2)


@forms(*_GLOBAL)
def whole_channels(site: Site) -> Iterator[Trial]:
    shapes = [(2, 3, 4, 5), (1, 2, 17), (2, 2, 2, 3, 4), (1, 3, 1, 1), (1, 16, 3, 3), (1, 17, 2, 3)]
    shapes += [(1, 2, 5, 13), (1, 2, 2, 2, 2, 2), (0, 2, 3, 3)]
    for chosen in pairwise(shape=shapes, p=[None, 1, 3] if site.has_attribute("p") else [None]):
        yield Trial(label(**chosen), [_image(site, chosen["shape"])], {"p": chosen["p"]})
    yield Trial("dynamic_shapes", [_image(site, shapes[0])], has_dynamic_shapes=True)


@values(*_LOCAL, *_GLOBAL)
def pooled_values(site: Site) -> Iterator[Trial]:
    shape, (lowest, highest) = (1, 2, 4, 5), limits(site.dtype)
    window = {} if site.operator in _GLOBAL else {"kernel_shape": [2, 2], "pads": [1, 1, 1, 1]}
    images = {"negative": site.uniform(shape, -100, -1)} if site.is_signed else {}
    if "Max" in site.operator:
        images |= {"lowest": site.of(np.full(shape, lowest)), "highest": _with(site, shape, highest)}
    else:
        images |= {"large": site.uniform(shape, 1e4, 6e4), "zeros": site.of(np.zeros(shape))}
    if site.is_float:
        images |= {"infinity": _with(site, shape, np.inf), "nan": _with(site, shape, np.nan)}
        images["all_minus_infinity"] = site.of(np.full(shape, -np.inf))
    for name, x in images.items():
        yield Trial(name, [x], window)
    if site.operator == "MaxPool" and site.version >= 8:
        yield Trial("ties,indices", [site.uniform(shape, 0, 1).round()], window, 2)
        # A window of one element leaves no doubt about the index, even where nothing beats the start value.
        for name in sorted(images.keys() & {"lowest", "all_minus_infinity"}):
            yield Trial(f"{name},indices", [images[name]], {"kernel_shape": [1, 1]}, 2)


@values(*_LOCAL)
def long_pads(site: Site) -> Iterator[Trial]:
    """The spec does not keep a pad smaller than its kernel."""
    if site.has_attribute("dilations"):
        window = {"kernel_shape": [2], "dilations": [3], "pads": [2, 2]}
        yield Trial("pads_past_taps", [_image(site, (1, 2, 7))], window)
    if site.operator == "AveragePool":
        counting = {"kernel_shape": [2], "pads": [2, 0], "count_include_pad": 1}
        yield Trial("pads_past_kernel", [_image(site, (1, 2, 7))], counting)


def _with(site: Site, shape: Shape, value: float) -> Array:
    x = site.uniform(shape, -1, 4)
    x[0, 0, 1, 2] = value
    return x


def _unpooling(site: Site, sizes: Shape, window: dict[str, Any]) -> tuple[list[Array], list[int]]:
    """Values with their indices, and the output's shape."""
    rank = len(sizes)
    strides, pads = window.get("strides") or [1] * rank, window.get("pads") or [0] * 2 * rank
    shape = [2, 2] + [
        (sizes[at] - 1) * strides[at] + window["kernel_shape"][at] - pads[at] - pads[rank + at]
        for at in range(rank)
    ]
    plane, count = math.prod(shape[2:]), math.prod(sizes)
    indices = [at * plane + np.sort(site.random.permutation(plane)[:count]) for at in range(4)]
    x = site.uniform((2, 2, *sizes))
    return [x, np.array(indices, np.int64).reshape(x.shape)], shape


@forms("MaxUnpool")
def unpooling(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(rank=[2, 1, 3], stride=[2, None, 3], pad=[None, 1], output_shape=[False, True]):
        rank = chosen["rank"]
        window = {
            "kernel_shape": [2, 3, 2][:rank],
            "strides": chosen["stride"] and [chosen["stride"]] * rank,
            "pads": chosen["pad"] and [1] * rank + [0] * rank,
        }
        inputs, shape = _unpooling(site, (3, 2, 2)[:rank], window)
        given = ints(shape) if chosen["output_shape"] else None
        yield Trial(label(**chosen), [*inputs, given], window, constants=[2])


@values("MaxUnpool")
def unpooled_values(site: Site) -> Iterator[Trial]:
    window = {"kernel_shape": [2], "strides": [2]}
    (x, indices), _ = _unpooling(site, (3,), window)
    edges = site.of(np.resize([np.nan, np.inf, -np.inf, *site.finite_edges()], x.shape))
    yield Trial("edges", [edges, indices], window)
