"""Creates sessions on the provider that was asked for, and on no other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnxruntime as ort

from opverdict.core.errors import BrokenBackend
from opverdict.core.providers import provider_name
from opverdict.core.values import Value
from opverdict.executor.adapter import Adapter, Model, Session
from opverdict.executor.adapters.onnxruntime import messages, tensors

_LOG_ERRORS_ONLY = 3


class OrtSession(Session):
    def __init__(self, session: Any) -> None:
        self._session = session
        self._needs_ort_values = any(tensors.is_beyond_numpy(output.type) for output in session.get_outputs())

    def feed(self, value: Value) -> Any:
        return tensors.to_ort_value(value) if self._needs_ort_values else tensors.to_feed(value)

    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        if not self._needs_ort_values:
            return list(self._session.run(None, inputs))
        given = {name: value for name, value in inputs.items() if value is not None}
        return [tensors.from_ort_value(output) for output in self._session.run_with_ort_values(None, given)]


class OrtAdapter(Adapter):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._provider = provider_name(options.get("provider", "cpu"))
        available = ort.get_available_providers()
        if self._provider not in available:
            raise BrokenBackend(
                f"onnxruntime {ort.__version__} has no {self._provider}, only {', '.join(available)}; "
                "give the backend `packages` or a `python` with a build that has it"
            )
        ort.set_default_logger_severity(_LOG_ERRORS_ONLY)

    def describe(self) -> dict[str, str]:
        return {"onnxruntime": ort.__version__, "provider": self._provider}

    def load(self, model: Model) -> Session:
        settings = ort.SessionOptions()
        settings.log_severity_level = _LOG_ERRORS_ONLY
        settings.intra_op_num_threads = self.options.get("threads", 1)  # the cores go to other cases
        provider = (self._provider, dict(self.options.get("provider_options", {})))
        session = ort.InferenceSession(model.source, settings, providers=[provider], enable_fallback=0)
        session.disable_fallback()
        # A provider whose libraries or device are missing is dropped with no more than a line in the log.
        if self._provider not in session.get_providers():
            raise BrokenBackend(f"{self._provider} did not load; onnxruntime would have used the CPU")
        return OrtSession(session)

    def is_refusal(self, error: BaseException) -> bool:
        return messages.is_refusal(error)

    def missing_from_host(self, error: BaseException) -> str | None:
        locale = messages.missing_locale(error)
        return locale and f"the locale {locale}"

    def explain(self, error: BaseException) -> str:
        return messages.tidy(error) or super().explain(error)
