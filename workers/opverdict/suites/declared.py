"""Makes cases of the arguments of `opverdict.cases`. A user's mistake raises ValueError or TypeError."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from opverdict.core import dtypes
from opverdict.core.case import Case, CaseInfo, DataSet, ModelFile, Tolerance
from opverdict.core.values import Tensor, Value
from opverdict.suites import graphs, protos
from opverdict.suites.case_settings import tolerance_number
from opverdict.suites.constants import with_initializers
from opverdict.suites.spelling import refuse_misspelt

_COMPANION_OPSET = 21  # of the default domain, for the subgraphs and function bodies of other domains


def node_model(
    operator: str, inputs: Any, outputs: Any, attributes: Mapping[str, Any], domain: str, opset: int | None
) -> onnx.ModelProto:
    domain = "" if domain == "ai.onnx" else domain
    taken, given = _slots("input", inputs), _slots("output", outputs)
    node = helper.make_node(operator, [s.name for s in taken], [s.name for s in given], domain=domain)
    node.attribute.extend(_attribute(*item) for item in dict(attributes).items())
    refuse_misspelt(node, onnx.defs.onnx_opset_version() if opset is None else opset)
    graph = helper.make_graph([node], "case", [s for s in taken if s.name], [s for s in given if s.name])
    versions = {"": _COMPANION_OPSET, domain: _last_change(operator, domain) if opset is None else opset}
    imports = [helper.make_opsetid(*item) for item in versions.items()]
    ir_version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version)


def holding(model: onnx.ModelProto, inputs: Sequence[Any], positions: Any) -> onnx.ModelProto:
    """A `node_model`, with the inputs at these positions as initializers."""
    is_list = isinstance(positions, (list, tuple, set, frozenset, range))
    if not is_list or not all(type(each) is int or isinstance(each, np.integer) for each in positions):
        raise TypeError("constants must be a list of positions in inputs, such as [1, 2]")
    constants = {}
    for position in sorted(positions):
        if not 0 <= position < len(inputs):
            raise ValueError(f"constants: there is no input {position}; positions count from 0")
        value = None if inputs[position] is None else _value(inputs[position], f"input {position}")
        if not isinstance(value, Tensor):
            raise ValueError(f"constants: input {position} is not a tensor, so it cannot be an initializer")
        constants[f"input_{position}"] = value
    if not constants:
        return model
    return onnx.load_from_string(with_initializers(model.SerializeToString(), constants))


def _slots(side: str, values: Any) -> list[onnx.ValueInfoProto]:
    if not isinstance(values, (list, tuple)):
        raise TypeError(f"{side}s must be a list, with one array for each {side}")
    return [
        onnx.ValueInfoProto()
        if value is None
        else helper.make_value_info(f"{side}_{number}", _type_of(_value(value, f"{side} {number}")))
        for number, value in enumerate(values)
    ]


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    try:
        is_tensor = isinstance(value, np.ndarray)
        return helper.make_attribute(name, onnx.numpy_helper.from_array(value) if is_tensor else value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"attribute {name!r}: {error}") from error


def _last_change(operator: str, domain: str) -> int:
    if onnx.defs.has(operator, domain):
        return int(onnx.defs.get_schema(operator, domain).since_version)
    if domain:
        return 1
    close = difflib.get_close_matches(operator, [schema.name for schema in onnx.defs.get_all_schemas()], n=1)
    advice = f"did you mean {close[0]!r}? " if close else ""
    raise ValueError(f"ONNX has no operator {operator!r}; {advice}A vendor's operator needs domain=")


def _type_of(value: Value, with_shape: bool = True) -> onnx.TypeProto:
    if isinstance(value, Tensor):
        shape = value.shape if with_shape else None
        return helper.make_tensor_type_proto(dtypes.BY_NAME[value.dtype].onnx_type, shape)
    if not value:
        raise ValueError("an empty sequence or map has no type; declare it in a model, and use model_case")
    if isinstance(value, list):
        return helper.make_sequence_type_proto(_type_of(value[0], with_shape=False))
    key, item = next(iter(value.items()))
    key_type = onnx.TensorProto.STRING if isinstance(key, str) else onnx.TensorProto.INT64
    return helper.make_map_type_proto(key_type, _type_of(item, with_shape=False))


def check_spelling(model: onnx.ModelProto) -> None:
    versions = {entry.domain: entry.version for entry in model.opset_import}
    for node in graphs.nodes_of(model):
        refuse_misspelt(node, versions.get(node.domain))


def check(model: onnx.ModelProto) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ValueError(f"ONNX's checker refuses the node (check=False runs it anyway): {cause}") from error


def case_of(
    name: str,
    outline: onnx.ModelProto,
    model: bytes | ModelFile,
    data: Sequence[Sequence[Any]],
    rtol: float,
    atol: float,
    disputed: str | None,
) -> tuple[CaseInfo, Case]:
    if disputed is not None and not (isinstance(disputed, str) and disputed):
        raise TypeError("disputed must be the reason, in words")
    tolerance = Tolerance(tolerance_number(rtol, "rtol"), tolerance_number(atol, "atol"))
    data_sets = tuple(_data_set(outline, inputs, outputs) for inputs, outputs in data)
    case = Case(model, tuple(output.name for output in outline.graph.output), data_sets, tolerance)
    return graphs.describe(name, outline, case)._replace(disputed=disputed), case


def _data_set(model: onnx.ModelProto, inputs: Any, outputs: Any) -> DataSet:
    fed = graphs.fed_inputs(model)
    given = _bind("input", inputs, fed, model.graph.input)
    expected = _bind("output", outputs, model.graph.output, model.graph.output)
    if not expected:
        raise ValueError("there are no expected outputs")
    return DataSet(graphs.in_graph_order(model, given), expected)


def _bind(
    side: str, values: Any, positional: Sequence[onnx.ValueInfoProto], named: Sequence[onnx.ValueInfoProto]
) -> dict[str, Value]:
    if isinstance(values, (list, tuple)):
        if len(values) > len(positional):
            raise ValueError(f"got {len(values)} {side}s, but the model has {len(positional)}")
        values = {declared.name: value for declared, value in zip(positional, values)}
    if not isinstance(values, Mapping):
        raise TypeError(f"{side}s must be a list of arrays, or a dict of them by name")
    types = {declared.name: declared.type for declared in named}
    bound = {}
    for name, item in values.items():
        if name not in types:
            raise ValueError(f"the model has no {side} {name!r}, only {', '.join(map(repr, types))}")
        bound[name] = _value(item, f"{side} {name!r}")
        _require_type(bound[name], types[name], f"{side} {name!r}")
    return bound


def _require_type(value: Value, declared: onnx.TypeProto, subject: str) -> None:
    """Or the runtime would be blamed for a float64 that NumPy slipped in."""
    kinds: dict[type, str] = {Tensor: "tensor", list: "sequence", dict: "map"}
    kind, wanted = kinds.get(type(value), "None"), protos.kind_of(declared)
    if wanted not in (kind, "optional"):
        raise ValueError(f"{subject}: got a {kind}, but the model declares a {wanted}")
    dtype = dtypes.BY_ONNX_TYPE.get(declared.tensor_type.elem_type)
    if isinstance(value, Tensor) and dtype and dtype.name != value.dtype:
        raise ValueError(f"{subject}: got {value.dtype}, but the model declares {dtype.name}")


def _value(item: Any, subject: str) -> Value:
    if type(item) in (bool, int, float, complex):
        raise TypeError(f"{subject}: a Python number has no ONNX type; use np.array(..., dtype)")
    if isinstance(item, (list, tuple)):
        return [_value(element, subject) for element in item]
    try:
        return protos.value_of(item)
    except TypeError as error:
        raise TypeError(f"{subject}: {error}") from error
