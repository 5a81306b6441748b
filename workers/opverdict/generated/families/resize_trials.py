"""The cases for Resize and Upsample."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.numbers import Array
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import case_name, composes, forms, values
from opverdict.generated.sites import Shape, Site, ints
from opverdict.suites.schemas import schema_of

# Input and output shapes. Every ratio is exact in float32, so it can be given as a scale and can tie.
_EXACT = {
    "doubled": ((1, 1, 3, 4), (1, 1, 6, 8)),
    "halved": ((1, 1, 6, 8), (1, 1, 3, 4)),
    "up_and_down": ((1, 1, 2, 12), (1, 1, 5, 9)),
    "to_one": ((1, 1, 4, 4), (1, 1, 1, 6)),
    "from_one": ((1, 1, 1, 2), (1, 1, 3, 6)),
}
_LAYOUTS = {
    "images": ((2, 3, 4, 4), (2, 3, 6, 3)),
    "channels_last": ((2, 4, 4, 3), (2, 6, 3, 3)),
    "matrix": ((4, 8), (7, 6)),
    "vector": ((8,), (18,)),
    "three_axes": ((2, 4, 4), (3, 3, 5)),
    "signal": ((2, 2, 8), (2, 2, 5)),
    "volume": ((1, 2, 2, 4, 4), (1, 2, 3, 3, 5)),
    "one_axis": ((1, 2, 4, 5), (1, 2, 7, 5)),
    "every_axis": ((2, 2, 2, 2), (3, 4, 3, 4)),
    "unchanged": ((1, 2, 3, 4), (1, 2, 3, 4)),
    "wide_rows": ((1, 1, 2, 17), (1, 1, 4, 34)),
    "empty_batch": ((0, 2, 2, 2), (0, 2, 4, 4)),
}
_LONGEST = 64
_ROUNDINGS = (None, "round_prefer_ceil", "floor", "ceil")


def _trial(
    site: Site,
    name: str,
    x: Array,
    scales: Sequence[float] | None = None,
    sizes: Shape | None = None,
    roi: Array | None = None,
    fed: bool = False,
    **attributes: Any,
) -> Trial:
    if site.has_attribute("scales"):
        return Trial(name, [x], {**attributes, "scales": [float(scale) for scale in scales or ()]})
    attributes["coordinate_transformation_mode"] = attributes.pop("coordinates", None)
    absent = np.zeros(0, np.float32) if site.version == 11 else None  # that version has no optional roi
    factors = absent if scales is None else np.array(scales, np.float32)
    rest = [absent if roi is None else roi, factors, None if sizes is None else ints(sizes)]
    inputs = [x, *rest] if site.version >= 11 else [x, factors]
    return Trial(name, inputs, attributes, constants=() if fed else (1, 2, 3), has_dynamic_shapes=fed)


def _between(
    site: Site, name: str, shapes: tuple[Shape, Shape], by: str = "scales", **settings: Any
) -> Trial:
    x = site.uniform(shapes[0], -4, 4 if site.is_float else 100)
    if by == "sizes":
        return _trial(site, name, x, sizes=shapes[1], **settings)
    scales = [after / before if before else 1 for before, after in zip(*shapes, strict=True)]
    return _trial(site, name, x, scales, **settings)


def _transformations(site: Site) -> list[str | None]:
    own = {11: ["tf_half_pixel_for_nn"], 13: [], 18: []}.get(site.version, ["half_pixel_symmetric"])
    return [None, "asymmetric", "align_corners", "pytorch_half_pixel", *own]


def _modes(site: Site) -> list[str | None]:
    """The spec does not say how an interpolated integer is rounded."""
    if not site.is_float:
        return [None]
    return [None, "linear", "cubic"] if site.version >= 11 else [None, "linear"]


@forms("Resize", "Upsample")
def layouts(site: Site) -> Iterator[Trial]:
    yield _between(site, "plain", ((2, 2, 3, 4), (2, 2, 6, 8)))
    yield _between(site, "tripled,fed", ((1, 2, 2, 3), (1, 2, 6, 9)), fed=True)
    for mode in _modes(site):
        for name, (before, after) in _LAYOUTS.items():
            if site.version < 11:
                after = tuple(a if a == b else 2 * b for a, b in zip(after, before, strict=True))
            yield _between(site, label(name, mode=mode), (before, after), mode=mode)


@forms("Resize", "Upsample")
def fractional_sizes(site: Site) -> Iterator[Trial]:
    """The scaled length is not whole, and may even round down to the input's."""
    scales = [(1.75, 2.25), (1.125, 1.0625), *([(0.75, 0.625)] if site.operator == "Resize" else [])]
    since = {None: 0, "align_corners": 11, "half_pixel_symmetric": 19}
    ways = [way for way, version in since.items() if site.version >= version]
    for chosen in pairwise(scales=scales, mode=_modes(site), coordinates=ways):
        name, factors = label(**chosen), (1, 1, *chosen.pop("scales"))
        yield _trial(site, name, site.uniform((1, 1, 5, 7)), factors, **chosen)


