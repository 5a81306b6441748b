"""A backend's options as the settings of an onnxruntime session, as its adapter applies them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.core.providers import CUDA, DML, OPENVINO, PLUGINS, QNN, TENSORRT, provider_name
from opverdict.runtimes.onnxruntime.entries import (
    VARIABLES,
    as_entries,
    plugin_entries,
    provider_chain,
    qnn_hardware,
)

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
    plugin_digest: str | None  # of one that came from no package
    hardware: str | None  # the kind of device, where the plugin's list must be narrowed to it
    device: int
    variables: dict[str, str]
    needs_nvidia: bool
    needs_tensorrt: bool


def template_variables(backend: Backend, environment: Mapping[str, str]) -> dict[str, Any]:
    return {"ort": ort_settings(backend, environment)}


def ort_settings(backend: Backend, environment: Mapping[str, str]) -> OrtSettings:
    options = backend.options
    provider = environment.get("provider") or provider_name(options.get("provider", "cpu"))
    plugin = options.get("plugin", PLUGINS.get(provider)) if "plugin" in environment else None
    providers = (
        [(provider, plugin_entries(provider, options))] if plugin else provider_chain(provider, options)
    )
    digest = re.search(r"sha256 (\w+)", environment.get("plugin", ""))
    is_qnn = provider_name(options.get("provider", "cpu")) == QNN
    denormals = {"session.set_denormal_as_zero": "1"} if options.get("denormals_as_zero") else {}
    device = options.get("device_id")
    return OrtSettings(
        provider=provider,
        providers=providers,
        attributes=_attributes(options, provider),
        entries=as_entries(options.get("session_config", {})) | denormals,
        libraries=list(options.get("custom_ops", ())),
        disabled=list(options.get("disabled_optimizers", ())),
        plugin=plugin,
        plugin_digest=digest[1] if digest else None,
        hardware=("CPU" if options.get("simulator") else qnn_hardware(options)) if is_qnn else None,
        variables=VARIABLES.get(provider, {}),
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
