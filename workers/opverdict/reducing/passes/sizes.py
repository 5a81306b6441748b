"""Shrinks tensors. Which axes must agree is not derived: likely sets are tried, which is cheap."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from opverdict.core.values import Value, from_numpy
from opverdict.reducing.draft import Draft, copy_of
from opverdict.reducing.roles import indices_of, settings_of
from opverdict.reducing.search import Search

_MOST_PAIRED = 8  # axes of one size, whose pairs are tried
_MOST_ENTRIES = 12  # of settings, each of which is tried with an axis
# Attributes that must agree with some size.
_SIZES = ("group", "hidden_size", "kernel_shape", "split", "shape", "K", "N", "num_heads", "num_groups")


class _Axis(NamedTuple):
    tensor: str
    number: int


def shrink_sizes(search: Search) -> None:
    """All at once if that works, and then from the largest size down."""
    search.offer_any(_capped(search.draft, most) for most in (1, 2, 4))
    size = max(_sizes(search.draft), default=0)
    while size > 1:
        if not search.offer_any(_shrunk(search.draft, size)) or size not in _sizes(search.draft):
            size = max((each for each in _sizes(search.draft) if each < size), default=0)


def _axes(draft: Draft) -> dict[_Axis, int]:
    settings = settings_of(draft)
    data = {name: tensor for name, tensor in draft.tensors.items() if name not in settings}
    return {_Axis(name, at): size for name, tensor in data.items() for at, size in enumerate(tensor.shape)}


def _sizes(draft: Draft) -> set[int]:
    return set(_axes(draft).values())


def _capped(draft: Draft, most: int) -> Draft:
    """With no size above `most`, in a tensor or in a shape."""
    settings, arrays = settings_of(draft), {}
    for name, tensor in draft.tensors.items():
        array = tensor.numpy()
        arrays[name] = array.clip(None, most) if name in settings else array[(slice(most),) * array.ndim]
    arrays |= {name: arrays[name] % most for name in indices_of(draft)}
    return draft.with_values({name: from_numpy(array) for name, array in arrays.items()}).loosened()


def _shrunk(draft: Draft, size: int) -> Iterator[Draft]:
    every = _axes(draft)
    equal = [axis for axis, each in every.items() if each == size]
    multiples = [axis for axis, each in every.items() if each and each % size == 0]
    # Tensors that are broadcast together agree from their last axes, and a batch is the first.
    tensors = draft.tensors
    ends = {axis: axis.number - len(tensors[axis.tensor].shape) for axis in equal}
    groups = [equal, multiples]
    groups += [[axis for axis in equal if ends[axis] == end] for end in sorted(set(ends.values()))]
    groups += [[axis for axis in equal if axis.number == 0], *([axis] for axis in equal)]
    groups += map(list, itertools.combinations(equal, 2)) if len(equal) <= _MOST_PAIRED else ()
    entries = [
        (name, index)
        for name, tensor in settings_of(draft).items()
        for index, number in enumerate(tensor.numpy().ravel().tolist())
        if 1 < number < 1 << 31
    ]
    followers = [(), entries, *([entry] for entry in entries[:_MOST_ENTRIES])]
    loose = draft.loosened()
    for target in _targets(size):
        for axes in dict.fromkeys(tuple(group) for group in groups if group):
            for is_tail in (False, True):  # the fault may lie in the values at either end
                sliced = _sliced(loose, axes, size, target, is_tail)
                for following in followers:
                    if (followed := _with_entries(sliced, following, size, target)) is not None:
                        yield followed
                        if (scaled := _with_attributes(followed, size, target)) is not None:
                            yield scaled


def _targets(size: int) -> list[int]:
    """Few at once if that works, else about half, and at last one less."""
    factor = next((each for each in (2, 3, 5, 7) if size % each == 0), size)
    targets = (1, 2, (size + 1) // 2, size // factor, *([size - 1] if size <= 16 else []))
    return [each for each in dict.fromkeys(targets) if each < size]


def _sliced(draft: Draft, axes: Collection[_Axis], size: int, target: int, is_tail: bool) -> Draft:
    tensors = draft.tensors
    arrays: dict[str, Any] = {}
    for name, number in axes:
        array = arrays.get(name, tensors[name].numpy())
        kept = array.shape[number] * target // size
        arrays[name] = array[(slice(None),) * number + (slice(-kept, None) if is_tail else slice(kept),)]
    for name, tensor in indices_of(draft).items():
        array = arrays.get(name, tensor.numpy())
        is_table_cut = any(axis.tensor != name for axis in axes)
        if is_table_cut and target <= array.max(initial=0) < size:
            arrays[name] = array % target
    return draft.with_values({name: from_numpy(array) for name, array in arrays.items()})


def _with_entries(draft: Draft, entries: Collection[tuple[str, int]], size: int, target: int) -> Draft | None:
    """With these numbers of shapes scaled too. None if that changes none of them."""
    changed: dict[str, Value] = {}
    tensors = draft.tensors
    for name, index in entries:
        array = tensors[name].numpy().copy()
        if (number := int(array.flat[index])) * target % size == 0:
            array.flat[index] = number * target // size
            changed[name] = from_numpy(array)
            tensors[name] = tensors[name]._replace(data=array.tobytes())
    return draft.with_values(changed) if changed or not entries else None


def _with_attributes(draft: Draft, size: int, target: int) -> Draft | None:
    def scaled(number: int) -> int:
        return number * target // size if number > 1 and number % size == 0 else number

    nodes = []
    for node in draft.nodes:
        is_sized = any(each.name in _SIZES for each in node.attribute)
        nodes.append(copy_of(node) if is_sized else node)
        for attribute in (each for each in nodes[-1].attribute if each.name in _SIZES):
            attribute.ints[:] = [scaled(number) for number in attribute.ints]
            if attribute.HasField("i"):
                attribute.i = scaled(attribute.i)
    return replace(draft, nodes=tuple(nodes)) if tuple(nodes) != draft.nodes else None
