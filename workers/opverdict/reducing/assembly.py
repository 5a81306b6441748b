"""Makes a draft into the model that is run and published."""

import contextlib
import hashlib
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property

import onnx
from onnx import helper

from opverdict.core import dtypes, wire
from opverdict.core.case import ModelFile
from opverdict.core.values import Tensor, Value
from opverdict.cutting.model_files import files_of
from opverdict.cutting.scratch import Scratch
from opverdict.generated.validity import move_into_contrib
from opverdict.reducing.draft import Draft, copy_of
from opverdict.reducing.stripping import strip
from opverdict.suites import protos
from opverdict.suites.models import LARGEST_INLINE

_LONGEST_READ = 1024  # bytes of a constant that shape inference gets to see
_REFUSALS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError, RuntimeError)


@dataclass(frozen=True)
class Stripped:
    model: onnx.ModelProto  # without the data of `weights`
    weights: dict[str, Tensor]  # those of a large model, which never pass through protobuf
    inputs: dict[str, Value]
    names: dict[str, str]  # in the model, by the name in the draft
    scratch: Scratch

    @cached_property
    def content(self) -> bytes | ModelFile:
        """A file lasts as long as the object that names it."""
        if self.weights:
            return self.scratch.model_file(files_of(self.model, self.weights))
        return bytes(self.model.SerializeToString())

    @property
    def digest(self) -> bytes:
        digest = hashlib.sha256(self.model.SerializeToString())
        body = wire.Body()
        for value in (*self.weights.values(), *self.inputs.values()):
            digest.update(repr(body.add_value(value)).encode())
        for chunk in wire.stream({}, body):
            digest.update(chunk)
        return digest.digest()


