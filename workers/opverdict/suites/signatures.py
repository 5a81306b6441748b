"""What ONNX's schemas say about the types of a node."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

import onnx

from opverdict.core import dtypes

_ELEMENT = re.compile(r"tensor\((\w+)\)")


class Place(NamedTuple):
    is_input: bool
    position: int


@functools.cache
def schema_of(op_type: str, opset: int, domain: str = "") -> onnx.defs.OpSchema | None:
    """The version in force at that opset. None for an operator that ONNX does not define."""
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def element_types(parameter: onnx.defs.OpSchema.FormalParameter) -> list[str]:
    """Of the tensors that it takes, alone or in a sequence or an optional, in ONNX's order of types."""
    names = {name.upper() for text in parameter.types for name in _ELEMENT.findall(text)}
    numbers = sorted(onnx.TensorProto.DataType.Value(name) for name in names)
    return [dtypes.BY_ONNX_TYPE[number].name for number in numbers if number in dtypes.BY_ONNX_TYPE]


def main_place(schema: onnx.defs.OpSchema) -> Place:
    """Where a node's own dtype is read: the first place whose type is free, such as Where's second input."""
    places = [(Place(True, at), each) for at, each in enumerate(schema.inputs)]
    outputs = [(Place(False, at), each) for at, each in enumerate(schema.outputs)]
    candidates = outputs if schema.name == "Loop" else places + outputs
    return next((place for place, each in candidates if len(element_types(each)) > 1), candidates[0][0])


def main_types(schema: onnx.defs.OpSchema) -> list[str]:
    is_input, position = main_place(schema)
    return element_types((schema.inputs if is_input else schema.outputs)[position])
