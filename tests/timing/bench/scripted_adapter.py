"""A NumPy runtime that misbehaves as its options say, by operator. It notes each load in `notes`."""

import os
import time

import numpy as np

from opverdict.executor.adapter import Adapter, Session, Unsupported

KERNELS = {"Abs": np.abs, "Neg": np.negative, "Floor": np.floor, "Ceil": np.ceil, "Sign": np.sign}


class ScriptedSession(Session):
    def __init__(self, kernel, fault):
        self.kernel, self.fault, self.calls = kernel, fault, 0

    def run(self, inputs):
        self.calls += 1
        if self.fault == "sleep":
            time.sleep(0.005)
        if self.fault == "die when timed" and self.calls > 1:
            os.abort()
        if self.fault == "hang when timed" and self.calls > 1:
            time.sleep(600)
        output = self.kernel(*inputs.values())
        return [output + 1 if self.fault == "wrong" else output]


class ScriptedAdapter(Adapter):
    def describe(self):
        return {"scripted": "1.0"}

    def load(self, model):
        operator = next(iter(model.subjects), None)
        if operator not in KERNELS:
            raise Unsupported("no kernel")
        with open(self.options["notes"], "a+") as notes:
            print(operator, os.getpid(), file=notes)
            notes.seek(0)
            loads = notes.read().count(operator)
        fault = self.options.get(operator)
        if fault == "raise":
            raise ValueError("not this one")
        if fault == "wrong in the third process":
            fault = "wrong" if loads == 3 else None
        return ScriptedSession(KERNELS[operator], fault)


ADAPTER = ScriptedAdapter
