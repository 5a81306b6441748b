"""Operators that permute, repeat, join and part tensors."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.movement import filled, last_axis, listed, moves, resized
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import values
from opverdict.generated.sites import Shape, Site, ints


@oracle("Transpose")
def transpose(call: Call) -> Answer:
    return Answer([np.transpose(call.typed[0], call.attribute("perm"))])


@oracle("Tile")
def tile(call: Call) -> Answer:
    return Answer([np.tile(call.typed[0], call.input(1).tolist())])


@oracle("Expand")
def expand(call: Call) -> Answer:
    x = call.typed[0]
    return Answer([np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(call.input(1)))).copy()])


@oracle("Concat")
def concat(call: Call) -> Answer:
    return Answer([np.concatenate(call.typed, call.attribute("axis"))])


@oracle("Split")
def split(call: Call) -> Answer:
    x, axis, sizes = call.typed[0], call.attribute("axis"), listed(call, "split", 1)
    if sizes is None:
        length, count = x.shape[axis], call.output_count
        chunk = -(-length // count)
        sizes = [chunk] * (count - 1) + [length - chunk * (count - 1)]
        if length and sizes[-1] <= 0:
            raise Undefined("nothing is left for the last chunk")
    return Answer(parts(x, sizes, axis))


def parts(x: Array, sizes: Sequence[int], axis: int) -> list[Array]:
    return np.split(x, list(itertools.accumulate(sizes))[:-1], axis)


@oracle("DepthToSpace")
def depth_to_space(call: Call) -> Answer:
    x, block = call.typed[0], call.attribute("blocksize")
    batch, depth, height, width = x.shape
    y = np.empty((batch, depth // block**2, height * block, width * block), x.dtype)
    for row, column, channels in _blocks(call, y.shape[1]):
        y[:, :, row::block, column::block] = x[:, channels]
    return Answer([y])


@oracle("SpaceToDepth")
def space_to_depth(call: Call) -> Answer:
    x, block = call.typed[0], call.attribute("blocksize")
    batch, depth, height, width = x.shape
    y = np.empty((batch, depth * block**2, height // block, width // block), x.dtype)
    for row, column, channels in _blocks(call, depth):
        y[:, channels] = x[:, :, row::block, column::block]
    return Answer([y])


def _blocks(call: Call, depth: int) -> Iterator[tuple[int, int, Array]]:
    """Each place in a block, with the channels of the deep tensor that hold it."""
    block, channels = call.attribute("blocksize"), np.arange(depth)
    for at, (row, column) in enumerate(np.ndindex(block, block)):
        is_channel_first = call.attribute("mode") == "CRD"
        yield row, column, channels * block**2 + at if is_channel_first else at * depth + channels


@oracle("ReverseSequence")
def reverse_sequence(call: Call) -> Answer:
    x = np.swapaxes(call.typed[0], 0, call.attribute("batch_axis"))
    y = x.copy()
    for row, length in enumerate(call.input(1)):
        y[row, :length] = x[row, :length][::-1]
    return Answer([np.swapaxes(y, 0, call.attribute("batch_axis"))])


def _permuted(site: Site, shape: Shape, perm: Sequence[int] | None) -> Trial:
    return Trial(label(shape=shape, perm=perm), [filled(site, shape)], {"perm": perm})


@moves("Transpose")
def permutations(site: Site) -> Iterator[Trial]:
    for perm in [(1, 2, 0), None, (0, 1, 2), (0, 2, 1), (1, 0, 2), (2, 0, 1)]:
        yield _permuted(site, (2, 3, 5), perm)
    for order in [(0, 2, 3, 1), (0, 3, 1, 2), (0, 2, 1, 3), (2, 3, 0, 1), (3, 1, 2, 0)]:
        yield _permuted(site, (2, 9, 3, 5), order)
    for shape in [(), (5,), (2, 0, 3), (1, 7, 1), (3, 1, 4), (16, 8)]:
        yield _permuted(site, shape, None)
    yield _permuted(site, (2, 3, 2, 1, 2, 3), (0, 3, 5, 1, 2, 4))
    yield _permuted(site, (2,) * 7, (6, 0, 5, 1, 4, 2, 3))


@values("Transpose")
def tiles_with_tails(site: Site) -> Iterator[Trial]:
    """Kernels differ by the element's width, so every dtype gets this."""
    yield _permuted(site, (17, 19), (1, 0))


@moves("Tile")
def repeats(site: Site) -> Iterator[Trial]:
    def trial(shape: Shape, counts: Shape) -> Trial:
        return Trial(label(shape=shape, repeats=counts), [filled(site, shape), ints(counts)], constants=[1])

    for counts in [(2, 1, 2), (1, 1, 1), (3, 1, 1), (1, 3, 1), (1, 1, 3), (2, 2, 2), (2, 0, 1)]:
        yield trial((2, 3, 4), counts)
    for counts in [(3, 1, 1), (1, 3, 1), (2, 3, 1), (2, 1, 3)]:
        yield trial((1, 1, 5), counts)
    yield trial((3, 1), (1, 17))
    yield trial((0, 2), (2, 2))
    yield trial((), ())


