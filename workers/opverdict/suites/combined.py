"""`inputs.pb` and `outputs.pb`: length-delimited records of ONNX Runtime's message `TraditionalMLData`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import onnx

from opverdict.core import protobuf_wire
from opverdict.core.values import Buffer, Tensor, Value, from_numpy
from opverdict.suites import protos

_NAME, _TENSOR = 15, 16
_MAPS = {
    1: ("string", "string"),
    2: ("string", "int64"),
    3: ("string", "float32"),
    4: ("string", "float64"),
    5: ("int64", "string"),
    6: ("int64", "int64"),
    7: ("int64", "float32"),
    8: ("int64", "float64"),
}
_SEQUENCES_OF_MAPS = {13: ("string", "float32"), 14: ("int64", "float32")}


def parse_combined(data: Buffer) -> Iterator[tuple[str, Value]]:
    for position, record in enumerate(protobuf_wire.delimited_records(memoryview(data))):
        fields = _by_number(record)
        name = str(fields.get(_NAME, b""), "utf-8")
        kind = next((number for number in fields if number in (_TENSOR, *_MAPS, *_SEQUENCES_OF_MAPS)), 0)
        if kind == _TENSOR:
            yield name, protos.parse_value(fields[kind], onnx.TypeProto())[1]
        elif kind in _MAPS:
            yield name, _map(fields[kind], *_MAPS[kind])
        elif kind in _SEQUENCES_OF_MAPS:
            yield (
                name,
                [
                    _map(item.content, *_SEQUENCES_OF_MAPS[kind])
                    for item in protobuf_wire.fields(fields[kind])
                ],
            )
        else:
            raise ValueError(f"record {position} holds no tensor, map or sequence of maps")


def _by_number(message: memoryview) -> dict[int, memoryview]:
    return {field.number: field.content for field in protobuf_wire.fields(message)}


def _map(message: memoryview, key_type: str, value_type: str) -> Value:
    mapping: dict[int | str, Value] = {}
    for entry in (_by_number(field.content) for field in protobuf_wire.fields(message)):
        key = str(entry.get(1, b""), "utf-8") if key_type == "string" else _integer(entry.get(1))
        mapping[key] = _scalar(entry.get(2), value_type)
    return mapping


def _scalar(content: memoryview | None, dtype: str) -> Value:
    if dtype == "string":
        return from_numpy(str(content or b"", "utf-8"))
    if dtype == "int64":
        return from_numpy(np.int64(_integer(content)))
    size = np.dtype(dtype).itemsize
    if content is not None and len(content) != size:
        raise ValueError(f"a map's value is not a {dtype}")
    return Tensor(dtype, (), bytes(content or size))


def _integer(content: memoryview | None) -> int:
    unsigned = protobuf_wire.read_varint(content)[0] if content else 0
    return (unsigned + (1 << 63)) % (1 << 64) - (1 << 63)
