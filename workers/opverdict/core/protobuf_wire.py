"""Protobuf's wire format, for what its library cannot do: passing over a field without copying it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

DELIMITED = 2
_VARINT = 0
_FIXED_SIZES = {1: 8, 5: 4}


class Field(NamedTuple):
    number: int
    wire_type: int
    content: memoryview
    whole: memoryview  # with its tag and length


def fields(message: memoryview) -> Iterator[Field]:
    end = 0
    while end < len(message):
        first = end
        tag, start = read_varint(message, first)
        wire_type = tag & 7
        if wire_type == DELIMITED:
            size, start = read_varint(message, start)
        elif wire_type == _VARINT:
            size = read_varint(message, start)[1] - start
        elif wire_type in _FIXED_SIZES:
            size = _FIXED_SIZES[wire_type]
        else:
            raise ValueError("is not a protobuf message")
        end = start + size
        yield Field(tag >> 3, wire_type, _slice(message, start, end), message[first:end])


def delimited_records(stream: memoryview) -> Iterator[memoryview]:
    end = 0
    while end < len(stream):
        size, start = read_varint(stream, end)
        end = start + size
        yield _slice(stream, start, end)


def read_varint(data: memoryview, start: int = 0) -> tuple[int, int]:
    """The number, and where it ends."""
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("is cut short, or is not a protobuf message")


def delimited(number: int, content: bytes) -> bytes:
    return opening(number, len(content)) + content


def opening(number: int, size: int) -> bytes:
    """What comes before a delimited field's content."""
    return varint(number << 3 | DELIMITED) + varint(size)


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def _slice(data: memoryview, start: int, end: int) -> memoryview:
    if end > len(data):
        raise ValueError("is cut short, or is not a protobuf message")
    return data[start:end]
