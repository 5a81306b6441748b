"""ONNX's element types under NumPy's names, without importing onnx."""

from __future__ import annotations

from typing import Literal, NamedTuple


class DType(NamedTuple):
    name: str
    onnx_type: int
    kind: Literal["float", "complex", "int", "bool", "string"]
    bits: int
    in_numpy: bool = True  # the others need ml_dtypes to become arrays

    @property
    def itemsize(self) -> int:
        """Bytes per element in a Tensor, where types narrower than a byte are unpacked."""
        return max(1, self.bits // 8)


_ALL = (
    DType("float32", 1, "float", 32),
    DType("uint8", 2, "int", 8),
    DType("int8", 3, "int", 8),
    DType("uint16", 4, "int", 16),
    DType("int16", 5, "int", 16),
    DType("int32", 6, "int", 32),
    DType("int64", 7, "int", 64),
    DType("string", 8, "string", 0),
    DType("bool", 9, "bool", 8),
    DType("float16", 10, "float", 16),
    DType("float64", 11, "float", 64),
    DType("uint32", 12, "int", 32),
    DType("uint64", 13, "int", 64),
    DType("complex64", 14, "complex", 64),
    DType("complex128", 15, "complex", 128),
    DType("bfloat16", 16, "float", 16, False),
    DType("float8_e4m3fn", 17, "float", 8, False),
    DType("float8_e4m3fnuz", 18, "float", 8, False),
    DType("float8_e5m2", 19, "float", 8, False),
    DType("float8_e5m2fnuz", 20, "float", 8, False),
    DType("uint4", 21, "int", 4, False),
    DType("int4", 22, "int", 4, False),
    DType("float4_e2m1fn", 23, "float", 4, False),
    DType("float8_e8m0fnu", 24, "float", 8, False),
    DType("uint2", 25, "int", 2, False),
    DType("int2", 26, "int", 2, False),
    DType("float6_e2m3fn", 27, "float", 6, False),
    DType("float6_e3m2fn", 28, "float", 6, False),
)

BY_NAME = {dtype.name: dtype for dtype in _ALL}
BY_ONNX_TYPE = {dtype.onnx_type: dtype for dtype in _ALL}

_FRACTION_BITS = {
    "float64": 52,
    "complex128": 52,
    "float32": 23,
    "complex64": 23,
    "float16": 10,
    "bfloat16": 7,
    "float8_e4m3fn": 3,
    "float8_e4m3fnuz": 3,
    "float6_e2m3fn": 3,
    "float8_e5m2": 2,
    "float8_e5m2fnuz": 2,
    "float6_e3m2fn": 2,
    "float4_e2m1fn": 1,
    "float8_e8m0fnu": 0,
}
STEPS = {
    name: 2.0**-bits for name, bits in _FRACTION_BITS.items()
}  # from 1 to the next value of a float type
