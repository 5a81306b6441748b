"""Any function from ModelProto to ModelProto. Options: `function`, `arguments`.

It runs no model: the supervisor gives what it returns to runtimes of its own.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from opverdict.core.errors import BrokenBackend
from opverdict.core.values import Value
from opverdict.executor.adapter import Adapter, Model, Session, Unsupported, reads_as_refusal
from opverdict.runtimes.onnx_backend.adapter import package_version


class HeldModel(Session):
    def __init__(self, model: Model) -> None:
        self.proto = model.proto()

    def feed(self, value: Value) -> Any:
        return value

    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        raise Unsupported("a function converts models and does not run them")


class ConverterAdapter(Adapter):
    can_run_concurrently = False

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._name: str = options["function"]
        self._function = pkgutil.resolve_name(self._name)
        if not callable(self._function):
            raise BrokenBackend(f"{self._name} is not a function; write package.module:function")

    def describe(self) -> dict[str, str]:
        return {"onnx": onnx.__version__, "function": self._name, **package_version(self._name)}

    def load(self, model: Model) -> Session:
        return HeldModel(model)

    def export(self, session: Any, inputs: dict[str, Any]) -> bytes:
        converted = self._function(session.proto, **self.options.get("arguments", {}))
        if not isinstance(converted, onnx.ModelProto):
            raise TypeError(f"{self._name} returned {type(converted).__name__}, not a ModelProto")
        return bytes(converted.SerializeToString())

    def is_refusal(self, error: BaseException) -> bool:
        return super().is_refusal(error) or reads_as_refusal(error)


ADAPTER = ConverterAdapter
