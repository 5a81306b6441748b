"""Sequences and optionals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx

from opverdict.generated.disputes import Dispute
from opverdict.generated.drafts import Draft, Trial, node
from opverdict.generated.families.layouts import parts
from opverdict.generated.families.movement import filled, moves, resized
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import composes, forms
from opverdict.generated.sites import Site, ints, onnx_type


@oracle("SequenceConstruct", "SequenceEmpty")
def construct(call: Call) -> Answer:
    return Answer([list(call.typed)])


@oracle("SequenceLength")
def length(call: Call) -> Answer:
    return Answer([ints(len(call.typed[0]))])


@oracle("SequenceAt")
def at_position(call: Call) -> Answer:
    return Answer([call.typed[0][call.input(1).item()]])


@oracle("SequenceErase")
def erase(call: Call) -> Answer:
    items = list(call.typed[0])
    del items[call.input(1, ints(-1)).item()]
    return Answer([items])


@oracle("SequenceInsert")
def insert(call: Call) -> Answer:
    items = list(call.typed[0])
    items.insert(call.input(2, ints(len(items))).item(), call.typed[1])
    return Answer([items])


@oracle("ConcatFromSequence")
def concat_from_sequence(call: Call) -> Answer:
    join: Any = np.stack if call.attribute("new_axis") else np.concatenate
    return Answer([join(call.typed[0], call.attribute("axis"))])


@oracle("SplitToSequence")
def split_to_sequence(call: Call) -> Answer:
    x, axis, split = call.typed[0], call.attribute("axis"), call.input(1, ints(1))
    size = x.shape[axis]
    sizes = (
        split.tolist() if split.ndim else [min(int(split), size - at) for at in range(0, size, int(split))]
    )
    items = parts(x, sizes, axis) if sizes else []
    if call.input(1) is None and not call.attribute("keepdims"):
        items = [item.squeeze(axis) for item in items]
    disputed = Dispute("the spec both allows and forbids a size of 0", may_refuse=True)
    return Answer([items], disputed=disputed if 0 in sizes else None)


@oracle("Optional")
def optional(call: Call) -> Answer:
    return Answer([call.typed[0] if call.typed else None])


@oracle("OptionalHasElement")
def has_element(call: Call) -> Answer:
    return Answer([np.array(call.input(0) is not None)])


@oracle("OptionalGetElement")
def get_element(call: Call) -> Answer:
    if call.typed[0] is None:
        raise Undefined("the optional is empty")
    return Answer([call.typed[0]])


def _ragged(site: Site) -> list[Array]:
    return [filled(site, shape) for shape in [(4, 5), (1, 0), (3, 1)]]


@moves("SequenceConstruct")
def items(site: Site) -> Iterator[Trial]:
    yield Trial("plain", _ragged(site))
    yield Trial("one_scalar", [filled(site, ())])
    yield Trial("mixed_ranks", [filled(site, shape) for shape in [(2,), (), (1, 2, 3)]])


@forms("SequenceEmpty")
def element_type(site: Site) -> Iterator[Trial]:
    # An empty sequence is declared with the type of the graph's first tensor, so there has to be one.
    yield Trial("plain", [], {"dtype": onnx_type(site.dtype)}, captured={"unused": filled(site, (1,))})
    if site.dtype == "float32":
        yield Trial("default_dtype", [])


@moves("SequenceLength", data=())
def lengths(site: Site) -> Iterator[Trial]:
    yield Trial("plain", [_ragged(site)])
    if site.dtype == "float32":
        yield Trial("empty", [[]])


@moves("SequenceAt", "SequenceErase", "SequenceInsert")
def positions(site: Site) -> Iterator[Trial]:
    inserted = [filled(site, (2, 2))] if site.operator == "SequenceInsert" else []
    places = [1 if site.operator == "SequenceErase" else 0, 2, -1, -3, *([3] if inserted else [])]
    for at, place in enumerate(places):
        position = site.of(place, "int32" if at % 2 else "int64")
        yield Trial(label(position=place), [_ragged(site), *inserted, position])
    if site.operator != "SequenceAt":
        yield Trial("no_position", [_ragged(site), *inserted])
        yield Trial("to_or_from_empty", [[] if inserted else _ragged(site)[:1], *inserted])


@moves("ConcatFromSequence")
def joins(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(axis=[1, 0, -1, -2], new_axis=[None, 1]):
        sizes = (2, 2, 2) if chosen["new_axis"] else (5, 0, 2)
        yield Trial(
            label(**chosen), [[filled(site, resized((4, 3), chosen["axis"], n)) for n in sizes]], chosen
        )
    yield Trial("scalars", [[filled(site, ()) for _ in range(3)]], {"axis": 0, "new_axis": 1})
    yield Trial("one_item", [[filled(site, (2, 3))]], {"axis": 2, "new_axis": 1})


@moves("SplitToSequence")
def chunks(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(split=[2, None, 1, 9, [1, 4], [1] * 5], axis=[None, -1], keepdims=[None, 0]):
        name, split = label(**chosen), chosen.pop("split")
        x = filled(site, resized((4, 4), chosen["axis"] or 0, 5))
        sizes = None if split is None else site.of(split, "int32" if chosen["axis"] else "int64")
        yield Trial(name, [x, sizes], chosen, constants=[1])
    yield Trial("to_scalars", [filled(site, (3,))], {"keepdims": 0})
    yield Trial("empty_chunk", [filled(site, (3, 2)), ints([2, 0, 1])])


@forms("Optional", "OptionalGetElement", "OptionalHasElement")
def contents(site: Site) -> Iterator[Trial]:
    yield Trial("tensor", [filled(site, (2, 3))])
    yield Trial("empty_tensor", [filled(site, (0,))])
    yield Trial("sequence", [_ragged(site)])
    if site.dtype == "float32" and site.operator == "Optional":
        kind = onnx.helper.make_tensor_type_proto(onnx_type(site.dtype), None)
        yield Trial("nothing", [], {"type": kind})
    if site.dtype == "float32" and site.operator == "OptionalHasElement" and site.version >= 18:
        yield Trial("no_input", [])


@composes("OptionalHasElement")
def empty_optionals(seed: int) -> Iterator[Draft]:
    for opset in (15, 18):
        nodes = [node("OptionalHasElement", ["x0"], ["y0"])]
        yield Draft(f"OptionalHasElement/{opset}/float32/nothing", opset, nodes, {"x0": None}, ["y0"])
