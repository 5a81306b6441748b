"""The types that NumPy lacks: reads them as ordinary arrays, and packs those of less than a byte.

ml_dtypes can too, but importing it takes about as long as running a third of the official suite.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opverdict.core import dtypes
from opverdict.core.buffers import LARGE, chunks, release
from opverdict.core.values import Buffer, Tensor


class _Layout(NamedTuple):
    mantissa_bits: int
    bias: int
    nans: tuple[int, ...] = ()  # bit patterns
    infinities: tuple[int, ...] = ()


_FLOATS = {
    "float8_e4m3fn": _Layout(3, 7, nans=(0x7F, 0xFF)),
    "float8_e4m3fnuz": _Layout(3, 8, nans=(0x80,)),
    "float8_e5m2": _Layout(2, 15, nans=(0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF), infinities=(0x7C, 0xFC)),
    "float8_e5m2fnuz": _Layout(2, 16, nans=(0x80,)),
    "float6_e2m3fn": _Layout(3, 1),
    "float6_e3m2fn": _Layout(2, 3),
    "float4_e2m1fn": _Layout(1, 1),
}


def widened(tensor: Tensor) -> NDArray[Any]:
    """The same values in one of NumPy's own types: float32 or int8, if the tensor's is not one."""
    if dtypes.BY_NAME[tensor.dtype].in_numpy:
        return tensor.numpy()
    if tensor.dtype == "bfloat16":
        flat = (np.frombuffer(tensor.data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        flat = _value_of_each_byte(tensor.dtype)[np.frombuffer(tensor.data, np.uint8)]
    return flat.reshape(tensor.shape)


@functools.cache
def _value_of_each_byte(name: str) -> NDArray[Any]:
    bits = dtypes.BY_NAME[name].bits
    codes = np.arange(256) % (1 << bits)
    is_negative, magnitude = np.divmod(codes, 1 << (bits - 1))
    if name.startswith("uint"):
        return codes.astype(np.int8)
    if name.startswith("int"):
        return (codes - (is_negative << bits)).astype(np.int8)
    if name == "float8_e8m0fnu":
        return np.where(codes == 255, np.nan, 2.0 ** (codes - 127)).astype(np.float32)
    layout = _FLOATS[name]
    exponent, mantissa = np.divmod(magnitude, 1 << layout.mantissa_bits)
    significand = (exponent > 0) + mantissa / (1 << layout.mantissa_bits)
    values = significand * 2.0 ** (np.maximum(exponent, 1) - layout.bias)
    values[list(layout.infinities)] = np.inf
    values[list(layout.nans)] = np.nan
    return np.asarray(np.where(is_negative, -values, values), np.float32)


def pack_bits(elements: Buffer, bits: int) -> bytes:
    """ONNX packs elements narrower than a byte, lowest bits first. A Tensor holds them one to a byte."""
    if bits >= 8:
        return bytes(elements)
    columns = (np.frombuffer(chunk, np.uint8).reshape(-1, 1) for chunk in chunks(elements))
    streams = (np.unpackbits(column, axis=1, count=bits, bitorder="little") for column in columns)
    return b"".join(np.packbits(stream, bitorder="little").tobytes() for stream in streams)


def unpack_bits(packed: Buffer, bits: int, count: int) -> Buffer:
    if bits >= 8:
        return packed
    source, elements = np.frombuffer(packed, np.uint8), np.empty(count, np.uint8)
    for start in range(0, count, LARGE):
        part = elements[start : start + LARGE]
        stream = np.unpackbits(source[start * bits // 8 :], count=part.size * bits, bitorder="little")
        part[:] = np.packbits(stream.reshape(-1, bits), axis=1, bitorder="little")[:, 0]
        release(packed)
    return elements.tobytes() if count <= LARGE else elements.data
