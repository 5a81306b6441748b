"""ONNX's reference evaluator."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

from opverdict.executor.adapter import Adapter, Model, Session

# It declines with a plain RuntimeError when it lacks only a version of an operator, or one form of it.
_NO_OPERATOR = re.compile(r"Not? (?:registered |default )?implementation for operator")
_NO_FORM = re.compile(r"\b[Nn]ot (?:implemented|supported)\b")
_NO_DTYPE = re.compile(r"\w+ does not support integer input")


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
        if type(error) is TypeError and error.__cause__:  # it wraps an operator's own
            return bool(_NO_DTYPE.match(str(error.__cause__)))
        lacks_form = type(error) is RuntimeError and _NO_FORM.search(str(error))
        return super().is_refusal(error) or bool(lacks_form or _NO_OPERATOR.match(str(error)))

    def missing_from_host(self, error: BaseException) -> str | None:
        return f"a package: {error}" if isinstance(error, ImportError) else None

    def explain(self, error: BaseException) -> str:
        if type(error) is TypeError and error.__cause__ and self.is_refusal(error):
            error = error.__cause__
        # It goes on to list every operator that it does have.
        return re.sub(r"(?s)(No registered implementation .*? domain '.*?').*", r"\1", super().explain(error))


ADAPTER = ReferenceAdapter
