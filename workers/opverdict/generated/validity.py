"""Whether a model is valid: by ONNX's checker, and by onnxruntime's schemas where ONNX has none."""

import onnx
from onnx.checker import ValidationError

from opverdict.core.case import STANDARD, operator_name
from opverdict.suites.contrib_schemas import CONTRIB, IN_DEFAULT_DOMAIN, contrib_schema, contrib_table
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
        if any(node.domain == CONTRIB for node in own) and not _imports_contrib(model):
            raise ValidationError(f"the model does not import {CONTRIB}")
        move_into_contrib(model)
        onnx.checker.check_model(model if own else serialised, full_check=True)
    except (ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return None


def move_into_contrib(model: onnx.ModelProto) -> None:
    """For ONNX's checker, which passes over onnxruntime's operators only outside the default domain."""
    for node in nodes_of(model):
        if node.op_type in IN_DEFAULT_DOMAIN and node.domain in STANDARD:
            node.domain = CONTRIB
            if not _imports_contrib(model):
                model.opset_import.add(domain=CONTRIB, version=1)


def _imports_contrib(model: onnx.ModelProto) -> bool:
    return any(each.domain == CONTRIB for each in model.opset_import)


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
