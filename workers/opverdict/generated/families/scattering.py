"""Scatter, ScatterElements, ScatterND and TensorScatter."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.accuracy import ROUNDED, accumulated
from opverdict.generated.disputes import each_of
from opverdict.generated.drafts import Trial
from opverdict.generated.families.gathering import element_places
from opverdict.generated.families.movement import filled, has_edges, moves, resized
from opverdict.generated.families.reductions import NAN_ORDER
from opverdict.generated.numbers import Array, Undefined, exact, kind_of
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, ints

_REDUCTIONS_SINCE = {"add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}
_COMBINERS = {"add": np.add, "mean": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@oracle("Scatter", "ScatterElements")
def scatter_elements(call: Call) -> Answer:
    return _scattered(call, _numbered(call.typed[0])[element_places(call.input(1), call.attribute("axis"))])


@oracle("ScatterND")
def scatter_nd(call: Call) -> Answer:
    targets = _numbered(call.typed[0])[tuple(np.moveaxis(call.input(1), -1, 0))]
    return _scattered(call, np.broadcast_to(targets, call.typed[2].shape))


def _numbered(x: Array) -> Array:
    return np.arange(x.size).reshape(x.shape)


def _scattered(call: Call, targets: Array) -> Answer:
    """`targets` has each update's place in the flattened data."""
    x, updates, targets = call.typed[0], call.typed[2].ravel(), targets.ravel()
    reduction, terms = call.attribute("reduction", "none"), np.bincount(targets, minlength=x.size) + 1
    most = int(terms.max(initial=1))
    if reduction == "none":
        if most > 2:
            raise Undefined("two updates have one target")
        y = x.flatten()
        y[targets] = updates
        return Answer([y.reshape(x.shape)])
    if kind_of(call.dtype) not in ("int", "float"):
        raise Undefined("reductions are defined for real numbers")
    y, updates = exact(x).flatten(), exact(updates)
    magnitude = np.abs(y)
    np.add.at(magnitude, targets, np.abs(updates))
    _COMBINERS[reduction].at(y, targets, updates)
    if reduction in ("max", "min"):
        of_numbers = exact(x).flatten()
        (np.fmax if reduction == "max" else np.fmin).at(of_numbers, targets, updates)
        y = y.reshape(x.shape)
        return Answer([y], disputed=each_of(NAN_ORDER, y, y != y, of_numbers.reshape(x.shape)))
    if reduction == "mean":
        y, magnitude = y // exact(terms) if y.dtype == object else y / terms, magnitude / terms
    return Answer(
        [y.reshape(x.shape)], ROUNDED * most if reduction == "mul" else accumulated(magnitude, most)
    )


@oracle("TensorScatter")
def tensor_scatter(call: Call) -> Answer:
    cache, axis = call.typed[0].copy(), call.attribute("axis")
    rows, updates = np.moveaxis(cache, axis, 1), np.moveaxis(call.typed[1], axis, 1)
    for batch, start in enumerate(call.input(2, [0] * len(cache))):
        places = start + np.arange(updates.shape[1])
        rows[batch, places % rows.shape[1] if call.attribute("mode") == "circular" else places] = updates[
            batch
        ]
    return Answer([cache])


@moves("Scatter", "ScatterElements", data=(0, 2))
def elements(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        count=[2, 3, 0],
        axis=[None, 1, -1],
        smaller=[False, True],
        index=["int64", "int32"],
        negative=[False, True] if site.version >= 11 else [False],
    ):
        x, axis = filled(site, (3, 4, 5)), chosen["axis"] or 0
        shape, size = (2, 2, 3) if chosen["smaller"] else x.shape, x.shape[axis]
        shuffled = site.random.uniform(size=resized(shape, axis, size)).argsort(axis)
        indices = np.take(shuffled, ints(range(chosen["count"])), axis) - size * chosen["negative"]
        inputs = [x, indices.astype(chosen["index"]), filled(site, indices.shape)]
        yield Trial(label(**chosen), inputs, {"axis": chosen["axis"]})
    yield Trial("vector", [filled(site, (33,)), ints(site.random.permutation(33)[:17]), filled(site, (17,))])


@moves("ScatterND", data=(0, 2))
def tuples(site: Site) -> Iterator[Trial]:
    counts: list[Shape] = [(3,), (), (2, 2), (0,)]
    for chosen in pairwise(
        tuples=counts, width=[1, 2, 3], negative=[False, True], index=site.input_types(1)[::-1]
    ):
        x, count, width = filled(site, (4, 3, 6)), chosen["tuples"], chosen["width"]
        places = site.random.permutation(math.prod(x.shape[:width]))[: math.prod(count)]
        indices = np.stack(np.unravel_index(places, x.shape[:width]), -1).reshape(*count, width)
        indices = (indices - ints(x.shape[:width]) * chosen["negative"]).astype(chosen["index"])
        yield Trial(label(**chosen), [x, indices, filled(site, count + x.shape[width:])])


def _reductions(site: Site) -> list[str]:
    return [name for name, since in _REDUCTIONS_SINCE.items() if site.version >= since and has_edges(site)]


def _reduced(site: Site, name: str, reduction: str, x: Array, rows: Any, updates: Array) -> Trial:
    """Row `rows[i]` of a matrix is combined with row i of the updates."""
    indices = ints(rows).reshape(-1, 1)
    if site.operator == "ScatterElements":
        indices = indices.repeat(x.shape[1], 1)
    return Trial(label(name, reduction=reduction), [x, indices, updates], {"reduction": reduction})


@forms("ScatterElements", "ScatterND")
def collisions(site: Site) -> Iterator[Trial]:
    for reduction in _reductions(site):
        x, updates = site.uniform((4, 17), -3, 3), site.uniform((5, 17), -3, 3)
        yield _reduced(site, "repeated", reduction, x, [2, 0, 2, 3, 2], updates)
    if "add" in _reductions(site) and site.dtype == "float32":
        # Enough for a kernel to share the updates among threads.
        ones = site.of(np.ones((4096, 1)))
        crowded = _reduced(site, "crowded", "add", site.of([[0], [0]]), np.arange(4096) % 2, ones)
        yield replace(crowded, is_for_threads=True)


@values("ScatterElements", "ScatterND")
def reduced_extremes(site: Site) -> Iterator[Trial]:
    for reduction in _reductions(site):
        if reduction == "mean":
            continue
        marks = site.of([[math.inf, -math.inf, -2, 3] if site.is_float else site.extremes()])
        neutral = {"add": 0, "mul": 1}.get(reduction)
        x = marks[:, ::-1] if neutral is None else np.full_like(marks, neutral)
        yield _reduced(site, "extremes", reduction, x, [0], marks)


@moves("TensorScatter", data=(0, 1))
def caches(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        length=[2, 1, 4], axis=[None, 1, -1], mode=[None, "circular"], indices=[True, False]
    ):
        cache, axis = filled(site, (2, 4, 5, 6)), chosen["axis"] or -2
        size, length = cache.shape[axis], chosen["length"]
        starts = [size - 1, 2 * size + 1] if chosen["mode"] else [size - length, 0]
        update = filled(site, resized(cache.shape, axis, length))
        inputs = [cache, update, ints(starts) if chosen["indices"] else None]
        yield Trial(label(**chosen), inputs, {"axis": chosen["axis"], "mode": chosen["mode"]})
