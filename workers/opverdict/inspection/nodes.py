"""A node with what is known of its inputs, and what follows for its outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.core.case import operator_name
from opverdict.core.values import from_numpy
from opverdict.generated.evaluation import evaluate
from opverdict.generated.oracles import ORACLES, attribute_value
from opverdict.inspection.contrib_forms import contrib_forms
from opverdict.inspection.known import Known
from opverdict.suites import protos
from opverdict.suites.contrib_schemas import contrib_schema
from opverdict.suites.schemas import element_types, main_place, schema_of

ONNX_FAULTS = (RuntimeError, ValueError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)
OF_SHAPES = ("Shape", "Size")
_FLOAT_SETTINGS = {"Resize": ("roi", "scales"), "Upsample": ("scales",), "OneHot": ("depth", "values")}
_INDICES = ("indices", "position_ids", "batch_indices", "target", "labels", "I")


class Disagreement(Exception):
    """The node cannot take inputs of these sizes."""


def domain_of(item: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    return "" if item.domain == "ai.onnx" else item.domain


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in model.opset_import}


@dataclass(frozen=True)
class TypedNode:
    node: onnx.NodeProto
    opsets: Mapping[str, int]  # the model's
    inputs: Sequence[Known | None]  # None where one is left out
    outputs: Sequence[Known] = ()
    is_used: Sequence[bool] = ()  # by output
    disagreement: str | None = None  # why it cannot take inputs of these sizes
    is_nested: bool = False

    @property
    def operator(self) -> str:
        return operator_name(self.node.domain, self.node.op_type)

    @property
    def label(self) -> str:
        return str(self.node.name or next(filter(None, self.node.output), ""))

    @property
    def opset(self) -> int | None:
        return self.opsets.get(domain_of(self.node))

    @property
    def schema(self) -> OpSchema | None:
        return schema_of(self.node.op_type, self.opset or 0, domain_of(self.node))

    @property
    def any_schema(self) -> OpSchema | None:
        """ONNX's, or else onnxruntime's, by which no node is called invalid."""
        return self.schema or contrib_schema(self.operator)

    @property
    def given(self) -> list[Known]:
        return [each for each in self.inputs if each is not None]

    @property
    def dtype(self) -> str | None:
        is_input, position = main_place(self.any_schema) if self.any_schema else (bool(self.inputs), 0)
        main = next(iter((self.inputs if is_input else self.outputs)[position:]), None)
        return main.dtype if main else None

    def attribute(self, name: str, default: Any = None) -> Any:
        return next((attribute_value(each) for each in self.node.attribute if each.name == name), default)

    def formal(self, position: int) -> OpSchema.FormalParameter | None:
        formals = self.any_schema.inputs if self.any_schema else ()
        return formals[min(position, len(formals) - 1)] if formals else None

    def role(self, position: int) -> str:
        """The schema's name for an input."""
        formal = self.formal(position)
        return formal.name if formal else ""

    def takes_indices(self, position: int) -> bool:
        return self.role(position) in _INDICES

    def takes_setting(self, position: int) -> bool:
        """Such as axes, a shape or pads, which say what the node does and are not its data."""
        if not self.schema or (formal := self.formal(position)) is None or self.takes_indices(position):
            return False
        if self.operator == "Range" or formal.name in _FLOAT_SETTINGS.get(self.operator, ()):
            return True
        return set(element_types(formal)) in ({"int64"}, {"int32", "int64"})


def inferred(typed: TypedNode, *, trusts_examples: bool = True) -> list[Known]:
    """The forms of the outputs, as far as they can be told. Raises Disagreement."""
    node, schema = typed.node, typed.schema
    if schema is None:
        found = contrib_forms(typed.operator, typed.inputs, typed.attribute)
        return [*found, *[Known()] * len(node.output)][: len(node.output)]
    if not all(each.is_typed for each in typed.given):
        return [Known() for _ in node.output]
    named = [(name, each) for name, each in zip(node.input, typed.inputs, strict=True) if each]
    data = {
        name: protos.message_of(from_numpy(_as_read(typed, each.value)), onnx.TypeProto(), name)
        for at, (name, each) in enumerate(zip(node.input, typed.inputs, strict=True))
        if each and each.value is not None and (each.is_fixed or trusts_examples) and typed.takes_setting(at)
    }
    imports = [onnx.helper.make_opsetid(*each) for each in typed.opsets.items()]
    plain = onnx.NodeProto()
    plain.CopyFrom(node)
    plain.domain = domain_of(node)
    try:
        types = onnx.shape_inference.infer_node_outputs(
            schema, plain, {name: each.type for name, each in named}, data, opset_imports=imports
        )
    except onnx.shape_inference.InferenceError as error:
        if "ParseData" not in str(error):  # else it cannot read a valid setting, such as Pad's axes in int32
            raise Disagreement(str(error).rpartition("Error] ")[2].strip().rstrip(".")) from None
        types = {}
    except ONNX_FAULTS:  # of its types or attributes, which `validity` names
        types = {}
    outputs = [Known.declared(types[name]) if name in types else Known() for name in node.output]
    if cause := _overlooked(typed, types.get(next(iter(node.output), "")), outputs):
        raise Disagreement(cause)
    return outputs


