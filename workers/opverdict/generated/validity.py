"""Whether a model is valid: by ONNX's checker, and by onnxruntime's schemas where ONNX has none."""

import onnx
from onnx.checker import ValidationError

from opverdict.core.case import operator_name
from opverdict.suites.contrib_schemas import CONTRIB, contrib_schema, contrib_table
from opverdict.suites.graphs import nodes_of

_Option = onnx.defs.OpSchema.FormalParameterOption


def fault_of(serialised: bytes) -> str | None:
    model = onnx.load_from_string(serialised)
    own = [
        node
        for node in nodes_of(model)
        if node.domain == CONTRIB or operator_name(node.domain, node.op_type) in contrib_table()
    ]
    try:
        for node in own:
            _check(node, model.graph)
            node.domain = CONTRIB  # the checker passes over unknown operators only outside ONNX's domains
        if own and all(each.domain != CONTRIB for each in model.opset_import):
            if any(node.domain == CONTRIB for node in nodes_of(onnx.load_from_string(serialised))):
                raise ValidationError(f"the model does not import {CONTRIB}")
            model.opset_import.add(domain=CONTRIB, version=1)
        onnx.checker.check_model(model if own else serialised, full_check=True)
    except (ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return None


def _check(node: onnx.NodeProto, graph: onnx.GraphProto) -> None:
    """Its attributes, its numbers of inputs and outputs, and those of their types that the graph declares."""
    schema = contrib_schema(operator_name(node.domain, node.op_type))
    if schema is None:
        raise ValidationError(f"onnxruntime has no operator {node.op_type}")
    for each in node.attribute:
        form = getattr(onnx.defs.OpSchema.AttrType, onnx.AttributeProto.AttributeType.Name(each.type), None)
        if each.name not in schema.attributes or schema.attributes[each.name].type != form:
            raise ValidationError(f"{node.op_type} has no attribute {each.name} of that type")
    given = {each.name for each in node.attribute}
    if missing := [name for name, each in schema.attributes.items() if each.required and name not in given]:
        raise ValidationError(f"{node.op_type} lacks the attribute {missing[0]}")
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
    types |= {each.name: each.data_type for each in graph.initializer}
    bound: dict[str, int] = {}
    for names, declared in ((node.input, schema.inputs), (node.output, schema.outputs)):
        is_variadic = bool(declared) and declared[-1].option == _Option.Variadic
        if len(names) > len(declared) and not is_variadic:
            raise ValidationError(f"{node.op_type} has too many inputs or outputs")
        for at, name in enumerate([*names, *[""] * (len(declared) - len(names))]):
            parameter = declared[min(at, len(declared) - 1)]
            if not name and parameter.option == _Option.Single:
                raise ValidationError(f"{node.op_type} lacks {parameter.name}")
            if kind := types.get(name):
                spelt = f"tensor({onnx.TensorProto.DataType.Name(kind).lower()})"
                is_free = parameter.option == _Option.Variadic
                agrees = is_free or bound.setdefault(parameter.type_str, kind) == kind
                if spelt not in parameter.types or not agrees:
                    raise ValidationError(f"{parameter.name} of {node.op_type} cannot be a {spelt} here")
