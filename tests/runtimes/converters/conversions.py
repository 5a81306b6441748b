"""Functions and an adapter with known faults, loaded by the executor."""

import os
import time

import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from opverdict.executor.adapter import Adapter, Session


def swap_operands(model):
    """Wrong for Sub and right for Add. Applied twice, it is right for both."""
    for node in model.graph.node:
        node.input.reverse()
    return model


def rename(model):
    graph = model.graph
    new = {value.name: f"n{-number}" for number, value in enumerate((*graph.input, *graph.output))}
    for value in (*graph.input, *graph.output):
        value.name = new[value.name]
    for node in graph.node:
        node.input[:] = [new.get(name, name) for name in node.input]
        node.output[:] = [new.get(name, name) for name in node.output]
    return model


def reorder_inputs(model):
    model.graph.input.reverse()
    return model


def unname_graph(model):
    """Runtimes do not mind, and the checker does."""
    model.graph.name = ""
    return model


def wrong_the_second_time(model):
    if model.doc_string == "seen":
        return swap_operands(model)
    model.doc_string = "seen"
    return model


def use_private_operator(model):
    model.graph.node[0].domain = "private"
    model.opset_import.append(helper.make_opsetid("private", 1))
    return model


def drop_outputs(model):
    del model.graph.output[:]
    return model


def loop_for_ever(model):
    """Keeps the first node's result, after a loop that no runtime gets out of."""
    graph = model.graph
    [output] = graph.output
    graph.node[0].output[0] = "before"
    tensor = helper.make_tensor_value_info
    state = [tensor("go", onnx.TensorProto.BOOL, []), helper.make_value_info("value", output.type)]
    copies = [helper.make_node("Identity", [value.name], [f"{value.name}_on"]) for value in state]
    results = [helper.make_value_info(f"{value.name}_on", value.type) for value in state]
    body = helper.make_graph(copies, "body", [tensor("turn", onnx.TensorProto.INT64, []), *state], results)
    graph.initializer.append(helper.make_tensor("always", onnx.TensorProto.BOOL, [], [True]))
    graph.node.append(helper.make_node("Loop", ["", "always", "before"], [output.name], body=body))
    return model


def misbehave(model):
    faults = {
        "Abs": os.abort,
        "Ceil": lambda: time.sleep(600),
        "Cos": lambda: 1 / 0,
        "Exp": lambda: None,
        "Floor": _decline,
        "Neg": lambda: loop_for_ever(model),
    }
    return faults.get(model.graph.node[0].op_type, lambda: model)()


def _decline():
    raise NotImplementedError("no Floor")


class MirroredSession(Session):
    def __init__(self, model):
        self.model = swap_operands(model.proto())

    def run(self, inputs):
        return ReferenceEvaluator(self.model).run(None, inputs)


class Mirror(Adapter):
    """Its import is wrong for Sub, so its export is too, and importing that gives the right answer."""

    def describe(self):
        return {}

    def load(self, model):
        return MirroredSession(model)

    def export(self, session, inputs):
        return session.model.SerializeToString()


def through_float16(model):
    """Rounds the first input, as a converter to half precision does."""
    graph, name = model.graph, model.graph.input[0].name
    for node in graph.node:
        node.input[:] = ["widened" if each == name else each for each in node.input]
    graph.node.insert(0, helper.make_node("Cast", [name], ["narrowed"], to=onnx.TensorProto.FLOAT16))
    graph.node.insert(1, helper.make_node("Cast", ["narrowed"], ["widened"], to=onnx.TensorProto.FLOAT))
    return model


def saturate_at_seven(model):
    """The spec does not say what a cast to int4 makes of a larger value."""
    graph, x = model.graph, model.graph.node[0].input[0]
    graph.node[0].input[0] = "held"
    graph.initializer.append(helper.make_tensor("highest", onnx.TensorProto.FLOAT, [], [7]))
    graph.node.insert(0, helper.make_node("Min", [x, "highest"], ["held"]))
    return model
