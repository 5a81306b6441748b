"""Every node of a model with the types of its values, subgraphs and functions included."""

import contextlib
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import onnx
import onnx.inliner
from onnx.defs import OpSchema

from opverdict.core.dtypes import BY_ONNX_TYPE
from opverdict.suites.schemas import element_types, main_place, schema_of

_ONNX_FAULTS = (RuntimeError, ValueError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


class TypedNode(NamedTuple):
    node: onnx.NodeProto
    opset: int | None  # that the model imports for the node's domain
    schema: OpSchema | None
    dtype: str | None
    types: Mapping[str, str]  # of its inputs and outputs, as far as they are known


def domain_of(item: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    return "" if item.domain == "ai.onnx" else item.domain


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in model.opset_import}


def typed_nodes(model: onnx.ModelProto) -> Iterator[TypedNode]:
    """A function's body counts once for each call, with that call's types and attributes."""
    if model.functions:
        model = _inlined(model)
    with contextlib.suppress(*_ONNX_FAULTS):  # types then come from the schemas alone
        model = onnx.shape_inference.infer_shapes(model)
    return _walk(model.graph, opsets_of(model), ChainMap())


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    # The inliner passes over a function with other opsets, though ONNX demands the same operator versions.
    opsets = opsets_of(model)
    for entry in (entry for function in model.functions for entry in function.opset_import):
        if domain_of(entry) not in opsets:
            model.opset_import.append(entry)
        entry.version = opsets.setdefault(domain_of(entry), entry.version)
    try:
        return onnx.inliner.inline_local_functions(model)
    except _ONNX_FAULTS as error:
        raise ValueError(f"has functions that cannot be expanded: {error}") from error


def _walk(
    graph: onnx.GraphProto, opsets: Mapping[str, int], outer: ChainMap[str, str]
) -> Iterator[TypedNode]:
    numbers = {value.name: _element(value.type) for value in (*graph.input, *graph.value_info, *graph.output)}
    tensors = (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))
    numbers |= {tensor.name: tensor.data_type for tensor in tensors}
    types = outer.new_child({name: BY_ONNX_TYPE[n].name for name, n in numbers.items() if n in BY_ONNX_TYPE})
    for node in graph.node:
        opset = opsets.get(domain_of(node))
        if schema := schema_of(node.op_type, opset or 0, domain_of(node)):
            _complete(node, schema, types)
        is_input, position = main_place(schema) if schema else (bool(node.input), 0)
        main = next(iter((node.input if is_input else node.output)[position:]), "")
        known = {name: types[name] for name in (*node.input, *node.output) if name in types}
        yield TypedNode(node, opset, schema, types.get(main), known)
        for attribute in node.attribute:
            for body in (attribute.g,) if attribute.HasField("g") else attribute.graphs:
                yield from _walk(body, opsets, types)


def _element(declared: onnx.TypeProto) -> int:
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return _element(getattr(declared, kind).elem_type)
    return getattr(declared, kind).elem_type if kind in ("tensor_type", "sparse_tensor_type") else 0


def places_of(node: onnx.NodeProto, schema: OpSchema) -> list[tuple[str, OpSchema.FormalParameter]]:
    return [
        (name, formals[min(at, len(formals) - 1)])
        for names, formals in ((node.input, schema.inputs), (node.output, schema.outputs))
        for at, name in enumerate(names)
        if name and formals
    ]


def _complete(node: onnx.NodeProto, schema: OpSchema, types: ChainMap[str, str]) -> None:
    """Inference stops at a vendor's operator or a missing weight. The schema still ties types together."""
    places = places_of(node, schema)
    if all(name in types for name, _ in places):
        return
    places = [(name, formal) for name, formal in places if formal.is_homogeneous]
    bound = {formal.type_str: types[name] for name, formal in places if name in types}
    for attribute in node.attribute:
        if (node.op_type, attribute.name) == ("Cast", "to") and attribute.i in BY_ONNX_TYPE:
            bound[schema.outputs[0].type_str] = BY_ONNX_TYPE[attribute.i].name
    for name, formal in places:
        allowed = [bound[formal.type_str]] if formal.type_str in bound else element_types(formal)
        if len(allowed) == 1:
            types.setdefault(name, allowed[0])
