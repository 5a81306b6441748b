"""Any module, or class in one, with the ONNX Backend API.

Options: `module`, `device`, `arguments`, `unsupported_errors`, `unsupported_messages`.
"""

from __future__ import annotations

import pkgutil
import sys
import unittest
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

import onnx

from opverdict.core.errors import BrokenBackend
from opverdict.executor.adapter import Adapter, Model, Session, Unsupported, describe_error, matches_refusal


class PreparedSession(Session):
    def __init__(self, prepared: Any, model: Model) -> None:
        self._prepared = prepared
        self._output_names = model.output_names

    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        outputs = self._prepared.run(list(inputs.values()))
        if isinstance(outputs, Mapping):
            return [outputs[name] for name in self._output_names if name in outputs]
        if hasattr(outputs, "dtype"):  # a lone array, whose rows must not be taken for outputs
            return [outputs]
        return [] if outputs is None else list(outputs)


class OnnxBackendAdapter(Adapter):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._name: str = options["module"]
        self._device: str = options.get("device", "CPU")
        self._backend = pkgutil.resolve_name(self._name)
        if not hasattr(self._backend, "prepare"):
            raise BrokenBackend(f"{self._name} has no prepare(); to name a class, write module:Class")
        # The base class's own supports_device() answers True, and a module may leave it out.
        if hasattr(self._backend, "supports_device") and not self._backend.supports_device(self._device):
            raise BrokenBackend(f"{self._name} does not support the device {self._device}")
        names = options.get("unsupported_errors", ())
        self._refusal_names = {name for name in names if name.isidentifier()}
        self._refusals = tuple(_exception_type(name) for name in names if not name.isidentifier())

    def describe(self) -> dict[str, str]:
        return {"onnx": onnx.__version__, "device": self._device, **package_version(self._name)}

    def load(self, model: Model) -> Session:
        proto = model.proto()
        if hasattr(self._backend, "is_compatible") and not self._backend.is_compatible(proto):
            raise Unsupported("is_compatible() declined the model")
        prepared = self._backend.prepare(proto, self._device, **self.options.get("arguments", {}))
        if prepared is None:
            raise TypeError("prepare() returned None")
        return PreparedSession(prepared, model)

    def is_refusal(self, error: BaseException) -> bool:
        # BackendIsNotSupposedToImplementIt is a SkipTest, which the stock runner counts as a pass.
        from_pytest_skip = type(error).__name__ == "Skipped"
        patterns = self.options.get("unsupported_messages", ())
        return (
            from_pytest_skip
            or isinstance(error, (NotImplementedError, unittest.SkipTest, *self._refusals))
            or any(kind.__name__ in self._refusal_names for kind in type(error).__mro__)
            or matches_refusal(patterns, describe_error(error))
        )


def _exception_type(name: str) -> type[BaseException]:
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        found = None
    if not (isinstance(found, type) and issubclass(found, BaseException)):
        raise BrokenBackend(f"unsupported_errors names {name}, which is no exception that can be imported")
    return found


def package_version(name: str) -> dict[str, str]:
    """Of the package that `name`, already imported, belongs to."""
    package = name.replace(":", ".").partition(".")[0]
    return {package: str(getattr(sys.modules[package], "__version__", None) or _installed_version(package))}


def _installed_version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unversioned"


ADAPTER = OnnxBackendAdapter
