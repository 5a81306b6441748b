"""Trials of If, Loop, Scan and SequenceMap. Their bodies only move elements, so they suit every dtype."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from opverdict.generated.drafts import Trial, node
from opverdict.generated.families.movement import filled, moves
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms
from opverdict.generated.sites import Site, ints, onnx_type

Types = Mapping[str, onnx.TypeProto]


def _tensor(dtype: str, *shape: int | None) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(onnx_type(dtype), shape)


def _sequence(dtype: str) -> onnx.TypeProto:
    return helper.make_sequence_type_proto(helper.make_tensor_type_proto(onnx_type(dtype), None))


def _graph(nodes: Sequence[onnx.NodeProto], inputs: Types, outputs: Types) -> onnx.GraphProto:
    first, last = ([helper.make_value_info(*each) for each in side.items()] for side in (inputs, outputs))
    return helper.make_graph(nodes, f"body_of_{last[-1].name}", first, last)


def _copy(source: str, target: str) -> onnx.NodeProto:
    return node("Identity", [source], [target])


def _branches(kind: onnx.TypeProto, then: onnx.NodeProto, otherwise: onnx.NodeProto) -> dict[str, Any]:
    sides = {"then_branch": then, "else_branch": otherwise}
    return {name: _graph([each], {}, {each.output[0]: kind}) for name, each in sides.items()}


@forms("If")
def branches(site: Site) -> Iterator[Trial]:
    kind, seen = _tensor(site.dtype, 2, 3), {"a": filled(site, (2, 3)), "b": filled(site, (2, 3))}
    copies = _branches(kind, _copy("a", "t"), _copy("b", "e"))
    inner = node("If", ["inner"], ["n"], **copies)
    nested = _branches(kind, inner, node("Constant", [], ["c"], value=filled(site, (2, 3))))
    for truth in (True, False):
        side, condition = "then" if truth else "else", np.array(truth)
        yield Trial(side, [condition], copies, captured=seen)
        yield Trial(label(side, "initializer"), [condition], copies, constants=[0], captured=seen)
        yield Trial(label(side, "vector_condition"), [condition.reshape(1)], copies, captured=seen)
        within = {**seen, "inner": np.array(False)}
        yield Trial(label(side, "nested"), [condition], nested, captured=within)
        yield Trial(label(side, "nested", "initializer"), [condition], nested, constants=[0], captured=within)
        if site.version >= 11:
            longer = node("Concat", ["a", "b"], ["e"], axis=0)
            unlike = _branches(_tensor(site.dtype, None, 3), _copy("a", "t"), longer)
            yield Trial(label(side, "unlike_shapes"), [condition], unlike, captured=seen)
        if site.version >= 13 and site.dtype != "bfloat16":
            lists = node("SequenceConstruct", ["a", "b"], ["t"]), node("SequenceConstruct", ["b"], ["e"])
            yield Trial(
                label(side, "sequence"), [condition], _branches(_sequence(site.dtype), *lists), captured=seen
            )


def _loop_body(nodes: Sequence[onnx.NodeProto], carried: Types, outputs: Types) -> dict[str, Any]:
    """Unless `nodes` decide, it asks to go on."""
    if not any("again" in each.output for each in nodes):
        nodes = [*nodes, _copy("going", "again")]
    inputs = {"turn": _tensor("int64"), "going": _tensor("bool"), **carried}
    return {"body": _graph(nodes, inputs, {"again": _tensor("bool"), **outputs})}


@moves("Loop", data=(2, 3))
def swaps(site: Site) -> Iterator[Trial]:
    kind, state = _tensor(site.dtype, 3, 6), [filled(site, (3, 6)), filled(site, (3, 6))]
    nodes = [_copy("b", "next_a"), _copy("a", "next_b"), _copy("a", "seen")]
    body = _loop_body(nodes, {"a": kind, "b": kind}, dict.fromkeys(["next_a", "next_b", "seen"], kind))
    for trips in (3, 1, 0):
        yield Trial(label(trips=trips), [ints(trips), np.array(True), *state], body, 3)
    body = _loop_body(nodes[:2], {"a": kind, "b": kind}, {"next_a": kind, "next_b": kind})
    for trips, condition in [(0, True), (3, False), (-1, True), (3, None)]:
        inputs = [ints(trips), None if condition is None else np.array(condition), *state]
        yield Trial(label("only_state", trips=trips, condition=str(condition).lower()), inputs, body, 2)


@forms("Loop")
def exits(site: Site) -> Iterator[Trial]:
    row, seen = _tensor(site.dtype, 3), {"rows": filled(site, (5, 3)), "flags": np.arange(5) != 2}
    nodes = [node("Gather", ["flags", "turn"], ["again"]), node("Gather", ["rows", "turn"], ["row"])]
    body = _loop_body([*nodes, _copy("last", "before")], {"last": row}, {"row": row, "before": row})
    ways = {"break": 5, "trips_first": 2, "while": None, "endless_trips": 2**63 - 1, "ignored_condition": 5}
    for name, trips in ways.items():
        condition = None if name == "ignored_condition" else np.array(True)
        inputs = [None if trips is None else ints(trips), condition, filled(site, (3,))]
        yield Trial(name, inputs, body, 2, captured=seen)
    start, vector = [ints(3), np.array(True)], _tensor(site.dtype, None)
    seen = {"piece": filled(site, (2,))}
    body = _loop_body([node("Concat", ["all", "piece"], ["more"], axis=0)], {"all": vector}, {"more": vector})
    yield Trial("growing", [*start, filled(site, (0,))], body, has_dynamic_shapes=True, captured=seen)
    if site.version >= 11 and site.dtype == "float32":
        yield Trial("no_state", start, _loop_body([_copy("turn", "count")], {}, {"count": _tensor("int64")}))
    if site.version >= 13 and site.dtype != "bfloat16":
        items = _sequence(site.dtype)
        body = _loop_body(
            [node("SequenceInsert", ["all", "piece"], ["more"])], {"all": items}, {"more": items}
        )
        yield Trial("sequence", [*start, [filled(site, (1,))]], body, captured=seen)


def _delay(site: Site, *shape: int) -> onnx.GraphProto:
    """Emits the element before this one."""
    kind = _tensor(site.dtype, *shape)
    nodes = [_copy("item", "next"), _copy("state", "before")]
    return _graph(nodes, {"state": kind, "item": kind}, {"next": kind, "before": kind})


@moves("Scan", data=(1,))
def delays(site: Site) -> Iterator[Trial]:
    fixed = {"body": _delay(site, 2, 3), "num_scan_inputs": 1}
    if site.version < 9:
        for chosen in pairwise(directions=[None, [1]], lengths=[False, True]):
            lengths = ints([4, 4]) if chosen["lengths"] else None
            inputs = [lengths, filled(site, (2, 2, 3)), filled(site, (2, 4, 2, 3))]
            yield Trial(label(**chosen), inputs, fixed | {"directions": chosen["directions"]}, 2)
        return
    axes, directions = [None, [1], [-1 if site.version >= 11 else 2]], [None, [1]]
    for chosen in pairwise(
        input_axes=axes, output_axes=axes, input_directions=directions, output_directions=directions
    ):
        x = np.moveaxis(filled(site, (4, 2, 3)), 0, (chosen["input_axes"] or [0])[0]).copy()
        attributes = fixed | {f"scan_{name}": value for name, value in chosen.items()}
        yield Trial(label(**chosen), [filled(site, (2, 3)), x], attributes, 2)
    for steps in (1, 0):
        yield Trial(label(steps=steps), [filled(site, (2, 3)), filled(site, (steps, 2, 3))], fixed, 2)
    yield Trial("scalars", [filled(site, ()), filled(site, (5,))], fixed | {"body": _delay(site)}, 2)
    if site.dtype == "int4":  # which Concat does not take
        return
    pair, join = _tensor(site.dtype, 2), node("Concat", ["a", "b", "piece"], ["joined"], axis=0)
    body = _graph([join], {"a": pair, "b": pair}, {"joined": _tensor(site.dtype, 5)})
    attributes = {
        "body": body,
        "num_scan_inputs": 2,
        "scan_input_directions": [0, 1],
        "scan_input_axes": [0, 1],
    }
    inputs = [filled(site, (3, 2)), filled(site, (2, 3))]
    yield Trial("zipped_without_state", inputs, attributes, captured={"piece": filled(site, (1,))})


@moves("SequenceMap")
def maps(site: Site) -> Iterator[Trial]:
    vector, items = _tensor(site.dtype, None), [filled(site, (size,)) for size in (17, 0, 2)]
    yield Trial("plain", [items], {"body": _graph([_copy("a", "same")], {"a": vector}, {"same": vector})})
    nodes = [node("Concat", ["a", "b"], ["joined"], axis=0), node("Shape", ["a"], ["size"])]
    body = {
        "body": _graph(nodes, {"a": vector, "b": vector}, {"joined": vector, "size": _tensor("int64", 1)})
    }
    yield Trial("with_tensor", [items, filled(site, (2,))], body, 2)
    yield Trial("with_sequence", [items, items[::-1]], body, 2)
    body = {"body": _graph(nodes[:1], {"a": vector, "b": vector}, {"joined": vector})}
    yield Trial("empty", [[], filled(site, (2,))], body)
