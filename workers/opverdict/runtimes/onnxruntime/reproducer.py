"""A backend's options as the settings of an onnxruntime session, as its adapter applies them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.core.providers import CUDA, DML, MIGRAPHX, OPENVINO, PLUGINS, TENSORRT, provider_name

_DEFAULTS = {CUDA: {"use_tf32": "0"}, OPENVINO: {"device_type": "CPU"}}
_LEVELS = {0: "DISABLE_ALL", 1: "ENABLE_BASIC", 2: "ENABLE_EXTENDED"}
_LAYOUT = (
    "getattr(ort.GraphOptimizationLevel, 'ORT_ENABLE_LAYOUT', ort.GraphOptimizationLevel.ORT_ENABLE_ALL)"
)


@dataclass(frozen=True)
class OrtSettings:
    provider: str
    providers: list[tuple[str, dict[str, str]]]
    attributes: dict[str, str]  # of SessionOptions, as Python source
    entries: dict[str, str]
    libraries: list[str]
    disabled: list[str]
    plugin: str | None
    device: int
    needs_nvidia: bool
    needs_tensorrt: bool


def template_variables(backend: Backend, environment: Mapping[str, str]) -> dict[str, Any]:
    return {"ort": ort_settings(backend, environment)}


def ort_settings(backend: Backend, environment: Mapping[str, str]) -> OrtSettings:
    options = backend.options
    provider = environment.get("provider") or provider_name(options.get("provider", "cpu"))
    plugin = options.get("plugin", PLUGINS.get(provider)) if "plugin" in environment else None
    own = _entries(options.get("provider_options", {}))
    if "device_id" in options and provider in (CUDA, TENSORRT, DML, MIGRAPHX) and not plugin:
        own |= _entries({"device_id": options["device_id"]})
    defaults = _DEFAULTS.get(provider, {}) if provider == CUDA or not plugin else {}
    providers = [(provider, defaults | own)]
    if provider == TENSORRT:
        providers.append((CUDA, _DEFAULTS[CUDA] | {key: own[key] for key in own.keys() & {"device_id"}}))
    denormals = {"session.set_denormal_as_zero": "1"} if options.get("denormals_as_zero") else {}
    device = options.get("device_id")
    return OrtSettings(
        provider=provider,
        providers=providers,
        attributes=_attributes(options, provider),
        entries=_entries(options.get("session_config", {})) | denormals,
        libraries=list(options.get("custom_ops", ())),
        disabled=list(options.get("disabled_optimizers", ())),
        plugin=plugin,
        device=device if isinstance(device, int) else 0,
        needs_nvidia=provider in (CUDA, TENSORRT),
        needs_tensorrt=any(package.startswith("tensorrt") for package in backend.packages),
    )


def _attributes(options: Mapping[str, Any], provider: str) -> dict[str, str]:
    found = {"intra_op_num_threads": repr(options.get("threads", 1))}
    level = options.get("optimization", 0 if provider == OPENVINO else 99)
    if level in (*_LEVELS, 3):
        named = f"ort.GraphOptimizationLevel.ORT_{_LEVELS[level]}" if level in _LEVELS else _LAYOUT
        found["graph_optimization_level"] = named
    if not options.get("arena", True):
        found["enable_cpu_mem_arena"] = "False"
    if not options.get("memory_pattern", True) or provider == DML:
        found["enable_mem_pattern"] = "False"
    if options.get("parallel") and provider != DML:
        found["execution_mode"] = "ort.ExecutionMode.ORT_PARALLEL"
    return found


def _entries(table: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(int(value) if isinstance(value, bool) else value) for key, value in table.items()}
