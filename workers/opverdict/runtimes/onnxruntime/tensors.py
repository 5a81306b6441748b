"""Carries the types that NumPy lacks in and out of onnxruntime, as raw bytes inside OrtValues."""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np
import onnxruntime as ort

from opverdict.core import dtypes
from opverdict.core.narrow import pack_bits, unpack_bits
from opverdict.core.values import Tensor, Value, dtypes_in, from_numpy, to_numpy
from opverdict.executor.adapter import Skipped

# By onnxruntime's spelling, such as "tensor(float8e4m3fn)".
_BEYOND_NUMPY = {
    f"tensor({spelling})": dtype
    for dtype in dtypes.BY_NAME.values()
    if not dtype.in_numpy
    for spelling in (dtype.name.replace("_", ""), dtype.name.replace("_", "").rstrip("fnu"))
}


def is_beyond_numpy(ort_type: str) -> bool:
    return ort_type[ort_type.rfind("tensor(") :].rstrip(")").lower() + ")" in _BEYOND_NUMPY


def to_feed(value: Value) -> Any:
    """For `run`, which takes arrays, lists and OrtValues alike."""
    if isinstance(value, dict) and (others := dtypes_in(value) - {"float32"}):
        raise _cannot_carry(f"a map of {min(others)}")
    if all(dtypes.BY_NAME[name].in_numpy for name in dtypes_in(value)):
        return to_numpy(value)
    return to_ort_value(value)


def to_ort_value(value: Value) -> Any:
    if value is None:
        return None
    if not isinstance(value, Tensor) or value.dtype == "string":
        raise _cannot_carry("strings, sequences or maps together with a type that NumPy lacks")
    dtype = dtypes.BY_NAME[value.dtype]
    if dtype.in_numpy:
        return ort.OrtValue.ortvalue_from_numpy(to_numpy(value))
    if not hasattr(ort.OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise _cannot_carry(dtype.name)
    # The array gives the shape; narrow elements lie packed at the start of its memory.
    packed = (
        value.data if dtype.bits >= 8 else pack_bits(value.data, dtype.bits).ljust(len(value.data), b"\0")
    )
    raw = bytearray(packed)
    array = np.frombuffer(raw, f"u{dtype.itemsize}").reshape(value.shape)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array, dtype.onnx_type)


def from_ort_value(value: Any) -> Value:
    if not value.has_value():
        return None
    if not value.is_tensor():
        raise _cannot_carry("sequences or maps together with a type that NumPy lacks")
    dtype = _BEYOND_NUMPY.get(value.data_type().lower())
    if dtype is None:
        return from_numpy(value.numpy())
    shape = tuple(value.shape())
    return Tensor(dtype.name, shape, unpack_bits(memory_of(value).tobytes(), dtype.bits, math.prod(shape)))


def memory_of(value: Any) -> Any:
    """A tensor as an array, which is of its bytes if NumPy lacks its type. It must not outlive the value."""
    dtype = _BEYOND_NUMPY.get(value.data_type().lower())
    if dtype is None:
        return value.numpy()
    size = -(-math.prod(value.shape()) * dtype.bits // 8)
    memory: Any = (ctypes.c_char * size).from_address(value.data_ptr()) if size else b""
    return np.frombuffer(memory, np.uint8)


def _cannot_carry(what: str) -> Skipped:
    return Skipped(f"the Python API of onnxruntime {ort.__version__} cannot carry {what}")