class Assembly:
    """`is_valid` is quick to ask, since it looks at no large tensor."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft

    @cached_property
    def types(self) -> dict[str, onnx.TypeProto]:
        """Of the computed values, as far as they are declared or can be inferred."""
        outline = self._model(is_outline=True)
        with contextlib.suppress(*_REFUSALS):
            outline = onnx.shape_inference.infer_shapes(outline)
        return {each.name: each.type for each in outline.graph.value_info if each.type.WhichOneof("value")}

    @cached_property
    def is_valid(self) -> bool:
        model = self._with_outputs(self._model(is_outline=True))
        move_into_contrib(model)
        try:
            onnx.checker.check_model(model, full_check=True)
        except _REFUSALS:
            return False
        return all(self._keeps_count(node) for node in self.draft.nodes if node.op_type == "Reshape")

    def _keeps_count(self, reshape: onnx.NodeProto) -> bool:
        """The checker does not look, and most ways to shrink a tensor get it wrong."""
        counts = set()
        for name in (reshape.input[0], reshape.output[0]):
            given = self.draft.given.get(name)
            kind = (type_of(given.value) if given else self.types.get(name, onnx.TypeProto())).tensor_type
            if kind.HasField("shape") and all(axis.HasField("dim_value") for axis in kind.shape.dim):
                counts.add(math.prod(axis.dim_value for axis in kind.shape.dim))
        return len(counts) <= 1

    def stripped(self, scratch: Scratch | None = None) -> Stripped:
        stored = {name: x for name, x in self.draft.tensors.items() if self.draft.given[name].role != "input"}
        large = {name: x for name, x in stored.items() if _is_large(x) and x.dtype != "string"}
        if sum(len(each.data) for each in large.values()) <= LARGEST_INLINE:
            large = {}
        model = self._with_outputs(self._model(is_outline=False, left_out=large))
        names = strip(model)
        fed = {names[name]: each.value for name, each in self.draft.given.items() if each.role == "input"}
        weights = {names[name]: tensor for name, tensor in large.items()}
        return Stripped(model, weights, fed, names, scratch or Scratch())

    def _model(self, is_outline: bool, left_out: Container[str] = ()) -> onnx.ModelProto:
        draft, model = self.draft, copy_of(self.draft.header)
        graph = model.graph
        graph.name = "graph"
        graph.node.extend(draft.nodes)
        for name, (value, role, _) in draft.given.items():
            is_stored = role != "input" and not (is_outline and _is_large(value))
            if name in left_out and isinstance(value, Tensor):
                kind = dtypes.BY_NAME[value.dtype].onnx_type
                graph.initializer.add(name=name, data_type=kind, dims=value.shape)
            elif is_stored:
                graph.initializer.append(protos.message_of(value, onnx.TypeProto(), name))
            if not is_stored or role == "default" or model.ir_version < 4:
                graph.input.append(helper.make_value_info(name, type_of(value, draft.declared.get(name))))
        computed = (name for node in draft.nodes for name in node.output)
        graph.value_info.extend(
            helper.make_value_info(name, draft.declared[name]) for name in computed if name in draft.declared
        )
        return model

    def _with_outputs(self, model: onnx.ModelProto) -> onnx.ModelProto:
        graph, outputs = model.graph, self.draft.outputs
        inner = [copy_of(each) for each in graph.value_info if each.name not in outputs]
        del graph.value_info[:]
        graph.value_info.extend(inner)
        graph.output.extend(helper.make_value_info(name, self._output_type(name)) for name in outputs)
        return model

    def _output_type(self, name: str) -> onnx.TypeProto:
        draft = self.draft
        if name in draft.given:
            return type_of(draft.given[name].value, draft.declared.get(name))
        if name in draft.declared and has_rank(draft.declared[name]):
            return draft.declared[name]
        kind, hint = self.types.get(name, onnx.TypeProto()), draft.hints.get(name)
        is_hinted = hint is not None and not has_rank(kind)
        kind = copy_of(hint if hint and is_hinted else kind)
        for axis in kind.tensor_type.shape.dim:
            if is_hinted or not axis.HasField("dim_value"):  # a hint's sizes may be out of date
                axis.Clear()
        return kind


def has_rank(kind: onnx.TypeProto) -> bool:
    """Or is of something that has none."""
    return kind.tensor_type.HasField("shape") or kind.WhichOneof("value") not in (None, "tensor_type")


def type_of(value: Value, declared: onnx.TypeProto | None = None) -> onnx.TypeProto:
    """The sizes that `declared` leaves open stay open."""
    if declared is not None and protos.kind_of(declared) != "tensor":
        return declared
    if isinstance(value, list):
        item = type_of(value[0]) if value else helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
        item.tensor_type.ClearField("shape")
        return helper.make_sequence_type_proto(item)
    if not isinstance(value, Tensor):
        return onnx.TypeProto()
    kind = helper.make_tensor_type_proto(dtypes.BY_NAME[value.dtype].onnx_type, value.shape)
    if declared is not None and len(declared.tensor_type.shape.dim) == len(value.shape):
        for axis, stated in zip(kind.tensor_type.shape.dim, declared.tensor_type.shape.dim, strict=True):
            if not stated.HasField("dim_value") or stated.dim_value < 0:
                axis.CopyFrom(stated)
    return kind


def fits(outputs: Mapping[str, Value], model: onnx.ModelProto) -> bool:
    """Whether the tensors have the types that the model states. A runtime may rightly trust those."""
    for each in model.graph.output:
        value, stated = outputs.get(each.name), each.type.tensor_type
        if not isinstance(value, Tensor) or not stated.HasField("shape"):
            continue
        sizes = [axis.dim_value if axis.HasField("dim_value") else -1 for axis in stated.shape.dim]
        if stated.elem_type != dtypes.BY_NAME[value.dtype].onnx_type or len(sizes) != len(value.shape):
            return False
        if any(0 <= size != real for size, real in zip(sizes, value.shape, strict=True)):
            return False
    return True


def _is_large(value: Value) -> bool:
    return isinstance(value, Tensor) and len(value.data) > _LONGEST_READ
