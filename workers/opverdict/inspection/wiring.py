"""Whether each value that a graph reads is there, once and in time."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import onnx

from opverdict.inspection.walk import subgraphs


def wiring_faults(graph: onnx.GraphProto, outer: Collection[str] = ()) -> Iterator[str]:
    inputs = Counter(each.name for each in graph.input)
    weights = Counter(
        each.name for each in (*graph.initializer, *(x.values for x in graph.sparse_initializer))
    )
    for kind, names in (("input", inputs), ("weight", weights)):
        yield from (f"the {kind} {name!r} is defined twice" for name, count in names.items() if count > 1)
    own = {*inputs, *weights}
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
