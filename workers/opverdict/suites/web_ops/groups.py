"""What the cases of a group share, and the one-node model that each of them gets."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Optional, Union

import onnx
from onnx import AttributeProto, helper

from opverdict.core import dtypes
from opverdict.core.values import Tensor
from opverdict.suites import protos
from opverdict.suites.jsonc import FieldError, expect, show
from opverdict.suites.platform_condition import read_condition
from opverdict.suites.spelling import Misspelt, refuse_misspelt
from opverdict.suites.web_ops import tensors
from opverdict.suites.web_ops.tensors import convert, convert_all

DEFAULT_OPSET = 21
IR_VERSION = 9
_LARGEST_GROUP_MB = 256  # of the node, which each case's model repeats

_FIELDS = ("name", "operator", "cases", "attributes", "opset", "inputShapeDefinitions", "platformCondition")
_SHAPE_RULES = ("none", "rankonly", "static")
_ATTRIBUTES: dict[str, Any] = {
    "int": (AttributeProto.INT, "i", convert, tensors.to_int64),
    "ints": (AttributeProto.INTS, "ints", convert_all, tensors.to_int64),
    "float": (AttributeProto.FLOAT, "f", convert, tensors.to_float),
    "floats": (AttributeProto.FLOATS, "floats", convert_all, tensors.to_float),
    "string": (AttributeProto.STRING, "s", convert, lambda data: tensors.to_text(data).encode()),
    "strings": (AttributeProto.STRINGS, "strings", convert_all, lambda data: tensors.to_text(data).encode()),
}

Shape = Optional[Sequence[Union[int, str]]]
Slots = Sequence[tuple[str, Optional[Tensor]]]  # a slot that is left out has no name


@dataclass(frozen=True)
class Group:
    name: str
    node: onnx.NodeProto  # without inputs and outputs
    opset: int
    shapes: str | list[Shape]  # one of _SHAPE_RULES, or a shape for each input slot
    platform_condition: str | None
    cases: list[Any]

    def model(self, inputs: Slots, outputs: Slots, field: str) -> onnx.ModelProto:
        if isinstance(self.shapes, list) and len(self.shapes) != len(inputs):
            counts = f"{len(inputs)} inputs, but inputShapeDefinitions has {len(self.shapes)} entries"
            raise FieldError(f"{field}.inputs", counts)
        declared_inputs = [
            _declare(name, tensor, self._shape(slot, name, tensor))
            for slot, (name, tensor) in enumerate(inputs)
            if tensor
        ]
        declared_outputs = [_declare(name, tensor, None) for name, tensor in outputs if tensor]
        graph = helper.make_graph([self.node], "case", declared_inputs, declared_outputs)
        graph.node[0].input.extend(name for name, _ in inputs)
        graph.node[0].output.extend(name for name, _ in outputs)
        opset = helper.make_opsetid(self.node.domain, self.opset)
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[opset])

    def _shape(self, slot: int, name: str, tensor: Tensor) -> Shape:
        if isinstance(self.shapes, list):
            return self.shapes[slot]
        if self.shapes == "rankonly":
            return [f"{name}_axis_{axis}" for axis in range(len(tensor.shape))]
        return tensor.shape if self.shapes == "static" else None


def _declare(name: str, tensor: Tensor, shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, dtypes.BY_NAME[tensor.dtype].onnx_type, shape)


def read_group(value: Any, field: str) -> Group:
    refuse_misspellings(expect(value, dict, field), _FIELDS, field)
    name = read_name(value, field)
    operator = expect(value.get("operator"), str, f"{field}.operator")
    if not operator.strip():
        raise FieldError(f"{field}.operator", "is empty")
    domain, version = _read_opset(value.get("opset"), f"{field}.opset")
    node = onnx.NodeProto(name=operator, op_type=operator, domain=domain)
    if value.get("attributes") is not None:
        for index, attribute in enumerate(expect(value["attributes"], list, f"{field}.attributes")):
            node.attribute.append(_read_attribute(attribute, f"{field}.attributes[{index}]"))
    try:
        refuse_misspelt(node, version)
    except Misspelt as error:
        place = {"operator": "operator", "domain": "opset.domain"}.get(str(error.part))
        raise FieldError(f"{field}.{place or f'attributes[{error.part}].name'}", str(error)) from error
    cases = expect(value.get("cases"), list, f"{field}.cases")
    if not cases:
        raise FieldError(f"{field}.cases", "the group has no cases")
    if node.ByteSize() * len(cases) > _LARGEST_GROUP_MB << 20:
        raise FieldError(field, f"the cases' models would pass the limit of {_LARGEST_GROUP_MB} MB")
    shapes = _read_shapes(value.get("inputShapeDefinitions"), f"{field}.inputShapeDefinitions")
    condition = read_condition(value.get("platformCondition"), f"{field}.platformCondition")
    return Group(name, node, version, shapes, condition, cases)


def read_name(holder: Any, field: str) -> str:
    name: str = expect(expect(holder, dict, field).get("name"), str, f"{field}.name")
    if len(name) > 1000:
        raise FieldError(f"{field}.name", "longer than the limit of 1,000 characters")
    return name


def refuse_misspellings(
    holder: dict[str, Any], known: Sequence[str], field: str, closeness: float = 0.8
) -> None:
    """Unknown fields are ignored, as upstream. But to ignore `atributes` would test something else."""
    absent = {name.lower(): name for name in known if name not in holder}
    for key in holder:
        if key not in known and (meant := difflib.get_close_matches(key[:60].lower(), absent, 1, closeness)):
            raise FieldError(field, f"there is no field {show(key)}; is it {absent[meant[0]]!r}?")


def _read_opset(value: Any, field: str) -> tuple[str, int]:
    if value is None:
        return "", DEFAULT_OPSET
    refuse_misspellings(expect(value, dict, field), ("domain", "version"), field)
    domain = expect(value.get("domain", ""), str, f"{field}.domain")
    version = convert(value.get("version"), tensors.to_length, f"{field}.version")
    if version >= 1 << 31:
        raise FieldError(f"{field}.version", f"{version} is too large for an opset")
    return domain, version


def _read_attribute(value: Any, field: str) -> AttributeProto:
    name = read_name(value, field)
    kind = expect(value.get("type"), str, f"{field}.type")
    if kind.lower() == "tensor":
        return helper.make_attribute(name, _read_tensor_attribute(value.get("data"), f"{field}.data"))
    if kind.lower() not in _ATTRIBUTES:
        raise FieldError(f"{field}.type", f"{show(kind)} is not one of {', '.join(_ATTRIBUTES)}, tensor")
    code, slot, read, to = _ATTRIBUTES[kind.lower()]
    return AttributeProto(name=name, type=code, **{slot: read(value.get("data"), to, f"{field}.data")})


def _read_tensor_attribute(value: Any, field: str) -> Any:
    tensor = tensors.read_tensor(value, field) if isinstance(value, dict) else None
    if tensor is None:
        raise FieldError(field, f"expected a tensor with type, dims and data, but found {show(value)}")
    return protos.message_of(tensor, onnx.TypeProto())


def _read_shapes(value: Any, field: str) -> str | list[Shape]:
    if value is None:
        return "none"
    if isinstance(value, list):
        return [_read_shape(shape, f"{field}[{slot}]") for slot, shape in enumerate(value)]
    if isinstance(value, str) and value.lower() in _SHAPE_RULES:
        return value.lower()
    raise FieldError(field, f'expected "none", "rankOnly", "static" or an array, but found {show(value)}')


def _read_shape(value: Any, field: str) -> Shape:
    if value is None:
        return None
    if len(expect(value, list, field)) > tensors.HIGHEST_RANK:
        raise FieldError(field, f"more than the limit of {tensors.HIGHEST_RANK} axes")
    return convert_all(value, _to_axis, field)


def _to_axis(value: Any) -> int | str:
    return tensors.to_text(value) if isinstance(value, str) else tensors.to_int64(value)