@moves("Expand")
def broadcasts(site: Site) -> Iterator[Trial]:
    pairs: list[tuple[Shape, Shape]] = [((4, 1, 5), (2, 4, 3, 5)), ((2, 3), (2, 3)), ((2, 3), (1, 1))]
    pairs += [((2, 1, 3), (4, 1)), ((3, 1), (1, 17)), ((1, 7), (5, 7)), ((1, 2, 1, 3, 1), (3, 1, 2, 1, 2))]
    pairs += [((), (3, 5)), ((), ()), ((2, 3), ()), ((3,), (1, 1, 3)), ((1,), (33,))]
    pairs += [((1, 3), (0, 3)), ((0, 1), (1, 4)), ((), (0,))]
    for old, new in pairs:
        yield Trial(label(shape=old, to=new), [filled(site, old), ints(new)], constants=[1])


@moves("Concat", data=(0, 1))
def joins(site: Site) -> Iterator[Trial]:
    sizes = [(3, 2), (4,), (1, 1, 1), (0, 2, 0, 1), (0, 0), (17, 1, 8)]
    for chosen in pairwise(sizes=sizes, axis=[1, 0, last_axis(site, 3)]):
        inputs = [filled(site, resized((2, 3, 4), chosen["axis"], size)) for size in chosen["sizes"]]
        yield Trial(label(**chosen), inputs, {"axis": chosen["axis"]})
    yield Trial("many", [filled(site, (1 + at % 2,)) for at in range(35)], {"axis": 0})
    yield Trial("empty_other_axis", [filled(site, (0, 2)), filled(site, (0, 3))], {"axis": 1})


@moves("Split")
def divisions(site: Site) -> Iterator[Trial]:
    splits = [(1, 3), (4,), (0, 2, 0, 1), (17, 1, 8), (0, 0)]
    for chosen in pairwise(split=splits, axis=[1, None, last_axis(site, 3)]):
        sizes, axis = chosen["split"], chosen["axis"]
        x, name = filled(site, resized((2, 3, 3), axis or 0, sum(sizes))), label(**chosen)
        if site.has_attribute("split"):
            yield Trial(name, [x], {"axis": axis, "split": sizes}, len(sizes))
        else:
            yield Trial(name, [x, ints(sizes)], {"axis": axis}, len(sizes), constants=[1])
    if not site.has_attribute("split"):  # a runtime may keep a long constant where shape inference misses it
        yield Trial("many_sizes", [filled(site, (51,)), ints([1, 2] * 17)], outputs=34, constants=[1])
    is_counted = site.has_attribute("num_outputs")
    uneven = [(7, 3), (7, 4), (10, 3), (5, 2)] if is_counted else []
    for at, (length, count) in enumerate([(6, 2), (3, 3), (4, 1), (35, 35), *uneven]):
        attributes = {"axis": at % 2, "num_outputs": count if is_counted else None}
        x = filled(site, resized((2, 3), at % 2, length))
        yield Trial(label(length=length, parts=count), [x], attributes, count)


@moves("DepthToSpace", "SpaceToDepth")
def blocks(site: Site) -> Iterator[Trial]:
    modes = [None, "CRD"] if site.has_attribute("mode") else [None]
    sizes = [(1, 2, 2, 3), (2, 3, 1, 5), (2, 1, 1, 1), (0, 2, 1, 2)]
    for chosen in pairwise(blocksize=[2, 3, 1], mode=modes, blocks=sizes):
        name, block = label(**chosen), chosen["blocksize"]
        batch, depth, height, width = chosen.pop("blocks")
        deep, wide = (batch, depth * block**2, height, width), (batch, depth, height * block, width * block)
        yield Trial(name, [filled(site, deep if site.operator == "DepthToSpace" else wide)], chosen)


@moves("ReverseSequence")
def reversals(site: Site) -> Iterator[Trial]:
    rests: list[Any] = [(2,), (), (3, 2)]
    for chosen in pairwise(lengths=[(4, 1, 3), (0, 2), (4,)], batch_axis=[None, 0], rest=rests):
        lengths, is_batch_first = chosen["lengths"], chosen["batch_axis"] == 0
        shape = (len(lengths), 4) if is_batch_first else (4, len(lengths))
        attributes = {"batch_axis": 0, "time_axis": 1} if is_batch_first else {}
        yield Trial(label(**chosen), [filled(site, shape + chosen["rest"]), ints(lengths)], attributes)