@forms("Resize")
def nearest(site: Site) -> Iterator[Trial]:
    if site.version < 11:
        return
    for way in _transformations(site):
        # align_corners steps by the ratio of the lengths less one.
        shapes = {"corners": ((1, 1, 3, 7), (1, 1, 9, 5))} if way == "align_corners" else _EXACT
        for chosen in pairwise(shape=list(shapes), nearest_mode=_ROUNDINGS):
            if chosen["shape"] in ("to_one", "from_one") and chosen["nearest_mode"]:
                continue
            name, shape = label(coordinates=way, **chosen), shapes[chosen.pop("shape")]
            by = "sizes" if way == "align_corners" or chosen["nearest_mode"] in _ROUNDINGS[::2] else "scales"
            yield _between(site, name, shape, by, coordinates=way, **chosen)


@composes("Resize")
def borders(seed: int) -> Iterator[Draft]:
    """Ratios that no float holds, with samples exactly on the border between two pixels."""
    for opset in (11, 19):
        schema = schema_of("Resize", opset)
        assert schema
        site = Site(schema, "float32", seed, "borders")
        ways = [way for way in _transformations(site) if way != "tf_half_pixel_for_nn"]
        for way, rule, grows in itertools.product(ways, _ROUNDINGS, (True, False)):
            pairs = [pair for pair in _lengths_at_risk(way, rule) if (pair[0] < pair[1]) == grows]
            before, after = pairs[site.random.randint(len(pairs))]
            turn = 1 if site.random.randint(2) else -1
            x, sizes = site.distinct((1, 1, *(2, before)[::turn])), (1, 1, *(2, after)[::turn])
            words = label("borders", "up" if grows else "down", coordinates=way, nearest_mode=rule)
            trial = _trial(site, words, x, sizes=sizes, coordinates=way, nearest_mode=rule)
            yield trial.draft_for(schema, case_name(schema, site.dtype, words))


@functools.cache
def _lengths_at_risk(way: str | None, rule: str | None) -> list[tuple[int, int]]:
    """Before and after, where float32 takes a sample across a border."""
    ends, centre = int(way == "align_corners"), 0 if way in ("asymmetric", "align_corners") else 0.5
    shift = centre + (0 if rule in ("floor", "ceil") else 0.5)
    whole = np.floor if rule in ("floor", "round_prefer_ceil") else np.ceil
    before, after, at = np.ogrid[2:_LONGEST, 2:_LONGEST, 0:_LONGEST]
    exact = (at + centre) * before / after - shift
    at, scale, step = (each.astype(np.float32) for each in (at + centre, after / before, before / after))
    near = (at * step if ends else at / scale) - np.float32(shift)
    crosses = (whole(exact) != whole(near)) & (exact >= 0) & (exact < before - 1)
    return [(a + 2 + ends, b + 2 + ends) for a, b in np.argwhere(crosses.any(axis=2)).tolist()]


