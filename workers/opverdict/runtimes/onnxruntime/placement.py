"""Decides whether the provider that was asked computed the answer.

Every node that ran elsewhere counts against it, whatever the runtime fused, renamed or expanded, unless
it can be shown to be a helper. In doubt the case is `fallback`.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from opverdict.core.providers import CPU
from opverdict.executor.adapter import Model, Placement
from opverdict.runtimes.onnxruntime.declines import reasons_in
from opverdict.runtimes.onnxruntime.outline import Graph, OutlineNode, read_outline
from opverdict.runtimes.onnxruntime.profiles import RanNode, TensorType

_COPIES = ("MemcpyFromHost", "MemcpyToHost")
_INSERTED_CAST = ("InsertedPrecisionFreeCast_", "InsertedCast_")
_SHAPE_ARITHMETIC = {
    *("Shape", "Size", "Gather", "Slice", "Split", "Concat", "Squeeze", "Unsqueeze", "Reshape", "Flatten"),
    *("Identity", "Cast", "Expand", "Tile", "ConstantOfShape", "Range", "Transpose", "ScatterElements"),
    *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Abs", "Min", "Max", "Sqrt", "Reciprocal", "Pow", "Floor"),
    *("Ceil", "Clip", "ReduceProd", "Where", "Not", "And", "Or"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
}
_SHAPE_ELEMENTS = 16  # two bounds for each of eight axes
_NODES_NAMED = 8

_READS_ONLY_SHAPES = ("Shape", "Size")
# The first input, per operator, from which on all are sizes, axes or bounds, and no longer data.
_FIRST_SETTING = {
    **dict.fromkeys(("ConstantOfShape", "Range"), 0),
    **dict.fromkeys(("Reshape", "Expand", "Slice", "Squeeze", "Unsqueeze", "Tile", "Split", "Pad"), 1),
    **dict.fromkeys(("Resize", "Upsample", "TopK", "CumSum", "Trilu", "CenterCropPad", "AffineGrid"), 1),
    **dict.fromkeys((f"Reduce{kind}" for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2")), 1),
}


def judge_placement(
    ran: Sequence[RanNode],
    provider: str,
    model: Model,
    integer_inputs: Collection[str] = (),
    log: Callable[[], str] = str,
) -> Placement:
    """`integer_inputs` names the model's inputs that are int64 scalars or vectors.

    `log` gives what the provider said of the nodes, and is called only for a fallback.
    """
    working = [node for node in ran if not _is_plumbing(node)]
    elsewhere = [node for node in working if node.provider != provider]
    fallback = None
    if not working:
        fallback = f"folded: the graph was optimised away on the CPU, and no node ran on {provider}"
    elif elsewhere:
        helpers = _helpers(working, model, integer_inputs)
        blamed = [node for node in elsewhere if node not in helpers]
        # If helpers are all that the provider ran, they are not helping it.
        if all(node in helpers for node in working if node.provider == provider):
            blamed = blamed or elsewhere
        if blamed:
            fallback = _explain(blamed, provider, log(), is_partial=len(elsewhere) < len(working))
    # Only so many are kept as evidence, so those that ran elsewhere come first.
    in_order = sorted(ran, key=lambda node: (node.provider == provider, node.provider == CPU))
    is_idle = all(node.provider != provider for node in ran)
    return Placement(list(dict.fromkeys(node[:3] for node in in_order)), fallback, is_idle)


def _is_plumbing(node: RanNode) -> bool:
    """Put in by the runtime, to carry a value from one node to the next."""
    return node.operator in _COPIES or (node.operator == "Cast" and node.name.startswith(_INSERTED_CAST))


def _helpers(nodes: Sequence[RanNode], model: Model, integer_inputs: Collection[str]) -> set[RanNode]:
    """The nodes that do no more than arithmetic on shapes."""
    candidates = [node for node in nodes if node.operator in _SHAPE_ARITHMETIC and _is_small(node)]
    if not candidates:
        return set()
    graph = read_outline(model.source)
    verdicts = shape_work(graph)
    # The graph does not show the nodes of a function's body, or an optimiser's. Their types must tell,
    # which they cannot where the case's own data looks like a shape.
    types_tell = setting_inputs(graph).issuperset(integer_inputs)
    return {
        node
        for node in candidates
        if verdicts.get(node.name, types_tell and _has_types_of_shapes(node, model))
    }


def _is_small(node: RanNode) -> bool:
    tensors = (*_read_inputs(node), *node.outputs)
    return bool(node.outputs) and all(math.prod(tensor.shape) <= _SHAPE_ELEMENTS for tensor in tensors)


def _has_types_of_shapes(node: RanNode, model: Model) -> bool:
    if list(model.subjects) == [node.operator]:
        return False
    return all(tensor.dtype == "int64" and len(tensor.shape) <= 1 for tensor in _read_inputs(node))


def _read_inputs(node: RanNode) -> tuple[TensorType, ...]:
    return () if node.operator in ("Shape", "Size") else node.inputs


def _explain(blamed: Sequence[RanNode], provider: str, log: str, is_partial: bool) -> str:
    """The first line is the same for cases with the same cause; the second has the nodes."""
    operators = defaultdict(set)
    for node in blamed:
        operators[node.provider].add(node.operator)
    causes = "; ".join(f"{', '.join(sorted(names))} ran on {other}" for other, names in operators.items())
    names = list(dict.fromkeys(node.name for node in blamed))
    more = f" and {len(names) - _NODES_NAMED} more" if len(names) > _NODES_NAMED else ""
    share = "only the rest" if is_partial else "nothing"
    reasons = reasons_in(log, {node.operator for node in blamed})
    why = f": {reasons}" if reasons else ""
    return f"{causes}, and {share} on {provider}{why}\nnodes: {', '.join(names[:_NODES_NAMED])}{more}"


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


def _data_inputs(node: OutlineNode) -> set[str]:
    inputs = set(node.inputs[: _FIRST_SETTING.get(node.operator)])
    return inputs.union(*map(_makes_the_answer, node.subgraphs)) - {""}
