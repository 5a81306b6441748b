"""A sample of the official suite on the real MXNet, in the environment that opverdict builds for it."""

import platform

import numpy as np
import onnx
import pytest

from support.faults import only
from support.reproducing import assert_every_cause_repeats

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="measured on MXNet's x86-64 wheel"),
]

# The outcome on import and on export, with words from the message of each.
EXPECTED = {
    "test_sub": (("pass", ""), ("pass", "confirmed by onnxruntime")),
    "test_sub_uint8": (("pass", ""), ("pass", "confirmed by onnxruntime")),
    "test_less": (("wrong", "got dtype float32, expected bool"), ("wrong", "on onnxruntime")),
    "test_size": (("wrong", "got shape [1], expected []"), ("wrong", "on onnxruntime")),
    "test_acosh": (("unsupported", "Acosh"), ("unsupported", "while importing")),
    "test_add_uint16": (("unsupported", "no uint16"), ("unsupported", "no uint16")),
    "test_slice": (("error", "KeyError: 'starts'"), ("error", "while importing")),
    "test_softsign": (("pass", ""), ("unsupported", "while exporting")),
    "test_gather_0": (("pass", ""), ("error", "imported again")),
    "test_averagepool_1d_default": (("pass", ""), ("error", "the ONNX checker rejects")),
}


@pytest.mark.parametrize(("backend", "direction"), [("mxnet", 0), ("gluon", 0), ("mxnet-export", 1)])
def test_a_sample_of_the_official_suite(cli, backend, direction):
    process, report = cli.run_json("onnx", "-e", backend, "-j", 1, *only(*EXPECTED))

    [run] = report["runs"]
    assert run["state"] == "finished", process.stdout + process.stderr
    results = {result["case"]: result for result in run["results"]}
    for case, expectations in EXPECTED.items():
        outcome, words = expectations[direction]
        assert (case, results[case]["outcome"]) == (case, outcome)
        assert words in results[case]["message"]
    if backend != "mxnet-export":  # which has no script
        assert_every_cause_repeats(cli, 1, "onnx")


def test_export_with_weights_reversed_inputs_and_data_sets_of_two_shapes(cli):
    model = onnx.parser.parse_model("""
        <ir_version: 7, opset_import: ["": 13]>
        g (float[N, 2] a, float[1, 2] b, float[2] w = {2, 3}) => (float[N, 2] z) {
            d = Sub(b, a)
            z = Mul(d, w)
        }""")
    folder = cli.cwd / "root" / "test_weighted"
    for number, rows in enumerate((1, 3)):
        a, b = np.arange(rows * 2, dtype="float32").reshape(rows, 2), np.float32([[10, 20]])
        data = folder / f"test_data_set_{number}"
        data.mkdir(parents=True)
        for file, array in {"input_0": a, "input_1": b, "output_0": (b - a) * np.float32([2, 3])}.items():
            onnx.save_tensor(onnx.numpy_helper.from_array(array), data / f"{file}.pb")
    onnx.save(model, folder / "model.onnx")

    _, report = cli.run_json("root", "-e", "mxnet-export", "-j", 1)

    [result] = report["runs"][0]["results"]
    assert (result["outcome"], result["message"]) == ("pass", "confirmed by onnxruntime")
