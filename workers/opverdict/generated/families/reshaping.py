"""Operators that keep the elements in their order, or read only the shape."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.generated.disputes import one_of
from opverdict.generated.drafts import Trial
from opverdict.generated.families.movement import NEGATIVE_AXES_SINCE, filled, listed, moves
from opverdict.generated.numbers import Undefined
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.sites import Shape, Site, ints


@oracle("Identity")
def identity(call: Call) -> Answer:
    return Answer([call.typed[0]])


@oracle("Reshape")
def reshape(call: Call) -> Answer:
    x, sizes = call.typed[0], call.input(1).tolist()
    if not call.attribute("allowzero"):
        sizes = [size or x.shape[at] for at, size in enumerate(sizes)]
    if -1 in sizes and 0 in sizes:
        raise Undefined("any size would fit")
    return Answer([x.reshape(sizes)])


@oracle("Flatten")
def flatten(call: Call) -> Answer:
    x, axis = call.typed[0], call.attribute("axis")
    return Answer([x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))])


@oracle("Squeeze")
def squeeze(call: Call) -> Answer:
    axes = listed(call, "axes", 1)
    reason = "an empty list of axes may mean none or all"
    doubt = one_of(reason, lambda: [np.squeeze(call.typed[0])]) if axes == [] else None
    return Answer([np.squeeze(call.typed[0], None if axes is None else tuple(axes))], disputed=doubt)


@oracle("Unsqueeze")
def unsqueeze(call: Call) -> Answer:
    return Answer([np.expand_dims(call.typed[0], tuple(listed(call, "axes", 1)))])


@oracle("Shape")
def shape_of(call: Call) -> Answer:
    return Answer([ints(call.typed[0].shape[call.attribute("start") : call.attribute("end")])])


@oracle("Size")
def size_of(call: Call) -> Answer:
    return Answer([ints(call.typed[0].size)])


def _any_shape(site: Site) -> Iterator[Trial]:
    yield Trial("plain", [filled(site, (2, 3, 4))])
    for shape in [(), (0,), (2, 0, 3), (17,), (1, 2, 1, 3, 1, 2, 2)]:
        yield Trial(label(shape=shape), [filled(site, shape)])


@moves("Identity")
def copies(site: Site) -> Iterator[Trial]:
    yield from _any_shape(site)
    if site.version >= 14 and site.dtype not in ("bfloat16", "int4"):
        yield Trial("sequence", [[filled(site, (2, 3)), filled(site, (1, 0))]])


@moves("Shape", "Size", data=())
def measures(site: Site) -> Iterator[Trial]:
    yield from _any_shape(site)
    if site.has_attribute("start"):
        for chosen in pairwise(start=[None, 1, -1, -9, 9], end=[None, 0, -1, 9]):
            yield Trial(label("part", **chosen), [filled(site, (2, 3, 4))], chosen)


@moves("Reshape")
def new_shapes(site: Site) -> Iterator[Trial]:
    def trial(old: Shape, new: Shape, **attributes: Any) -> Trial:
        name = label(shape=old, to=new, **attributes)
        return Trial(name, [filled(site, old), ints(new)], attributes, constants=[1])

    for new in [(4, 6), (-1,), (0, -1), (-1, 0, 2), (2, 0, 1, 4), (2, 3, 4), (1, 2, 1, -1, 2, 2)]:
        yield trial((2, 3, 4), new)
    for old, new in [((1, 1), ()), ((), (1, 1)), ((), (-1,)), ((0, 6), (0, 2, 3)), ((2, 0), (-1, 3))]:
        yield trial(old, new)
    if site.has_attribute("allowzero"):
        for old, new in [((0, 3, 4), (3, 4, 0)), ((2, 0), (0, 0, 5)), ((2, 6), (3, -1)), ((0, 6), (-1, 2))]:
            yield trial(old, new, allowzero=1)


@moves("Flatten")
def cuts(site: Site) -> Iterator[Trial]:
    yield Trial("plain", [filled(site, (2, 3, 4))])
    negative = [-1, -3] if site.version >= 11 else []
    for chosen in pairwise(axis=[0, 2, 3, *negative], shape=[(2, 3, 4), (2, 0, 3)]):
        yield Trial(label(**chosen), [filled(site, chosen["shape"])], {"axis": chosen["axis"]})
    yield Trial("scalar", [filled(site, ())], {"axis": 0})
    yield Trial("vector", [filled(site, (5,))])


def _with_axes(site: Site, shape: Shape, *choices: Sequence[int] | None) -> Iterator[Trial]:
    for axes in choices:
        name, x = label(shape=shape, axes=axes), filled(site, shape)
        if not site.has_attribute("axes"):
            yield Trial(name, [x, None if axes is None else ints(axes)], constants=[1])
        elif axes is None or site.version >= NEGATIVE_AXES_SINCE or (axes and min(axes) == axes[0] >= 0):
            yield Trial(name, [x], {"axes": axes})


@moves("Squeeze")
def removed_axes(site: Site) -> Iterator[Trial]:
    yield from _with_axes(site, (1, 4, 1, 5, 1), [0], None, [-1], [0, 4], [4, 0], [2, -5, -1])
    for shape in [(1, 1), (), (2, 3), (1, 0, 1)]:
        yield from _with_axes(site, shape, None)
    yield from _with_axes(site, (1,), [0])
    yield from _with_axes(site, (0, 1), [1])
    if not site.has_attribute("axes"):
        yield from _with_axes(site, (1, 3), [])


@moves("Unsqueeze")
def added_axes(site: Site) -> Iterator[Trial]:
    yield from _with_axes(site, (4, 5), [1], [2], [-1], [-3], [0, 3], [3, 0], [-1, -2], [4, -5, 2])
    yield from _with_axes(site, (), [0], [-1, 0])
    yield from _with_axes(site, (0, 2), [1])
