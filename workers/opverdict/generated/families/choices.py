"""Trials of the element-wise operators of three tensors or more."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.binary_trials import BROADCASTS, VARIADIC
from opverdict.generated.numbers import Array, limits
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site

_TRIPLES: dict[str, list[Shape]] = {
    "growing": [(), (5,), (3, 1), (2, 1, 1)],
    "shrinking": [(2, 3, 5), (3, 1), ()],
    "largest_in_the_middle": [(1,), (3, 17), (17,)],
    "empty_last": [(3,), (1, 1), (0, 1)],
}


@values(*VARIADIC)
def operand_counts(site: Site) -> Iterator[Trial]:
    for count in (1, 3, 9):
        yield Trial(label(inputs=count), [site.uniform((2, 9), -50, 50) for _ in range(count)])
    if site.version >= 8 and site.dtype in ("float32", "float16", "int64"):
        for name, shapes in _TRIPLES.items():
            yield Trial(name, [site.uniform(shape, -50, 50) for shape in shapes])


def _edges(site: Site) -> Array:
    edges = site.extremes() if site.is_integer else [*site.finite_edges(), math.inf, -math.inf, math.nan]
    return np.resize(site.of(edges), 19)


@forms("Where")
def where_broadcasts(site: Site) -> Iterator[Trial]:
    shapes: dict[str, list[Shape]] = {name: [a, a, b] for name, (a, b) in BROADCASTS.items()}
    shapes |= {f"condition,{name}": [b, a, a] for name, (a, b) in BROADCASTS.items() if a != b}
    shapes |= {"scalar_choices": [(2, 17), (), ()], "each_its_axis": [(3, 1, 1), (4, 1), (5,)]}
    shapes |= {"scalar_first_choice": [(17,), (), (17,)]}
    for name, (condition, x, y) in shapes.items():
        yield Trial(name, [site.uniform(condition, dtype="bool"), site.uniform(x), site.uniform(y)])
    for truth in (True, False):
        inputs = [np.full((1, 1), truth), site.uniform((5,)), site.uniform((3, 1))]
        yield Trial(label(constant=str(truth)), inputs, constants=[0])


@values("Where")
def where_edges(site: Site) -> Iterator[Trial]:
    """Choosing by multiplying or adding would let the value that is not chosen through."""
    if site.dtype in ("bool", "string") or not (site.is_float or site.is_integer):
        return
    condition, edges = np.array([[True], [False]]).repeat(19, axis=1), _edges(site)
    yield Trial("edges", [condition, edges, edges[::-1].copy()])
    yield Trial("edges,scalar_first", [condition, site.of(-math.inf if site.is_float else 1), edges])
    yield Trial("edges,scalar_second", [condition, edges, site.of(0)])


def _clip(site: Site, name: str, x: Array, low: Any, high: Any, is_constant: bool = True) -> Trial:
    if site.has_attribute("min"):
        bounds = {"min": low, "max": high}
        return Trial(name, [x], {key: float(bound) for key, bound in bounds.items() if bound is not None})
    inputs = [x, *(None if bound is None else site.of(bound) for bound in (low, high))]
    return Trial(name, inputs, constants=[1, 2] if is_constant else [])


@forms("Clip")
def clip_bounds(site: Site) -> Iterator[Trial]:
    lows = [-2 if site.is_signed else 2, None, 0]
    for chosen in pairwise(min=lows, max=[6, None], shape=[(3, 13), (), (0, 2), (515,)], fed=[False, True]):
        x = site.uniform(chosen["shape"], -9, 9)
        yield _clip(site, label(**chosen), x, chosen["min"], chosen["max"], not chosen["fed"])


@values("Clip")
def clip_edges(site: Site) -> Iterator[Trial]:
    x, (lowest, highest) = site.uniform((19,), -9, 9), limits(site.dtype)
    yield _clip(site, "equal_bounds", x, 3, 3)
    yield _clip(site, "crossed_bounds", x, 5, 2)
    yield _clip(site, "crossed_bounds,fed", x, 5, 2, is_constant=False)
    if site.is_integer:
        yield _clip(site, "extremes", _edges(site), lowest + 1, highest - 1)
        yield _clip(site, "extremes,small_bounds", _edges(site), 1, 100)
        yield _clip(site, "extremes,no_max", _edges(site), 1, None)
        yield _clip(site, "extremes,no_min", _edges(site), None, 1)
        return
    finite, infinite = np.resize(site.of(site.finite_edges()), 19), site.of([math.inf, -math.inf, 1] * 7)
    yield _clip(site, "limits,no_max", finite, 0, None)
    yield _clip(site, "limits,no_min", finite, None, 0)
    yield _clip(site, "infinities", infinite, -2, 6)
    yield _clip(site, "infinities,no_max", infinite, 0, None)
    yield _clip(site, "infinite_bounds", infinite, -math.inf, math.inf)
    yield _clip(site, "nan", site.of([math.nan, -9, 9] * 7), -2, 6)
