"""Compress, NonZero, Unique and Trilu, which choose elements."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.movement import (
    filled,
    has_edges,
    last_axis,
    moves,
    with_zero,
    zero_like,
)
from opverdict.generated.numbers import Array, Undefined, kind_of
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import values
from opverdict.generated.sites import Shape, Site, ints


@oracle("Compress")
def compress(call: Call) -> Answer:
    return Answer([np.take(call.typed[0], np.flatnonzero(call.input(1)), call.attribute("axis"))])


@oracle("NonZero")
def non_zero(call: Call) -> Answer:
    x = call.input(0)
    return with_zero(x, lambda zero: np.argwhere(x != zero).T)


@oracle("Unique")
def unique(call: Call) -> Answer:
    x, axis = call.input(0), call.attribute("axis")
    keys = [
        tuple(item.ravel().tolist())
        for item in (x.reshape(-1, 1) if axis is None else np.moveaxis(x, axis, 0))
    ]
    if (x != x).any() or (call.attribute("sorted") and kind_of(call.dtype) == "complex"):
        raise Undefined("NaN and complex numbers have no order")
    found = sorted({*keys}) if call.attribute("sorted") else list(dict.fromkeys(keys))
    firsts = ints(map(keys.index, found))
    inverse, counts = ints(map(found.index, keys)), ints(map(keys.count, found))
    return Answer([np.take(call.typed[0], firsts, axis), firsts, inverse, counts])


@oracle("Trilu")
def trilu(call: Call) -> Answer:
    x, k = call.typed[0], int(np.ravel(call.input(1, 0))[0])
    rows, columns = np.indices(x.shape[-2:])
    is_cleared = columns - rows < k if call.attribute("upper") else columns - rows > k

    def cleared(zero: Array) -> Array:
        y: Array = x.copy()
        y[..., is_cleared] = zero
        return y

    return with_zero(x, cleared)


@moves("Compress")
def conditions(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(kept=["some", "none", "all", "short"], axis=[1, None, last_axis(site, 3)]):
        x, axis = filled(site, (2, 4, 5)), chosen["axis"]
        places = np.arange(x.size if axis is None else x.shape[axis])
        kinds = {"some": places % 3 != 1, "none": places < 0, "all": places >= 0, "short": places[:3] != 1}
        yield Trial(label(**chosen), [x, kinds[chosen["kept"]]], {"axis": axis})
    yield Trial("empty_input", [filled(site, (3, 0)), np.array([True, False, True])], {"axis": 0})


def _sparse(site: Site, shape: Shape) -> Array:
    x = filled(site, shape)
    x[site.uniform(shape, dtype="bool")] = zero_like(x)
    return x


@moves("NonZero")
def zeros(site: Site) -> Iterator[Trial]:
    for shape in [(4, 6), (33,), (2, 1, 3, 4), (2, 0)]:
        yield Trial(label(shape=shape), [_sparse(site, shape)])
    if site.dtype == "string":
        return
    yield Trial("all_zero", [site.of(np.zeros((2, 3)))])
    yield Trial("no_zero", [site.of(np.ones((2, 3)))])
    yield Trial("scalar", [site.of(1)])
    yield Trial("scalar_zero", [site.of(0)])


def _repeating(site: Site, shape: Shape, axis: int | None) -> Array:
    """Some slices are equal, and others differ only late."""
    if axis is None:
        return np.take(filled(site, (6,)), site.uniform(shape, 0, 5, "int64"))
    return np.take(site.of(site.uniform(shape, 0, 1, "int64")), [2, 0, 2, 1, 0], axis)


@moves("Unique", data=())
def repetitions(site: Site) -> Iterator[Trial]:
    order = {"sorted": 0} if kind_of(site.dtype) == "complex" else {}
    yield Trial("plain", [_repeating(site, (17,), None)], order, 4)
    wanted = {"all": 4, "values": 1, "counts": [True, False, False, True]}
    for chosen in pairwise(axis=[None, 0, 1, -1], sorted=[None, 0], outputs=list(wanted)):
        name = label("of_3d", **chosen)
        outputs: Any = wanted[chosen.pop("outputs")]
        yield Trial(name, [_repeating(site, (3, 3, 3), chosen["axis"])], chosen, outputs)
    for shape in [(0,), (1,)]:
        yield Trial(label(shape=shape), [filled(site, shape)], outputs=4)


@values("Unique")
def near_neighbours(site: Site) -> Iterator[Trial]:
    if has_edges(site):
        marks = [math.inf, -math.inf, 0, *site.finite_edges()[2:]] if site.is_float else site.extremes()
        yield Trial("extremes", [site.of(marks[::-1] + marks[::2])], outputs=4)


@moves("Trilu")
def diagonals(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(k=[None, 1, -2, 9, -9], upper=[None, 0], shape=[(4, 5), (2, 2, 5, 3)]):
        inputs = [filled(site, chosen["shape"]), None if chosen["k"] is None else ints(chosen["k"])]
        yield Trial(label(**chosen), inputs, {"upper": chosen["upper"]}, constants=[1])
    for at, shape in enumerate([(1, 17), (3, 1, 1), (0, 3), (2, 3, 0)]):
        yield Trial(label("thin", shape=shape), [filled(site, shape)], {"upper": at % 2})
    for upper, k in [(1, 2**32), (0, -(2**32)), (0, 2**63 - 1), (1, -(2**63))]:
        yield Trial(label("far", k=k, upper=upper), [filled(site, (3, 3)), ints(k)], {"upper": upper})
