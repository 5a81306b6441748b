"""The model that is being cut. Weights in other files are read when a node needs them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from opverdict.core.values import to_numpy
from opverdict.inspection.typed_nodes import typed_nodes
from opverdict.inspection.validity import fault_of
from opverdict.suites import graphs, models, protos
from opverdict.suites.user_files import Malformed, reading


class Source:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() == ".ort":
            raise Malformed(path, "a model in ORT format cannot be cut; give the .onnx file")
        self.path = path
        try:
            outline, self.whole = models.read_model(path)
        except Malformed as error:
            if "external data" in str(error):
                raise Malformed("running a model needs its weights", str(error)) from error
            raise
        if not all(isinstance(name, str) for name in graphs.names_in(outline)):
            raise Malformed(path, "is damaged: a name in it is not UTF-8 text")
        self.containers = _containers(outline)
        with reading(path):
            # Or its refusal would be stored as a failure of the operator, and count against other models.
            if fault := next(filter(None, map(fault_of, typed_nodes(outline))), None):
                raise ValueError(f"is not valid ONNX: {fault}")
            self.model: onnx.ModelProto = protos.parse(onnx.ModelProto, path.read_bytes())
        graph = self.model.graph
        self.weights: dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
        self.weights |= {sparse.values.name: sparse for sparse in graph.sparse_initializer}

    def weight(self, name: str) -> Any:
        stored = self.weights[name]
        try:
            if isinstance(stored, onnx.TensorProto):
                return self._array(stored)
            values, indices = self._array(stored.values), self._array(stored.indices)
            dense = np.zeros(tuple(stored.dims), values.dtype)
            dense[tuple(indices.T) if indices.ndim > 1 else np.unravel_index(indices, dense.shape)] = values
        except (ValueError, IndexError) as error:
            cause = f"running a model needs its weights, and {name!r} is missing or damaged: {error}"
            raise Malformed(self.path, cause) from error
        return dense

    def _array(self, tensor: onnx.TensorProto) -> Any:
        return to_numpy(protos.value_of(self.self_contained(tensor)))

    def self_contained(self, message: Any) -> Any:
        """A copy with its external data in it, from places that `read_model` has checked."""
        copy = type(message)()
        copy.CopyFrom(message)
        for tensor in list(models.external_tensors(copy)):
            entries = {entry.key: entry.value for entry in tensor.external_data}
            with (self.path.parent / entries["location"]).open("rb") as file:
                file.seek(int(entries.get("offset", 0)))
                tensor.raw_data = file.read(int(entries.get("length", 0)) or -1)
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return copy


def _containers(outline: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    """The types of sequences, maps and optionals, which their values do not always tell."""
    with contextlib.suppress(Exception):  # then the declared ones have to do
        outline = onnx.shape_inference.infer_shapes(outline)
    declared = (*outline.graph.value_info, *outline.graph.input, *outline.graph.output)
    return {each.name: each.type for each in declared if protos.kind_of(each.type) != "tensor"}


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def nested(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """The node, and all within it."""
    yield node
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from nested(inner)


def names_read(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs capture from outside."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own |= {sparse.values.name for sparse in graph.sparse_initializer}
        own |= {name for inner in graph.node for name in inner.output}
        read = [name for inner in graph.node for name in names_read(inner)]
        names += [name for name in (*read, *(each.name for each in graph.output)) if name not in own]
    return list(dict.fromkeys(filter(None, names)))
