"""Brings the nodes of functions, branches and loops into the main graph, or thins them out where they are."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx
import onnx.inliner
from onnx import helper

from opverdict.core.values import from_numpy
from opverdict.cutting.source import names_read, nested, subgraphs
from opverdict.reducing.draft import Draft, Given, copy_of
from opverdict.reducing.passes.nodes import renamed
from opverdict.reducing.search import Search
from opverdict.suites import protos


def open_bodies(search: Search) -> None:
    if search.draft.header.functions:
        search.offer(_inlined(search.draft))
    position = 0
    while position < len(search.draft.nodes):
        if not search.offer_any(_opened(search.draft, position)):
            while search.offer_any(_thinned(search.draft, position)):
                if position >= len(search.draft.nodes):
                    return
            position += 1


def _inlined(draft: Draft) -> Draft | None:
    model = copy_of(draft.header)
    model.graph.node.extend(draft.nodes)
    model.graph.input.extend(onnx.ValueInfoProto(name=name) for name in draft.given)
    try:
        model = onnx.inliner.inline_local_functions(model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError):
        return None
    nodes = tuple(map(copy_of, model.graph.node))
    model.ClearField("graph")
    return replace(draft, header=model, nodes=nodes)


def _opened(draft: Draft, position: int) -> Iterator[Draft]:
    """Each branch of an If in its place, or the first turn of a Loop."""
    node = draft.nodes[position]
    for body in subgraphs(node) if node.op_type in ("If", "Loop") else ():
        own = [*(each.name for each in (*body.input, *body.initializer))]
        own += [name for inner in body.node for name in inner.output if name]
        # Another subgraph may use the same names.
        names = {name: f"{name} in {node.output[0]}" for name in own}
        weights = {names[each.name]: protos.value_of(each) for each in body.initializer}
        given = {name: Given(value, "constant", True) for name, value in weights.items()}
        results = list(body.output)
        if node.op_type == "Loop":
            turn, goes_on, *states = (each.name for each in body.input)
            names |= zip(states, node.input[2:], strict=False)
            given[names[turn]] = Given(from_numpy(np.int64(0)), "input", False)
            given[names[goes_on]] = Given(from_numpy(np.True_), "input", False)
            results = results[1:]
        joins = (
            helper.make_node("Identity", [names.get(result.name, result.name)], [output])
            for result, output in zip(results, node.output, strict=False)
            if output
        )
        opened = draft.with_node(position, *renamed(body.node, names), *joins)
        yield replace(opened, given={**draft.given, **given}).loosened().pruned()


def _thinned(draft: Draft, position: int) -> Iterator[Draft]:
    """With one node of a subgraph bypassed."""
    node = draft.nodes[position]
    for number, body in enumerate(_bodies(node)):
        for at in reversed(range(len(body.node))):
            result = next(filter(None, body.node[at].output), "")
            is_output = any(each.name == result for each in body.output)
            for name in filter(None, dict.fromkeys(body.node[at].input)):
                if is_output and body.node[at].op_type == "Identity":
                    continue
                copy = copy_of(node)
                join = [helper.make_node("Identity", [name], [result])] if is_output else []
                later = body.node[at + 1 :] if is_output else renamed(body.node[at + 1 :], {result: name})
                _refill(_bodies(copy)[number], [*body.node[:at], *join, *later])
                yield draft.with_node(position, copy).loosened().pruned()


def _bodies(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [body for inner in nested(node) for body in subgraphs(inner)]


def _refill(body: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """With those of the nodes that its outputs need."""
    needed, kept = {each.name for each in body.output}, []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            kept.append(node)
            needed.update(names_read(node))
    weights = [copy_of(each) for each in body.initializer if each.name in needed]
    for field in ("node", "initializer", "value_info"):
        body.ClearField(field)
    body.node.extend(reversed(kept))
    body.initializer.extend(weights)