def _as_read(typed: TypedNode, setting: Any) -> Any:
    """Runtimes take any one element for a bound of Range, and inference only a scalar."""
    if typed.operator == "Range" and setting.size == 1:
        return setting.reshape(())
    return setting


def _overlooked(typed: TypedNode, first: onnx.TypeProto | None, outputs: Sequence[Known]) -> str | None:
    """What ONNX's inference lets pass, and no runtime can compute."""
    if first is None or not typed.given:
        return None
    if any(axis.dim_value < 0 for axis in first.tensor_type.shape.dim):
        return "its output would have a negative size"
    x, w = typed.given[0], typed.given[min(1, len(typed.given) - 1)]
    if typed.operator == "Reshape" and x.is_concrete and outputs[0].is_concrete and x.size != outputs[0].size:
        return f"{x.size:,} elements do not fill {outputs[0]}"
    if not x.shape or not w.shape:
        return None
    taken = offered = None
    if typed.operator in ("Conv", "ConvInteger") and len(x.shape) == len(w.shape) > 2:
        offered, taken = x.shape[1], w.shape[1] and w.shape[1] * typed.attribute("group", 1)
    elif typed.operator == "Gemm" and len(x.shape) == len(w.shape) == 2:
        offered, taken = x.shape[not typed.attribute("transA")], w.shape[bool(typed.attribute("transB"))]
    elif typed.operator in ("BatchNormalization", "InstanceNormalization") and len(x.shape) > 1:
        offered, taken = x.shape[1], w.shape[0]
    if None not in (offered, taken) and offered != taken:
        return f"its weights take {taken} channels, and are given {offered}"
    return None


def folded(typed: TypedNode, outputs: Sequence[Known]) -> list[Known]:
    """With the values that follow from small inputs, or from sizes."""
    node, given = typed.node, typed.given
    values = {name: each.value for name, each in zip(node.input, typed.inputs, strict=True) if each}
    if typed.operator in OF_SHAPES and given and given[0].is_concrete:
        sizes = given[0].sizes[typed.attribute("start", 0) : typed.attribute("end")]
        value = np.array(sizes if typed.operator == "Shape" else min(math.prod(sizes), 1 << 62), np.int64)
        return [each.holding(value) for each in outputs]
    is_large = any(each.is_concrete and not each.is_small for each in outputs)
    if is_large or typed.operator not in ORACLES or any(value is None for value in values.values()):
        return list(outputs)
    try:
        with np.errstate(all="ignore"):
            found = evaluate([node], values, typed.opsets.get("", 0), imports=typed.opsets).values
    except Exception:  # the spec gives no answer, or the oracle was not written for this form
        return list(outputs)
    return [each.holding(found.get(name)) for name, each in zip(node.output, outputs, strict=True)]


def constant_of(typed: TypedNode) -> Known:
    """The output of a Constant node."""
    for attribute in typed.node.attribute:
        if attribute.type == onnx.AttributeProto.TENSOR:
            return Known.stored(attribute.t)
        if attribute.type == onnx.AttributeProto.SPARSE_TENSOR:
            return sparse(attribute.sparse_tensor)
        dtype = {"float": np.float32, "int": np.int64}.get(attribute.name[6:].removesuffix("s"), object)
        return Known(is_fixed=True).holding(np.array(attribute_value(attribute), dtype))
    return Known()


def sparse(tensor: onnx.SparseTensorProto) -> Known:
    return replace(Known.stored(tensor.values), shape=tuple(tensor.dims), value=None)
