"""A few official cases on each runtime. Releases are pinned, since their bugs are what is expected."""

import pytest

from support.faults import only
from support.programs import require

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
