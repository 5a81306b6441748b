"""Whether a model's nodes keep to their schemas. Needs no weights, unlike ONNX's check of a whole model."""

import functools

import onnx
from onnx.defs import OpSchema

from opverdict.core.text import printable, shorten
from opverdict.inspection.typed_nodes import TypedNode, places_of
from opverdict.suites.schemas import element_types

# The checker would ask for a tensor's data, and for the names that a subgraph reads from outside.
_NOT_ALONE = ("t", "tensors", "sparse_tensor", "sparse_tensors", "g", "graphs")


def fault_of(typed: TypedNode) -> str | None:
    schema, node = typed.schema, typed.node
    # A later opset than this onnx knows may allow more.
    if schema is None or schema.deprecated or (typed.opset or 0) > onnx.defs.onnx_opset_version():
        return None
    fault = _of_form(typed) or _of_types(typed, schema)
    name = node.name or next(filter(None, node.output), "")
    return fault and shorten(printable(f"{node.op_type} {name!r}: {fault}"), 300)


def _of_form(typed: TypedNode) -> str | None:
    node = typed.node
    fields = {field.name for attribute in node.attribute for field, _ in attribute.ListFields()}
    if node.domain == "ai.onnx" or not fields.isdisjoint(_NOT_ALONE):
        return None
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {node.domain: typed.opset or 0}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None


def _of_types(typed: TypedNode, schema: OpSchema) -> str | None:
    bound: dict[str, str] = {}
    allowed = _allowed(schema.name, schema.since_version, schema.domain)
    for name, formal in places_of(typed.node, schema):
        if not (dtype := typed.types.get(name)) or not allowed[formal.type_str]:
            continue
        if dtype not in allowed[formal.type_str]:
            return f"its {formal.name} cannot be {dtype} at opset {typed.opset}"
        if formal.is_homogeneous and bound.setdefault(formal.type_str, dtype) != dtype:
            return f"it mixes {bound[formal.type_str]} and {dtype}"
    return None


@functools.cache
def _allowed(operator: str, version: int, domain: str) -> dict[str, list[str]]:
    schema = onnx.defs.get_schema(operator, version, domain)
    return {formal.type_str: element_types(formal) for formal in (*schema.inputs, *schema.outputs)}
