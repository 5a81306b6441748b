"""Signatures of control flow and of calls. Their bodies only add values up, since each node of the model's
own bodies has a signature of its own.
"""

from collections.abc import Sequence
from dataclasses import replace

import onnx
from onnx import helper

from opverdict.inspection import bodies
from opverdict.inspection.known import Known
from opverdict.inspection.nodes import TypedNode
from opverdict.signatures.signature import NoSignature, Operand, Signature, bare_node, frame_of, operand_of

_LONGEST_AXIS = 3  # sizes matter to the nodes within, and not here
_TRIPS = 3
_ADDED = ("float16", "float32", "float64", "int32", "int64")
_MOST_CHAINED = 3  # sums of sums, since each doubles the values
_CALL_DOMAIN = "local"


def skeleton_of(typed: TypedNode, versions: onnx.ModelProto) -> Signature:
    """Raises NoSignature."""
    is_old_scan = typed.operator == "Scan" and (typed.opset or 0) < 9
    if typed.operator not in ("If", "Loop", "Scan", "SequenceMap") or is_old_scan:
        raise NoSignature("It holds a graph, which only --run can test")
    inputs = [each and _small(each) for each in typed.inputs]
    outputs = list(map(_small, typed.outputs))
    node = bare_node(typed, [f"x{at}" if each else "" for at, each in enumerate(inputs)])
    operands = [operand_of(f"x{at}", each) for at, each in enumerate(inputs) if each]
    small = replace(typed, inputs=inputs)
    if typed.operator == "If":
        for branch in ("else_branch", "then_branch"):
            node.attribute.append(helper.make_attribute(branch, _body(branch, [], outputs, operands)))
        operands[0] = operands[0]._replace(values=[bodies.taken_branch(typed) != "else_branch"])
    else:
        given = bodies.body_inputs(small)
        carried = bodies.carried_by(typed)
        steps = [_step_of(small, at, each) for at, each in enumerate(outputs[carried:])]
        passed = range(1, 2 + carried) if typed.operator == "Loop" else range(carried)
        body = _body("body", given, [*(given[at] for at in passed), *steps], operands, passed)
        node.attribute.extend(each for each in typed.node.attribute if each.name != "body")
        node.attribute.append(helper.make_attribute("body", body))
    if typed.operator == "Loop":
        if not inputs[0]:  # this body never ends the loop
            node.input[0] = "x0"
            operands.insert(0, Operand("x0", "int64", (), is_constant=True))
        limits: dict[str, list[int]] = {"x0": [_TRIPS], "x1": [True]}
        operands = [each._replace(values=limits.get(each.name)) for each in operands]
    return Signature(frame_of(versions, node, outputs, typed.is_used), operands)


def call_signature(versions: onnx.ModelProto) -> Signature:
    """Whether a runtime takes a model's own functions at all."""
    node = helper.make_node("Function", ["x0"], ["y0"], domain=_CALL_DOMAIN)
    frame = frame_of(versions, node, [Known("float32")], [True])
    body = [helper.make_node("Add", ["a", "a"], ["b"])]
    standard = [each for each in versions.opset_import if each.domain in ("", "ai.onnx")]
    frame.functions.append(helper.make_function(_CALL_DOMAIN, node.op_type, ["a"], ["b"], body, standard))
    if all(each.domain != _CALL_DOMAIN for each in frame.opset_import):
        frame.opset_import.add(domain=_CALL_DOMAIN, version=1)
    return Signature(frame, [Operand("x0", "float32", (2, 3))])


def _small(known: Known) -> Known:
    def cut(shape: Sequence[int | None]) -> tuple[int | None, ...]:
        return tuple(size and min(size, _LONGEST_AXIS) for size in shape)

    items = known.items and tuple(map(cut, known.items[:_LONGEST_AXIS]))
    return replace(known, shape=known.shape and cut(known.shape), items=items, value=None)


def _step_of(typed: TypedNode, position: int, output: Known) -> Known:
    """What one run of the body adds to an output."""
    if output.container is not None:
        return Known(output.dtype, output.items[0] if output.items else None)
    axis = bodies.scan_axis(typed, "output", position) % len(output.shape or [0])
    return Known(output.dtype, (*output.shape[:axis], *output.shape[axis + 1 :]) if output.shape else None)


def _body(
    name: str,
    inputs: Sequence[Known],
    outputs: Sequence[Known],
    operands: list[Operand],
    passed: Sequence[int] = (),
) -> onnx.GraphProto:
    """Its first outputs follow from the inputs `passed`. What it reads from outside joins `operands`.

    Runtimes stumble over bodies that no model has, so it uses its own values wherever their forms fit.
    """
    declared = [helper.make_value_info(f"{name}_x{at}", each.type) for at, each in enumerate(inputs)]
    graph = helper.make_graph([], name, declared, [])
    newest = {str(each): value.name for each, value in zip(inputs, declared, strict=True)}
    for at, each in enumerate(outputs):
        result, is_sequence = f"{name}_y{at}", each.container is not None
        item = Known(each.dtype, next(iter(each.items or ()), (1,))) if is_sequence else each
        if (source := newest.get(str(item))) is None:
            source = f"{name}_outer{at}"
            operands.append(operand_of(source, replace(item, is_fixed=False)))
        own = declared[passed[at]].name if at < len(passed) else source
        if is_sequence:
            graph.node.append(helper.make_node("SequenceConstruct", [source], [result]))
        elif each.dtype in _ADDED:
            graph.node.append(helper.make_node("Add", [own, source], [result]))
            newest[str(each)] = result if len(outputs) <= _MOST_CHAINED else source
        else:
            graph.node.append(helper.make_node("Identity", [own], [result]))
        graph.output.add(name=result, type=operand_of(result, each).known.type)
    return graph
