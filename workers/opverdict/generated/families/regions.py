"""Operators on the boxes of object detection: RoiAlign, MaxRoiPool and NonMaxSuppression."""

import math
from collections.abc import Iterator

import numpy as np

from opverdict.generated.accuracy import accumulated, largest
from opverdict.generated.drafts import Trial
from opverdict.generated.families.resize import coordinate_error
from opverdict.generated.families.sampling import sampled
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site, ints

_NEAR = 1e-6  # of an overlap to its threshold: float32 could put it on either side


@oracle("RoiAlign")
def roi_align(call: Call) -> Answer:
    if call.attribute("mode") != "avg":
        raise Undefined("the text takes the maximum of the samples, and the official case of their terms")
    x, bins = call.input(0), (call.attribute("output_height"), call.attribute("output_width"))
    is_shifted = call.attribute("coordinate_transformation_mode") == "half_pixel"
    corners = call.input(1).reshape(-1, 2, 2)[..., ::-1] * call.attribute("spatial_scale") - is_shifted / 2
    y, disputed, terms = np.empty((len(corners), x.shape[1], *bins)), None, 4
    for number, ((start, end), item) in enumerate(zip(corners, call.input(2), strict=True)):
        extent = end - start if is_shifted else np.maximum(end - start, 1)
        rows, columns = (call.attribute("sampling_ratio") or math.ceil(each) for each in extent / bins)
        if min(rows, columns) < 1:
            raise Undefined("the region has no samples")
        counts = bins[0] * rows, bins[1] * columns
        lines = [start[at] + (np.arange(count) + 0.5) * extent[at] / count for at, count in enumerate(counts)]
        points, limit = np.stack(np.meshgrid(*lines, indexing="ij")), np.reshape(x.shape[2:], (2, 1, 1))
        if (points < 0).any() or (points > limit - 1).any() or (extent != end - start).any():
            disputed = "the spec does not cover samples outside the image, or regions below one pixel"
        samples = sampled(x[item], list(points), padding="border") * ((points >= -1) & (points <= limit)).all(
            0
        )
        y[number] = samples.reshape(-1, bins[0], rows, bins[1], columns).mean(axis=(2, 4))
        terms = max(terms, 4 * rows * columns)
    return Answer([y], accumulated(largest(x), terms) + coordinate_error(x, call.dtype), disputed)


@oracle("MaxRoiPool")
def max_roi_pool(call: Call) -> Answer:
    """Corners are pixels of the region, as in Fast R-CNN."""
    x, rois, bins = call.input(0), call.input(1), np.array(call.attribute("pooled_shape"))
    corners = rois[:, 1:].reshape(-1, 2, 2)[..., ::-1] * call.attribute("spatial_scale")
    y, disputed = np.empty((len(rois), x.shape[1], *bins)), None
    for number, (start, end) in enumerate(np.floor(corners + 0.5).astype(np.int64)):
        extent = end - start + 1
        if (start < 0).any() or (end >= x.shape[2:]).any() or (extent < 1).any():
            raise Undefined("the region is not within the image")
        if (extent % bins).any() or (corners[number] % 1).any():
            disputed = "the spec does not say how regions and bins are rounded to pixels"
        for row, column in np.ndindex(*bins):
            top, left = start + extent * (row, column) // bins
            bottom, right = start - (-extent * (row + 1, column + 1) // bins)
            y[number, :, row, column] = x[int(rois[number, 0]), :, top:bottom, left:right].max(axis=(1, 2))
    return Answer([y], disputed=disputed)


@oracle("NonMaxSuppression")
def non_max_suppression(call: Call) -> Answer:
    boxes, scores = call.input(0), call.input(1)
    defaults = {2: 0, 3: 0.0, 4: -np.inf}
    most, limit, floor = (call.input(at, np.array(default)).item() for at, default in defaults.items())
    selected: list[tuple[int, int, int]] = []
    disputed = None
    for item, kind in np.ndindex(*scores.shape[:2]):
        overlaps, row = _overlaps(boxes[item], call.attribute("center_point_box")), scores[item, kind]
        kept: list[int] = []
        for box in np.argsort(-row, kind="stable").tolist():
            if len(kept) >= most or row[box] < floor:
                break
            gaps = overlaps[box, kept] - limit
            if np.isnan(gaps).any() or ((gaps != 0) & (np.abs(gaps) < _NEAR)).any():
                raise Undefined("an overlap is 0/0, or within rounding of the threshold")
            if (row == row[box]).sum() > 1:
                disputed = "the spec does not order equal scores"
            elif row[box] == floor:
                disputed = "the spec removes lower scores, and is silent on one that equals the threshold"
            if not (gaps > 0).any():
                kept.append(box)
        selected += [(item, kind, box) for box in kept]
    return Answer([np.array(selected, np.int64).reshape(-1, 3)], disputed=disputed)


def _overlaps(boxes: Array, is_centred: bool) -> Array:
    """Intersection over union, for each pair."""
    a, b = boxes[:, :2], boxes[:, 2:]
    low, high = (a - b / 2, a + b / 2) if is_centred else (np.minimum(a, b), np.maximum(a, b))
    shared = np.maximum(0, np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])).prod(axis=-1)
    areas = (high - low).prod(axis=-1)
    return np.asarray(shared / (areas + areas[:, None] - shared))


