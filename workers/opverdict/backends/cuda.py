"""Fits a backend's packages to the CUDA that this host's driver and GPUs can run."""

import contextlib
import dataclasses
import re
import zipfile
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement

from opverdict.backends.ages import name_in
from opverdict.backends.definition import TENSORRT_LIBRARIES, Backend
from opverdict.backends.gpus import require_devices
from opverdict.backends.nvidia import find_nvidia
from opverdict.core.errors import BrokenBackend
from opverdict.core.readings import release_of

# The version of each package that a requirement brings, by name. Empty if nothing fits it.
Resolver = Callable[[str], Mapping[str, str]]

_BUILDS = ("onnxruntime-gpu", "ort-nightly-gpu")
_FIRST_FOR_12, _FIRST_FOR_13 = "1.19", "1.27"  # of the releases on PyPI
_DRIVERS = {11: 450, 12: 525, 13: 580}  # the oldest for each CUDA
_TURING = (7, 5)  # CUDA 13, cuDNN 9.11 and TensorRT 10.5 each dropped every older GPU
_OLD_CUDNN = "nvidia-cudnn-cu12<9.11"
# Before 1.28, the extra `cuda` of a build for CUDA 13 has these under names that NVIDIA never released.
_CUDA_13 = (
    "nvidia-cuda-nvrtc~=13.0",
    "nvidia-cuda-runtime~=13.0",
    "nvidia-cufft~=12.0",
    "nvidia-curand~=10.0",
)


class Limit(NamedTuple):
    cuda: int  # the newest major version
    is_old_gpu: bool


def limit_of(backend: Backend) -> Limit:
    """Raises BrokenBackend."""
    is_old = require_devices(backend)[0].capability < _TURING
    newest = release_of(find_nvidia().cuda)[0]
    return Limit(min(newest, 12) if is_old else newest, is_old)


def fitted(backend: Backend, resolve: Resolver) -> Backend:
    """Reads only metadata. Raises BrokenBackend if the host can run no release that is allowed."""
    asked = next((each for each in backend.packages if name_in(each) in _BUILDS), None)
    if asked is None:
        return backend
    limit, runtime = limit_of(backend), Requirement(asked)
    is_source = runtime.url and not urlsplit(runtime.url).path.endswith(".whl")
    if is_source or (found := _inspect(runtime, resolve)) is None:
        return backend  # only installing it can tell
    if found.cuda > limit.cuda and not runtime.url:
        runtime.specifier &= f"<{_FIRST_FOR_13}"
        found = _inspect(runtime, resolve) or found
    if found.cuda > limit.cuda:
        raise _refusal(backend, f"{runtime.name} {found.version}", found.cuda, limit)

    others = [each for each in backend.packages if each != asked]
    if found.cuda == 13 and "cuda" in runtime.extras and release_of(found.version)[:2] < release_of("1.28"):
        runtime.extras -= {"cuda"}
        others += _CUDA_13
    if limit.is_old_gpu and found.cuda == 12 and "cudnn" in runtime.extras:
        others.append(_OLD_CUDNN)
    for usual in [each for each in others if is_usual_tensorrt(each)]:
        others.remove(usual)
        # For CUDA 11, TensorRT is the system's, as CUDA itself is.
        if found.cuda >= 12 and not any(name_in(each).startswith("tensorrt-cu") for each in others):
            if limit.is_old_gpu:
                raise BrokenBackend("TensorRT needs a GPU of compute capability 7.5 or more, such as a T4")
            others.append(re.sub(r"-cu\d+", f"-cu{found.cuda}", TENSORRT_LIBRARIES))
    return dataclasses.replace(backend, packages=(str(runtime), *others))


def is_usual_tensorrt(package: str) -> bool:
    """The built-in backend's, which stands for the libraries of whichever CUDA the runtime was built for."""
    return package in (TENSORRT_LIBRARIES, str(Requirement(TENSORRT_LIBRARIES)))


class _Build(NamedTuple):
    version: str
    cuda: int


def _inspect(runtime: Requirement, resolve: Resolver) -> _Build | None:
    """Its version says least: other indexes, and checks, have builds for another CUDA than PyPI's."""
    with_cudnn = Requirement(str(runtime))
    with_cudnn.extras = {"cudnn"}
    versions = resolve(str(with_cudnn))
    if not (version := versions.get(name_in(runtime.name))):
        return None
    told = re.search(r"nvidia-cudnn-cu(\d+)", " ".join(versions)) or _told_by_wheel(runtime.url or "")
    steps = sum(release_of(version)[:2] >= release_of(first) for first in (_FIRST_FOR_12, _FIRST_FOR_13))
    return _Build(version, int(told[1]) if told else 11 + steps)


def _told_by_wheel(url: str) -> re.Match[str] | None:
    if url.startswith("file:"):
        with (
            contextlib.suppress(OSError, KeyError, zipfile.BadZipFile),
            zipfile.ZipFile(url2pathname(urlsplit(url).path)) as wheel,
            wheel.open("onnxruntime/capi/build_and_package_info.py") as facts,
        ):
            return re.search(r"cuda_version = ['\"](\d\d)\.", facts.read(4096).decode(errors="replace"))
    return None


def _refusal(backend: Backend, release: str, cuda: int, limit: Limit) -> BrokenBackend:
    nvidia, device = find_nvidia(), require_devices(backend)[0]
    if limit.is_old_gpu and cuda > 12:
        why = f"which no longer supports the {device.model} (compute capability below 7.5)"
    else:
        needed = f"driver {_DRIVERS[cuda]}" if cuda in _DRIVERS else "a newer driver"
        why = f"which needs {needed}; this host has driver {nvidia.driver}, for CUDA {nvidia.cuda}"
    advice = f". The releases before {_FIRST_FOR_13} are for CUDA 12" if limit.cuda == 12 else ""
    return BrokenBackend(f"{release} is built for CUDA {cuda}, {why}{advice}")
