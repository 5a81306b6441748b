"""The model's graph with made-up weights. A runtime that takes each node may still fail on their whole."""

import base64
import hashlib
import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.core.case import NO_ERROR, Case, CaseInfo, DataSet
from opverdict.core.errors import OpverdictError
from opverdict.core.values import Tensor, from_numpy, numpy_dtype
from opverdict.cutting.inputs import made_up_inputs
from opverdict.cutting.model_files import files_of
from opverdict.cutting.scratch import Scratch
from opverdict.generated.numbers import kind_of
from opverdict.inspection.known import Known
from opverdict.inspection.nodes import OF_SHAPES, TypedNode, constant_of, opsets_of
from opverdict.inspection.walk import subgraphs
from opverdict.signatures.attributes import LONGEST_SETTING, holds_data
from opverdict.signatures.shrinking import MOST_ELEMENTS, MOST_IN_ALL
from opverdict.signatures.signature import NoSignature
from opverdict.suites import graphs, protos

_MOST_WEIGHTS_MB = 1024
_MOST_GRAPH_MB = 6
_FILLING = 2.0**-6  # of floats, which may be scales. Integers may be indices or zero points, and are 0
# Each element of their output is one of their first input's.
_MOVING = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Tile", "Transpose"}
_MOVING |= {"Slice", "Gather", "GatherElements", "GatherND"}
_NOT_PLAIN = "it has weights that are sparse or stand in attributes"


def recipe_of(
    model: onnx.ModelProto, nodes: Sequence[TypedNode], inputs: Mapping[str, Known], dims: Mapping[str, int]
) -> tuple[dict[str, Any], str | None]:
    """With the reason, if it is only to be loaded.

    Of an inlined model, whose nodes these are. Keeps nothing that it has learnt. Raises NoSignature.
    """
    bare = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, graph=model.graph)
    for node in graphs.nodes_of(bare):
        _move_to_tensor(TypedNode(node, opsets_of(bare), ()))
    if any(each.sparse_initializer for each in _graphs(bare.graph)):
        raise NoSignature(_NOT_PLAIN)
    settings, made_up, size = _settings(nodes), set(), 0
    for name, tensor in _tensors(bare.graph):
        known = Known.stored(tensor)
        is_short = known.dtype in ("int64", "bool") and known.size <= LONGEST_SETTING
        if known.value is None or not (is_short or known.size <= 1 or name in settings):
            if known.dtype in (None, "string"):
                raise NoSignature("it has a table of text")
            size += known.size * dtypes.BY_ONNX_TYPE[tensor.data_type].bits // 8
            tensor.CopyFrom(_without_data(tensor))
            made_up.add(name)
    _clear_notes(bare)
    if size > _MOST_WEIGHTS_MB << 20 or bare.ByteSize() > _MOST_GRAPH_MB << 20:
        raise NoSignature(
            f"its weights exceed {_MOST_WEIGHTS_MB:,} MB, or the rest of it {_MOST_GRAPH_MB} MB"
        )
    unrun = _why_not_run(model, nodes, inputs, made_up)
    content = base64.b64encode(bare.SerializeToString(deterministic=True)).decode()
    ones = sorted(made_up & _in_divisors(nodes))
    return {"graph": content, "dims": dict(dims), "is_run": not unrun, "ones": ones}, unrun


def _why_not_run(
    model: onnx.ModelProto, nodes: Sequence[TypedNode], inputs: Mapping[str, Known], made_up: set[str]
) -> str | None:
    """A failure would then be the fault of the made-up values, or of the case's limits."""
    outputs = [x for each in nodes for x in each.outputs]
    if any(each.operator == "Loop" for each in nodes):
        return "made-up weights may never end its Loop"
    if not all(each.has_fixed_shape for each in outputs):
        return "its sizes depend on data, and made-up weights may select nothing"
    if any(x.name not in inputs and protos.kind_of(x.type) != "optional" for x in graphs.fed_inputs(model)):
        return "it has an input that cannot be made up"
    sizes = [each.size for each in (*inputs.values(), *outputs) if not each.is_fixed]
    is_large = max(sizes, default=0) > MOST_ELEMENTS or sum(sizes) > MOST_IN_ALL
    if is_large or any(each.size > MOST_IN_ALL for each in outputs):
        return "its values are too large at these sizes"
    if _may_divide_by_zero(nodes, made_up):
        return "made-up values may give it an integer divisor of zero"
    return None


def _divisor_of(typed: TypedNode) -> str | None:
    """Only of integers. A float that is divided by zero stops nothing."""
    is_whole = typed.operator in ("Div", "Mod") and kind_of(typed.dtype or "int64") == "int"
    return next(iter(typed.node.input[1:]), None) if is_whole else None


def _in_divisors(nodes: Sequence[TypedNode]) -> set[str]:
    """The integer divisors, and the constants that they are made from."""
    found = set(filter(None, map(_divisor_of, nodes)))
    for each in reversed(nodes):
        if each.operator in OF_SHAPES or found.isdisjoint(each.node.output):
            continue
        if each.operator in _MOVING:
            found.update(each.node.input[:1])
        elif all(output.is_fixed for output in each.outputs):
            found.update(name for at, name in enumerate(each.node.input) if not each.takes_indices(at))
    return found


