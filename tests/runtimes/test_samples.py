"""A few official cases on each runtime. Releases are pinned, since their bugs are what is expected."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.faults import only
from support.programs import require
from support.reproducing import assert_every_cause_repeats

pytestmark = pytest.mark.slow

SAMPLES = {
    "opencv@5.1.0.95": {
        "test_add_bcast": "pass",  # three axes, which are not an image's channels
        "test_celu_expanded": "crash",
        "test_cos": "pass",
        "test_cast_BFLOAT16_to_FLOAT": "pass",
        "test_cast_FLOAT_to_BFLOAT16": "wrong",  # right values in another dtype
        "test_clip_min_greater_than_max": "error",
        "test_log1p_empty": "unsupported",
    },
    "tract@0.23.9": {
        "test_abs": "pass",
        "test_gathernd_selected_kv_int32_indices": "crash",
        "test_sub": "pass",
        "test_bitshift_left_int32_negative_shift": "wrong",
        "test_cast_FLOAT_to_BFLOAT16": "unsupported",
        "test_unsqueeze_axis_0": "unsupported",
        "test_qlinearmatmul_2D_int8_float16": "error",
    },
    "openvino-native@2026.5.1": {
        "test_cast_FLOAT_to_BFLOAT16": "pass",
        "test_cast_INT4_to_FLOAT": "pass",
        "test_groupedmatmul_zero_tokens_expanded": "crash",
        "test_dropout_default_ratio": "pass",  # OpenVINO renames one of its inputs
        "test_matmul_2d": "pass",  # wrong in bfloat16, the default of some processors
        "test_string_concat": "unsupported",
    },
    "ort-web@1.31.1": {
        "test_abs": "pass",
        "test_string_concat_utf8": "pass",
        "test_max_float16": "pass",
        "test_max_int64": "pass",
        "test_averagepool_1d_dilations_same_lower": "wrong",
        "test_attention_4d_diff_heads_mask4d_padded_kv": "error",
        "test_identity_opt": "unsupported",
        "test_adam": "unsupported",
    },
}


@pytest.mark.parametrize("backend", SAMPLES)
def test_each_case_gets_its_true_outcome(cli, backend):
    if backend.startswith("ort-web"):
        require("npm")
    expected = SAMPLES[backend]

    process, report = cli.run_json("-e", backend, "-j", 1, *only(*expected), env={"RUST_BACKTRACE": 1})

    [run] = report["runs"]
    assert {result["case"]: result["outcome"] for result in run["results"]} == expected, process.stdout
    assert any(f"@{version}" in backend for version in run["environment"].values())
    for result in run["results"]:
        assert not result["flaky"]
        assert "stack backtrace" not in result["message"].lower()
        assert ("was killed by SIG" in result["message"]) == (result["outcome"] == "crash")
    assert not list(cli.home.glob("environments/*/lib/*/site-packages/openvino_telemetry*"))
    if backend.startswith(("openvino", "ort-web")):  # the others have whole runs in test_causes.py
        assert_every_cause_repeats(cli, 1, "onnx")


def write_sum(folder, inputs, total):
    """`x + w`, where `w` defaults to ones that are kept in a file of their own."""
    x, w, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xwy")
    ones = numpy_helper.from_array(np.ones(2, np.float32), "w")
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "sum", [x, w], [y], [ones])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, size_threshold=0, location="w.bin")
    for kind, tensors in (("input", inputs), ("output", {"y": total})):
        for number, (name, values) in enumerate(tensors.items()):
            onnx.save_tensor(numpy_helper.from_array(np.float32(values), name), data / f"{kind}_{number}.pb")


def test_external_data_is_read_and_an_input_that_cannot_be_fed_is_not_dropped(cli):
    require("npm")
    write_sum(cli.cwd / "root" / "default", {"x": [1, 2]}, [2, 3])
    write_sum(cli.cwd / "root" / "overridden", {"x": [1, 2], "w": [5, 5]}, [6, 7])

    _, report = cli.run_json("root", "-j", 1, *(f"-e{backend}" for backend in SAMPLES))

    outcomes = {run["backend"]: [result["outcome"] for result in run["results"]] for run in report["runs"]}
    assert outcomes == {backend: ["pass", "unsupported"] for backend in SAMPLES}
