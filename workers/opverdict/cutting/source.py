"""The model that is being cut. Its large weights stay in their files, and are read only where needed."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from opverdict.core.buffers import LARGE, Buffer, mapped
from opverdict.core.case import ModelFile
from opverdict.core.values import Tensor, to_numpy
from opverdict.cutting.scratch import Scratch
from opverdict.inspection.validity import fault_of
from opverdict.suites import graphs, models, protos
from opverdict.suites.skimming import OWN_FILE, place_of
from opverdict.suites.user_files import Malformed, reading


class Source:
    """Any tensor of `model` may have its data elsewhere: take it through `weight` or `self_contained`."""

    scratch = Scratch()  # for what is made from it
    has_external_data = False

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
        self.has_external_data = isinstance(self.whole, ModelFile) and bool(self.whole.external_data)
        with reading(path):
            # Or its refusal would be stored as a failure of the operator, and count against other models.
            if fault := fault_of(outline, path):
                raise ValueError(f"is not valid ONNX: {fault}")
            self.model = models.read_with_weights_in_place(path)
        graph = self.model.graph
        self.weights: dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
        self.weights |= {sparse.values.name: sparse for sparse in graph.sparse_initializer}

    def weight(self, name: str) -> Any:
        return self.array(self.weights[name], name)

    def array(self, stored: onnx.TensorProto | onnx.SparseTensorProto, name: str) -> Any:
        """A large one is a read-only view of its file."""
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
        value = protos.value_of(tensor, self._data_of)
        return value.numpy() if isinstance(value, Tensor) and len(value.data) > LARGE else to_numpy(value)

    def _data_of(self, tensor: onnx.TensorProto) -> Buffer:
        """From a place that `read_model` has checked."""
        location, span = place_of(tensor)
        path = self.path if location == OWN_FILE else self.path.parent / location
        with path.open("rb") as file:
            size = (span.stop or path.stat().st_size) - span.start
            if size > LARGE:
                return mapped(file)[span]
            file.seek(span.start)
            return file.read(size)

    def self_contained(self, message: Any) -> Any:
        """A copy with its external data in it."""
        copy = type(message)()
        copy.CopyFrom(message)
        for tensor in list(models.external_tensors(copy)):
            tensor.raw_data = bytes(self._data_of(tensor))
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


def sources_of(graph: onnx.GraphProto, names: Iterable[str]) -> set[str]:
    """These values, and all that they are computed from."""
    found = set(names)
    for node in reversed(graph.node):
        found.update(names_read(node) if found.intersection(node.output) else ())
    return found
