"""CumSum, CumProd and LogCumSumExp."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opverdict.generated.accuracy import Allowance, accumulated, approximated, largest
from opverdict.generated.drafts import Trial
from opverdict.generated.families.edge_rows import non_finite_rows, planted
from opverdict.generated.families.reduction_trials import factors
from opverdict.generated.families.reductions import multiplied
from opverdict.generated.numbers import Array, exact
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, ints


@oracle("CumSum", "CumProd")
def scan(call: Call) -> Answer:
    axis, is_sum = call.input(1).item(), call.schema.name == "CumSum"
    direction = -1 if call.attribute("reverse") else 1
    x = np.moveaxis(exact(call.input(0)), axis, 0)[::direction]
    if call.attribute("exclusive"):
        x = np.concatenate([np.full_like(x[:1], 0 if is_sum else 1), x[:-1]])
    running = x.cumsum(axis=0) if is_sum else x.cumprod(axis=0)
    allowance = accumulated(np.abs(x).cumsum(axis=0), len(x)) if is_sum else multiplied(len(x))
    return Answer([np.moveaxis(running[::direction], 0, axis)], allowance)


@oracle("LogCumSumExp")
def log_cum_sum_exp(call: Call) -> Answer:
    x, axis = call.input(0), call.attribute("axis")
    y = np.logaddexp.accumulate(x, axis)
    if call.dtype in ("float16", "bfloat16"):  # the spec has these accumulate in float32
        return Answer([y], Allowance(relative_steps=1, absolute_steps=0.1))
    return Answer([y], approximated(1) + accumulated(1 + largest(y), x.shape[axis]))


def _scan(site: Site, name: str, x: Array, axis: int, **attributes: Any) -> Trial:
    if site.has_attribute("axis"):
        return Trial(name, [x], {"axis": axis})
    return Trial(name, [x, ints(axis)], attributes, constants=[1])


def _terms(site: Site, shape: Shape, axis: int) -> Array:
    if site.operator == "CumProd":
        return factors(site, shape, max(1, shape[axis]))
    return site.uniform(shape, -1, 4)


@forms("CumSum", "CumProd")
def directions(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        axis=[1, 0, -1, -3],
        shape=[(2, 3, 4), (1, 17, 1), (5, 1, 9)],
        exclusive=[None, 1],
        reverse=[None, 1],
        index=["int64", "int32"],
        fed=[False, True],
    ):
        inputs = [_terms(site, chosen["shape"], chosen["axis"]), site.of(chosen["axis"], chosen["index"])]
        attributes = {name: chosen[name] for name in ("exclusive", "reverse")}
        yield Trial(label(**chosen), inputs, attributes, constants=[] if chosen["fed"] else [1])


@forms("CumSum", "CumProd", "LogCumSumExp")
def sizes(site: Site) -> Iterator[Trial]:
    for shape, axis in (
        ((3, 5), 1),
        ((129,), 0),
        ((1,), -1),
        ((2, 3, 2, 2, 3), -4),
        ((2, 0), 1),
        ((0, 3), 1),
    ):
        yield _scan(site, label(shape=shape, axis=axis), _terms(site, shape, axis), axis)
    if site.has_attribute("axis"):
        yield Trial("default_axis", [site.uniform((4, 17))])


@values("CumSum", "CumProd", "LogCumSumExp")
def edges(site: Site) -> Iterator[Trial]:
    for name, rows in non_finite_rows(site):
        yield _scan(site, name, rows, 1)
    if site.operator == "LogCumSumExp":
        yield _scan(site, "large", site.uniform((2, 7), 995, 1005), 1)
        yield _scan(site, "far_apart", site.of([[-1000, -999, 0, 1, 1000], [1000, 1, 0, -999, -1000]]), 1)
        yield _scan(site, "both_infinities", planted(site, -np.inf, np.inf, np.inf), 1)
        yield _scan(site, "long", site.uniform((3000,), -1, 1), 0)
        return
    is_sum = site.operator == "CumSum"
    if site.is_integer:
        pairs = [[value - value // 3, value // 3] if is_sum else [1, value] for value in site.extremes()]
        yield _scan(site, "extremes", site.of(pairs), 1)
    if site.is_float or not is_sum:
        # An exclusive scan that undoes the last step of an inclusive one cannot undo these.
        rows = planted(site, np.inf if is_sum else 0, low=0.8, high=2 if site.is_integer else 1.2)
        yield _scan(site, "absorbing,exclusive=1", rows, 1, exclusive=1)