@forms("Resize")
def interpolation(site: Site) -> Iterator[Trial]:
    if site.version < 11 or not site.is_float:
        return
    shapes = _EXACT | {"uneven": ((1, 1, 7, 5), (1, 1, 3, 9)), "shrunk": ((1, 1, 11, 13), (1, 1, 2, 3))}
    for mode in ("linear", "cubic"):
        for chosen in pairwise(
            shape=list(shapes),
            coordinates=[way for way in _transformations(site) if way != "tf_half_pixel_for_nn"],
            by=["sizes", "scales"],
            antialias=[None, 1] if site.has_attribute("antialias") else [None],
            exclude_outside=[None, 1] if mode == "cubic" else [None],
            cubic_coeff_a=[None, -0.5] if mode == "cubic" else [None],
        ):
            if chosen["shape"] not in _EXACT:
                chosen["by"] = "sizes"
            name, shape = label(mode=mode, **chosen), shapes[chosen.pop("shape")]
            yield _between(site, name, shape, mode=mode, **chosen)
    # On its own, since a runtime that refuses it would hide whatever it was paired with.
    for antialias in [None, 1] if site.has_attribute("antialias") else [None]:
        how: dict[str, Any] = {"mode": "linear", "exclude_outside": 1, "antialias": antialias}
        yield _between(site, label(**how), _EXACT["up_and_down"], **how)
    if site.has_attribute("antialias"):
        for chosen in pairwise(layout=["images", "channels_last", "matrix", "volume"], mode=_modes(site)[1:]):
            name = label("antialias", **chosen)
            yield _between(site, name, _LAYOUTS[chosen["layout"]], "sizes", mode=chosen["mode"], antialias=1)


@forms("Resize")
def crops(site: Site) -> Iterator[Trial]:
    if site.version < 11:
        return
    regions = {
        "inside": (0.25, 0.125, 0.75, 1),
        "outside": (-0.25, 0.5, 0.75, 1.5),
        "flipped": (1, 0.75, 0, 0.25),
    }
    for chosen in pairwise(
        region=list(regions),
        mode=_modes(site),
        sizes=[(3, 9), (5, 5), (1, 3)],
        extrapolation_value=[None, 10.0],
        axes=[None, [2, 3]] if site.has_attribute("axes") else [None],
    ):
        name, (top, left, bottom, right) = label("crop", **chosen), regions[chosen.pop("region")]
        roi = [top, left, bottom, right] if chosen["axes"] else [0, 0, top, left, 1, 1, bottom, right]
        chosen["sizes"] = chosen["sizes"] if chosen["axes"] else (1, 2, *chosen["sizes"])
        chosen |= {"roi": np.array(roi, np.float32), "coordinates": "tf_crop_and_resize"}
        yield _trial(site, name, site.uniform((1, 2, 5, 5)), **chosen)
    for dtype in site.input_types(1):
        if dtype != "float16" or site.dtype == dtype:  # which would loosen a wider type's tolerance
            how: dict[str, Any] = {"roi": site.of([0.25, 0, 0.75, 0.5], dtype), "sizes": (3, 5)}
            x = site.uniform((5, 9))
            yield _trial(site, label("crop", roi=dtype), x, coordinates="tf_crop_and_resize", **how)


@forms("Resize")
def chosen_axes(site: Site) -> Iterator[Trial]:
    if not site.has_attribute("axes"):
        return
    for chosen in pairwise(
        axes=[[2, 3], [3, 2], [-2, -1], [-1]],
        by=["scales", "sizes", "not_larger", "not_smaller"],
        mode=_modes(site),
    ):
        name, by, x = label(**chosen), chosen.pop("by"), site.uniform((1, 2, 4, 8))
        if by == "scales":
            yield _trial(site, name, x, [1.5, 0.5][: len(chosen["axes"])], **chosen)
        else:
            chosen["keep_aspect_ratio_policy"] = None if by == "sizes" else by
            yield _trial(site, name, x, sizes=[6, 10][: len(chosen["axes"])], **chosen)
    for policy in ("not_larger", "not_smaller"):
        how: dict[str, Any] = {"sizes": (2, 9) if policy == "not_larger" else (2, 1), "axes": [0, 1]}
        name = label("size_rounded_up", policy)
        yield _trial(site, name, site.uniform((4, 5)), keep_aspect_ratio_policy=policy, **how)


@values("Resize", "Upsample")
def resized_values(site: Site) -> Iterator[Trial]:
    if site.is_integer or site.is_float:
        edges = site.extremes() if site.is_integer else [np.nan, np.inf, -np.inf, *site.finite_edges()]
        yield _trial(site, "extremes", site.of([[[edges]]]), (1, 1, 2, 2))
    if site.is_integer:
        # Doubling weighs by sixteenths, so these need no rounding.
        for name, scales in {"images": (1, 1, 2, 2), "channels_last": (1, 2, 2, 1)}.items():
            x = site.of(site.uniform((1, 3, 3, 3), -7, 7) * 16)
            yield _trial(site, label("whole_results", name), x, scales, mode="linear")
