"""Tells the nodes of a graph that work out shapes from those that compute its answer."""

from __future__ import annotations

from collections.abc import Iterator

from opverdict.executor.adapters.onnxruntime.outline import Graph, Node

_READS_ONLY_SHAPES = ("Shape", "Size")
# The first input, per operator, from which on all are sizes, axes or bounds, and no longer data.
_FIRST_SETTING = {
    **dict.fromkeys(("ConstantOfShape", "Range"), 0),
    **dict.fromkeys(("Reshape", "Expand", "Slice", "Squeeze", "Unsqueeze", "Tile", "Split", "Pad"), 1),
    **dict.fromkeys(("Resize", "Upsample", "TopK", "CumSum", "Trilu", "CenterCropPad", "AffineGrid"), 1),
    **dict.fromkeys((f"Reduce{kind}" for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2")), 1),
}


def shape_work(graph: Graph) -> dict[str, bool]:
    """By name, whether a node is there only for shapes. Where names repeat, it must hold for each."""
    verdicts: dict[str, bool] = {}
    for name, verdict in _judge(graph, set(), is_outermost=True):
        verdicts[name] = verdicts.get(name, True) and verdict
    return verdicts


def setting_inputs(graph: Graph) -> set[str]:
    """The graph's inputs that are used only as sizes, axes or bounds."""
    return set(graph.inputs) - _makes_the_answer(graph)


def _judge(graph: Graph, outer_data: set[str], is_outermost: bool = False) -> Iterator[tuple[str, bool]]:
    """Such a node never sees the values of the inputs, or its result ends up only as another's setting."""
    data = outer_data | set(graph.inputs)
    for node in graph.nodes:
        if node.subgraphs or (node.operator not in _READS_ONLY_SHAPES and data.intersection(node.inputs)):
            data.update(node.outputs)
    answer = _makes_the_answer(graph)
    for node in graph.nodes:
        is_output = is_outermost and not set(graph.outputs).isdisjoint(node.outputs)
        matters = is_output or any(name in data and name in answer for name in node.outputs)
        yield node.name, not matters
        for subgraph in node.subgraphs:
            yield from _judge(subgraph, data)


def _makes_the_answer(graph: Graph) -> set[str]:
    """The values whose elements flow into an output."""
    needed = set(graph.outputs)
    for node in reversed(graph.nodes):
        if needed.intersection(node.outputs):
            needed.update(_data_inputs(node))
    return needed


def _data_inputs(node: Node) -> set[str]:
    inputs = set(node.inputs[: _FIRST_SETTING.get(node.operator)])
    return inputs.union(*map(_makes_the_answer, node.subgraphs)) - {""}
