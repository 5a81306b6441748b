"""ONNX Runtime from release 1.15 on. Creates sessions on the provider that was asked for, and on no other."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime as ort

from opverdict.core.errors import BrokenBackend
from opverdict.core.providers import CPU, CUDA, DML, TENSORRT, WITHOUT_PROVIDER
from opverdict.core.tiny_model import one_node_model
from opverdict.core.values import Value
from opverdict.executor.adapter import Adapter, Model, Placement, Session, Unsupported
from opverdict.runtimes.onnxruntime import messages, tensors
from opverdict.runtimes.onnxruntime.options import SessionRecipe, check, learn_optimisers, log_level
from opverdict.runtimes.onnxruntime.placement import judge_placement
from opverdict.runtimes.onnxruntime.profiles import Profile
from opverdict.runtimes.onnxruntime.providers import find_provider

_TRIVIAL = one_node_model("Relu", ["x"], "y", (1, 1, 2, 2))
_LOG_INFO = 1

HOST = ("cpu", 0)


def can_bind(session: Any, inputs: Mapping[str, Any]) -> bool:
    """Only tensors of numbers can be."""
    types = [each.type for each in (*session.get_inputs(), *session.get_outputs())]
    return all(each.startswith("tensor(") and each != "tensor(string)" for each in types) and all(
        isinstance(value, (np.ndarray, ort.OrtValue)) for value in inputs.values()
    )


class BoundCall:
    """Repeats a call without moving its tensors, through IO binding."""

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


class OrtSession(Session):
    def __init__(self, session: Any) -> None:
        self._session = session
        self._needs_ort_values = any(tensors.is_beyond_numpy(output.type) for output in session.get_outputs())

    def feed(self, value: Value) -> Any:
        return tensors.to_ort_value(value) if self._needs_ort_values else tensors.to_feed(value)

    def snapshot(self, fed: Any) -> object:
        return super().snapshot(tensors.memory_of(fed) if isinstance(fed, ort.OrtValue) else fed)

    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        if not self._needs_ort_values:
            return list(self._session.run(None, inputs))
        given = {name: value for name, value in inputs.items() if value is not None}
        return [tensors.from_ort_value(output) for output in self._session.run_with_ort_values(None, given)]

    def repeater(self, inputs: dict[str, Any]) -> Callable[[], object]:
        if not can_bind(self._session, inputs):
            return super().repeater(inputs)
        return BoundCall(self._session, inputs, self._output_device())

    def _output_device(self) -> tuple[str, int]:
        return HOST


class ProfiledSession(OrtSession):
    def __init__(self, session: Any, profile: Profile, provider: str, model: Model) -> None:
        super().__init__(session)
        self._profile, self._provider, self._model = profile, provider, model

    def _output_device(self) -> tuple[str, int]:
        """Other providers may return with work still queued; fetching the outputs waits for it."""
        if self._provider not in (CUDA, TENSORRT):
            return HOST
        return "cuda", int(self._session.get_provider_options().get(self._provider, {}).get("device_id", 0))

    def placement(self) -> Placement:
        """It ends the profiling too, so that timed calls do not pay for it."""
        inputs = self._session.get_inputs()
        integers = [each.name for each in inputs if each.type == "tensor(int64)" and len(each.shape) <= 1]
        return judge_placement(self._profile.finish(self._session), self._provider, self._model, integers)


class OrtAdapter(Adapter):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        check(options)
        ort.set_default_logger_severity(log_level(options))
        self._provider = find_provider(options)
        self._recipe = SessionRecipe(options, self._provider.name)
        self.can_run_concurrently = self._provider.name != DML
        self.can_fork = self._provider.name == CPU and not options.get("custom_ops")
        self._try_settings()

    def _try_settings(self) -> None:
        """Otherwise a value that the runtime calls unsupported would make every case `unsupported`."""
        try:
            self._create(_TRIVIAL, self._recipe.settings(), self._recipe)
        except Exception as error:
            if not messages.lacks_kernel(error):
                raise BrokenBackend(f"no session can be made: {self.explain(error)}") from error

    def describe(self) -> dict[str, str]:
        threads = {"threads": str(self.options["threads"])} if self.options.get("threads", 1) != 1 else {}
        return {"onnxruntime": ort.__version__, **self._provider.describe(), **threads}

    def load(self, model: Model) -> Session:
        recipe, provider = self._recipe, self._provider.name
        is_alone = WITHOUT_PROVIDER.items() <= (model.variation or {}).items()
        if model.variation:
            recipe = SessionRecipe({**self.options, **model.variation}, provider)
        settings = recipe.settings()
        if model.threads:
            settings.intra_op_num_threads = model.threads
        profile = None if provider == CPU else Profile(settings)
        try:
            session = self._create(model.source, settings, recipe, is_alone)
        except Exception as error:
            named = {f"com.microsoft.{each}" for each in messages.unknown_form(error)}
            if named and named <= {*model.subjects}:
                raise Unsupported(self.explain(error)) from error
            raise
        return ProfiledSession(session, profile, provider, model) if profile else OrtSession(session)

    def optimisers(self) -> dict[str, list[str]]:
        settings = self._recipe.settings()
        settings.log_severity_level = _LOG_INFO
        return learn_optimisers(lambda: self._create(_TRIVIAL, settings, self._recipe))

    def _create(
        self, source: bytes | str, settings: Any, recipe: SessionRecipe, is_alone: bool = False
    ) -> Any:
        session = ort.InferenceSession(
            source,
            settings,
            providers=[CPU] if is_alone else self._provider.attach(settings),
            disabled_optimizers=recipe.disabled_optimizers,
            enable_fallback=0,
        )
        session.disable_fallback()
        # A provider whose libraries or device are missing is dropped with no more than a line in the log.
        if not is_alone and self._provider.name not in session.get_providers():
            raise BrokenBackend(f"{self._provider.name} did not load; onnxruntime would have used the CPU")
        return session

    def is_refusal(self, error: BaseException) -> bool:
        return messages.is_refusal(error)

    def missing_from_host(self, error: BaseException) -> str | None:
        locale = messages.missing_locale(error)
        return locale and f"the locale {locale}"

    def explain(self, error: BaseException) -> str:
        return messages.tidy(error) or super().explain(error)


ADAPTER = OrtAdapter
