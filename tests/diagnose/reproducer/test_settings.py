"""What a reproducer takes from a backend and an environment."""

import onnxruntime as ort
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.backends.catalog import find_backend
from opverdict.backends.definition import Backend
from opverdict.core.providers import CPU, DML, OPENVINO, QNN, WEBGPU
from opverdict.reproducers.script import pins
from opverdict.runtimes.onnxruntime.options import SessionRecipe
from opverdict.runtimes.onnxruntime.reproducer import ort_settings
from opverdict_app.diagnose.reproducer.texts import requirements

ATTRIBUTES = (
    "intra_op_num_threads graph_optimization_level enable_cpu_mem_arena enable_mem_pattern execution_mode"
)
SWITCHES = ("arena", "memory_pattern", "parallel", "denormals_as_zero")
OPTIONS = {
    **{name: st.booleans() for name in SWITCHES},
    "optimization": st.sampled_from([0, 1, 2, 3, 99]),
    "threads": st.integers(0, 4),
    "session_config": st.just({"session.disable_prepacking": True}),
}


@given(st.fixed_dictionaries({}, optional=OPTIONS), st.sampled_from([CPU, DML, OPENVINO]))
def test_a_script_makes_the_session_that_the_adapter_makes(options, provider):
    recipe = SessionRecipe(options, provider)
    scripted = ort_settings(Backend("b", "onnxruntime", options), {"provider": provider})
    made, wanted = ort.SessionOptions(), recipe.settings()
    for name, source in scripted.attributes.items():
        setattr(made, name, eval(source))

    for name in ATTRIBUTES.split():
        assert getattr(made, name) == getattr(wanted, name)
    assert scripted.entries == recipe._entries


@pytest.mark.parametrize(
    ("backend", "environment", "build", "pinned"),
    [
        ("cpu@1.18.0", {"numpy": "1.26.4", "onnxruntime": "1.18.0"}, [], "numpy==1.26.4 onnxruntime==1.18.0"),
        ("cuda", {"onnxruntime": "1.24.4"}, [], "onnxruntime-gpu[cuda,cudnn]==1.24.4"),
        ("cpu", {"onnxruntime": "1.25.0"}, ["onnxruntime==1.25.0.dev7"], "onnxruntime==1.25.0.dev7"),
        ("opencv", {"opencv": "4.12.0"}, [], "opencv-python-headless==4.12.0.* ml-dtypes"),
        ("tvm", {"onnx": "1.20.0", "tvm": "0.26.0"}, [], "onnx==1.20.0 apache-tvm==0.26.0"),
        ("iree@3.9.0", {}, [], "iree-base-compiler==3.9.0 iree-base-runtime==3.9.0 onnx"),
        ("reference", {"onnx": "1.20.0"}, [], "onnx==1.20.0 pillow"),
        (
            "webgpu",
            {"onnxruntime": "1.24.4", "provider": WEBGPU, "plugin": "0.1.0"},
            [],
            "onnxruntime-ep-webgpu==0.1.0 onnxruntime==1.24.4",
        ),
        (
            "qnn-simulator",
            {"onnxruntime": "1.32.0", "provider": QNN, "plugin": "2.7.0"},
            [],
            "onnxruntime-qnn==2.7.0 onnxruntime==1.32.0",
        ),
    ],
)
def test_pins_name_the_packages_that_ran(backend, environment, build, pinned):
    assert pins(find_backend(backend, {}), environment, build) == pinned.split()


@pytest.mark.parametrize(
    ("settings", "recorded", "pinned"),
    [
        ({"plugin": "acme"}, {"plugin": "3.1", "plugin_package": "acme-ep"}, ["acme-ep==3.1"]),
        ({"plugin": "acme"}, {"plugin": "3.1", "plugin_package": "--pre acme"}, ["onnxruntime-qnn==3.1"]),
        ({}, {"plugin": "3.1", "plugin_package": "unasked"}, ["onnxruntime-qnn==3.1"]),
        ({"plugin": "/lib/ep.so"}, {"plugin": "0.1.0 (sha256 0123456789ab)"}, []),
    ],
)
def test_a_plugin_is_pinned_by_the_package_that_held_it(settings, recorded, pinned):
    assert pins(Backend("b", "onnxruntime", settings), {"provider": QNN, **recorded}) == pinned


def test_a_build_with_qnn_compiled_in_is_pinned_as_onnxruntime():
    backend = find_backend("qnn", {}).overridden({"packages": ("onnxruntime-qnn<2",)})

    assert pins(backend, {"provider": QNN, "onnxruntime": "1.23.0"}) == ["onnxruntime-qnn==1.23.0"]


def test_a_submitted_environment_adds_no_line_to_the_requirements():
    environment = {"numpy": "2\n--pre", "cpu\nevil": "x\revil"}
    text = requirements(environment, pins(Backend("b", ""), environment))
    assert all(line.startswith("# ") for line in text.splitlines())
