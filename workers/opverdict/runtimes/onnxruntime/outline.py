"""Reads the nodes and edges of an ONNX model, without the onnx package and without touching its weights."""

from __future__ import annotations

import mmap
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_ORT_FORMAT = slice(4, 8), b"ORTM"


class OutlineNode(NamedTuple):
    name: str  # as the profiler has it
    operator: str
    inputs: list[str]
    outputs: list[str]
    subgraphs: list[Graph]


class Graph(NamedTuple):
    nodes: list[OutlineNode]  # without Constant nodes, which the runtime turns into initializers
    inputs: list[str]  # without initializers
    outputs: list[str]


def read_outline(source: bytes | str) -> Graph:
    """Empty for a model in the .ort format. The numbers below are the field numbers of onnx.proto."""
    if isinstance(source, str):
        with open(source, "rb") as file:
            model = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    else:
        model = memoryview(source)
    place, mark = _ORT_FORMAT
    return Graph([], [], []) if model[place] == mark else _graph(_fields(model)[7][-1])


def _graph(message: memoryview) -> Graph:
    fields = _fields(message)
    nodes = (node for node in map(_fields, fields[1]) if _texts(node[4]) != ["Constant"])
    constants = set(_names(fields[5], 8))
    return Graph(
        [_node(node, index) for index, node in enumerate(nodes)],
        [name for name in _names(fields[11], 1) if name not in constants],
        _names(fields[12], 1),
    )


def _node(fields: dict[int, list[memoryview]], index: int) -> OutlineNode:
    operator = "".join(_texts(fields[4]))
    subgraphs = [_graph(graph) for entry in map(_fields, fields[5]) for graph in (*entry[6], *entry[11])]
    name = "".join(_texts(fields[3])) or f"{operator}_{index}"
    return OutlineNode(name, operator, _texts(fields[1]), _texts(fields[2]), subgraphs)


def _names(messages: list[memoryview], number: int) -> list[str]:
    return [name for message in messages for name in _texts(_fields(message)[number])]


def _texts(values: list[memoryview]) -> list[str]:
    return [str(value, "utf-8", "replace") for value in values]


def _fields(message: memoryview) -> dict[int, list[memoryview]]:
    """The fields that hold text or messages, by number."""
    fields = defaultdict(list)
    for number, value in _scan(message):
        fields[number].append(value)
    return fields


def _scan(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, kind = divmod(tag, 8)
        if kind in (_VARINT, _BYTES):
            size, at = _varint(message, at)
        if kind == _BYTES:
            yield number, message[at : at + size]
            at += size
        at += _FIXED_SIZES.get(kind, 0)


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        byte = message[at]
        number |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return number, at
