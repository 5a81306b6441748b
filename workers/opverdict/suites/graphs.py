"""Reads from an ONNX model what a case exercises."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import onnx

from opverdict.core.case import Case, CaseInfo, DataSet, operator_name
from opverdict.core.dtypes import BY_ONNX_TYPE
from opverdict.core.values import Value, dtypes_in
from opverdict.suites.contrib_schemas import any_schema_of
from opverdict.suites.schemas import main_place

_GRADIENT = "ai.onnx.preview.training.Gradient"  # takes the rest of its graph as its subgraph
_PLAIN_ATTRIBUTES = {
    getattr(onnx.AttributeProto, kind + plural) for kind in ("INT", "FLOAT", "STRING") for plural in ("", "S")
}
_LONGEST_ATTRIBUTE = 64  # items or bytes


def nodes_of(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    """Every node, subgraphs included. A call of one of the model's own functions stands for its body."""
    functions = {(function.domain, function.name) for function in model.functions}
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        yield from (node for node in walk(nodes) if (node.domain, node.op_type) not in functions)


def walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                yield from walk(graph.node)


def fed_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The graph's inputs that are not initializers."""
    constants = {tensor.name for tensor in model.graph.initializer}
    constants.update(sparse.values.name for sparse in model.graph.sparse_initializer)
    return [value for value in model.graph.input if value.name not in constants]


def open_sizes(model: onnx.ModelProto, inputs: Mapping[str, Any]) -> dict[str, list[int]] | None:
    """The shapes of those inputs for which the model does not fix them."""
    found = {}
    for each in fed_inputs(model):
        kind, shape = each.type.tensor_type, getattr(inputs.get(each.name), "shape", None)
        is_fixed = kind.HasField("shape") and all(axis.dim_value > 0 for axis in kind.shape.dim)
        if shape is not None and not is_fixed:
            found[each.name] = list(shape)
    return found or None


def in_graph_order(model: onnx.ModelProto, inputs: Mapping[str, Value]) -> dict[str, Value]:
    """Optionals that are not given are empty. Inputs that replace initializers come last."""
    fed = fed_inputs(model)
    for declared in fed:
        if declared.name not in inputs and not declared.type.HasField("optional_type"):
            raise ValueError(f"the model's input {declared.name!r} is not given")
    return {**dict.fromkeys(declared.name for declared in fed), **inputs}


def describe(name: str, model: onnx.ModelProto, case: Case) -> CaseInfo:
    used = {(node.domain if node.domain != "ai.onnx" else "", node.op_type) for node in nodes_of(model)}
    versions = {
        entry.domain if entry.domain != "ai.onnx" else "": entry.version for entry in model.opset_import
    }
    values = [
        value for data in case.data_sets for side in (data.inputs, data.outputs) for value in side.values()
    ]
    operators = {operator_name(*operator) for operator in used}
    bodies = (model.graph.node, *(function.node for function in model.functions))
    outermost = {operator_name(node.domain, node.op_type) for nodes in bodies for node in nodes}
    info = CaseInfo(
        name,
        operators=tuple(sorted(operators)),
        supporting=tuple(sorted(operators - ({_GRADIENT} & operators or outermost))),
        # The default domain's, if the case uses it: it sorts first.
        opset=versions.get(min(used)[0] if used else ""),
        dtypes=tuple(sorted(dtypes_in(values))),
    )
    if len(model.graph.node) != 1 or not case.data_sets:
        return info
    node = model.graph.node[0]
    domain = node.domain if node.domain != "ai.onnx" else ""
    if (schema := any_schema_of(node.op_type, versions.get(domain, 0), domain)) is None:
        return info
    dtype = _main_dtype(node, schema, model, case.data_sets[0])
    return info._replace(version=schema.since_version, dtype=dtype, attributes=settings_of(node))


def speaking_for_none(info: CaseInfo) -> CaseInfo:
    """For a graph in which any operator may be at fault, or none."""
    return info._replace(supporting=info.operators, version=None, dtype=None, attributes=None)


def settings_of(node: onnx.NodeProto) -> str:
    """The attributes that are short enough to compare and to show, as JSON."""
    settings: dict[str, object] = {}
    for attribute in node.attribute:
        if node.domain == "ai.onnx.ml" and (attribute.ints or attribute.floats or attribute.strings):
            continue  # what a model has learnt, and no setting
        if attribute.type in _PLAIN_ATTRIBUTES and not attribute.ref_attr_name:
            value = onnx.helper.get_attribute_value(attribute)
            if not isinstance(value, (list, bytes)) or len(value) <= _LONGEST_ATTRIBUTE:
                settings[str(attribute.name)] = value
        elif attribute.type == onnx.AttributeProto.SPARSE_TENSOR:  # runtimes treat these quite apart
            settings[str(attribute.name)] = "sparse"
    return json.dumps(
        settings, sort_keys=True, separators=(",", ":"), default=lambda b: b.decode(errors="replace")
    )


def _main_dtype(
    node: onnx.NodeProto, schema: onnx.defs.OpSchema, model: onnx.ModelProto, data: DataSet
) -> str | None:
    is_input, position = main_place(schema)
    name = next(iter((node.input if is_input else node.output)[position:]), "")
    found = dtypes_in((data.inputs if is_input else data.outputs).get(name))
    constants = (tensor.data_type for tensor in model.graph.initializer if tensor.name == name)
    return min(found or {BY_ONNX_TYPE[each].name for each in constants if each in BY_ONNX_TYPE}, default=None)


def names_in(model: onnx.ModelProto) -> Iterator[str | bytes]:
    """Those that a case keeps. Protobuf hands over bytes where they are not UTF-8."""
    yield from (value.name for value in (*model.graph.input, *model.graph.output))
    for node in nodes_of(model):
        yield from (node.domain, node.op_type)
