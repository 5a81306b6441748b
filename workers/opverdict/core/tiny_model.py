"""Writes a one-node float32 ONNX model without importing onnx, which would slow every run's start."""

from __future__ import annotations

from collections.abc import Sequence

_IR_VERSION, _OPSET = 7, 13  # old enough for every runtime that is still in use
_FLOAT32 = 1


def one_node_model(
    operator: str, inputs: Sequence[str], output: str, shape: Sequence[int], domain: str = ""
) -> bytes:
    """The numbers below are the field numbers of onnx.proto."""
    dimensions = b"".join(_field(1, _field(1, size)) for size in shape)
    tensor_type = _field(2, _field(1, _field(1, _FLOAT32) + _field(2, dimensions)))
    node = b"".join(_field(1, name) for name in inputs) + _field(2, output) + _field(4, operator)
    opsets = _field(8, _field(1, "") + _field(2, _OPSET))
    if domain:
        node += _field(7, domain)
        opsets += _field(8, _field(1, domain) + _field(2, 1))
    graph = (
        _field(1, node)
        + _field(2, operator)
        + b"".join(_field(11, _field(1, name) + tensor_type) for name in inputs)
        + _field(12, _field(1, output) + tensor_type)
    )
    return _field(1, _IR_VERSION) + _field(7, graph) + opsets


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
