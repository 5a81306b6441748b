"""ONNX's reference evaluator."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

from opverdict.executor.adapter import Adapter, Model, Session


class ReferenceSession(Session):
    def __init__(self, model: Model) -> None:
        self._evaluator = ReferenceEvaluator(model.proto())

    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        return list(self._evaluator.run(None, inputs))


class ReferenceAdapter(Adapter):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        warnings.simplefilter("ignore", RuntimeWarning)  # cases overflow on purpose

    def describe(self) -> dict[str, str]:
        return {"onnx": onnx.__version__}

    def load(self, model: Model) -> Session:
        return ReferenceSession(model)

    def is_refusal(self, error: BaseException) -> bool:
        return super().is_refusal(error) or type(error).__name__ == "RuntimeImplementationError"

    def missing_from_host(self, error: BaseException) -> str | None:
        return f"a package: {error}" if isinstance(error, ImportError) else None

    def explain(self, error: BaseException) -> str:
        # It goes on to list every operator that it does have.
        return re.sub(r"(?s)(No registered implementation .*? domain '.*?').*", r"\1", super().explain(error))


ADAPTER = ReferenceAdapter
