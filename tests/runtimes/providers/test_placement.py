"""Who computed the answer, on the real WebGPU and OpenVINO providers."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

from opverdict.core.case import ModelFile
from opverdict.runner.cpu_faults import fairly_blamed
from support.faults import only
from support.text_models import case_of, parse

pytestmark = pytest.mark.slow

CPU, WEBGPU = "CPUExecutionProvider", "WebGpuExecutionProvider"
X = np.array([[1, -2, 3], [4, 5, -6], [7, 8, 10]], np.float32)
FLATTEN_BY_SHAPE = """
    flatten (float[N, M] x) => (float[K] y) <int64[1] zero = {0}, int64[1] one = {1}> {
        shape = Shape(x)
        rows = Gather(shape, zero)
        columns = Gather(shape, one)
        size = Mul(rows, columns)
        positive = Relu(x)
        y = Reshape(positive, size)
    }"""


@pytest.fixture(scope="module")
def webgpu(new_slot, software_vulkan):
    return new_slot("webgpu", env=software_vulkan)


def on_cpu(result):
    return {operator for _, operator, provider in result.evidence.placement if provider == CPU}


def verdicts(cli, backend, *cases):
    _, report = cli.run_json("-e", backend, "-j", 1, *only(*cases))
    [run] = report["runs"]
    assert run["state"] == "finished", run["reason"]
    return run["environment"], {result["case"]: result for result in run["results"]}


def test_webgpu_passes_only_what_it_computed_and_leaves_no_files(cli, software_vulkan, tmp_path):
    cli.env = {**software_vulkan, "TMPDIR": tmp_path}
    expected = {
        "test_abs": "pass",
        "test_layer_normalization_2d_axis0_expanded": "pass",
        "test_det_2d": "fallback",
        "test_shape": "fallback",
        # Functions, which the runtime expands. Both leave small int64 tensors to the CPU.
        "test_center_crop_pad_crop": "pass",  # the bounds
        "test_center_crop_pad_crop_expanded": "pass",
        "test_nllloss_NC": "fallback",  # the labels
        "test_nllloss_NC_expanded": "fallback",
    }

    environment, results = verdicts(cli, "webgpu", *expected)

    assert {name: result["outcome"] for name, result in results.items()} == expected
    assert results["test_abs"]["details"]["placement"] == [["Abs_0", "Abs", WEBGPU]]
    assert results["test_det_2d"]["message"] == (
        f"Det ran on {CPU}, and nothing on {WEBGPU}: no kernel for this version and type\nnodes: Det_0"
    )
    assert results["test_shape"]["message"].startswith("folded")
    assert (environment["provider"], environment["device"]) == (WEBGPU, "CPU")
    assert [*cli.cwd.iterdir(), *tmp_path.rglob("*.json")] == []


@pytest.mark.parametrize(("dtype", "outcome"), [("float32", "error"), ("float64", "unsupported")])
def test_an_error_that_the_cpu_shares_is_the_providers_if_it_had_the_node(webgpu, dtype, outcome):
    kind = {"float32": "float", "float64": "double"}[dtype]
    model = parse(f"net ({kind}[A, B] x, {kind}[C, D] w) => ({kind}[A, D] y) {{ y = MatMul(x, w) }}")
    unfitting = {"x": X.astype(dtype), "w": X[:2].astype(dtype)}
    attempt = functools.partial(webgpu.attempt, *case_of(model, unfitting, [X]))

    result = fairly_blamed(webgpu.backend, attempt(), attempt)

    assert (result.outcome, "dimension mismatch" in result.message) == (outcome, True)


def test_openvino_passes_only_what_it_computed(cli):
    expected = {"test_abs": "pass", "test_det_2d": "fallback"}

    environment, results = verdicts(cli, "openvino", *expected)

    assert {name: result["outcome"] for name, result in results.items()} == expected
    assert (environment["provider"], environment["device"]) == ("OpenVINOExecutionProvider", "CPU")


def test_one_node_on_the_cpu_is_named_whatever_its_name(webgpu):
    model = parse("mixed (float[3, 3] x) => (float y) { r = Relu(x)  d = Det(r)  y = Neg(d) }")
    model.graph.node[1].name = name = 'a "quoted" \\ näme'

    result = webgpu.attempt(*case_of(model, {"x": X}))

    assert result.outcome == "fallback"
    assert result.message.startswith(f"Det ran on {CPU}, and only the rest on {WEBGPU}: no kernel")
    assert "\nnodes: a " in result.message
    assert name in result.message or name.replace("\\", "\\\\").replace('"', '\\"') in result.message


def test_arithmetic_on_shapes_is_not_blamed(webgpu, tmp_path):
    case, info = case_of(parse(FLATTEN_BY_SHAPE), {"x": X})
    (tmp_path / "model.onnx").write_bytes(case.model)

    for form in (case, dataclasses.replace(case, model=ModelFile(tmp_path / "model.onnx"))):
        result = webgpu.attempt(form, info)

        assert (result.outcome, result.message) == ("pass", "")
        assert {"Gather", "Mul"} <= on_cpu(result)


def test_the_same_operator_on_the_same_types_is_blamed_when_it_works_on_data(webgpu):
    graph = FLATTEN_BY_SHAPE.replace("x) => (float[K] y)", "x, int64[1] n) => (float[K] y, int64[1] z)")
    graph = graph.replace("positive = ", "square = Mul(n, n)  z = Mul(square, size)  positive = ")

    result = webgpu.attempt(*case_of(parse(graph), {"x": X, "n": np.array([5])}))

    assert result.outcome == "fallback"
    assert result.message.endswith("nodes: Mul_4, Mul_5")


def test_a_provider_that_only_read_a_shape_did_not_compute_the_answer(webgpu):
    model = parse("count (float[N, M] x) => (int64[2] y) { shape = Shape(x)  y = Mul(shape, shape) }")

    result = webgpu.attempt(*case_of(model, {"x": X}))

    assert (result.outcome, on_cpu(result)) == ("fallback", {"Mul"})


def test_a_subgraph_counts_only_if_it_ran(webgpu):
    model = parse("""
        branch (bool c, float[3, 3] x) => (float y) {
            y = If(c) <
                then_branch = g1 () => (float d) { d = Det(x) },
                else_branch = g2 () => (float s) { s = ReduceMax<keepdims = 0>(x) }
            >
        }""")

    taken, not_taken = (webgpu.attempt(*case_of(model, {"c": np.array(c), "x": X})) for c in (True, False))

    assert (taken.outcome, on_cpu(taken)) == ("fallback", {"Det"})
    assert not_taken.outcome == "pass"


def test_a_node_inside_a_function_is_blamed(webgpu):
    model = parse("""
        caller (float[3, 3] x) => (float y) { y = local.Volume(x) }
        <domain: "local", opset_import: ["": 18]>
        Volume (m) => (v) { d = Det(m)  v = Abs(d) }""")

    result = webgpu.attempt(*case_of(model, {"x": X}))

    assert (result.outcome, on_cpu(result)) == ("fallback", {"Det"})


def test_a_model_in_the_ort_format_is_judged_too(webgpu, tmp_path):
    case, info = case_of(parse(FLATTEN_BY_SHAPE), {"x": X})
    settings = ort.SessionOptions()
    settings.optimized_model_filepath = str(tmp_path / "model.ort")
    ort.InferenceSession(case.model, settings)

    result = webgpu.attempt(dataclasses.replace(case, model=ModelFile(tmp_path / "model.ort")), info)

    assert (result.outcome, result.message) == ("pass", "")


def test_a_wrong_answer_from_the_cpu_stays_wrong(webgpu):
    model = parse("det (float[3, 3] x) => (float y) { y = Det(x) }")

    result = webgpu.attempt(*case_of(model, {"x": X}, [np.float32(1)]))

    assert (result.outcome, on_cpu(result)) == ("wrong", {"Det"})


def test_a_plugin_by_path_with_the_cpu_forbidden(new_slot, python_of, software_vulkan):
    [library] = Path(python_of("webgpu")).parents[1].glob("lib/*/site-packages/onnxruntime_ep_webgpu/*.so")
    forbidden = {"session.disable_cpu_ep_fallback": True}
    slot = new_slot("cpu", plugin=str(library), session_config=forbidden, env=software_vulkan)

    result = slot.attempt(*case_of(parse("det (float[3, 3] x) => (float y) { y = Det(x) }"), {"x": X}))

    assert (result.outcome, slot.environment["provider"]) == ("unsupported", WEBGPU)


def test_provider_options_reach_a_plugin(new_slot, software_vulkan):
    slot = new_slot("webgpu", provider_options={"forceCpuNodeNames": "chosen"}, env=software_vulkan)
    model = parse("relu (float[3, 3] x) => (float[3, 3] y) { [chosen] y = Relu(x) }")

    assert on_cpu(slot.attempt(*case_of(model, {"x": X}))) == {"Relu"}
