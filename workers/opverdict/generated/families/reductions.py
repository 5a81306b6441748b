"""Reduce*."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.generated.accuracy import accumulated
from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Array, exact
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site, ints


@oracle("ReduceSum")
def reduce_sum(call: Call) -> Answer:
    x = exact(call.input(0))
    how: dict[str, Any] = {"axis": _axes(call, x.ndim), "keepdims": bool(call.attribute("keepdims"))}
    total = np.asarray(np.sum(x, **how), dtype=x.dtype)
    return Answer([total], accumulated(np.sum(np.abs(x), **how), x.size // max(1, total.size)))


def _axes(call: Call, rank: int) -> tuple[int, ...]:
    given = call.attribute("axes", call.input(1, ()))
    if len(given) or call.attribute("noop_with_empty_axes"):
        return tuple(int(axis) % rank for axis in given)
    return tuple(range(rank))


def _trial(site: Site, name: str, x: Array, axes: Sequence[int] | None, **attributes: Any) -> Trial:
    if site.has_attribute("axes"):
        return Trial(name, [x], {**attributes, "axes": axes})
    return Trial(name, [x, None if axes is None else ints(axes)], attributes, constants=[1])


@forms("ReduceSum")
def axes(site: Site) -> Iterator[Trial]:
    choices = [[1], None, [0, 2], *([[-1]] if site.version >= 11 else [])]
    for chosen in pairwise(axes=choices, keepdims=[None, 0], shape=[(2, 3, 4), (3, 1, 17)]):
        x = site.uniform(chosen["shape"])
        yield _trial(site, label(**chosen), x, chosen["axes"], keepdims=chosen["keepdims"])


@values("ReduceSum")
def large_integers(site: Site) -> Iterator[Trial]:
    if site.is_integer:
        yield _trial(site, "extremes", site.of([[value, 0] for value in site.extremes()]), [1])
