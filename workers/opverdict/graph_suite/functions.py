"""Moves nodes into functions of the model's own, which changes nothing of what it computes."""

from collections.abc import Collection

import onnx

from opverdict.suites.graphs import walk

_DOMAIN = "local"
_FIRST_IR_VERSION = 8


def with_functions(encoded: bytes, operators: Collection[str]) -> bytes:
    """Nodes of one operator share a function, which refers to the attributes that any of them has."""
    model, functions = onnx.load_from_string(encoded), dict[str, onnx.FunctionProto]()
    for call in [*walk(model.graph.node)]:
        has_body = any(each.HasField("g") for each in call.attribute)
        if call.op_type not in operators or call.domain or has_body or not all((*call.input, *call.output)):
            continue
        name = f"{call.op_type}_{len(call.input)}_{len(call.output)}"
        function = functions.setdefault(name, _function(name, call, model))
        for each in call.attribute:
            if each.name not in function.attribute:
                function.attribute.append(each.name)
                function.node[0].attribute.add(name=each.name, ref_attr_name=each.name, type=each.type)
        call.op_type, call.domain = name, _DOMAIN
    if functions:
        model.functions.extend(functions.values())
        model.opset_import.add(domain=_DOMAIN, version=1)
        model.ir_version = max(model.ir_version, _FIRST_IR_VERSION)
    return bytes(model.SerializeToString())


def _function(name: str, call: onnx.NodeProto, model: onnx.ModelProto) -> onnx.FunctionProto:
    """Its values have names that the graph may use too."""
    inputs = [f"x{at}" for at in reversed(range(len(call.input)))]
    inner, outputs = ([f"t{number}_{at}" for at in range(len(call.output))] for number in (0, 1))
    nodes = [onnx.helper.make_node(call.op_type, inputs, inner)]
    nodes += [onnx.helper.make_node("Identity", [a], [b]) for a, b in zip(inner, outputs, strict=True)]
    return onnx.helper.make_function(_DOMAIN, name, inputs, outputs, nodes, model.opset_import[:1])
