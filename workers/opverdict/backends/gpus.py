"""Which devices a backend uses on this host, and how many of its processes run at once."""

import contextlib
import dataclasses
import itertools
import os
import re
from collections.abc import Sequence

from opverdict.backends.definition import Backend
from opverdict.backends.host import available_cores
from opverdict.backends.nvidia import Device, Nvidia, find_nvidia
from opverdict.core.errors import BrokenBackend
from opverdict.core.providers import CUDA, TENSORRT, provider_name

VISIBLE = "CUDA_VISIBLE_DEVICES"
_ENTRY = re.compile(r"\d{1,9}|(GPU|MIG)-[\w/-]+", re.ASCII)


def uses_nvidia(backend: Backend) -> bool:
    return backend.needs_nvidia or _provider(backend) in (CUDA, TENSORRT)


def devices_of(backend: Backend) -> list[Device]:
    """Those that it occupies. Where it can have none, one that stands in until `require_devices` says why."""
    try:
        return require_devices(backend)
    except BrokenBackend:
        return [Device("none", "none")]


def placements(backend: Backend, jobs: int | None = None) -> list[Backend]:
    """One for each process: by default one on each device, or else on each core."""
    placed = [on_device(backend, each) for each in require_devices(backend)] or [backend]
    return list(itertools.islice(itertools.cycle(placed), jobs or default_jobs(backend)))


def default_jobs(backend: Backend) -> int:
    return len(devices_of(backend)) or available_cores()


def on_device(backend: Backend, device: Device) -> Backend:
    """For one slot, whose child sees only that device, as its device 0."""
    if not _is_placed(backend):
        return backend
    run_options = {name: value for name, value in backend.run_options.items() if name != "device_id"}
    pinned = dataclasses.replace(backend, devices=(device.id,), run_options=run_options)
    if _is_of_another_maker(backend):
        return pinned.overridden({"device_id": int(device.id)})
    options = {name: value for name, value in backend.options.items() if name != "device_id"}
    if "device_id" in (own := options.get("provider_options", {})):
        options["provider_options"] = {name: value for name, value in own.items() if name != "device_id"}
    return dataclasses.replace(pinned, env={**backend.env, VISIBLE: device.id}, options=options)


def require_devices(backend: Backend) -> list[Device]:
    """Raises BrokenBackend, which spares a host without a device the download of gigabytes."""
    position = str(backend.options.get("device_id", ""))
    if not _is_placed(backend):  # it finds its own
        return _numbered([position if position.isdigit() else "0"]) if backend.is_gpu else []
    # `-d` picks one in place of the definition's.
    names = [] if "device_id" in backend.run_options else list(map(str, backend.devices))
    given = None if _is_of_another_maker(backend) else _given(backend)
    if given is None:
        return _numbered(names or [position])
    if names:
        chosen = _named(names, given)
    elif position := position or str(backend.options.get("provider_options", {}).get("device_id", "")):
        chosen = [_at(position, given)]
    else:  # a run has one environment
        newest = max(given, key=lambda each: each.capability)
        chosen = [each for each in given if each.model == newest.model]
    if len({each.model for each in chosen}) > 1:
        listed = _listed(chosen)
        raise BrokenBackend(f"a run has one environment, so define a backend for each model among {listed}")
    return chosen


def describe_gpus(backend: Backend, device: str = "") -> dict[str, str]:
    """`device` is what the adapter says it runs on: a portable provider, such as WebGPU, finds its own.

    Every model on the host is named then, since a runtime's own numbers need not be NVML's.
    """
    nvidia = _nvidia_of(backend)
    devices = require_devices(backend) if nvidia else []
    if nvidia is None and device.startswith("GPU NVIDIA"):
        with contextlib.suppress(BrokenBackend):  # an open driver has no NVML
            nvidia = find_nvidia()
    if nvidia is None:
        return {}
    models = {each.model for each in devices or nvidia.devices}
    return {"gpu": ", ".join(sorted(models)), "driver": nvidia.driver, "cuda": nvidia.cuda}


def name_devices(backend: Backend) -> list[str]:
    with contextlib.suppress(BrokenBackend):
        return [_listed([each]) for each in require_devices(backend)] if _is_placed(backend) else []
    return []


