"""Whether a model is valid ONNX. Needs no weights, unlike ONNX's check of a whole model."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from onnx.defs import OpSchema

from opverdict.core.text import printable, shorten
from opverdict.inspection.known import Known
from opverdict.inspection.nodes import TypedNode, domain_of
from opverdict.inspection.walk import Walk, inlined
from opverdict.inspection.weights import weight_faults
from opverdict.inspection.wiring import wiring_faults
from opverdict.suites.schemas import element_types

# The checker would ask for a tensor's data, and for the names that a subgraph reads from outside.
_STUBS = {
    "t": onnx.TensorProto(data_type=onnx.TensorProto.FLOAT, dims=[0]),
    "sparse_tensor": onnx.SparseTensorProto(
        values=onnx.helper.make_tensor("stub", onnx.TensorProto.FLOAT, [1], [0]),
        indices=onnx.helper.make_tensor("", onnx.TensorProto.INT64, [1], [0]),
        dims=[1],
    ),
    "g": onnx.GraphProto(name="stub"),
}
# onnxruntime defines these in ONNX's own domain, some of them at opsets before ONNX took them up.
_OF_ONNXRUNTIME = {
    *("SimplifiedLayerNormalization", "LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu"),
    *("Affine", "Crop", "DynamicSlice", "GRUUnit", "GivenTensorFill", "ImageScaler", "ParametricSoftplus"),
    *("Scale", "ScaledTanh", "MemcpyFromHost", "MemcpyToHost", "DisentangledAttention_TRT"),
    *("EfficientNMS_TRT", "MultilevelCropAndResize_TRT", "PyramidROIAlign_TRT"),
}


def fault_of(outline: onnx.ModelProto, path: Path) -> str | None:
    """The first one. Only what is wrong for every input counts. Raises ValueError if it cannot be read."""
    fault = next(_faults(outline, path), None)
    return fault and shorten(" ".join(printable(fault).split()), 400)


def _faults(outline: onnx.ModelProto, path: Path) -> Iterator[str]:
    yield from weight_faults(path)
    model = inlined(outline)
    yield from wiring_faults(model.graph)
    declared = {each.name: each.type for each in (*model.graph.value_info, *model.graph.output)}
    outputs = {each.name for each in model.graph.output}
    for typed in Walk(model):
        fault = _of_operator(typed)
        if fault is None and _is_judged(typed):
            fault = _of_form(typed) or _of_types(typed)
            if not typed.is_nested:  # a branch may be meant for other sizes, and never be taken
                fault = fault or _of_shapes(typed) or _of_declarations(typed, declared, outputs)
        if fault:
            yield f"{typed.node.op_type} {typed.label!r}: {fault}"


def _is_judged(typed: TypedNode) -> bool:
    """A later opset than this onnx knows may allow more."""
    schema = typed.schema
    return schema is not None and not schema.deprecated and (typed.opset or 0) <= _newest_opset()


def _newest_opset() -> int:
    return onnx.defs.onnx_opset_version()


def _of_operator(typed: TypedNode) -> str | None:
    if typed.opset is None:
        return f"the model imports no opset of its domain {typed.node.domain or 'ai.onnx'!r}"
    is_onnx_s = not domain_of(typed.node) and typed.operator not in _OF_ONNXRUNTIME
    if is_onnx_s and typed.schema is None and typed.opset <= _newest_opset():
        return f"opset {typed.opset} has no such operator"
    return None


def _of_form(typed: TypedNode) -> str | None:
    own = typed.node
    if typed.operator == "Constant" and len(own.attribute) != 1:
        return "it needs exactly one value"
    node = onnx.NodeProto(op_type=own.op_type, domain=domain_of(own), input=own.input, output=own.output)
    for attribute in own.attribute:
        content = {field.name: _STUBS.get(field.name, value) for field, value in attribute.ListFields()}
        node.attribute.add(**content)
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {node.domain: typed.opset or 0}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None


def _places(typed: TypedNode) -> Iterator[tuple[str, OpSchema.FormalParameter]]:
    assert typed.schema
    for values, formals in ((typed.inputs, typed.schema.inputs), (typed.outputs, typed.schema.outputs)):
        for at, each in enumerate(values):
            if each and each.dtype and formals:
                yield each.dtype, formals[min(at, len(formals) - 1)]


def _of_types(typed: TypedNode) -> str | None:
    bound: dict[str, str] = {}
    for dtype, formal in _places(typed):
        # Old versions of Constant allow only floats, which no exporter and no runtime has kept to.
        if not (allowed := element_types(formal)) or typed.operator == "Constant":
            continue
        if dtype not in allowed:
            return f"its {formal.name} cannot be {dtype} at opset {typed.opset}"
        if formal.is_homogeneous and bound.setdefault(formal.type_str, dtype) != dtype:
            return f"it mixes {bound[formal.type_str]} and {dtype}"
    return None


def _of_shapes(typed: TypedNode) -> str | None:
    return typed.disagreement and f"it cannot take {', '.join(map(str, typed.given))}: {typed.disagreement}"


def _of_declarations(typed: TypedNode, declared: dict[str, onnx.TypeProto], outputs: set[str]) -> str | None:
    for name, found in zip(typed.node.output, typed.outputs, strict=True):
        # onnxruntime-genai's model builder declares every Constant a scalar, and runtimes go by its value.
        is_loose = typed.operator == "Constant" and name not in outputs
        known = Known(found.dtype) if is_loose else found
        if name in declared and _differ(told := Known.declared(declared[name]), known):
            return f"it gives {found}, but the model declares {name!r} as {told}"
    return None


def _differ(told: Known, found: Known) -> bool:
    if told.dtype and found.dtype and told.dtype != found.dtype:
        return True
    if told.shape is None or found.shape is None:
        return False
    sizes = zip(told.shape, found.shape, strict=False)
    return len(told.shape) != len(found.shape) or any(one and other and one != other for one, other in sizes)
