"""What each provider is told, by the adapter and by a reproducer. The providers are stand-ins."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.backends.catalog import find_backend
from opverdict.core.providers import CUDA, PROVIDERS, QNN, TENSORRT
from opverdict.runtimes.onnxruntime import providers
from opverdict.runtimes.onnxruntime.entries import provider_chain
from opverdict.runtimes.onnxruntime.reproducer import ort_settings
from opverdict_app.base.config_file import BackendSection

WORDS, DIGITS = ("false", "true"), ("0", "1")
SWITCHES = [
    ("tensorrt", "trt_fp16_enable", WORDS),
    ("tensorrt", "trt_int8_use_native_calibration_table", WORDS),
    ("tensorrt", "trt_layer_norm_fp32_fallback", WORDS),
    ("tensorrt", "trt_force_timing_cache", WORDS),
    ("tensorrt", "trt_detailed_build_log", WORDS),
    ("tensorrt", "trt_dump_subgraphs", WORDS),
    ("tensorrt", "trt_engine_hw_compatible", WORDS),
    ("openvino", "enable_qdq_optimizer", WORDS),
    ("openvino", "disable_dynamic_shapes", WORDS),
    ("dml", "disable_metacommands", WORDS),
    ("migraphx", "migraphx_exhaustive_tune", WORDS),
    ("qnn", "offload_graph_io_quantization", DIGITS),
    ("coreml", "RequireStaticInputShapes", DIGITS),
    ("webgpu", "enableGraphCapture", DIGITS),
]
NUMBERS = [
    ("tensorrt", "device_id"),
    ("tensorrt", "trt_min_subgraph_size"),
    ("tensorrt", "trt_ep_context_embed_mode"),
    ("tensorrt", "user_compute_stream"),
    ("openvino", "num_streams"),
    ("xnnpack", "intra_op_num_threads"),
    ("cuda", "use_tf32"),
]


@pytest.fixture
def every_provider(monkeypatch):
    monkeypatch.setattr(providers.ort, "get_available_providers", lambda: [*PROVIDERS.values()])
    monkeypatch.setattr(providers, "_preload_nvidia_libraries", lambda provider: None)
    monkeypatch.setattr(os, "environ", {})


@pytest.mark.parametrize(("name", "key", "forms"), SWITCHES)
@pytest.mark.parametrize("is_on", [False, True])
def test_a_switch_arrives_as_its_provider_reads_it(every_provider, name, key, forms, is_on):
    from_toml = BackendSection(provider_options={key: is_on}).backends(name)
    typed = [str(is_on), WORDS[is_on], DIGITS[is_on]]
    from_flag = [find_backend(name, {}).for_run({"provider_options": {key: text}}) for text in typed]

    for backend in (*from_toml, *from_flag):
        chain = providers.find_provider(backend.options).attach(None)

        assert chain[0][1][key] == forms[is_on]
        assert ort_settings(backend, {}).providers == chain


@given(st.sampled_from(NUMBERS), st.integers(0, 3))
def test_a_number_stays_a_number(option, number):
    name, key = option

    assert provider_chain(PROVIDERS[name], {"provider_options": {key: number}})[0][1][key] == str(number)


@pytest.mark.parametrize("device", [{"device_id": 1}, {"provider_options": {"device_id": 1}}])
def test_tensorrt_has_cuda_behind_it_on_the_same_device_and_neither_has_tf32(every_provider, device):
    backend = find_backend("tensorrt", {}).overridden(device)

    chain = providers.find_provider(backend.options).attach(None)

    assert chain == [(TENSORRT, {"device_id": "1"}), (CUDA, {"use_tf32": "0", "device_id": "1"})]
    assert os.environ["NVIDIA_TF32_OVERRIDE"] == "0"
    assert ort_settings(backend, {}).variables == {"NVIDIA_TF32_OVERRIDE": "0"}


def test_tf32_can_be_asked_for(every_provider):
    os.environ["NVIDIA_TF32_OVERRIDE"] = "1"
    providers.find_provider({"provider": "tensorrt"})

    assert os.environ["NVIDIA_TF32_OVERRIDE"] == "1"


@pytest.mark.parametrize(("machine", "device"), [("aarch64", None), ("x86_64", "simulator on the CPU")])
def test_a_build_with_qnn_compiled_in_needs_no_plugin(every_provider, monkeypatch, machine, device):
    monkeypatch.setattr(providers.platform, "machine", lambda: machine)
    own = {"backend_path": "/opt/cpu-host/libQnnHtp.so"}
    table = BackendSection(adapter="onnxruntime", provider="qnn", packages=["my-build"], provider_options=own)
    [backend] = table.backends("npu")

    provider = providers.find_provider(backend.options)

    assert (backend.packages, backend.precision, backend.constants) == (("my-build",), None, False)
    assert provider.attach(None) == [(QNN, own)]
    assert provider.describe().get("device") == device