def _given(backend: Backend) -> list[Device] | None:
    """What the scheduler gave us, narrowed by the backend's own `env`. None if no device is known."""
    nvidia = _nvidia_of(backend)
    given = list(nvidia.devices) if nvidia else None
    if (text := os.environ.get(VISIBLE)) is not None:
        entries = _entries(text)
        if given is None:  # other makers' drivers read the variable too
            given = _numbered(list(itertools.takewhile(str.isdigit, entries)))
        else:
            given = _visible(entries, given)
    if (own := backend.env.get(VISIBLE)) is not None and given:
        text, given = own, _named(_entries(own), given)
    if given == []:
        raise BrokenBackend(f"{VISIBLE} is {text!r}, which leaves this process none of the host's devices")
    return given


def _entries(text: str) -> list[str]:
    """As CUDA reads the variable: it ends at the first entry that names no device, such as -1."""
    return list(itertools.takewhile(_ENTRY.fullmatch, map(str.strip, text.split(","))))


def _visible(entries: Sequence[str], devices: Sequence[Device]) -> list[Device]:
    # CUDA counts from the fastest, by a rule that it does not publish. Equal GPUs stay in the bus's order.
    is_by_bus = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    models = {each.model.partition(" MIG ")[0] for each in devices}
    if any(map(str.isdigit, entries)) and not is_by_bus and len(models) > 1:
        raise BrokenBackend(
            f"the numbers in {VISIBLE} are ambiguous on a host with different GPUs: "
            "give UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID to count as nvidia-smi does"
        )
    found = itertools.takewhile(bool, (_find(entry, devices) for entry in entries))
    return list(dict.fromkeys(filter(None, found)))


def _named(names: Sequence[str], given: Sequence[Device]) -> list[Device]:
    """Numbers are nvidia-smi's if all of those were given to us, and otherwise count within what was."""
    are_places = VISIBLE in os.environ and not all(_find(name, given) for name in names if name.isdigit())
    chosen = {
        name: _at(name, given) if are_places and name.isdigit() else _find(name, given) for name in names
    }
    if lacking := [name for name, device in chosen.items() if device is None]:
        raise _absent(lacking[0], given)
    return list(dict.fromkeys(filter(None, chosen.values())))


def _find(name: str, devices: Sequence[Device]) -> Device | None:
    """A UUID may be cut short, as long as it fits only one."""
    is_whole = name.isdigit() or "/" in name
    wanted = str(int(name)) if name.isdigit() else name.lower()
    found = [
        device
        for device in devices
        if any(
            each == wanted if is_whole else each.startswith(wanted)
            for each in map(str.lower, (device.number, device.id, *device.aliases))
        )
    ]
    return found[0] if len(found) == 1 else None


def _at(place: str, given: Sequence[Device]) -> Device:
    if place.isdigit() and int(place) < len(given):
        return given[int(place)]
    raise _absent(place, given)


def _absent(name: str, given: Sequence[Device]) -> BrokenBackend:
    holder = f"{VISIBLE} gives this process" if VISIBLE in os.environ else "this host has"
    return BrokenBackend(f"there is no NVIDIA device {name}: {holder} {len(given)} ({_listed(given)})")


def _numbered(names: Sequence[str]) -> list[Device]:
    """Devices of which we know nothing but a number."""
    if other := [name for name in names if not name.isdigit()]:
        raise BrokenBackend(f"the device {other[0]} must be a number here: only NVIDIA's driver knows UUIDs")
    return [Device(name, name) for name in dict.fromkeys(str(int(name)) for name in names)]


def _listed(devices: Sequence[Device]) -> str:
    return ", ".join(f"{each.number}: {each.model}" for each in devices)


def _nvidia_of(backend: Backend) -> Nvidia | None:
    """Another adapter's `devices` are taken for NVIDIA's where the host has such."""
    if not _is_placed(backend) or _is_of_another_maker(backend):
        return None
    try:
        return find_nvidia()
    except BrokenBackend as error:
        if uses_nvidia(backend):
            raise BrokenBackend(
                f"{_provider(backend) or backend.name} needs an NVIDIA GPU: {error}"
            ) from None
        return None


def _is_placed(backend: Backend) -> bool:
    return bool(backend.devices) or uses_nvidia(backend)


def _is_of_another_maker(backend: Backend) -> bool:
    return backend.adapter == "onnxruntime" and backend.is_gpu and not uses_nvidia(backend)


def _provider(backend: Backend) -> str:
    return provider_name(str(backend.options.get("provider", ""))) if backend.adapter == "onnxruntime" else ""
