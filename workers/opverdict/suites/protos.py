"""Values from ONNX's protobuf messages, and back. Malformed ones raise ValueError.

Tensors are decoded here because onnx's own reader gives other arrays in each release that we may run under.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from opverdict.core import dtypes
from opverdict.core.buffers import LARGE, chunks
from opverdict.core.narrow import pack_bits, unpack_bits
from opverdict.core.protobuf_wire import opening
from opverdict.core.values import Buffer, Tensor, Value, from_numpy
from opverdict.suites.skimming import OWN_FILE, place_of, skim

ExternalData = Callable[[onnx.TensorProto], Buffer]

_EXTERNAL = "data_location: the tensors of a data set cannot have external data"
_MOST_AXES = 32  # NumPy 1's limit
_TYPED_FIELDS = {
    "float32": ("float_data", "float32"),
    "complex64": ("float_data", "float32"),
    "float64": ("double_data", "float64"),
    "complex128": ("double_data", "float64"),
    "int64": ("int64_data", "int64"),
    "uint32": ("uint64_data", "uint32"),
    "uint64": ("uint64_data", "uint64"),
}
_MESSAGES: dict[str, Any] = {
    "tensor": onnx.TensorProto,
    "sequence": onnx.SequenceProto,
    "map": onnx.MapProto,
    "optional": onnx.OptionalProto,
}


def kind_of(declared: onnx.TypeProto) -> str:
    kind = (declared.WhichOneof("value") or "").removesuffix("_type")
    return kind if kind in _MESSAGES else "tensor"


def parse(message_type: Any, data: Buffer) -> Any:
    try:
        return message_type.FromString(bytes(data))
    except DecodeError as error:
        cause = "it is a Git LFS pointer" if bytes(data[:20]) == b"version https://git-" else "it is damaged"
        raise ValueError(f"cannot be read as an ONNX {message_type.__name__}: {cause}") from error


def parse_value(data: Buffer, declared: onnx.TypeProto) -> tuple[str, Value]:
    """A `.pb` file's name and value. The file does not say what it holds; the graph's declaration does."""
    kind = kind_of(declared)
    is_large = len(data) > LARGE
    skimmed = skim(data, _MESSAGES[kind].DESCRIPTOR, keeps_places=True) if is_large else data
    message = parse(_MESSAGES[kind], skimmed)
    if kind != "tensor":  # a tensor would pass for an empty one of these
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() != size:
            raise ValueError(f"does not hold the {kind} that the model declares at this position")

    def left_in_place(tensor: onnx.TensorProto) -> Buffer:
        location, span = place_of(tensor)
        if location != OWN_FILE:
            raise ValueError(_EXTERNAL)
        return memoryview(data)[span]

    return message.name, value_of(message, left_in_place if is_large else None)


def value_of(item: Any, external: ExternalData | None = None) -> Value:
    """From an array, one of ONNX's messages for values, or a list of these."""
    if isinstance(item, onnx.TensorProto):
        return _tensor_of(item, external)
    if isinstance(item, onnx.SequenceProto):
        return [value_of(element, external) for field in _contents(item) for element in field]
    if isinstance(item, onnx.OptionalProto):
        return next((value_of(content, external) for content in _contents(item)), None)
    if isinstance(item, onnx.MapProto):
        keys = [*item.keys, *(key.decode("utf-8", "surrogateescape") for key in item.string_keys)]
        values = [value_of(element, external) for field in _contents(item.values) for element in field]
        if len(keys) != len(values):
            raise ValueError(f"the map has {len(keys)} keys and {len(values)} values")
        return dict(zip(keys, values))
    if isinstance(item, onnx.SparseTensorProto):
        raise ValueError("sparse tensors cannot be inputs or outputs of a case")
    if isinstance(item, list):
        return [value_of(element) for element in item]
    return from_numpy(item)


def _contents(container: Any) -> list[Any]:
    return [content for field, content in container.ListFields() if field.message_type]


