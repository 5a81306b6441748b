"""Lays out charts, which `templates/web/macros/charts.html` draws as SVG and `charts.css` colours.

Places are percentages of the plot, so a chart fills any width while its text and marks keep their size.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

_MOST_STEPS = 5  # between the ticks of a value axis
_MOST_LABELS = 4  # beneath a line chart: as many commits as a phone has room for
_REACHES = (1.25, 1.5, 2, 4, 10, 100, 1000)  # how far a ratio axis may go, either way
_HALFWAY = {1.25: 1.1, 1.5: 1.2, 2: 1.5, 4: 2, 10: 3, 100: 10, 1000: 30}
_MARGIN = 3  # percent at each end of a ratio axis, so that a mark there is whole
_SHARE_REACHES = (2, 4, 6)  # powers of ten that an axis of errors may span on each side of what is allowed
_SHARE_MARGIN = 14  # percent at each end of it, for what a log scale cannot hold
_ERROR_FLOORS = (-8, -10, -12)  # powers of ten at which an axis of relative errors may start
_ERROR_MARGIN = 10  # percent at each end of it, likewise


class Tick(NamedTuple):
    at: float
    label: str


class ChartPoint(NamedTuple):
    value: float
    low: float  # the ends of its whisker
    high: float
    label: str  # on the axis
    title: str
    href: str
    classes: str = ""  # of CSS


class ChartBand(NamedTuple):
    """Behind the points from `start` up to `stop`."""

    start: int
    stop: int
    low: float
    middle: float
    high: float
    title: str


class Break(NamedTuple):
    """A line just before a point."""

    before: int
    label: str
    title: str
    classes: str = ""


@dataclass(frozen=True)
class LineChart:
    """Evenly spaced points, on an axis from zero so that noise looks as small as it is."""

    title: str
    unit: str
    points: Sequence[ChartPoint]
    bands: Sequence[ChartBand] = ()
    breaks: Sequence[Break] = ()

    @property
    def slot(self) -> float:
        """The width that each point has."""
        return 100 / len(self.points)

    def x(self, index: float) -> float:
        return round((index + 0.5) * self.slot, 3)

    def y(self, value: float) -> float:
        return round(100 - 100 * min(max(value / self._levels[-1], 0), 1), 3)

    @property
    def y_ticks(self) -> list[Tick]:
        return [Tick(self.y(level), f"{level:,g} {self.unit}".strip()) for level in self._levels]

    @property
    def x_ticks(self) -> list[Tick]:
        count = min(len(self.points), _MOST_LABELS)
        chosen = (int((part + 0.5) * len(self.points) / count) for part in range(count))
        return [Tick(self.x(index), self.points[index].label) for index in chosen]

    @property
    def lines(self) -> list[tuple[float, float, float, float]]:
        places = [(self.x(index), self.y(point.value)) for index, point in enumerate(self.points)]
        return [(*start, *end) for start, end in pairwise(places)]

    @cached_property
    def _levels(self) -> list[float]:
        # One wild whisker is cut off, rather than flattening everything else.
        highest = max(point.value for point in self.points)
        reach = max([*(point.high for point in self.points), *(band.high for band in self.bands)])
        return round_levels(max(1.08 * highest, min(reach, 1.5 * highest)))


def round_levels(top: float) -> list[float]:
    """From zero to `top` or just past it, in steps of 1, 2 or 5 times a power of ten."""
    top = max(top, 1e-9)
    power = 10.0 ** math.floor(math.log10(top / _MOST_STEPS))
    step = next(each * power for each in (1, 2, 5, 10, 20) if each * power * _MOST_STEPS >= top)
    return [index * step for index in range(math.ceil(top / step) + 1)]


@dataclass(frozen=True)
class RatioAxis:
    """Logarithmic, with 1 in the middle: twice as long and half as long lie equally far from it."""

    reach: float

    @classmethod
    def holding(cls, ratios: Iterable[float]) -> "RatioAxis":
        furthest = max((max(ratio, 1 / ratio) for ratio in ratios), default=1)
        return cls(next((reach for reach in _REACHES if reach >= furthest), _REACHES[-1]))

    def x(self, ratio: float) -> float:
        """What lies beyond the axis stops at its end."""
        within = min(max(ratio, 1 / self.reach), self.reach)
        return round(50 + (50 - _MARGIN) * math.log(within, self.reach), 3)

    @property
    def ticks(self) -> list[Tick]:
        half = _HALFWAY[self.reach]
        ratios = (1 / self.reach, 1 / half, 1, half, self.reach)
        return [Tick(self.x(r), f"{r:g}×" if r >= 1 else f"{r:.2g}×") for r in ratios]


class ShareMark(NamedTuple):
    at: float
    kind: str
    size: int  # how many it stands for


@dataclass(frozen=True)
class ShareAxis:
    """Errors as shares of what is allowed, on a log scale with 1 in the middle.

    Exact answers stand apart on the left, and those with no distance (None) on the right.
    """

    reach: int  # in powers of ten

    @classmethod
    def holding(cls, shares: Iterable[float | None]) -> "ShareAxis":
        furthest = max((abs(math.log10(share)) for share in shares if share and share > 0), default=0)
        return cls(next((reach for reach in _SHARE_REACHES if reach >= furthest), _SHARE_REACHES[-1]))

    def x(self, share: float | None) -> float:
        """What lies beyond the axis stops at its end."""
        if share is None or share <= 0:
            return 100 - _MARGIN if share is None else _MARGIN
        power = min(max(math.log10(share), -self.reach), self.reach)
        return round(50 + (50 - _SHARE_MARGIN) * power / self.reach, 3)

    @property
    def ticks(self) -> list[Tick]:
        powers = range(-self.reach, self.reach + 1, self.reach // 2)
        labels = [f"{10.0**power:g}×" if abs(power) < 4 else f"1e{power}×" for power in powers]
        labels[2] = "allowed"
        inner = [Tick(self.x(10.0**power), label) for power, label in zip(powers, labels, strict=True)]
        return [Tick(self.x(0), "exact"), *inner, Tick(self.x(None), "∞")]

    def marks(self, points: Iterable[tuple[float | None, str]]) -> list[ShareMark]:
        """Of shares with their kinds. Close ones are drawn as one, and never across the line."""
        places = ((self.x(share), kind) for share, kind in points)
        counts = Counter((math.ceil(at) if at > 50 else math.floor(at), kind) for at, kind in places)
        return [ShareMark(at, kind, size) for (at, kind), size in sorted(counts.items())]


class ErrorMark(NamedTuple):
    node: int
    error: float | None  # None where it has no size
    title: str


@dataclass(frozen=True)
class ErrorChart:
    """Relative errors at some of a graph's nodes, on a log scale.

    Exact values lie on a row of their own beneath it, and errors without a size on one above.
    """

    title: str
    nodes: int
    series: Mapping[str, Sequence[ErrorMark]]  # by class of CSS
    threshold: float
    marked: int | None = None  # a node

    def x(self, node: int) -> float:
        return round(100 * (node + 0.5) / self.nodes, 3)

    def y(self, error: float | None) -> float:
        """What lies beyond the axis stops at its end."""
        if error is None or error <= 0:
            return 0 if error is None else 100
        height = min(max(1 - math.log10(error) / self._lowest, 0), 1)
        return round(100 - _ERROR_MARGIN - (100 - 2 * _ERROR_MARGIN) * height, 3)

    @property
    def y_ticks(self) -> list[Tick]:
        powers = range(0, self._lowest - 1, -2)
        inner = [Tick(self.y(10.0**power), f"1e{power}" if power else "1") for power in powers]
        return [Tick(self.y(None), "∞"), *inner, Tick(self.y(0), "0")]

    @property
    def x_ticks(self) -> list[Tick]:
        nodes = sorted({int(level) for level in round_levels(self.nodes) if level < self.nodes})
        return [Tick(self.x(node), f"{node:,}") for node in nodes]

    def lines(self, name: str) -> list[tuple[float, float, float, float]]:
        places = [(self.x(mark.node), self.y(mark.error)) for mark in self.series[name]]
        return [(*start, *end) for start, end in pairwise(places)]

    @cached_property
    def _lowest(self) -> int:
        """The power of ten at which the axis starts."""
        least = min((mark.error for marks in self.series.values() for mark in marks if mark.error), default=1)
        return next((power for power in _ERROR_FLOORS if 10.0**power <= least), _ERROR_FLOORS[-1])
