"""Apache MXNet's import of ONNX as a Gluon block. Gluon has no export."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mxnet as mx  # type: ignore[import-not-found, unused-ignore]

from opverdict.executor.adapter import Model, Unsupported
from opverdict.runtimes.mxnet.adapter import ImportingAdapter, MxnetSession, model_file


class BlockSession(MxnetSession):
    def __init__(self, model: Model) -> None:
        self._block = mx.contrib.onnx.import_to_gluon(model_file(model), mx.cpu())
        described = mx.contrib.onnx.get_model_metadata(model_file(model))["input_tensor_data"]
        self._input_names = [name for name, *_ in described]

    def forward(self, arrays: dict[str, Any]) -> Sequence[Any]:
        if arrays.keys() != set(self._input_names):
            raise Unsupported("a Gluon block takes exactly the inputs that have no initializer")
        outputs = self._block(*(arrays[name] for name in self._input_names))
        return outputs if isinstance(outputs, (list, tuple)) else [outputs]


class GluonAdapter(ImportingAdapter):
    session = BlockSession


ADAPTER = GluonAdapter
