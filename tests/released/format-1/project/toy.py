"""A runtime with the ONNX Backend API. A build is a wheel of `toy_build`, which says what goes wrong."""

import os
import time
from pathlib import Path

import numpy as np

try:
    from toy_build import FAULTS, __version__
except ImportError:
    FAULTS, __version__ = {}, "0"

KERNELS = {name: getattr(np, name.lower()) for name in ("Abs", "Add", "Ceil", "Floor", "Sign", "Sin", "Tan")}
KERNELS |= {"Neg": np.negative, "Mul": np.multiply, "Identity": np.copy, "Relu": lambda x: np.maximum(x, 0)}


def supports_device(device):
    return device == "CPU"


def is_compatible(model):
    return model.graph.node[0].op_type in KERNELS


class prepare:
    def __init__(self, model, device):
        self.operator = model.graph.node[0].op_type

    def run(self, inputs):
        fault = FAULTS.get(self.operator)
        if self.operator in ("Sin", "Tan"):
            time.sleep(0.03 if fault == "slow" else 0.002)
        if fault == "crash":
            os.abort()
        if fault == "flaky" and not (mark := Path(__file__).with_name("has-failed")).exists():
            mark.touch()
            fault = "wrong"
        return [KERNELS[self.operator](*inputs) + np.float32(fault == "wrong")]
