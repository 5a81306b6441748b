"""Gives subgraphs that lie side by side the same names for their own values, as exporters do."""

from collections.abc import Mapping

import onnx


def with_repeated_names(model: bytes) -> bytes:
    proto = onnx.load_from_string(model)
    _rename(proto.graph, {}, 0)
    return bytes(proto.SerializeToString())


def _rename(graph: onnx.GraphProto, outer: Mapping[str, str], depth: int) -> None:
    """Each depth has names of its own, since a subgraph may not hide those around it."""
    own = [each.name for each in (*graph.input, *graph.initializer)]
    own += [name for node in graph.node for name in node.output if name]
    names = {**outer, **{name: f"s{depth}_{at}" for at, name in enumerate(own if depth else ())}}
    for each in (*graph.input, *graph.initializer, *graph.output):
        each.name = names.get(each.name, each.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, names, depth + 1)
