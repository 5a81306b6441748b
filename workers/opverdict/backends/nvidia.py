"""NVIDIA's devices and driver, read through NVML, which starts no CUDA in our process."""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

from opverdict.core.errors import BrokenBackend


class Device(NamedTuple):
    number: str  # as nvidia-smi has it; "1.2" is the third MIG instance of GPU 1
    id: str  # its UUID, or whatever else selects it
    model: str = "unknown"
    capability: tuple[int, int] = (0, 0)
    aliases: tuple[str, ...] = ()  # what else CUDA_VISIBLE_DEVICES may call it


class Nvidia(NamedTuple):
    devices: tuple[Device, ...]  # in the order of the PCI bus
    driver: str
    cuda: str  # the newest that the driver supports


@functools.cache
def find_nvidia() -> Nvidia:
    import pynvml

    devices: list[Device] = []
    try:
        pynvml.nvmlInit()
        try:
            for index in range(pynvml.nvmlDeviceGetCount()):
                # Another job's GPU, or one that fell off the bus, need not stop the rest.
                with contextlib.suppress(pynvml.NVMLError_NoPermission, pynvml.NVMLError_GpuIsLost):
                    devices += _devices_at(index)
            driver, cuda = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlSystemGetCudaDriverVersion()
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise BrokenBackend(f"this host has no working driver ({error})") from None
    if not devices:
        raise BrokenBackend("the driver finds no device")
    return Nvidia(tuple(devices), driver, f"{cuda // 1000}.{cuda % 1000 // 10}")


def _devices_at(index: int) -> Iterator[Device]:
    """The GPU or, in MIG mode, its instances. The GPU's own names then stand for the first of them."""
    import pynvml

    gpu = pynvml.nvmlDeviceGetHandleByIndex(index)
    uuid, capability = pynvml.nvmlDeviceGetUUID(gpu), pynvml.nvmlDeviceGetCudaComputeCapability(gpu)
    is_split = False
    with contextlib.suppress(pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
        is_split = pynvml.nvmlDeviceGetMigMode(gpu)[0] == pynvml.NVML_DEVICE_MIG_ENABLE
    if not is_split:
        yield Device(str(index), uuid, pynvml.nvmlDeviceGetName(gpu), capability)
        return
    inherited = [str(index), uuid]
    for place in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(gpu)):
        with contextlib.suppress(pynvml.NVMLError_NotFound, pynvml.NVMLError_NoPermission):
            part = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, place)
            ids = pynvml.nvmlDeviceGetGpuInstanceId(part), pynvml.nvmlDeviceGetComputeInstanceId(part)
            aliases = (*inherited, f"MIG-{uuid}/{ids[0]}/{ids[1]}")
            own_uuid, model = pynvml.nvmlDeviceGetUUID(part), pynvml.nvmlDeviceGetName(part)
            yield Device(f"{index}.{place}", own_uuid, model, capability, aliases)
            inherited = []
