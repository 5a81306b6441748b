"""The outline of an `.ort` model: its operators, inputs and outputs, read without loading a runtime.

The numbers are the positions of fields in ONNX Runtime's flatbuffers schema, `ort.fbs`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator

import onnx
from flatbuffers import number_types
from flatbuffers.table import Table

_SESSION_MODEL = 1
_MODEL_OPSETS, _MODEL_GRAPH = 1, 7
_OPSET_DOMAIN, _OPSET_VERSION = 0, 1
_GRAPH_INITIALIZERS, _GRAPH_VALUES, _GRAPH_NODES, _GRAPH_INPUTS, _GRAPH_OUTPUTS = 0, 1, 2, 5, 6
_NODE_DOMAIN, _NODE_OPERATOR, _NODE_ATTRIBUTES = 2, 5, 10
_ATTRIBUTE_GRAPH = 7
_NAME, _VALUE_TYPE, _TYPE_KIND = 0, 2, 1
_KINDS = {2: "sequence_type", 3: "map_type"}


class _Record:
    def __init__(self, data: memoryview, pointer: int) -> None:
        self._data = data
        self._table = Table(data, Table(data, 0).Indirect(pointer))

    def _offset(self, slot: int) -> int:
        return int(self._table.Offset(4 + 2 * slot))

    def _pointers(self, slot: int) -> range:
        if not (offset := self._offset(slot)):
            return range(0)
        start = self._table.Vector(offset)
        return range(start, start + 4 * self._table.VectorLen(offset), 4)

    def child(self, slot: int) -> list[_Record]:
        """One or none."""
        offset = self._offset(slot)
        return [_Record(self._data, self._table.Pos + offset)] if offset else []

    def children(self, slot: int) -> Iterator[_Record]:
        return (_Record(self._data, pointer) for pointer in self._pointers(slot))

    def text(self, slot: int) -> str:
        offset = self._offset(slot)
        return str(self._table.String(self._table.Pos + offset), "utf-8") if offset else ""

    def texts(self, slot: int) -> list[str]:
        return [str(self._table.String(pointer), "utf-8") for pointer in self._pointers(slot)]

    def number(self, slot: int, flags: object) -> int:
        return int(self._table.GetSlot(4 + 2 * slot, 0, flags))


def outline_of_ort(data: memoryview) -> onnx.ModelProto:
    if bytes(data[4:8]) != b"ORTM":
        raise ValueError("is not a model in ONNX Runtime's format")
    outline = onnx.ModelProto()
    try:
        [model] = _Record(data, 0).child(_SESSION_MODEL)
        for opset in model.children(_MODEL_OPSETS):
            version = opset.number(_OPSET_VERSION, number_types.Int64Flags)
            outline.opset_import.add(domain=opset.text(_OPSET_DOMAIN), version=version)
        [graph] = model.child(_MODEL_GRAPH)
        _copy_nodes(graph, outline.graph)
        _copy_interface(graph, outline.graph)
    except (struct.error, TypeError, ValueError) as error:
        raise ValueError("is a damaged or incomplete model in ONNX Runtime's format") from error
    return outline


def _copy_nodes(source: _Record, graph: onnx.GraphProto) -> None:
    for node in source.children(_GRAPH_NODES):
        copy = graph.node.add(op_type=node.text(_NODE_OPERATOR), domain=node.text(_NODE_DOMAIN))
        for attribute in node.children(_NODE_ATTRIBUTES):
            for subgraph in attribute.child(_ATTRIBUTE_GRAPH):
                _copy_nodes(subgraph, copy.attribute.add().g)


def _copy_interface(source: _Record, graph: onnx.GraphProto) -> None:
    kinds = {
        value.text(_NAME): declared.number(_TYPE_KIND, number_types.Uint8Flags)
        for value in source.children(_GRAPH_VALUES)
        for declared in value.child(_VALUE_TYPE)
    }
    for slot, side in ((_GRAPH_INPUTS, graph.input), (_GRAPH_OUTPUTS, graph.output)):
        for name in source.texts(slot):
            getattr(side.add(name=name).type, _KINDS.get(kinds.get(name, 0), "tensor_type")).SetInParent()
    for tensor in source.children(_GRAPH_INITIALIZERS):
        graph.initializer.add(name=tensor.text(_NAME))
