"""A quick runtime for Abs, which knows a case by its output's name. A build appends its FAULTS."""

import os
import random

import numpy as np

from opverdict.executor.adapter import Adapter, Session, Unsupported

FAULTS = {}
loaded = set()


class TinySession(Session):
    def __init__(self, case):
        self.fault = FAULTS.get(case)
        if len(case) > 1 or case == "y" or self.fault == "lacking":
            raise Unsupported("no kernel")
        self.is_late = bool(loaded - {case})
        loaded.add(case)

    def run(self, inputs):
        is_wrong = {"wrong": True, "racing": random.random() < 1 / 3, "leaking": self.is_late}
        if self.fault == "dying" and random.random() < 1 / 3:
            os.abort()
        if isinstance(self.fault, float) or self.fault == "nan":
            return [np.abs(inputs["x"]) + np.float32(self.fault)]
        return [np.abs(inputs["x"]) + np.float32(is_wrong.get(self.fault, False))]


class Tiny(Adapter):
    def describe(self):
        return {"tiny": "1"}

    def load(self, model):
        return TinySession(model.output_names[0])
