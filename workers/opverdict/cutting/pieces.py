"""One node as a model of its own."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper

from opverdict.core import dtypes
from opverdict.core.case import ModelFile, operator_name
from opverdict.core.values import Tensor, from_numpy
from opverdict.cutting.model_files import files_of
from opverdict.cutting.source import Source, nested
from opverdict.generated.evaluation import arrays_in
from opverdict.generated.numbers import dtype_of
from opverdict.suites import models, protos

_FREE_INITIALIZERS = 4  # the first IR version in which an initializer need not be an input too
_LONGEST_SETTING = 16  # elements of an integer input that is read as axes, a shape or the like


@dataclass(frozen=True)
class Piece:
    source: Source
    node: onnx.NodeProto
    values: Mapping[str, Any]  # all that it reads
    constants: Collection[str]  # those of `values` that are initializers
    outputs: list[str]

    @property
    def operator(self) -> str:
        return operator_name(self.node.domain, self.node.op_type)

    @property
    def feeds(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if name not in self.constants}

    def model(self, name: str = "piece", results: Mapping[str, Any] | None = None) -> onnx.ModelProto:
        """Without `results`, the outputs have no types."""
        return self._model(name, results, {})

    def outline(self, name: str = "piece", results: Mapping[str, Any] | None = None) -> onnx.ModelProto:
        """Without the data of its initializers, if they are large."""
        return self._model(name, results, self._large_weights())

    def stored(self, outline: onnx.ModelProto) -> bytes | ModelFile:
        """What a runtime is given for `outline`. A file lasts as long as the object that names it."""
        if weights := self._large_weights():
            # As in the model, where a runtime may map them and not hold them.
            return self.source.scratch.model_file(files_of(outline, weights, self.source.has_external_data))
        return bytes(outline.SerializeToString())

    def _large_weights(self) -> dict[str, Tensor]:
        arrays = {name: np.asarray(self.values[name]) for name in self.constants}
        if sum(each.nbytes for each in arrays.values()) <= models.LARGEST_INLINE:
            return {}
        frozen = {name: from_numpy(each) for name, each in arrays.items() if each.size > _LONGEST_SETTING}
        return {
            name: each for name, each in frozen.items() if isinstance(each, Tensor) and each.dtype != "string"
        }

    def _model(
        self, name: str, results: Mapping[str, Any] | None, left_out: Mapping[str, Tensor]
    ) -> onnx.ModelProto:
        original = self.source.model
        model = onnx.ModelProto(ir_version=max(original.ir_version, _FREE_INITIALIZERS))
        graph = model.graph
        graph.name = name
        graph.node.append(self.source.self_contained(self.node))
        graph.input.extend(self._declared(*each) for each in self.feeds.items())
        graph.output.extend(
            self._declared(each, results[each]) if results else onnx.ValueInfoProto(name=each)
            for each in self.outputs
        )
        graph.initializer.extend(
            protos.outline_of(left_out[each], each)
            if each in left_out
            else protos.message_of(from_numpy(self.values[each]), onnx.TypeProto(), each)
            for each in self.constants
        )
        functions = self._functions()
        model.functions.extend(map(self.source.self_contained, functions))
        nodes = [self.node, *(node for function in functions for node in function.node)]
        # A runtime may refuse a domain that is imported, even if no node is of it.
        domains = {"", "ai.onnx", *(inner.domain for node in nodes for inner in nested(node))}
        model.opset_import.extend(entry for entry in original.opset_import if entry.domain in domains)
        return model

    def _functions(self) -> list[onnx.FunctionProto]:
        """Those that the node calls, however indirectly."""
        functions = self.source.model.functions
        unused = {(each.domain, each.name, each.overload): each for each in functions}
        nodes = [self.node]
        while nodes:
            for inner in nested(nodes.pop()):
                if function := unused.pop((inner.domain, inner.op_type, inner.overload), None):
                    nodes += function.node
        return [each for each in functions if (each.domain, each.name, each.overload) not in unused]

    def _declared(self, name: str, value: Any) -> onnx.ValueInfoProto:
        if name in self.source.containers:
            return helper.make_value_info(name, self.source.containers[name])
        example = next(arrays_in(value), None)
        element = dtypes.BY_NAME["float32" if example is None else dtype_of(example)].onnx_type
        kind = helper.make_tensor_type_proto(element, getattr(value, "shape", None))
        if isinstance(value, list):
            kind = helper.make_sequence_type_proto(kind)
        return helper.make_value_info(name, helper.make_optional_type_proto(kind) if value is None else kind)

    def likeness(self) -> str:
        """Equal for nodes of one operator, with the same attributes, shapes and dtypes."""
        node = self.node
        attributes = sorted(attribute.SerializeToString() for attribute in node.attribute)
        inputs = [name and self._form(name) for name in (*node.input, *self.values)]
        outputs = [name in self.outputs for name in node.output]
        parts = node.domain, node.op_type, node.overload, attributes, inputs, outputs
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _form(self, name: str) -> list[Any]:
        arrays = [np.asarray(each) for each in arrays_in(self.values[name])]
        settings = [x.tolist() for x in arrays if x.dtype.kind in "ib" and x.size <= _LONGEST_SETTING]
        return [name in self.constants, [(x.dtype, x.shape) for x in arrays], settings]
