"""Whether each value that a graph reads is there, once and in time."""

import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import onnx

from opverdict.core import dtypes, protobuf_wire
from opverdict.inspection.walk import subgraphs
from opverdict.suites.user_files import content_of

_GRAPH, _INITIALIZER = 7, 5  # field numbers in a model, and in a graph
_TENSOR = onnx.TensorProto.DESCRIPTOR.fields_by_number


def wiring_faults(graph: onnx.GraphProto, outer: Collection[str] = ()) -> Iterator[str]:
    own = {each.name for each in (*graph.input, *graph.initializer)}
    own |= {each.values.name for each in graph.sparse_initializer}
    seen = own | set(outer)
    makers = {name: node for node in graph.node for name in node.output if name}
    for node in graph.node:
        subject = f"{node.op_type} {node.name or next(filter(None, node.output), '')!r}"
        for name in node.input:
            if name and name not in seen:
                yield f"{subject}: {_why_absent(name, node, makers)}"
        for _, body in subgraphs(node):
            yield from wiring_faults(body, seen)
        for name in filter(None, node.output):
            if name in own:
                yield f"{subject}: its output {name!r} already has a value"
            own.add(name)
            seen.add(name)
    if not graph.output:
        yield "a graph has no outputs"
    for each in graph.output:
        if each.name not in seen:
            yield f"no node computes the output {each.name!r}"


def _why_absent(name: str, reader: onnx.NodeProto, makers: Mapping[str, onnx.NodeProto]) -> str:
    if name not in makers:
        return f"it reads {name!r}, which is no input, no weight and no node's output"
    waiting, needed = [name], {name}
    while waiting:
        fresh = (set(makers[waiting.pop()].input) & makers.keys()) - needed
        waiting += fresh
        needed |= fresh
    if needed.isdisjoint(reader.output):
        return f"it reads {name!r}, which only a later node computes; sort the nodes"
    return f"it reads {name!r}, which depends on its own output, so the graph has a cycle"


def weight_faults(outline: onnx.ModelProto, path: Path) -> Iterator[str]:
    """An outline lacks the data of large weights, so the file is asked how much each has."""
    content = memoryview(content_of(path))
    graphs = (each.content for each in protobuf_wire.fields(content) if each.number == _GRAPH)
    stored = (each for graph in graphs for each in protobuf_wire.fields(graph) if each.number == _INITIALIZER)
    for tensor, message in zip(outline.graph.initializer, stored, strict=False):
        if (dtype := dtypes.BY_ONNX_TYPE.get(tensor.data_type)) is None or min(tensor.dims, default=0) < 0:
            yield f"the weight {tensor.name!r} has no valid type or shape"
        elif tensor.data_location != onnx.TensorProto.EXTERNAL:
            fields = (each for each in protobuf_wire.fields(message.content) if each.number in _TENSOR)
            held = {_TENSOR[each.number].name: len(each.content) for each in fields}
            needed = (math.prod(tensor.dims) * dtype.bits + 7) // 8
            if needed and not any(name.endswith("_data") and name != "external_data" for name in held):
                yield f"the weight {tensor.name!r} has no data"
            elif (found := held.get("raw_data", needed)) != needed:
                yield f"the weight {tensor.name!r} holds {found:,} bytes, but its shape needs {needed:,}"
