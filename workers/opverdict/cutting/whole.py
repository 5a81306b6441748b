"""What the whole model's outputs are held to."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from opverdict.core.case import Reading, Tolerance
from opverdict.core.values import Tensor, from_numpy
from opverdict.cutting.margins import MOST_APART, Margin, Margins
from opverdict.cutting.spread import Doubt
from opverdict.generated.numbers import Array, dtype_of, is_float, rounded, widened


def tolerance_of(outputs: Mapping[str, Any], margins: Margins) -> Tolerance:
    """A case has one tolerance, and that of boxes in pixels would pass any score."""
    each = [(margins[name].share, margins[name].absolute(y)) for name, y in outputs.items()]
    ends = [float(end) for _, x in each if x.any() for end in (x[x > 0].min(), x.max())] or [0.0]
    share = min((share for share, x in each if x.any()), default=Margin().share)
    # A sequence or a map can have no bounds of its own.
    share = max([share, *(margins[name].share for name, y in outputs.items() if isinstance(y, list | dict))])
    return Tolerance(share, float(f"{min(max(ends), MOST_APART * min(ends)):.3g}"))


def reading_of(
    outputs: Mapping[str, Any], doubts: Mapping[str, Doubt], margins: Margins, tolerance: Tolerance
) -> Reading | None:
    """What is allowed beyond the tolerance: answers near a tie, and the rounding of the larger outputs."""
    bounds: dict[int, tuple[Tensor, Tensor]] = {}
    labels: dict[str, list[Array]] = {}
    for at, (name, y) in enumerate(outputs.items()):
        doubt, ends = doubts.get(name), None
        if doubt and doubt.is_label:
            labels[name] = [*doubt.choices, *doubt.samples]
        elif doubt:
            ends = doubt.bounds(y)
        if is_float(y) and (more := _beyond(tolerance, margins[name], y)) is not None:
            low, high = map(widened, ends or (y, y))
            ends = rounded(low - more, dtype_of(y)), rounded(high + more, dtype_of(y))
        if ends:
            bounds[at] = cast(Tensor, from_numpy(ends[0])), cast(Tensor, from_numpy(ends[1]))
    if not bounds and not labels:
        return None
    others = (
        {name: each[at] for name, each in labels.items() if at < len(each)}
        for at in range(max(map(len, labels.values()), default=0))
    )
    choices = (tuple(from_numpy(each.get(name, y)) for name, y in outputs.items()) for each in ({}, *others))
    return Reading(tuple(choices), bounds=bounds)


def _beyond(tolerance: Tolerance, margin: Margin, y: Array) -> Array | None:
    more = margin.absolute(y) - tolerance.atol
    if margin.share > tolerance.rtol:
        more = more + (margin.share - tolerance.rtol) * np.nan_to_num(np.abs(widened(y)), posinf=0)
    return np.asarray(np.maximum(more, 0)) if (more > tolerance.atol / 100).any() else None
