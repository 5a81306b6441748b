"""Matrices whose rows hold one kind of awkward value, for operators that work along an axis."""

from collections.abc import Iterator

import numpy as np

from opverdict.generated.numbers import Array, limits
from opverdict.generated.sites import Site

WIDTH = 19  # whole vectors and a tail


def planted(site: Site, *specials: float, low: float = 0.5, high: float = 2) -> Array:
    """The specials come first in one row, inside the next and last in the third. The fourth has none."""
    rows = site.uniform((4, WIDTH), low, high)
    for row, start in enumerate((0, 5, WIDTH - len(specials))):
        rows[row, start : start + len(specials)] = site.of(specials)
    return rows


def non_finite_rows(site: Site) -> Iterator[tuple[str, Array]]:
    if site.is_float:
        yield "nan", planted(site, np.nan)
        yield "infinity", planted(site, np.inf)
        yield "minus_infinity", planted(site, -np.inf)
        yield "only_minus_infinity", site.of(np.full((2, WIDTH), -np.inf))


def ordered_rows(site: Site) -> Iterator[tuple[str, Array]]:
    """For what compares: rows that a wrong start, or a pass through another type, would confuse."""
    if site.dtype == "bool":
        yield "uniform_rows", site.of([[False] * WIDTH, [True] * WIDTH])
        return
    lowest, highest = limits(site.dtype)
    yield "only_limits", site.of([[lowest] * 3, [highest] * 3])
    if site.is_signed:
        yield "negative", site.uniform((3, WIDTH), -100, -1)
    if site.is_integer:
        neighbours = [[value - 1, value, value - 1] for value in site.extremes() if value > lowest]
        yield "neighbours", site.of([*neighbours, *([high, low, high] for low, high, _ in neighbours)])
        yield "extremes", site.of([site.extremes(), site.extremes()[::-1]])
    else:
        one, two = site.of(1.0), site.of(2.0)
        after = np.nextafter(one, two)
        yield "neighbours", np.array([[one, after, one], [after, one, after]])
        yield "only_infinity", site.of(np.full((2, WIDTH), np.inf))
        yield from non_finite_rows(site)


def valid_axes(site: Site, *axes: int | None) -> list[int | None]:
    """Without the negative ones before version 11, which introduced them."""
    return [axis for axis in axes if axis is None or axis >= 0 or site.version >= 11]