@forms("RoiAlign")
def aligned_regions(site: Site) -> Iterator[Trial]:
    regions = {
        "inside": [[1, 1, 5, 4], [0.5, 1.25, 6.5, 4.75], [2, 0.75, 3.5, 3]],
        "tiny": [[2, 2, 2.5, 2.25], [3.25, 1, 3.5, 4], [1, 1, 2, 2]],
        "overhanging": [[-2, -1, 3, 3], [5, 3, 10, 8], [0, 0, 8, 6]],
    }
    shifts = [None, "output_half_pixel"] if site.version >= 16 else [None]
    for chosen in pairwise(
        regions=["inside", "tiny"],
        bins=[(2, 3), (None, None), (4, 1)],
        sampling_ratio=[None, 1, 2, 3],
        spatial_scale=[None, 0.25, 2.0],
        coordinate_transformation_mode=shifts,
    ):
        name = label(**chosen).replace("coordinate_transformation_mode=", "").replace("NonexNone", "default")
        rois = site.of(np.array(regions[chosen.pop("regions")]) / (chosen["spatial_scale"] or 1))
        chosen["output_height"], chosen["output_width"] = chosen.pop("bins")
        yield Trial(name, [site.uniform((2, 3, 6, 8), 0, 4), rois, ints([1, 0, 1])], chosen)
    x, bins = site.uniform((2, 2, 6, 8), 0, 4), {"output_height": 2, "output_width": 2}
    yield Trial("overhanging", [x, site.of(regions["overhanging"]), ints([0, 1, 1])], bins)
    yield Trial("no_regions", [x, site.uniform((0, 4)), ints([])], bins)


@forms("MaxRoiPool")
def pooled_regions(site: Site) -> Iterator[Trial]:
    rois = np.array([[1, 0, 0, 5, 3], [0, 2, 1, 7, 4], [1, 1, 2, 6, 5]])
    for chosen in pairwise(pooled_shape=[[2, 3], [1, 1], [4, 2], [3, 4]], spatial_scale=[None, 0.5]):
        scaled = site.of(rois / [1, *[chosen["spatial_scale"] or 1] * 4])
        yield Trial(label(**chosen), [site.distinct((2, 2, 6, 8)), scaled], chosen)


@values("MaxRoiPool")
def negative_regions(site: Site) -> Iterator[Trial]:
    inputs = [site.uniform((1, 2, 4, 4), -9, -1), site.of([[0, 0, 0, 3, 3]])]
    yield Trial("negative", inputs, {"pooled_shape": [2, 2]})


def _suppression(
    site: Site, name: str, boxes: Array, scores: Array, *limits: float | None, centred: int | None = None
) -> Trial:
    dtypes = ("int64", "float32", "float32")
    given = [None if at is None else site.of([at], dtype) for at, dtype in zip(limits, dtypes, strict=False)]
    return Trial(name, [boxes, scores, *given], {"center_point_box": centred}, constants=[2, 3, 4])


@forms("NonMaxSuppression")
def detections(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        most=[3, 1, 2**63 - 1],
        overlap=[0.3, None, 0.7, 1.0],
        score=[0.2, None, -0.3],
        boxes=["corners", "any_corners", "centres"],
        shape=[(2, 2, 9), (1, 1, 33), (1, 3, 1)],
    ):
        batch, _, count = chosen["shape"]
        start, extent = (site.uniform((batch, count, 2), *span, "int32") / 2 for span in [(-4, 4), (3, 8)])
        if chosen["boxes"] == "any_corners":
            extent *= site.random.choice([-1, 1], extent.shape)
        centred = 1 if chosen["boxes"] == "centres" else None
        boxes = site.of(np.concatenate([start, extent if centred else start + extent], axis=-1))
        scores = site.of(site.distinct(chosen["shape"]) / 16)
        # An odd offset keeps the threshold away from the simple ratios of these areas.
        overlap = chosen["overlap"] + 1 / 1021 if chosen["overlap"] in (0.3, 0.7) else chosen["overlap"]
        limits = chosen["most"], overlap, chosen["score"]
        yield _suppression(site, label(**chosen), boxes, scores, *limits, centred=centred)


@forms("NonMaxSuppression")
def thresholds(site: Site) -> Iterator[Trial]:
    # The second is half of the first, which the third only touches. The fourth has no area.
    boxes = site.of([[[0, 0, 2, 2], [0, 0, 2, 1], [0, 2, 2, 4], [1, 1, 1, 1]]])
    scores = site.of([[[0.875, 0.75, 0.5, 0.25]]])
    limits: dict[str, tuple[float, ...]] = {
        "overlap_at_threshold": (4, 0.5),
        "touching": (4, 0),
        "score_at_threshold": (4, 0.75, 0.5),
        "all_below_threshold": (4, 0.5, 1),
        "none_wanted": (0, 0.5),
        "no_limits": (),
    }
    for name, given in limits.items():
        yield _suppression(site, name, boxes, scores, *given)
    yield _suppression(site, "equal_scores", boxes, np.ones_like(scores), 4, 0.25)
    yield _suppression(site, "no_boxes", boxes[:, :0], scores[..., :0], 4, 0.5)
    yield Trial("scalar_limits,fed", [boxes, scores, ints(4), site.of(0.25), site.of(0.375)])
