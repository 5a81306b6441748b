"""NVIDIA devices, read through NVML. It is loaded only for backends that use them."""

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


def require_devices(backend: Backend) -> None:
    """Spares a host without a device the download of gigabytes."""
    if not uses_nvidia(backend):
        return
    try:
        count = len(find_nvidia().models)
    except BrokenBackend as error:
        raise BrokenBackend(f"{_provider(backend) or backend.name} needs an NVIDIA GPU: {error}") from None
    number = backend.options.get("device_id", 0)
    if isinstance(number, int) and number >= count:
        raise BrokenBackend(f"there is no NVIDIA device {number}: this host has {count}, numbered from 0")


def describe_gpus(backend: Backend) -> dict[str, str]:
    """Every model on the host, since CUDA may number the devices otherwise than NVML."""
    if not uses_nvidia(backend):
        return {}
    models, driver, cuda = find_nvidia()
    return {"gpu": ", ".join(sorted(set(models))), "driver": driver, "cuda": cuda}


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