def _tensor_of(proto: onnx.TensorProto, external: ExternalData | None) -> Value:
    is_external = proto.data_location == onnx.TensorProto.EXTERNAL
    if is_external and not external:
        raise ValueError(_EXTERNAL)
    dtype = dtypes.BY_ONNX_TYPE.get(proto.data_type)
    if dtype is None:
        raise ValueError(f"data_type: {proto.data_type} is not an ONNX element type")
    shape = tuple(proto.dims)
    if len(shape) > _MOST_AXES or min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 1 << 59:
        raise ValueError(f"dims: {list(shape)} is not a possible shape")
    count = math.prod(shape)
    if dtype.kind == "string":
        _require_size(shape, count, len(proto.string_data), "strings")
        return from_numpy(np.array(list(proto.string_data), dtype=object).reshape(shape))
    if is_external and external:
        data, bits = external(proto), dtype.bits
    else:
        data, bits = (proto.raw_data, dtype.bits) if proto.HasField("raw_data") else _typed_data(proto, dtype)
    _require_size(shape, (count * bits + 7) // 8, len(data), f"bytes of {dtype.name}")
    return Tensor(dtype.name, shape, unpack_bits(data, bits, count))


def typed_field(dtype: dtypes.DType) -> tuple[str, str]:
    """Where a tensor without raw_data has its numbers, and their dtype."""
    return _TYPED_FIELDS.get(dtype.name, ("int32_data", f"uint{8 * dtype.itemsize}"))


def _typed_data(proto: onnx.TensorProto, dtype: dtypes.DType) -> tuple[bytes, int]:
    """The bytes, and the bits that an element takes in them: 6-bit types are packed only in raw_data."""
    field, stored = typed_field(dtype)
    widest = {"int32_data": "int32", "uint64_data": "uint64"}.get(field, stored)
    data = np.array(getattr(proto, field), widest).astype(stored).tobytes()
    return data, 8 if dtype.bits == 6 else dtype.bits


def _require_size(shape: tuple[int, ...], needed: int, held: int, unit: str) -> None:
    if needed != held:
        raise ValueError(f"dims: {list(shape)} needs {needed:,} {unit}, but the data holds {held:,}")


def message_of(value: Value, declared: onnx.TypeProto, name: str = "") -> Any:
    """What `parse_value` reads back as `value`."""
    if kind_of(declared) == "optional":
        inner = declared.optional_type.elem_type
        optional = onnx.OptionalProto(name=name, elem_type=_element_type(onnx.OptionalProto, inner))
        if value is not None:
            getattr(optional, f"{kind_of(inner)}_value").CopyFrom(message_of(value, inner))
        return optional
    if isinstance(value, list):
        inner = declared.sequence_type.elem_type
        sequence = onnx.SequenceProto(name=name, elem_type=_element_type(onnx.SequenceProto, inner))
        getattr(sequence, f"{kind_of(inner)}_values").extend(message_of(item, inner) for item in value)
        return sequence
    if isinstance(value, dict):
        values = message_of(
            [*value.values()], onnx.helper.make_sequence_type_proto(declared.map_type.value_type)
        )
        mapping = onnx.MapProto(name=name, key_type=declared.map_type.key_type, values=values)
        mapping.keys.extend(key for key in value if isinstance(key, int))
        mapping.string_keys.extend(_bytes(key) for key in value if isinstance(key, str))
        return mapping
    if value is None:
        raise ValueError(f"{name!r} has no value, and is not declared as optional")
    dtype = dtypes.BY_NAME[value.dtype]
    tensor = outline_of(value, name)
    if dtype.kind == "string":
        tensor.string_data.extend(map(_bytes, json.loads(bytes(value.data))))
    else:
        tensor.raw_data = pack_bits(value.data, dtype.bits)
    return tensor


def serialised(value: Value, declared: onnx.TypeProto, name: str) -> Iterator[Buffer]:
    """The bytes of `message_of`, without a copy of a large tensor."""
    if not isinstance(value, Tensor) or value.dtype == "string" or kind_of(declared) != "tensor":
        yield message_of(value, declared, name).SerializeToString()
        return
    data = raw_data_of(value)
    yield outline_of(value, name).SerializeToString()
    yield opening(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, len(data))
    yield from chunks(data)


def outline_of(tensor: Tensor, name: str) -> onnx.TensorProto:
    """Without its data."""
    return onnx.TensorProto(name=name, data_type=dtypes.BY_NAME[tensor.dtype].onnx_type, dims=tensor.shape)


def raw_data_of(tensor: Tensor) -> Buffer:
    bits = dtypes.BY_NAME[tensor.dtype].bits
    return tensor.data if bits >= 8 else pack_bits(tensor.data, bits)


def _element_type(container: Any, declared: onnx.TypeProto) -> int:
    return int(container.DataType.Value(kind_of(declared).upper()))


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
