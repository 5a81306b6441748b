"""Gather, GatherElements and GatherND."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.movement import filled, moves, resized
from opverdict.generated.numbers import Array
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.sites import Shape, Site, ints


@oracle("Gather")
def gather(call: Call) -> Answer:
    table = call.typed[0]  # np.take would copy one that lies unaligned in a model's file
    earlier = [slice(None)] * range(table.ndim)[call.attribute("axis")]
    return Answer([table[(*earlier, call.input(1), ...)].copy()])


@oracle("GatherElements")
def gather_elements(call: Call) -> Answer:
    return Answer([call.typed[0][element_places(call.input(1), call.attribute("axis"))]])


def element_places(indices: Array, axis: int) -> tuple[Array, ...]:
    """Each entry's own coordinates, with its value in place of the one on `axis`."""
    places: list[Any] = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


@oracle("GatherND")
def gather_nd(call: Call) -> Answer:
    x, indices = call.typed
    batches = np.indices(indices.shape[:-1])[: call.attribute("batch_dims", 0)]
    return Answer([x[(*batches, *np.moveaxis(indices, -1, 0))]])


def _indices(site: Site, shape: Shape, size: int, is_negative: bool, dtype: str = "int64") -> Array:
    """The first is the furthest that is allowed."""
    indices = site.uniform(shape, -size if is_negative else 0, size - 1, dtype)
    indices.flat[:1] = -size if is_negative else size - 1
    return indices


@moves("Gather")
def slices(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        indices=[(5,), (), (2, 3), (1,), (0,)],
        axis=[None, 1, -1],
        index=["int64", "int32"],
        negative=[False, True] if site.version >= 11 else [False],
        constant=[False, True],
    ):
        x, axis = filled(site, (3, 4, 5)), chosen["axis"]
        indices = _indices(site, chosen["indices"], x.shape[axis or 0], chosen["negative"], chosen["index"])
        yield Trial(
            label(**chosen), [x, indices], {"axis": axis}, constants=[1] if chosen["constant"] else []
        )
    yield Trial("axis=-2", [filled(site, (3, 4, 4)), ints([3, 0, 1, 1])], {"axis": -2})
    yield Trial("scalar_result", [filled(site, (4,)), ints(2)])
    yield Trial("empty_slices", [filled(site, (3, 0)), ints([2, 0])])
    yield Trial("long_vector", [filled(site, (300,)), _indices(site, (33,), 300, False)])


@moves("GatherElements")
def elements(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        count=[3, 1, 9, 0],
        axis=[None, 1, -1],
        smaller=[False, True],
        index=["int64", "int32"],
        negative=[False, True],
    ):
        x, axis = filled(site, (3, 4, 5)), chosen["axis"] or 0
        shape = resized((2, 2, 3) if chosen["smaller"] else x.shape, axis, chosen["count"])
        indices = _indices(site, shape, x.shape[axis], chosen["negative"], chosen["index"])
        yield Trial(label(**chosen), [x, indices], {"axis": chosen["axis"]})
    yield Trial("vector", [filled(site, (7,)), _indices(site, (17,), 7, True)])
    yield Trial(
        "rank_5", [filled(site, (2, 3, 2, 3, 2)), _indices(site, (2, 1, 3, 2, 1), 2, True)], {"axis": 2}
    )


@moves("GatherND")
def tuples(site: Site) -> Iterator[Trial]:
    counts: list[Any] = [(4,), (), (2, 3), (0,)]
    for chosen in pairwise(
        tuples=counts,
        unindexed=[1, 0],
        batch_dims=[None, 1, 2] if site.has_attribute("batch_dims") else [None],
        negative=[False, True],
        index=site.input_types(1)[::-1],
    ):
        x, batches = filled(site, (2, 3, 4, 5)), chosen["batch_dims"] or 0
        shape, sizes = x.shape[:batches] + chosen["tuples"], x.shape[batches : x.ndim - chosen["unindexed"]]
        columns = [_indices(site, shape, size, chosen["negative"], chosen["index"]) for size in sizes]
        yield Trial(label(**chosen), [x, np.stack(columns, -1)], {"batch_dims": chosen["batch_dims"]})
    yield Trial("whole_rows", [filled(site, (3, 2, 4)), ints([2, 0, 2]).reshape(3, 1)])
