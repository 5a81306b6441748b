"""Values from ONNX's protobuf messages."""

from __future__ import annotations

from typing import Any

import onnx
from onnx import numpy_helper

from opverdict.core.values import Value, from_numpy


def value_of(item: Any) -> Value:
    """From an array, a TensorProto, or a list of either."""
    if isinstance(item, onnx.TensorProto):
        return from_numpy(numpy_helper.to_array(item))
    if isinstance(item, list):
        return [value_of(element) for element in item]
    return from_numpy(item)


def parse_value(data: bytes, declared: onnx.TypeProto) -> Value:
    """A `.pb` file does not say what it holds; the graph's declaration does."""
    if declared.HasField("sequence_type"):
        return from_numpy(numpy_helper.to_list(onnx.SequenceProto.FromString(data)))
    if declared.HasField("optional_type"):
        return from_numpy(numpy_helper.to_optional(onnx.OptionalProto.FromString(data)))
    return value_of(onnx.TensorProto.FromString(data))
