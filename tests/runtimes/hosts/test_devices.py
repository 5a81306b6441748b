"""Which GPU each process gets, with a stand-in for NVML."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opverdict.backends.catalog import BUILT_IN
from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.backends.gpus import describe_gpus, placements
from opverdict.backends.host import available_cores
from opverdict.core.errors import BrokenBackend
from opverdict.fleet.compute_units import ComputeUnits
from opverdict.process.child import Stopped
from opverdict.runner.host_locks import exclusive_use, shared_use
from opverdict.runner.pool import Pool
from support.faults import faulty_section, only

pytestmark = pytest.mark.slow

CUDA = BUILT_IN["cuda"]


def seen_by(backend, jobs=None):
    return " ".join(each.env["CUDA_VISIBLE_DEVICES"] for each in placements(backend, jobs))


@pytest.mark.parametrize(
    ("kinds", "visible", "changes", "seen"),
    [
        ("---", None, {}, "GPU-a0f0 GPU-a1f0 GPU-a2f0"),
        ("o--", None, {}, "GPU-a1f0 GPU-a2f0"),
        ("-x-", None, {}, "GPU-a0f0 GPU-a2f0"),
        ("---", None, {"devices": (2, 0, 2)}, "GPU-a2f0 GPU-a0f0"),
        ("o--", None, {"devices": ("gpu-A0",)}, "GPU-a0f0"),
        ("----", "3,2", {}, "GPU-a3f0 GPU-a2f0"),
        ("----", "0, 2,-1,1", {}, "GPU-a0f0 GPU-a2f0"),
        ("----", "1,9,2", {}, "GPU-a1f0"),
        ("----", "2,3", {"devices": (0, 1)}, "GPU-a2f0 GPU-a3f0"),
        ("----", "2,3", {"devices": (3,)}, "GPU-a3f0"),
        ("----", "2,3", {"env": {"CUDA_VISIBLE_DEVICES": "0"}}, "GPU-a2f0"),
        ("----", "2,3", {"device_id": 1}, "GPU-a3f0"),
        ("----", "2,3", {"provider_options": {"device_id": "1"}}, "GPU-a3f0"),
        ("o--", "GPU-a2,GPU-a1f0", {"devices": (0,)}, "GPU-a2f0"),
        ("mm", None, {}, "MIG-a0f1 MIG-a0f3 MIG-a1f1 MIG-a1f3"),
        ("-m", None, {"devices": ("MIG-a1f3",)}, "MIG-a1f3"),
        ("-m", "MIG-a1f3", {}, "MIG-a1f3"),
        ("-m", "MIG-GPU-a1f0/9/0", {}, "MIG-a1f3"),
        ("-m", "1", {}, "MIG-a1f1"),
    ],
)
def test_each_process_sees_one_device_of_those_that_were_given(gpu_host, kinds, visible, changes, seen):
    gpu_host(kinds, visible)
    backend = CUDA.overridden(changes)

    assert seen_by(backend) == seen
    assert "device_id" not in json.dumps([each.options for each in placements(backend)])


@pytest.mark.parametrize(
    ("kinds", "visible", "devices", "reason"),
    [
        ("--", "", (), "is '', which leaves this process none"),
        ("--", "-1", (0,), "is '-1', which leaves this process none"),
        ("--", "NoDevFiles", (0,), "leaves this process none"),
        ("--", "GPU-a", (), "leaves this process none"),
        ("---", "2", (1,), "no NVIDIA device 1: CUDA_VISIBLE_DEVICES gives this process 1"),
        ("---", "2", ("GPU-a0f0",), "no NVIDIA device GPU-a0f0"),
        ("-x-", None, (1,), "no NVIDIA device 1: this host has 2"),
        ("o-", "0", (), "ambiguous on a host with different GPUs"),
        ("o-", None, (0, 1), "each model among 0: Old one, 1: Stand-in"),
    ],
)
def test_a_device_that_cannot_be_had_is_explained(gpu_host, kinds, visible, devices, reason):
    gpu_host(kinds, visible)

    with pytest.raises(BrokenBackend, match=reason):
        placements(CUDA.overridden({"devices": devices}))


NAMES = st.integers(0, 4) | st.integers(0, 4).map("GPU-a{}f0".format)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(st.integers(0, 3), unique=True), st.lists(NAMES, max_size=3), st.none() | st.integers(0, 4))
def test_no_setting_reaches_a_gpu_that_the_scheduler_kept(gpu_host, granted, devices, picked):
    gpu_host("----", ",".join(map(str, granted)))
    backend = CUDA.overridden({"devices": tuple(devices)})
    try:
        placed = placements(backend if picked is None else backend.for_run({"device_id": picked}))
    except BrokenBackend:
        assert not granted or devices or picked is not None
        return

    for each in placed:
        assert each.env["CUDA_VISIBLE_DEVICES"] in {f"GPU-a{number}f0" for number in granted}
        assert placements(each) == [each]  # as a lane of `fuzz` finds it again


def test_the_name_and_the_locks_follow_the_physical_device(gpu_host, tmp_path):
    first = CUDA.overridden({"devices": (0,)})
    gpu_host("-o", "1", "PCI_BUS_ID")
    assert describe_gpus(placements(first)[0])["gpu"] == "Old one"

    with exclusive_use(tmp_path, first):
        gpu_host("-o")
        with shared_use(tmp_path, first, lambda: True):
            pass
        with (
            pytest.raises(Stopped),
            shared_use(tmp_path, CUDA.overridden({"devices": ("GPU-a1",)}), lambda: True),
        ):
            pass


def test_a_gpu_has_one_process_unless_more_are_asked_for(gpu_host, tmp_path):
    gpu_host("---")
    environments = Environments(tmp_path)
    backends = [BUILT_IN[name] for name in ("cuda", "webgpu", "cpu")]

    assert [Pool(each, environments).size for each in backends] == [3, 1, available_cores()]
    assert [len(ComputeUnits(environments, 16).of(each)) for each in backends] == [3, 1, 16]
    assert Pool(CUDA, environments, most=2).size == 2
    assert seen_by(CUDA, jobs=4) == "GPU-a0f0 GPU-a1f0 GPU-a2f0 GPU-a0f0"


def test_other_makers_devices_go_by_number(gpu_host):
    gpu_host("", "4,6")

    assert seen_by(Backend("hip", "hip.py", devices=(0, 1))) == "4 6"
    placed = placements(BUILT_IN["migraphx"].overridden({"devices": (0, 1)}))
    assert [(each.options["device_id"], each.env) for each in placed] == [(0, {}), (1, {})]
    with pytest.raises(BrokenBackend, match="must be a number here"):
        placements(BUILT_IN["webgpu"].overridden({"devices": ("GPU-a0f0",)}))


def test_a_run_in_a_job_stays_on_the_jobs_mig_instance(cli, nvml_folder):
    cli.configure(faulty_section({"test_abs": "note_environment"}, cli.folder, devices=[0]))
    host = {"LD_LIBRARY_PATH": nvml_folder, "DEVICES": 2, "KINDS": "-m", "CUDA_VISIBLE_DEVICES": "MIG-a1f3"}

    _, report = cli.run_json("-e", "faulty", *only("test_abs"), env=host)

    assert report["runs"][0]["environment"]["gpu"] == "Stand-in MIG 1g.10gb"
    assert json.loads((cli.folder / "environment").read_text())["CUDA_VISIBLE_DEVICES"] == "MIG-a1f3"
