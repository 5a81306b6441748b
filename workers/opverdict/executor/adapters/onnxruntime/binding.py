"""Repeats a call without moving its tensors, through IO binding."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime as ort

HOST = ("cpu", 0)


def can_bind(session: Any, inputs: Mapping[str, Any]) -> bool:
    """Only tensors of numbers can be."""
    types = [each.type for each in (*session.get_inputs(), *session.get_outputs())]
    return all(each.startswith("tensor(") and each != "tensor(string)" for each in types) and all(
        isinstance(value, (np.ndarray, ort.OrtValue)) for value in inputs.values()
    )


class BoundCall:
    def __init__(self, session: Any, inputs: Mapping[str, Any], output_device: tuple[str, int]) -> None:
        self._session, self._inputs = session, inputs  # the binding does not keep the arrays alive
        self._binding = session.io_binding()
        for name, value in inputs.items():  # binding copies each, once, to where its first node runs
            if isinstance(value, np.ndarray):
                self._binding.bind_cpu_input(name, value)
            else:
                self._binding.bind_ortvalue_input(name, value)
        self._outputs = [output.name for output in session.get_outputs()]
        self._output_device = output_device
        self._binding.synchronize_inputs()

    def __call__(self) -> None:
        # Bound anew, or the last call's buffers would be imposed on outputs whose shape is computed.
        for name in self._outputs:
            self._binding.bind_output(name, *self._output_device)
        self._session.run_with_iobinding(self._binding)
        self._binding.synchronize_outputs()