def _may_divide_by_zero(nodes: Sequence[TypedNode], made_up: set[str]) -> bool:
    """A divisor is safe if it has the model's own values, or those of a weight that is filled with ones."""
    ones, changed = set(made_up), set(made_up)
    for each in nodes:
        divisor = _divisor_of(each)
        if divisor and divisor not in ones and (divisor in changed or not each.given[-1].is_fixed):
            return True
        if each.operator not in OF_SHAPES and not changed.isdisjoint(each.node.input):
            changed.update(each.node.output)
        if each.operator in _MOVING and not ones.isdisjoint(each.node.input[:1]):
            ones.update(each.node.output)
    return False


def name_of(recipe: Mapping[str, Any]) -> str:
    return f"graph_{hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:20]}"


def graph_case(name: str, recipe: Mapping[str, Any], scratch: Scratch) -> tuple[CaseInfo, Case]:
    """It expects no values, so it passes by running."""
    model = onnx.ModelProto.FromString(base64.b64decode(recipe["graph"]))
    lacking = [(name, each) for name, each in _tensors(model.graph) if each == _without_data(each)]
    ones, blocks, weights = set(recipe["ones"]), dict[tuple[str, float], Any](), {}
    outer = {each.name for each in model.graph.initializer}
    # The largest first, since those of one dtype and filling share its block.
    for value, tensor in sorted(lacking, key=lambda pair: -math.prod(pair[1].dims)):
        dtype, count = dtypes.BY_ONNX_TYPE[tensor.data_type], math.prod(tensor.dims)
        filling = 1 if value in ones or dtype.kind == "bool" else _FILLING if dtype.kind == "float" else 0
        if (key := (dtype.name, filling)) not in blocks:
            blocks[key] = np.full(count, filling, numpy_dtype(dtype.name))
        filled = Tensor(dtype.name, tuple(tensor.dims), blocks[key][:count].view(np.uint8).data)
        if value == tensor.name and value in outer and value not in weights:
            weights[tensor.name] = filled
        else:
            tensor.CopyFrom(protos.message_of(filled, onnx.TypeProto(), tensor.name))
    try:
        inputs = made_up_inputs(model, recipe["dims"], seed=0)
    except OpverdictError:  # one is no tensor of known rank, so the graph is only loaded
        inputs = {}
    fed = [{key: from_numpy(x.make()) for key, x in inputs.items()}] if recipe["is_run"] else []
    data = tuple(DataSet(each, {}) for each in fed)
    outputs, sizes = tuple(each.name for each in model.graph.output), graphs.open_sizes(model, inputs)
    case = Case(scratch.model_file(files_of(model, weights)), outputs, data, NO_ERROR, sizes=sizes)
    return graphs.describe(name, model, case), case


def _without_data(tensor: onnx.TensorProto) -> onnx.TensorProto:
    return onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)


def _settings(nodes: Sequence[TypedNode]) -> Collection[str]:
    """The values that say what some node does, and the constants that they are computed from."""
    found: set[str] = set()
    for each in reversed(nodes):
        is_fixed = all(output.is_fixed for output in each.outputs) and each.operator not in OF_SHAPES
        feeds_one = is_fixed and not found.isdisjoint(each.node.output)
        found.update(name for at, name in enumerate(each.node.input) if feeds_one or each.takes_setting(at))
    return found


def _move_to_tensor(typed: TypedNode) -> None:
    """Leaves a node with no data but in tensors, which can be made up. Raises NoSignature."""
    node = typed.node
    if typed.operator != "Constant":
        is_learnt = node.domain == "ai.onnx.ml"  # its tables and trees would not be valid if filled
        if is_learnt or any(holds_data(typed, each) for each in node.attribute if not each.HasField("t")):
            raise NoSignature(_NOT_PLAIN)
    elif any(each.floats or each.ints or each.strings for each in node.attribute):
        [listed] = node.attribute
        dtype = constant_of(typed).dtype or "string"
        values = onnx.helper.get_attribute_value(listed)
        tensor = onnx.helper.make_tensor("", dtypes.BY_NAME[dtype].onnx_type, [len(values)], values)
        listed.CopyFrom(onnx.helper.make_attribute("value", tensor))
    elif any(each.HasField("sparse_tensor") for each in node.attribute):
        raise NoSignature(_NOT_PLAIN)


def _clear_notes(model: onnx.ModelProto) -> None:
    parts: list[Any] = [tensor for _, tensor in _tensors(model.graph)]
    for graph in _graphs(model.graph):
        parts += [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
        for attribute in (each for node in graph.node for each in node.attribute):
            attribute.ClearField("doc_string")
    for part in parts:
        part.ClearField("doc_string")
        part.ClearField("metadata_props")


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for _, inner in subgraphs(node):
            yield from _graphs(inner)


def _tensors(outermost: onnx.GraphProto) -> Iterator[tuple[str, onnx.TensorProto]]:
    """Each with the name of the value that it becomes."""
    for graph in _graphs(outermost):
        yield from ((each.name, each) for each in graph.initializer)
        for node in graph.node:
            name = next(iter(node.output), "")
            yield from ((name, each.t) for each in node.attribute if each.HasField("t"))
