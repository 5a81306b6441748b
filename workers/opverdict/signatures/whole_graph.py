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
from opverdict.core.values import Tensor, from_numpy, numpy_dtype
from opverdict.cutting.inputs import made_up_inputs
from opverdict.cutting.model_files import files_of
from opverdict.cutting.scratch import Scratch
from opverdict.inspection.known import Known
from opverdict.inspection.nodes import TypedNode, domain_of
from opverdict.inspection.walk import subgraphs
from opverdict.signatures.signature import LONGEST_SETTING, NoSignature
from opverdict.suites import graphs, protos

_MOST_WEIGHTS_MB = 1024
_MOST_GRAPH_MB = 6
_FILLING = 2.0**-6  # of floats, which may be scales. Integers may be indices or zero points, and are 0


def recipe_of(model: onnx.ModelProto, nodes: Sequence[TypedNode], dims: Mapping[str, int]) -> dict[str, Any]:
    """Of an inlined model, whose nodes these are. Keeps nothing that it has learnt. Raises NoSignature."""
    bare = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, graph=model.graph)
    if any(map(_holds_weights, graphs.nodes_of(bare))) or any(
        x.sparse_initializer for x in _graphs(bare.graph)
    ):
        raise NoSignature("it has weights that are sparse or stand in attributes")
    settings, size = _settings(nodes), 0
    for name, tensor in _tensors(bare.graph):
        known = Known.stored(tensor)
        is_short = known.dtype in ("int64", "bool") and known.size <= LONGEST_SETTING
        if known.value is None or not (is_short or known.size <= 1 or name in settings):
            if known.dtype in (None, "string"):
                raise NoSignature("it has a table of text")
            size += known.size * dtypes.BY_ONNX_TYPE[tensor.data_type].bits // 8
            tensor.CopyFrom(_without_data(tensor))
    for graph in _graphs(bare.graph):
        for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
            part.ClearField("doc_string")
            part.ClearField("metadata_props")
    if size > _MOST_WEIGHTS_MB << 20 or bare.ByteSize() > _MOST_GRAPH_MB << 20:
        raise NoSignature(
            f"its weights exceed {_MOST_WEIGHTS_MB:,} MB, or the rest of it {_MOST_GRAPH_MB} MB"
        )
    # Made-up weights may select nothing, or never end a loop.
    is_steady = all(x.has_fixed_shape for each in nodes for x in each.outputs)
    is_run = is_steady and not any(each.operator == "Loop" for each in nodes)
    content = base64.b64encode(bare.SerializeToString(deterministic=True)).decode()
    return {"graph": content, "dims": dict(dims), "is_run": is_run}


def name_of(recipe: Mapping[str, Any]) -> str:
    return f"graph_{hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:20]}"


def graph_case(name: str, recipe: Mapping[str, Any], scratch: Scratch) -> tuple[CaseInfo, Case]:
    """It expects no values, so it passes by running."""
    model = onnx.ModelProto.FromString(base64.b64decode(recipe["graph"]))
    lacking = [each for _, each in _tensors(model.graph) if each == _without_data(each)]
    counts = [(dtypes.BY_ONNX_TYPE[each.data_type], math.prod(each.dims)) for each in lacking]
    # One block for each dtype, which its tensors share.
    blocks = {
        dtype: np.full(
            most, _FILLING if dtype.kind == "float" else dtype.kind == "bool", numpy_dtype(dtype.name)
        )
        for dtype, most in dict(sorted(counts, key=lambda pair: pair[1])).items()
    }
    outer, weights = {each.name for each in model.graph.initializer}, {}
    for tensor, (dtype, count) in zip(lacking, counts, strict=True):
        filled = Tensor(dtype.name, tuple(tensor.dims), blocks[dtype][:count].view(np.uint8).data)
        if tensor.name in outer and tensor.name not in weights:
            weights[tensor.name] = filled
        else:
            tensor.CopyFrom(protos.message_of(filled, onnx.TypeProto(), tensor.name))
    inputs = made_up_inputs(model, recipe["dims"], seed=0) if recipe["is_run"] else None
    data = () if inputs is None else (DataSet({key: from_numpy(x.make()) for key, x in inputs.items()}, {}),)
    outputs = tuple(each.name for each in model.graph.output)
    case = Case(scratch.model_file(files_of(model, weights)), outputs, data, NO_ERROR)
    return graphs.describe(name, model, case), case


def _without_data(tensor: onnx.TensorProto) -> onnx.TensorProto:
    return onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)


def _settings(nodes: Sequence[TypedNode]) -> Collection[str]:
    """The values that say what some node does, and the constants that they are computed from."""
    found: set[str] = set()
    for each in reversed(nodes):
        is_fixed = all(output.is_fixed for output in each.outputs) and each.operator not in ("Shape", "Size")
        feeds_one = is_fixed and not found.isdisjoint(each.node.output)
        found.update(name for at, name in enumerate(each.node.input) if feeds_one or each.takes_setting(at))
    return found


def _holds_weights(node: onnx.NodeProto) -> bool:
    return domain_of(node) == "ai.onnx.ml" or any(
        each.HasField("sparse_tensor")
        or each.tensors
        or max(len(each.floats), len(each.ints)) > LONGEST_SETTING
        for each in node.attribute
    )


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
            yield from ((node.output[0], each.t) for each in node.attribute if each.HasField("t"))
