import ctypes

import pynvml
import pytest

from opverdict.backends.nvidia import find_nvidia
from support.nvml import compile_nvml


@pytest.fixture(scope="session")
def nvml_folder(tmp_path_factory):
    return compile_nvml(tmp_path_factory.mktemp("nvml"))


@pytest.fixture
def gpu_host(nvml_folder, monkeypatch):
    """Gives this process GPUs of the kinds that `support.nvml` lists, and a scheduler's variables."""
    monkeypatch.setattr(pynvml, "nvmlLib", ctypes.CDLL(str(nvml_folder / "libnvidia-ml.so.1")))
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})

    def become(kinds, visible=None, order=None, cuda=None):
        find_nvidia.cache_clear()
        variables = {"DEVICES": len(kinds), "KINDS": kinds, "CUDA": cuda}
        for name, value in {**variables, "CUDA_VISIBLE_DEVICES": visible, "CUDA_DEVICE_ORDER": order}.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, str(value))

    yield become
    find_nvidia.cache_clear()
