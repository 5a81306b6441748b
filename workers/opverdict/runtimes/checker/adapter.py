"""The ONNX checker, with strict type and shape inference. A model that loads has passed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx

from opverdict.executor.adapter import Adapter, Model, Session, Unsupported


class CheckedModel(Session):
    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        raise Unsupported("the checker does not run models")


class CheckerAdapter(Adapter):
    def describe(self) -> dict[str, str]:
        return {"onnx": onnx.__version__}

    def load(self, model: Model) -> Session:
        onnx.checker.check_model(model.source, full_check=True)
        return CheckedModel()


ADAPTER = CheckerAdapter
