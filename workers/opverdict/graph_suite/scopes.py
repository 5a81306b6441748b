"""Names the values of subgraphs as some exporters do: alike in neighbours, and unchanged when handed on."""

from collections.abc import Mapping

import onnx

from opverdict.suites.graphs import walk


def with_repeated_names(model: bytes) -> bytes:
    proto = onnx.load_from_string(model)
    for node in walk(proto.graph.node):
        if node.op_type in ("Loop", "Scan"):
            _hand_on(next(each.g for each in node.attribute if each.name == "body"))
    _rename(proto.graph, {}, 0)
    return bytes(proto.SerializeToString())


def _hand_on(body: onnx.GraphProto) -> None:
    """An input that comes out unchanged needs no Identity."""
    unused = {each.name for each in body.input}
    read = {name for node in walk(body.node) for name in node.input}
    outputs = {each.name: each for each in body.output if each.name not in read}
    for node in [*body.node]:
        if node.op_type == "Identity" and node.input[0] in unused and node.output[0] in outputs:
            outputs[node.output[0]].name = node.input[0]
            unused.remove(node.input[0])
            body.node.remove(node)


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
