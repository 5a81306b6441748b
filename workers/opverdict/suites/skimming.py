"""Reads a protobuf message of ONNX's without the data of its large tensors, which stay where they are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import onnx

from opverdict.core.buffers import Buffer, release
from opverdict.core.protobuf_wire import DELIMITED, Field, delimited, fields, read_varint

OWN_FILE = "."  # the location of data that was left in the skimmed message; no file can have it
_LARGE_FIELD = 1 << 12
_TENSOR = onnx.TensorProto
_DATA_FIELDS = {each.number for each in _TENSOR.DESCRIPTOR.fields if each.name.endswith("_data")}
# These hold elements as raw_data does, if they are packed and the tensor is of their type.
_PLAIN_FIELDS = {
    _TENSOR.FLOAT_DATA_FIELD_NUMBER: (_TENSOR.FLOAT, _TENSOR.COMPLEX64),
    _TENSOR.DOUBLE_DATA_FIELD_NUMBER: (_TENSOR.DOUBLE, _TENSOR.COMPLEX128),
}


def skim(message: Buffer, descriptor: Any, keeps_places: bool = False) -> bytes:
    """With `keeps_places`, each large tensor has its data as external data in `OWN_FILE`, at its offset in
    `message`. Data in any other form than plain bytes, such as text or varints, is then kept.
    """
    return _skim(memoryview(message), descriptor, keeps_places, 0)


def _skim(message: memoryview, descriptor: Any, keeps_places: bool, offset: int) -> bytes:
    if descriptor.name == "TensorProto":
        kept = b"".join(_skim_tensor(message, keeps_places, offset))
        release(message)
        return kept
    parts: list[Buffer] = []
    for field, start in _placed(message, offset):
        known = descriptor.fields_by_number.get(field.number)
        if len(field.content) >= _LARGE_FIELD and known is not None and known.message_type:
            parts.append(
                delimited(field.number, _skim(field.content, known.message_type, keeps_places, start))
            )
        else:
            parts.append(bytes(field.whole))
    return b"".join(parts)


def _skim_tensor(tensor: memoryview, keeps_places: bool, offset: int) -> list[Buffer]:
    if not keeps_places:
        return [field.whole for field in fields(tensor) if len(field.content) < _LARGE_FIELD]
    rest: list[Buffer] = []
    data, element_type = None, 0
    for field, start in _placed(tensor, offset):
        if field.number in _DATA_FIELDS:
            if data or field.wire_type != DELIMITED:
                return [tensor]
            data = field, start
            continue
        rest.append(field.whole)
        if field.number == _TENSOR.DATA_TYPE_FIELD_NUMBER:
            element_type = read_varint(field.content)[0]
        elif field.number == _TENSOR.DATA_LOCATION_FIELD_NUMBER and any(field.content):
            return [tensor]
    if data is None or len(data[0].content) < _LARGE_FIELD or not _is_plain(data[0], element_type):
        return [tensor]
    place = _TENSOR(data_location=_TENSOR.EXTERNAL)
    for key, value in (("location", OWN_FILE), ("offset", data[1]), ("length", len(data[0].content))):
        place.external_data.add(key=key, value=str(value))
    return [*rest, place.SerializeToString()]


def _is_plain(field: Field, element_type: int) -> bool:
    is_raw = field.number == _TENSOR.RAW_DATA_FIELD_NUMBER
    return is_raw or element_type in _PLAIN_FIELDS.get(field.number, ())


def _placed(message: memoryview, offset: int) -> Iterator[tuple[Field, int]]:
    """Each with the offset of its content."""
    for field in fields(message):
        offset += len(field.whole)
        yield field, offset - len(field.content)


def place_of(tensor: onnx.TensorProto) -> tuple[str, slice]:
    """The location of its external data, and the span there."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    start, length = int(entries.get("offset", 0)), int(entries.get("length", 0))
    return entries.get("location", ""), slice(start, start + length if length else None)
