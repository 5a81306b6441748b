"""Finds the provider that was asked for, in the build or in a plugin, and adds it to sessions."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Mapping
from typing import Any

import onnxruntime as ort

from opverdict.core.errors import BrokenBackend
from opverdict.core.providers import (
    CPU,
    CUDA,
    DML,
    MIGRAPHX,
    OPENVINO,
    PLUGINS,
    TENSORRT,
    WEBGPU,
    provider_name,
)
from opverdict.runtimes.onnxruntime.options import as_entries, library_path

_WITH_DEVICE_ID = (CUDA, TENSORRT, DML, MIGRAPHX)
_DEFAULTS = {
    CUDA: {"use_tf32": "0"},  # TF32 keeps 10 bits of a float32's 23
    OPENVINO: {"device_type": "CPU"},
}
_OPENVINO_DEVICES = ("CPU", "GPU", "NPU", "AUTO", "HETERO", "MULTI")
_MAKERS = {0x10DE: "NVIDIA"}  # by PCI number: on Linux, onnxruntime leaves a GPU's vendor empty
_ADVICE = {
    WEBGPU: "; it needs libvulkan1 and a Vulkan driver, and for a software driver "
    "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1",
    OPENVINO: "; the backend `openvino` has a build that runs on any x86-64 CPU",
}


class BuiltInProvider:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.name = provider_name(options.get("provider", "cpu"))
        available = ort.get_available_providers()
        if self.name not in available:
            raise BrokenBackend(
                f"onnxruntime {ort.__version__} has no {self.name}, only {', '.join(available)}; "
                "give the backend a `plugin`, or `packages` or a `python` with a build that has it"
            )
        if self.name in (CUDA, TENSORRT):
            _preload_nvidia_libraries(self.name)
        self._chain = [(self.name, _entries(self.name, options, options.get("provider_options", {})))]
        device_type = self._chain[0][1].get("device_type", "")
        if self.name == OPENVINO and not device_type.startswith(_OPENVINO_DEVICES):  # which it would accept
            raise BrokenBackend(
                f"device_type must start with {', '.join(_OPENVINO_DEVICES)}, not {device_type!r}"
            )
        if self.name == TENSORRT:
            device = {key: value for key, value in self._chain[0][1].items() if key == "device_id"}
            self._chain.append((CUDA, _entries(CUDA, options, device)))

    def describe(self) -> dict[str, str]:
        device = self._chain[0][1].get("device_type")
        return {"provider": self.name, **({"device": device} if device else {})}

    def attach(self, settings: Any) -> list[Any] | None:
        """Returns the session's `providers` argument."""
        return self._chain


class PluginProvider:
    """With `provider` left at its default, it is whichever the plugin offers."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        plugin, wanted = options["plugin"], provider_name(options.get("provider", "cpu"))
        devices = [device for device in _register(plugin) if wanted in (CPU, device.ep_name)]
        if not devices:
            what = "no device" if wanted == CPU else f"no {wanted} device"
            raise BrokenBackend(f"the plugin {plugin} finds {what} on this host{_ADVICE.get(wanted, '')}")
        number = options.get("device_id", 0)
        if number >= len(devices):
            raise BrokenBackend(f"there is no device {number}: the plugin {plugin} finds {len(devices)}")
        self._device = devices[number]
        self.name: str = self._device.ep_name
        defaults = _DEFAULTS[CUDA] if self.name == CUDA else {}
        self._entries = {**defaults, **as_entries(options.get("provider_options", {}))}

    def describe(self) -> dict[str, str]:
        hardware = self._device.device
        model = hardware.metadata.get("Description") or hex(hardware.device_id)
        maker = _MAKERS.get(hardware.vendor_id) or hardware.vendor or hex(hardware.vendor_id)
        kind = hardware.type.name
        return {
            "provider": self.name,
            "plugin": self._device.ep_metadata.get("version", "unknown"),
            "device": kind if kind == "CPU" else f"{kind} {maker} {model}",
        }

    def attach(self, settings: Any) -> list[Any] | None:
        settings.add_provider_for_devices([self._device], self._entries)
        return None


def find_provider(options: Mapping[str, Any]) -> BuiltInProvider | PluginProvider:
    """A provider that the build lacks may be installed beside it, as its official plugin."""
    if "plugin" in options:
        return PluginProvider(options)
    name = provider_name(options.get("provider", "cpu"))
    plugin = PLUGINS.get(name)
    if plugin and name not in ort.get_available_providers() and importlib.util.find_spec(plugin):
        return PluginProvider({**options, "plugin": plugin})
    return BuiltInProvider(options)


def _entries(provider: str, options: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, str]:
    has_device = provider in _WITH_DEVICE_ID and "device_id" in options
    device = {"device_id": options["device_id"]} if has_device else {}
    return as_entries({**_DEFAULTS.get(provider, {}), **own, **device})


def _register(plugin: str) -> list[Any]:
    """The plugin's devices."""
    if not hasattr(ort, "register_execution_provider_library"):
        raise BrokenBackend(f"onnxruntime {ort.__version__} is too old to load plugins")
    built_in = {device.ep_name for device in ort.get_ep_devices()}
    ort.register_execution_provider_library("opverdict", library_path(plugin))
    return [
        device
        for device in ort.get_ep_devices()
        if device.ep_name not in built_in or "library_path" in device.ep_metadata
    ]


def _preload_nvidia_libraries(provider: str) -> None:
    """Those from wheels are not on the loader's path. Without wheels, the system's are used."""
    if hasattr(ort, "preload_dlls"):
        ort.preload_dlls()
    if provider == TENSORRT:
        with contextlib.suppress(ImportError):
            importlib.import_module("tensorrt_libs")
