"""What the whole model's outputs are held to."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from opverdict.core.case import Reading, Tolerance
from opverdict.core.values import Tensor, from_numpy
from opverdict.cutting.allowances import arrays_of, size_of
from opverdict.cutting.spread import Doubt
from opverdict.generated.numbers import Array, dtype_of, kind_of, rounded, widened

_MOST_APART = 8  # in size, for outputs to share one absolute tolerance


def sizes_of(outputs: Mapping[str, Any], floors: Mapping[str, float], share: float) -> dict[str, float]:
    """A share of its size is what an output may be off by, so a small one counts as large as its floor."""
    return {name: _size(y) + floors.get(name, 0) / share for name, y in outputs.items()}


def tolerance_of(sizes: Mapping[str, float], share: float) -> Tolerance:
    """A case has one tolerance, and that of boxes in pixels would pass any score."""
    found = list(filter(None, sizes.values())) or [0.0]
    return Tolerance(share, float(f"{share * min(max(found), _MOST_APART * min(found)):.3g}"))


def reading_of(
    outputs: Mapping[str, Any], doubts: Mapping[str, Doubt], sizes: Mapping[str, float], share: float
) -> Reading | None:
    """What is allowed beyond the tolerance: answers near a tie, and the rounding of the larger outputs."""
    bounds: dict[int, tuple[Tensor, Tensor]] = {}
    labels: dict[str, list[Array]] = {}
    allowed = tolerance_of(sizes, share).atol
    for at, (name, y) in enumerate(outputs.items()):
        doubt, ends = doubts.get(name), None
        if doubt and doubt.is_label:
            labels[name] = [*doubt.choices, *doubt.samples]
        elif doubt:
            ends = doubt.bounds(y)
        if isinstance(y, np.ndarray) and (more := share * sizes[name] - allowed) > allowed / 100:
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


def _size(value: Any) -> float:
    floats = (each for each in arrays_of({"": value}) if kind_of(dtype_of(each)) == "float")
    return max(map(size_of, floats), default=0.0)
