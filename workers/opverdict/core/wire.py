"""Frames: a JSON header and a binary body. The format of pack records and of the executor's pipe."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator
from typing import Any

from opverdict.core.buffers import LARGE, chunks
from opverdict.core.values import Buffer, Tensor, Value

PREFIX = struct.Struct("<IQ")  # sizes of the header and of the body
_ALIGNMENT = 16  # bytes; enough for any element type
_dumps = json.JSONEncoder(separators=(",", ":")).encode


class Body:
    """Collects the bytes of a frame, and returns the references that stand for them in its header."""

    def __init__(self) -> None:
        self.parts: list[Buffer] = []
        self.size = 0

    def add_bytes(self, data: Buffer) -> list[int]:
        span = [self.size, len(data)]
        padding = -len(data) % _ALIGNMENT
        self.parts += (data, bytes(padding))
        self.size += len(data) + padding
        return span

    def add_value(self, value: Value) -> Any:
        if isinstance(value, Tensor):
            return [value.dtype, value.shape, self.add_bytes(value.data)]
        if isinstance(value, list):
            return {"sequence": [self.add_value(item) for item in value]}
        if isinstance(value, dict):
            return {"map": [[key, self.add_value(item)] for key, item in value.items()]}
        return None


def encode(header: dict[str, Any], body: Body | None = None) -> bytes:
    text = _dumps(header).encode()
    if body is None:
        return PREFIX.pack(len(text), 0) + text
    return b"".join([PREFIX.pack(len(text), body.size), text, *body.parts])


def stream(header: dict[str, Any], body: Body | None = None) -> Iterator[Buffer]:
    """What `encode` gives, in chunks if it is large, so that no copy of it is made."""
    if body is None or body.size <= LARGE:
        yield encode(header, body)
        return
    text = _dumps(header).encode()
    yield PREFIX.pack(len(text), body.size) + text
    for part in body.parts:
        yield from chunks(part)


def frame_size(start: Buffer) -> int | None:
    """The whole size of the frame that begins here, once enough of it has arrived to tell."""
    if len(start) < PREFIX.size:
        return None
    return PREFIX.size + int(sum(PREFIX.unpack_from(start)))


def decode(frame: Buffer) -> tuple[dict[str, Any], memoryview]:
    view = memoryview(frame)
    body_start = PREFIX.size + PREFIX.unpack_from(view)[0]
    return json.loads(str(view[PREFIX.size : body_start], "ascii")), view[body_start:]


def read_bytes(span: list[int], body: memoryview) -> memoryview:
    return body[span[0] : span[0] + span[1]]


def read_value(reference: Any, body: memoryview) -> Value:
    if reference is None:
        return None
    if isinstance(reference, list):
        dtype, shape, span = reference
        return Tensor(dtype, tuple(shape), read_bytes(span, body))
    if "sequence" in reference:
        return [read_value(item, body) for item in reference["sequence"]]
    return {key: read_value(item, body) for key, item in reference["map"]}
