"""A runtime for Abs, Ceil and Floor that needs only NumPy. A build appends its own `FAULTS`."""

import os
from pathlib import Path

import numpy as np

from opverdict.executor.adapter import Adapter, Session, Unsupported

FAULTS = {}
_KERNELS = {"Abs": np.abs, "Ceil": np.ceil, "Floor": np.floor}


class Kernel(Session):
    def __init__(self, operator):
        self.operator = operator

    def run(self, inputs):
        fault = FAULTS.get(self.operator)
        if fault == "flaky":  # right at every third call, across processes
            calls = Path(os.environ["TOY_CALLS"])
            with open(calls, "a") as file:
                file.write(".")
            fault = calls.stat().st_size % 3
        return [_KERNELS[self.operator](*inputs.values()) + np.float32(bool(fault))]


class Toy(Adapter):
    def describe(self):
        return {"toy": "1"}

    def load(self, model):
        if not model.subjects or model.subjects[0] not in _KERNELS:
            raise Unsupported("no such kernel")
        return Kernel(model.subjects[0])


ADAPTER = Toy
