"""NVIDIA devices, read through NVML. It is loaded only for backends that use them."""

import contextlib
import dataclasses
import functools
from typing import NamedTuple

from opverdict.backends.definition import Backend
from opverdict.core.errors import BrokenBackend
from opverdict.core.providers import CUDA, TENSORRT, provider_name


class Nvidia(NamedTuple):
    models: tuple[str, ...]  # in the order of the PCI bus
    driver: str
    cuda: str  # the newest that the driver supports


def uses_nvidia(backend: Backend) -> bool:
    return backend.needs_nvidia or _provider(backend) in (CUDA, TENSORRT)


def devices_of(backend: Backend) -> tuple[int, ...]:
    """The devices that it occupies. `-d` picks one in place of the definition's."""
    if backend.devices and "device_id" not in backend.run_options:
        return tuple(dict.fromkeys(backend.devices))
    return (backend.options.get("device_id", 0),) if backend.devices or uses_nvidia(backend) else ()


def on_device(backend: Backend, number: int) -> Backend:
    """For one slot, whose child sees only that device, as its device 0."""
    pinned = dataclasses.replace(backend, devices=(number,), run_options={})
    if _is_of_another_maker(backend):
        return pinned.overridden({"device_id": number})
    # CUDA's default order is fastest first; NVML and nvidia-smi go by the bus.
    variables = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": str(number)}
    options = {name: value for name, value in backend.options.items() if name != "device_id"}
    return dataclasses.replace(pinned, env={**backend.env, **variables}, options=options)


def require_devices(backend: Backend) -> None:
    """Spares a host without a device the download of gigabytes."""
    try:
        nvidia = _nvidia_of(backend)
    except BrokenBackend as error:
        raise BrokenBackend(f"{_provider(backend) or backend.name} needs an NVIDIA GPU: {error}") from None
    if nvidia is None:
        return
    count = len(nvidia.models)
    if (number := max(devices_of(backend))) >= count:
        raise BrokenBackend(f"there is no NVIDIA device {number}: this host has {count}, numbered from 0")
    if len({nvidia.models[number] for number in devices_of(backend)}) > 1:
        listed = ", ".join(name_devices(backend))
        raise BrokenBackend(f"a run has one environment, so define a backend for each model among {listed}")


def describe_gpus(backend: Backend, device: str = "") -> dict[str, str]:
    """`device` is what the adapter says it runs on: a portable provider, such as WebGPU, finds its own.

    Names every model on the host unless `devices` are NVML's numbers, which a runtime's own need not be.
    """
    nvidia = _nvidia_of(backend)
    numbers = devices_of(backend) if nvidia and backend.devices else ()
    if nvidia is None and device.startswith("GPU NVIDIA"):
        with contextlib.suppress(BrokenBackend):  # an open driver has no NVML
            nvidia = find_nvidia()
    if nvidia is None:
        return {}
    models = [nvidia.models[number] for number in numbers] or nvidia.models
    return {"gpu": ", ".join(sorted(set(models))), "driver": nvidia.driver, "cuda": nvidia.cuda}


def name_devices(backend: Backend) -> list[str]:
    models: dict[int, str] = {}
    with contextlib.suppress(BrokenBackend):
        if nvidia := _nvidia_of(backend):
            models = dict(enumerate(nvidia.models))
    return [f"{number}: {models.get(number, 'unknown')}" for number in devices_of(backend)]


def _nvidia_of(backend: Backend) -> Nvidia | None:
    """Another adapter's `devices` are taken for NVIDIA's where the host has such."""
    if uses_nvidia(backend):
        return find_nvidia()
    if backend.devices and not _is_of_another_maker(backend):
        with contextlib.suppress(BrokenBackend):
            return find_nvidia()
    return None


def _is_of_another_maker(backend: Backend) -> bool:
    return backend.adapter == "onnxruntime" and backend.is_gpu and not uses_nvidia(backend)


@functools.cache
def find_nvidia() -> Nvidia:
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            models = tuple(map(pynvml.nvmlDeviceGetName, handles))
            driver, cuda = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlSystemGetCudaDriverVersion()
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise BrokenBackend(f"this host has no working driver ({error})") from None
    if not models:
        raise BrokenBackend("the driver finds no device")
    return Nvidia(models, driver, f"{cuda // 1000}.{cuda % 1000 // 10}")


def _provider(backend: Backend) -> str:
    return provider_name(str(backend.options.get("provider", ""))) if backend.adapter == "onnxruntime" else ""
