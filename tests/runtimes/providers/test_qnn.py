"""Qualcomm's plugin: for real on its simulator, and with stand-ins for its hardware."""

import hashlib
import platform
from pathlib import Path
from types import SimpleNamespace

import pytest

from opverdict.core.errors import BrokenBackend
from opverdict.core.providers import QNN
from opverdict.runtimes.onnxruntime import providers
from support.faults import only
from support.reproducing import assert_every_cause_repeats

on_the_simulator = pytest.mark.skipif(platform.machine() != "x86_64", reason="the simulator is for x86-64")
RELEASE = "qnn-simulator@2.7.0"
PARTLY_ROUNDING = "test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal_expanded"


def offer(monkeypatch, *kinds):
    def device(kind):
        facts = {"Description": "chip", "is_virtual": "1" if "virtual" in kind else "0"}
        name = SimpleNamespace(name=kind.split()[-1])
        hardware = SimpleNamespace(type=name, vendor="Qualcomm", vendor_id=0, device_id=0, metadata=facts)
        return SimpleNamespace(ep_name=QNN, ep_metadata={}, device=hardware)

    monkeypatch.setattr(providers, "register", lambda plugin, wanted: [*map(device, kinds)])


@pytest.mark.parametrize(("own", "kind"), [({}, "NPU"), ({"backend_type": "gpu"}, "GPU")])
def test_qnn_takes_the_hardware_that_is_asked_for_and_no_imitation(monkeypatch, own, kind):
    options = {"provider": "qnn", "plugin": __file__, "provider_options": own}

    offer(monkeypatch, "CPU", "GPU", "NPU")
    assert providers.find_provider(options).describe()["device"] == f"{kind} Qualcomm chip"
    offer(monkeypatch, "CPU", "virtual NPU")
    with pytest.raises(BrokenBackend, match="needs Qualcomm's hardware"):
        providers.find_provider(options)


@pytest.mark.slow
@on_the_simulator
def test_the_simulator_is_judged_as_a_float16_npu_and_its_faults_repeat(cli, python_of):
    outcomes = {
        "test_relu": "pass",
        "test_sigmoid_example": "inexact",
        "test_det_2d": "fallback",
        "test_adagrad": "unsupported",
        "test_reduce_l1_empty_set_expanded": "error",
        PARTLY_ROUNDING: "wrong",
    }

    _, report = cli.run_json("-e", RELEASE, "-j", 1, *only(*outcomes), timeout=600)

    [run] = report["runs"]
    assert {each["case"]: each["outcome"] for each in run["results"]} == outcomes
    recorded = [run["environment"][key] for key in ("provider", "plugin", "device", "precision")]
    assert recorded == [QNN, "2.7.0", "simulator on the CPU", "float16"]
    assert list(cli.cwd.iterdir()) == []

    assert "onnxruntime-qnn==2.7.0" in cli("reproduce", 1, PARTLY_ROUNDING, "--markdown").stdout
    assert "output 'Y'" not in assert_every_cause_repeats(cli, 1, "onnx")[PARTLY_ROUNDING]  # only rounded


@pytest.mark.slow
@on_the_simulator
def test_qnn_does_not_settle_for_the_simulator(new_slot):
    with pytest.raises(BrokenBackend, match="needs Qualcomm's hardware"):
        new_slot(RELEASE, simulator=False).ready()


@pytest.mark.slow
@on_the_simulator
def test_a_library_in_no_package_has_its_own_name_and_a_digest(new_slot, python_of, tmp_path):
    [package] = Path(python_of(RELEASE)).parents[1].glob("lib/*/site-packages/onnxruntime_qnn")
    for each in package.glob("*.so"):
        (tmp_path / each.name).symlink_to(each)
    library = tmp_path / "libonnxruntime_providers_qnn.so"
    slot = new_slot(RELEASE, provider="cpu", plugin=str(library), env={"LD_LIBRARY_PATH": f"{package}.libs"})

    slot.ready()

    assert slot.environment["provider"] == QNN
    assert slot.environment["plugin"].endswith(f"{hashlib.sha256(library.read_bytes()).hexdigest()[:12]})")
