"""Gives a case's inputs as initializers, as real models give their weights, axes and shapes.

The model is edited as bytes. So the service, which may run cases in its own threads, never imports onnx,
and whatever the installed onnx does not know of a newer model is kept.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from opverdict.core import dtypes
from opverdict.core.case import Case, DataSet, ModelFile
from opverdict.core.protobuf_wire import DELIMITED, Field, delimited, fields, read_varint, varint
from opverdict.core.values import Buffer, Tensor

LARGEST_MB = 512  # of the edited model, which is held in memory several times; protobuf's limit is 2 GB
_FIRST_IR_WITH_OWN_INITIALIZERS = 4  # before it, every initializer must also be listed as an input

# Field numbers of onnx.proto.
_MODEL_IR_VERSION, _MODEL_GRAPH = 1, 7
_GRAPH_INITIALIZER, _GRAPH_INPUT, _GRAPH_SPARSE_INITIALIZER = 5, 11, 15
_VALUE_NAME, _VALUE_TYPE, _TYPE_TENSOR, _ELEMENT_TYPE, _SPARSE_VALUES = 1, 2, 1, 1, 1
_TENSOR_DIMS, _TENSOR_TYPE, _TENSOR_STRINGS, _TENSOR_NAME, _TENSOR_RAW = 1, 2, 6, 8, 9


class Edited(NamedTuple):
    case: Case
    obstacle: str | None = None  # why inputs that could be constants are fed all the same


def with_constants(case: Case) -> Edited:
    """Every tensor input but the first becomes an initializer, if all data sets give it the same value."""
    agreed = _agreed_inputs(case.data_sets)
    if not agreed:
        return Edited(case)
    try:
        if obstacle := _obstacle(case.model, agreed):
            return Edited(case, obstacle)
        source = case.model.path.read_bytes() if isinstance(case.model, ModelFile) else case.model
        model = memoryview(source)
        types = _fed_tensor_types(model)
        constants = {name: value for name, value in agreed.items() if types.get(name) == _onnx_type(value)}
        if not constants:
            return Edited(case)
        edited = with_initializers(model, constants)
    except (OSError, ValueError):  # it is for the runtime to say what it makes of such a model
        return Edited(case, "the model cannot be read")
    data_sets = tuple(
        dataclasses.replace(
            data, inputs={name: x for name, x in data.inputs.items() if name not in constants}
        )
        for data in case.data_sets
    )
    return Edited(dataclasses.replace(case, model=edited, data_sets=data_sets))


def with_initializers(model: Buffer, constants: Mapping[str, Tensor]) -> bytes:
    """The model, with these of its inputs as initializers that nothing can override."""
    view = memoryview(model)
    ir_version = _number(view, _MODEL_IR_VERSION)
    graph = []
    for field in _graph_fields(view):
        is_replaced = field.number == _GRAPH_INPUT and _text(field.content, _VALUE_NAME) in constants
        if not is_replaced or ir_version < _FIRST_IR_WITH_OWN_INITIALIZERS:
            graph.append(bytes(field.whole))
    graph += [delimited(_GRAPH_INITIALIZER, _tensor_message(*item)) for item in constants.items()]
    rest = [field.whole for field in fields(view) if field.number != _MODEL_GRAPH]
    return b"".join([*rest, delimited(_MODEL_GRAPH, b"".join(graph))])


def _agreed_inputs(data_sets: Sequence[DataSet]) -> dict[str, Tensor]:
    later = list(data_sets[0].inputs.items())[1:] if data_sets else []
    return {
        name: value
        for name, value in later
        if isinstance(value, Tensor) and all(data.inputs.get(name) == value for data in data_sets[1:])
    }


def _obstacle(model: Buffer | ModelFile, constants: Mapping[str, Tensor]) -> str | None:
    if isinstance(model, ModelFile) and model.path.suffix.lower() != ".onnx":
        return "the model is in onnxruntime's own format"
    if isinstance(model, ModelFile) and model.external_data:
        return "the model has external data"
    size = model.path.stat().st_size if isinstance(model, ModelFile) else len(model)
    if size + sum(len(value.data) for value in constants.values()) > LARGEST_MB << 20:
        return f"the model would pass {LARGEST_MB} MB"
    return None


def _fed_tensor_types(model: memoryview) -> dict[str, int]:
    """Element types by input. An optional is no tensor, and an input that overrides an initializer stays."""
    types, initialized = {}, set()
    for field in _graph_fields(model):
        if field.number == _GRAPH_INPUT:
            tensor_type = _part(_part(field.content, _VALUE_TYPE), _TYPE_TENSOR)
            types[_text(field.content, _VALUE_NAME)] = _number(tensor_type, _ELEMENT_TYPE)
        elif field.number == _GRAPH_INITIALIZER:
            initialized.add(_text(field.content, _TENSOR_NAME))
        elif field.number == _GRAPH_SPARSE_INITIALIZER:
            initialized.add(_text(_part(field.content, _SPARSE_VALUES), _TENSOR_NAME))
    return {name: kind for name, kind in types.items() if name not in initialized}


def _tensor_message(name: str, tensor: Tensor) -> bytes:
    from opverdict.core.narrow import pack_bits  # loads NumPy

    dtype = dtypes.BY_NAME[tensor.dtype]
    parts = [varint(_TENSOR_DIMS << 3) + varint(size) for size in tensor.shape]
    parts += [varint(_TENSOR_TYPE << 3) + varint(dtype.onnx_type), delimited(_TENSOR_NAME, _utf8(name))]
    if dtype.kind == "string":
        parts += [delimited(_TENSOR_STRINGS, _utf8(text)) for text in json.loads(bytes(tensor.data))]
    else:
        parts.append(delimited(_TENSOR_RAW, pack_bits(tensor.data, dtype.bits)))
    return b"".join(parts)


def _onnx_type(tensor: Tensor) -> int:
    return dtypes.BY_NAME[tensor.dtype].onnx_type


def _graph_fields(model: memoryview) -> Iterator[Field]:
    for field in fields(model):
        if field.number == _MODEL_GRAPH and field.wire_type == DELIMITED:
            yield from fields(field.content)


def _part(message: memoryview, number: int) -> memoryview:
    """Empty if the field is absent."""
    found = [field.content for field in fields(message) if field.number == number]
    return found[-1] if found else memoryview(b"")


def _number(message: memoryview, number: int) -> int:
    content = _part(message, number)
    return read_varint(content)[0] if content else 0


def _text(message: memoryview, number: int) -> str:
    return str(_part(message, number), "utf-8", "surrogateescape")


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
