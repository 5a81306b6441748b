"""Operators on the boxes of object detection: RoiAlign, MaxRoiPool and NonMaxSuppression."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from opverdict.generated.accuracy import accumulated, largest
from opverdict.generated.disputes import one_of
from opverdict.generated.drafts import Trial
from opverdict.generated.families.resize import coordinate_error
from opverdict.generated.families.sampling import sampled
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site, ints

_NEAR = 1e-6  # of an overlap to its threshold: float32 could put it on either side

Roundings = tuple[Callable[[Array], Array], Callable[[Array], Array]]  # of a start, and of an end


@oracle("RoiAlign")
def roi_align(call: Call) -> Answer:
    if call.attribute("mode") != "avg":
        raise Undefined("the text takes the maximum of the samples, and the official case of their terms")
    x, (y, terms, is_covered) = call.input(0), _aligned(call, "near", grows=True)
    reason = "the spec does not cover samples outside the image, or regions below one pixel"
    ways = list(itertools.product(("near", "zeros", "border"), (True, False)))
    disputed = None if is_covered else one_of(reason, lambda: (_aligned(call, *way)[0] for way in ways))
    return Answer([y], accumulated(largest(x), terms) + coordinate_error(x, call.dtype), disputed)


def _aligned(call: Call, padding: str, grows: bool) -> tuple[Array, int, bool]:
    """With the most terms of a bin, and whether the two options made no difference.

    `near` repeats the border for one pixel, then has zeros. A region that `grows` is at least one pixel.
    """
    x, bins = call.input(0), (call.attribute("output_height"), call.attribute("output_width"))
    is_shifted = call.attribute("coordinate_transformation_mode") == "half_pixel"
    corners = call.input(1).reshape(-1, 2, 2)[..., ::-1] * call.attribute("spatial_scale") - is_shifted / 2
    y, is_covered, terms = np.empty((len(corners), x.shape[1], *bins)), True, 4
    for number, ((start, end), item) in enumerate(zip(corners, call.input(2), strict=True)):
        extent = np.maximum(end - start, 1) if grows and not is_shifted else end - start
        rows, columns = (call.attribute("sampling_ratio") or math.ceil(each) for each in extent / bins)
        if min(rows, columns) < 1 and is_shifted:
            raise Undefined("the region has no samples")
        rows, columns = max(rows, 1), max(columns, 1)
        counts = bins[0] * rows, bins[1] * columns
        lines = [start[at] + (np.arange(count) + 0.5) * extent[at] / count for at, count in enumerate(counts)]
        points, limit = np.stack(np.meshgrid(*lines, indexing="ij")), np.reshape(x.shape[2:], (2, 1, 1))
        if (points < 0).any() or (points > limit - 1).any() or (extent != end - start).any():
            is_covered = False
        samples = sampled(x[item], list(points), padding="zeros" if padding == "zeros" else "border")
        if padding == "near":
            samples = samples * ((points >= -1) & (points <= limit)).all(axis=0)
        y[number] = samples.reshape(-1, bins[0], rows, bins[1], columns).mean(axis=(2, 4))
        terms = max(terms, 4 * rows * columns)
    return y, terms, is_covered


def _half_up(values: Array) -> Array:
    return np.asarray(np.floor(values + 0.5))


@oracle("MaxRoiPool")
def max_roi_pool(call: Call) -> Answer:
    """Corners are pixels of the region, as in Fast R-CNN."""
    x, rois, bins = call.input(0), call.input(1), np.array(call.attribute("pooled_shape"))
    corners = rois[:, 1:].reshape(-1, 2, 2)[..., ::-1] * call.attribute("spatial_scale")
    starts, ends = _half_up(corners).swapaxes(0, 1)
    if (starts < 0).any() or (ends >= x.shape[2:]).any() or (ends < starts).any():
        raise Undefined("the region is not within the image")

    def pooled(of_region: Roundings, of_bin: Roundings) -> Array:
        y = np.empty((len(rois), x.shape[1], *bins))
        for number, row, column in np.ndindex(len(rois), *bins):
            start, end = (
                rounding(corner) for rounding, corner in zip(of_region, corners[number], strict=True)
            )
            (top, left), (bottom, right) = (
                (start + rounding((end - start + 1) * (row + side, column + side) / bins)).astype(np.int64)
                for side, rounding in enumerate(of_bin)
            )
            pixels = x[int(rois[number, 0]), :, top:bottom, left:right]
            y[number, :, row, column] = pixels.max(axis=(1, 2)) if pixels.size else 0
        return y

    outward: Roundings = np.floor, np.ceil
    each: list[Roundings] = [outward, (_half_up, _half_up), (np.rint, np.rint), (np.floor, np.floor)]
    reason = "the spec does not say how regions and bins are rounded to pixels"
    disputed = one_of(reason, lambda: itertools.starmap(pooled, itertools.product(each, each)))
    is_rounded = ((ends - starts + 1) % bins).any() or (corners % 1).any()
    return Answer([pooled((_half_up, _half_up), outward)], disputed=disputed if is_rounded else None)


@oracle("NonMaxSuppression")
def non_max_suppression(call: Call) -> Answer:
    boxes, scores = call.input(0), call.input(1)
    defaults = {2: 0, 3: 0.0, 4: -np.inf}
    most, limit, floor = (call.input(at, np.array(default)).item() for at, default in defaults.items())
    rows, reason = list(np.ndindex(*scores.shape[:2])), None

    def selections(where: tuple[int, ...], keeps_floor: bool = True) -> Iterator[list[tuple[int, ...]]]:
        """For each order of equal scores. The first takes them by position."""
        gaps, row = _overlaps(boxes[where[0]], call.attribute("center_point_box")) - limit, scores[where]
        ranked = np.argsort(-row, kind="stable")
        pending: list[tuple[list[int], Array]] = [
            ([], ranked[row[ranked] >= floor if keeps_floor else row[ranked] > floor])
        ]
        while pending:
            kept, left = pending.pop()
            if len(kept) >= most or not len(left):
                yield [(*where, box) for box in kept]
                continue
            for box in left[row[left] == row[left[0]]][::-1].tolist():
                rest = left[left != box] if len(kept) + 1 < most else left[:0]
                near = gaps[box, rest]
                if np.isnan(near).any() or ((near != 0) & (np.abs(near) < _NEAR)).any():
                    raise Undefined("an overlap is 0/0, or within rounding of the threshold")
                pending.append(([*kept, box], rest[near <= 0]))

    def answers() -> Iterator[Array]:
        for keeps_floor in (True, False):
            for parts in itertools.product(*(selections(where, keeps_floor) for where in rows)):
                yield np.array([each for part in parts for each in part], np.int64).reshape(-1, 3)

    selected = [each for where in rows for each in next(selections(where))]
    if any((scores[each[:2]] == scores[each]).sum() > 1 for each in selected):
        reason = "the spec does not order equal scores"
    elif any(scores[each] == floor for each in selected):
        reason = "the spec removes lower scores, and is silent on one that equals the threshold"
    return Answer(
        [np.array(selected, np.int64).reshape(-1, 3)], disputed=one_of(reason, answers) if reason else None
    )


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
