"""Whether each tensor in a model's file has as much data as its shape needs.

An outline lacks the data of large tensors, so they are counted in the file itself.
"""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.core.buffers import chunks
from opverdict.core.protobuf_wire import DELIMITED, Field, fields
from opverdict.suites import protos
from opverdict.suites.user_files import content_of

_HOLDERS = {f"{kind}Proto" for kind in ("Graph", "Function", "Node", "Attribute", "SparseTensor", "Tensor")}
_TENSOR = onnx.TensorProto.DESCRIPTOR
_PACKED_BYTES = {"raw_data": 1, "float_data": 4, "double_data": 8}  # of an entry
_VARINTS = ("int32_data", "int64_data", "uint64_data")
_DATA = {_TENSOR.fields_by_name[name].number: name for name in (*_PACKED_BYTES, *_VARINTS, "string_data")}


def weight_faults(path: Path) -> Iterator[str]:
    for owner, message in _tensors(memoryview(content_of(path)), onnx.ModelProto.DESCRIPTOR, ""):
        held, rest = Counter[str](), bytearray()
        for each in fields(message):
            if each.number in _DATA:
                held[_DATA[each.number]] += _entries(each)
            else:
                rest += each.whole
        tensor = protos.parse(onnx.TensorProto, rest)
        if fault := _fault(tensor, held):
            yield f"the weight {tensor.name or owner!r} {fault}"


def _tensors(message: memoryview, descriptor: Any, owner: str) -> Iterator[tuple[str, memoryview]]:
    """Each with the output of the node that it stands in, since it may have no name of its own."""
    if descriptor.name == _TENSOR.name:
        yield owner, message
        return
    for each in fields(message):
        known = descriptor.fields_by_number.get(each.number)
        if known is None or each.wire_type != DELIMITED:
            continue
        if known.full_name == "onnx.NodeProto.output":
            owner = str(each.content, "utf-8", "replace")
        elif known.message_type and known.message_type.name in _HOLDERS:
            yield from _tensors(each.content, known.message_type, owner)


def _entries(field: Field) -> int:
    name = _DATA[field.number]
    if field.wire_type != DELIMITED or name == "string_data":
        return 1
    if name in _PACKED_BYTES:
        return len(field.content) // _PACKED_BYTES[name]
    # A varint ends at its one byte without the top bit.
    return sum(int(np.count_nonzero(np.frombuffer(part, np.uint8) < 0x80)) for part in chunks(field.content))


def _fault(tensor: onnx.TensorProto, held: Counter[str]) -> str | None:
    if (dtype := dtypes.BY_ONNX_TYPE.get(tensor.data_type)) is None or min(tensor.dims, default=0) < 0:
        return "has no valid type or shape"
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        return None
    count = math.prod(tensor.dims)
    size = (count * dtype.bits + 7) // 8
    if dtype.kind == "string":
        found, needed, unit = held["string_data"], count, "strings"
    elif "raw_data" in held:
        found, needed, unit = held["raw_data"], size, "bytes"
    else:
        found, unit = held[protos.typed_field(dtype)[0]], "numbers"
        needed = size if dtype.bits <= 4 else count * 2 if dtype.kind == "complex" else count
    if found == needed:
        return None
    return f"holds {found:,} {unit}, but its shape needs {needed:,}" if found else "has no data"
