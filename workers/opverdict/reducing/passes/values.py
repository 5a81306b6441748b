"""Replaces the user's values with made-up ones, which keep at most a sign and a power of ten."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto

from opverdict.core import dtypes
from opverdict.core.narrow import widened
from opverdict.core.values import Tensor, Value, from_numpy
from opverdict.generated.numbers import Undefined
from opverdict.generated.sites import Data
from opverdict.reducing.draft import Draft, copy_of
from opverdict.reducing.privacy import Embedded, embedded_in, own_data
from opverdict.reducing.search import Search
from opverdict.signatures.learnt import stand_in
from opverdict.suites import protos

_RANGES = ((-4, 4), (1, 4), (-4, -1), (0, 1))
_ROUNDS_TOGETHER = 3  # of stand-ins that are tried on all values at once


def replace_given(search: Search) -> None:
    """All at once if that works, else one at a time."""
    names = own_data(search.draft)
    ladders = [_stand_ins(search.draft.given[name].value, seed) for seed, name in enumerate(names)]
    for _, values in zip(range(_ROUNDS_TOGETHER), zip(*ladders, strict=False), strict=False):
        if len(names) > 1 and search.offer(_with(search.draft, dict(zip(names, values, strict=True)))):
            return
    for seed, name in enumerate(names):
        own = search.draft.given[name].value
        for value in _stand_ins(own, seed):
            if value == own:
                search.disown(search.draft.with_values({name: value}, is_own=False))
                break
            if search.offer(_with(search.draft, {name: value})):
                break


def _with(draft: Draft, values: dict[str, Value]) -> Draft:
    return draft.with_values(values, is_own=False).loosened()


def _stand_ins(value: Value, seed: int) -> Iterator[Value]:
    """The plainest first."""
    if isinstance(value, Tensor):
        yield from map(from_numpy, _arrays(value, Data(value.dtype, seed, "")))
    elif isinstance(value, list):
        yield from map(
            list, zip(*(_stand_ins(item, seed + at) for at, item in enumerate(value)), strict=False)
        )
    elif value:
        keys = [f"s{at}" if isinstance(key, str) else at for at, key in enumerate(value)]
        for items in _stand_ins(list(value.values()), seed):
            assert isinstance(items, list)
            yield dict(zip(keys, items, strict=True))


def _arrays(tensor: Tensor, data: Data) -> Iterator[Any]:
    shape, kind = tensor.shape, dtypes.BY_NAME[tensor.dtype].kind
    if kind == "string":
        yield _words(math.prod(shape)).reshape(shape)
    if kind not in ("int", "float"):
        yield data.uniform(shape)
        if kind == "bool":
            yield from (np.full(shape, truth) for truth in (True, False))
        return
    for numbers in _numbers(tensor, data):
        try:
            yield data.of(np.broadcast_to(numbers, shape))
        except Undefined:  # beyond the type's range
            continue


def _numbers(tensor: Tensor, data: Data) -> Iterator[Any]:
    def between(low: float, high: float) -> Any:
        if data.is_integer:
            return data.random.randint(int(low), int(high) + 1, tensor.shape)
        return data.random.uniform(low, high, tensor.shape).round(2)

    own = widened(tensor).astype(np.float64)
    finite = own[np.isfinite(own)]
    is_positive, is_negative = bool((finite >= 0).all()), bool((finite < 0).all())
    likeliest = _RANGES[1 if is_positive else 2 if is_negative else 0]
    yield from (between(*each) for each in dict.fromkeys((likeliest, *_RANGES)))
    yield from (1, 0, -1)
    largest = float(np.abs(finite).max(initial=0))
    power = 10 ** min(round(math.log10(largest)), 300) if largest else 1
    if data.is_integer and power > 10**8:
        yield from data.extremes()
    elif power != 1:
        scale = float(power) if data.is_float else power
        yield from (between(*each) * scale for each in ((0, 1), (-1, 1)) if data.is_float)
        if data.is_integer:
            yield from (between(0, power), between(-power, power), *data.extremes())
        yield between(-1, 1) + (-scale if is_negative else scale)  # a large mean with a small spread
    if data.is_float:
        yield from (between(*each) for each in _RANGES * 2)  # a small tensor may need luck
        if finite.size < own.size:
            odd = own[~np.isfinite(own)][0]
            yield from (np.where(between(0, 1) < 0.5, odd, between(*likeliest)), odd)
            for at in (0, -1):
                numbers = np.array(between(*likeliest))
                numbers.flat[at] = odd
                yield numbers


def _words(count: int) -> Any:
    return np.array([f"s{number}" for number in range(count)], object)


def replace_embedded(search: Search) -> None:
    """Those in attributes, subgraphs and functions."""
    for position in range(len(search.draft.nodes) + 1):
        if position < len(search.draft.nodes):
            _replace_learnt(search, position)
        number = 0
        while number < len(list(embedded_in(search.draft, _holder(search.draft, position)))):
            if not _replace_one(search, position, number):
                number += 1


def _replace_learnt(search: Search, position: int) -> None:
    """A tree's attributes are valid only together."""
    draft, node = search.draft, copy_of(search.draft.nodes[position])
    if not any(embedded_in(draft, node)) or not (attributes := stand_in(node)):
        return
    del node.attribute[:]
    node.attribute.extend(attributes)
    made_up = draft.made_up | {each.content for each in embedded_in(draft, node)}
    search.offer(replace(draft.with_node(position, node), made_up=made_up).loosened())


def _holder(draft: Draft, position: int) -> Any:
    return (*draft.nodes, draft.header)[position]


def _replace_one(search: Search, position: int, number: int) -> bool:
    draft, original = search.draft, _holder(search.draft, position)
    own = _value_of(list(embedded_in(draft, original))[number])
    for value in _stand_ins(own, number):
        assert isinstance(value, Tensor)
        holder = copy_of(original)
        embedded = list(embedded_in(draft, holder))[number]
        _store(value, embedded.message)
        edited = (
            draft.with_node(position, holder)
            if position < len(draft.nodes)
            else replace(draft, header=holder)
        )
        edited = replace(edited, made_up=draft.made_up | {embedded.content})
        if holder == original:
            search.disown(edited)
            return True
        if search.offer(edited.loosened()):
            return True
    return False


def _value_of(embedded: Embedded) -> Value:
    message = embedded.message
    if isinstance(message, onnx.TensorProto):
        return protos.value_of(message)
    is_float = message.type in (AttributeProto.FLOAT, AttributeProto.FLOATS)
    is_text = message.type in (AttributeProto.STRING, AttributeProto.STRINGS)
    dtype = np.float32 if is_float else object if is_text else np.int64
    return from_numpy(np.array(onnx.helper.get_attribute_value(message), dtype))


def _store(value: Tensor, message: Any) -> None:
    if isinstance(message, onnx.TensorProto):
        message.CopyFrom(protos.message_of(value, onnx.TypeProto(), message.name))
    else:
        numbers = value.numpy().tolist()
        message.CopyFrom(onnx.helper.make_attribute(message.name, numbers, attr_type=message.type))
