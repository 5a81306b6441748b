"""A NumPy runtime for a few operators, with the faults that its options name.

fuses      two operators: the second is off by one if it is all that reads the first
dies_on    likewise, but the process aborts
wrong      an operator that is always off by one
tires      every result is off by one after a session's first call
declines   an operator that it has no kernel for
hands_on   an operator that it leaves to another provider
sleep      seconds that each call takes
"""

import os
import time

import numpy as np

from opverdict.executor.adapter import Adapter, Placement, Session, Unsupported
from opverdict.runtimes.onnxruntime.outline import read_outline

KERNELS = {"Abs": np.abs, "Add": np.add, "Exp": np.exp, "Neg": np.negative, "Sin": np.sin, "Mul": np.multiply}
KERNELS["Secret"] = lambda x: x * 3  # of a vendor, which no oracle knows


class TinySession(Session):
    was_called = False

    def __init__(self, model, options):
        self.graph, self.options, self.weights = read_outline(model.source), options, {}
        self.operators = {node.operator for node in self.graph.nodes}
        if lacking := self.operators - (KERNELS.keys() - {options.get("declines")}):
            raise Unsupported(f"no kernel for {min(lacking)}")
        self.reads = [name for node in self.graph.nodes for name in node.inputs] + self.graph.outputs
        self.makers = {node.outputs[0]: node.operator for node in self.graph.nodes}
        if set(self.reads) - {*self.makers, *self.graph.inputs}:
            from onnx.numpy_helper import to_array  # slow to import

            self.weights = {each.name: to_array(each) for each in model.proto().graph.initializer}

    def run(self, inputs):
        if "sleep" in self.options:
            time.sleep(self.options["sleep"])
        values, is_tired = self.weights | inputs, self.was_called and self.options.get("tires", False)
        self.was_called = True
        for node in self.graph.nodes:
            if self.is_fused(node, "dies_on"):
                os.abort()
            is_wrong = is_tired or self.is_fused(node, "fuses") or node.operator == self.options.get("wrong")
            values[node.outputs[0]] = KERNELS[node.operator](*map(values.get, node.inputs)) + is_wrong
        return [values[name] for name in self.graph.outputs]

    def is_fused(self, node, option):
        pair = [self.makers.get(node.inputs[0]), node.operator]
        return pair == self.options.get(option) and self.reads.count(node.inputs[0]) == 1

    def placement(self):
        operator = self.options.get("hands_on")
        return Placement([], f"{operator} ran on another provider" if operator in self.operators else None)


class TinyAdapter(Adapter):
    def describe(self):
        return {"tiny": "1.0"}

    def load(self, model):
        return TinySession(model, self.options)


ADAPTER = TinyAdapter
