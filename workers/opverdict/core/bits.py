"""ONNX packs elements narrower than a byte, lowest bits first. A Tensor holds them one to a byte."""

from __future__ import annotations

import numpy as np

from opverdict.core.values import Buffer


def pack_bits(elements: Buffer, bits: int) -> bytes:
    if bits >= 8:
        return bytes(elements)
    column = np.frombuffer(elements, np.uint8).reshape(-1, 1)
    return np.packbits(
        np.unpackbits(column, axis=1, count=bits, bitorder="little"), bitorder="little"
    ).tobytes()


def unpack_bits(packed: bytes, bits: int, count: int) -> bytes:
    if bits >= 8:
        return packed
    stream = np.unpackbits(np.frombuffer(packed, np.uint8), count=count * bits, bitorder="little")
    return np.packbits(stream.reshape(count, bits), axis=1, bitorder="little").tobytes()
