"""What can be shown without a GPU: NVML is a small stand-in."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from opverdict.backends.catalog import find_backend
from opverdict.executor.adapter import Model
from opverdict.runtimes.onnxruntime import providers
from opverdict.runtimes.onnxruntime.placement import judge_placement
from opverdict.runtimes.onnxruntime.profiles import RanNode
from support.faults import only
from support.nvml import compile_nvml

pytestmark = pytest.mark.slow

CUDA, TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"
PORTABLE = """
from opverdict.executor.adapter import Adapter, Unsupported

class ADAPTER(Adapter):
    def describe(self):
        return {"device": self.options["device"]}

    def load(self, model):
        raise Unsupported("no kernels")
"""


@pytest.fixture(scope="module")
def nvml(tmp_path_factory):
    folder = compile_nvml(tmp_path_factory.mktemp("nvml"))
    return lambda devices: {"LD_LIBRARY_PATH": folder, "DEVICES": devices, "UV_OFFLINE": 1}


def test_without_a_device_nothing_is_downloaded(cli, nvml):
    cli.unshare("environments")
    cli.configure(
        '[backends.mine]\nadapter = "onnxruntime"\nprovider = "CUDA"\npackages = ["onnxruntime-gpu"]'
    )
    backends = ["-e", "cuda", "-e", "tensorrt@1.31.1", "-e", "mine"]

    process, report = cli.run_json(*backends, *only("test_abs"), env=nvml(0))

    assert process.returncode == 2
    assert [run["state"] for run in report["runs"]] == ["broken"] * 3
    assert all("needs an NVIDIA GPU: the driver finds no device" in run["reason"] for run in report["runs"])
    assert "Installing" not in process.stderr
    assert list(cli.home.glob("environments/*")) == []


def test_a_device_that_is_not_there_is_named(cli, nvml):
    _, report = cli.run_json("-e", "cuda", "-d", 2, *only("test_abs"), env=nvml(2))

    assert "there is no NVIDIA device 2: this host has 2" in report["runs"][0]["reason"]


def test_the_devices_are_described_only_for_backends_that_use_them(nvml):
    script = """
import sys
from opverdict.backends.catalog import BUILT_IN
from opverdict.backends.gpus import describe_gpus
print(describe_gpus(BUILT_IN["cpu"]), "pynvml" in sys.modules, describe_gpus(BUILT_IN["cuda"]))"""
    variables = {name: str(value) for name, value in nvml(2).items()}

    printed = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)

    assert printed == "{} False {'gpu': 'Stand-in', 'driver': '580.1', 'cuda': '13.2'}\n"


@pytest.mark.parametrize(
    ("device", "count", "recorded"),
    [
        ("GPU NVIDIA 0x2335", 1, {"gpu": "Stand-in", "driver": "580.1"}),
        ("GPU NVIDIA 0x2335", 0, {}),
        ("GPU 0x1002 0x744c", 1, {}),
        ("CPU", 1, {}),
    ],
)
def test_a_runtime_that_found_an_nvidia_gpu_itself_has_the_driver_recorded(
    cli, nvml, device, count, recorded
):
    (cli.cwd / "portable.py").write_text(PORTABLE)
    cli.configure(f'[backends.portable]\nadapter = "portable.py"\noptions = {{ device = "{device}" }}')

    _, report = cli.run_json("-e", "portable", *only("test_abs"), env=nvml(count))

    [run] = report["runs"]
    assert run["state"] == "finished", run["reason"]
    assert {key: value for key, value in run["environment"].items() if key in ("gpu", "driver")} == recorded


@pytest.mark.parametrize(
    ("vendor", "number", "maker"),
    [("", 0x10DE, "NVIDIA"), ("", 0x1002, "0x1002"), ("Intel", 0x8086, "Intel")],
)
def test_a_plugins_gpu_is_described_with_its_maker(monkeypatch, vendor, number, maker):
    kind = SimpleNamespace(name="GPU")
    hardware = SimpleNamespace(type=kind, vendor=vendor, vendor_id=number, device_id=0x2335, metadata={})
    device = SimpleNamespace(ep_name="WebGpuExecutionProvider", ep_metadata={}, device=hardware)
    monkeypatch.setattr(providers, "register", lambda plugin, wanted: [device])

    assert providers.find_provider({"plugin": __file__}).describe()["device"] == f"GPU {maker} 0x2335"


def test_a_version_keeps_the_cuda_libraries():
    assert find_backend("cuda@1.31.1", {}).packages == ("onnxruntime-gpu[cuda,cudnn]==1.31.1",)
    assert set(find_backend("webgpu@0.4.0", {}).packages) == {"onnxruntime", "onnxruntime-ep-webgpu==0.4.0"}


def test_a_node_that_tensorrt_leaves_to_cuda_is_a_fallback():
    ran = [RanNode("engine", "TRTKernel_0", TENSORRT, (), ()), RanNode("Det_1", "Det", CUDA, (), ())]

    placement = judge_placement(ran, TENSORRT, Model(b"", ["y"]))

    assert placement.fallback == f"Det ran on {CUDA}, and only the rest on {TENSORRT}\nnodes: Det_1"
