"""Which errors are rounding: in the built-in suites, in a user's cases, and under a declared precision."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support.text_models import parse

# Right, until the variable CHANGE names one of its functions. The canary is always right.
BACKEND = """
import os
import numpy as np
from onnx.reference import ReferenceEvaluator

def half(values):
    return [each.astype(np.float16).astype(each.dtype) if each.dtype.kind == "f" else each for each in values]

def first(value):
    def change(run, x):
        y = run(x)[0].copy()
        y.flat[0] = value(y.flat[0])
        return [y]
    return change

CHANGES = {
    "none": lambda run, x: run(x),
    "half": lambda run, x: half(run(half(x))),
    "half and biased": lambda run, x: [each * np.float32(1.03) for each in half(run(half(x)))],
    "in halves": lambda run, x: [x[0].astype(np.float16).cumsum()[-1:].astype(np.float32) / x[0].size],
    "negated": lambda run, x: [-each for each in run(x)],
    "a tenth more": lambda run, x: [each * np.float32(1.1) for each in run(x)],
    "drift": lambda run, x: [each * np.float32(1.0005) for each in run(x)],
    "speck": lambda run, x: [each + np.float32(2e-4) for each in run(x)],
    "stain": lambda run, x: [each + np.float32(0.5) for each in run(x)],
    "nan": first(lambda y: np.nan),
    "infinity": first(lambda y: np.inf),
    "one more": first(lambda y: y + 1),
    "float64": lambda run, x: [each.astype(np.float64) for each in run(x)],
    "flat": lambda run, x: [each.reshape(-1) for each in run(x)],
}

class prepare:
    def __init__(self, model, device):
        self.names, self.evaluator = [each.name for each in model.graph.input], ReferenceEvaluator(model)
        self.change = CHANGES["none" if model.graph.name == "Add" else os.environ["CHANGE"]]

    def run(self, inputs):
        return self.change(lambda x: self.evaluator.run(None, dict(zip(self.names, x))), inputs)
"""
SQUARE = "square (float[N] x) => (float[N] y) { y = Mul(x, x) }"
MEAN = "mean (float[N] x) => (float[1] y) { y = ReduceMean(x) }"


@pytest.fixture
def result(cli):
    (cli.cwd / "rough.py").write_text(BACKEND)

    def result(change, *arguments, precision=None):
        section = '[backends.rough]\nadapter = "onnx-backend"\nmodule = "rough"\nenv.PYTHONPATH = "."\n'
        cli.configure(section + (f'precision = "{precision}"' if precision else ""))
        process, report = cli.run_json("-e", "rough", *arguments, env={"CHANGE": change})
        [found] = report["runs"][0]["results"]
        return {**found, "status": process.returncode, "environment": report["runs"][0]["environment"]}

    return result


def own_case(cli, graph, x, y):
    folder = cli.cwd / "cases/test_own/test_data_set_0"
    folder.mkdir(parents=True)
    onnx.save(parse(graph), folder.parent / "model.onnx")
    onnx.save_tensor(numpy_helper.from_array(x), folder / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(y), folder / "output_0.pb")
    return "cases"


@pytest.mark.parametrize(
    ("change", "options", "outcome"),
    [
        ("speck", "-n dft", "inexact"),
        ("speck", "-n dft -a 1e-6", "wrong"),
        ("speck", "-n relu", "wrong"),
        ("stain", "-n dft", "wrong"),
        ("nan", "-n dft", "wrong"),
        ("infinity", "-n dft", "wrong"),
        ("float64", "-n dft", "wrong"),
        ("flat", "-n dft", "wrong"),
    ],
)
def test_only_what_a_cases_own_arithmetic_may_lose_is_inexact(result, change, options, outcome):
    found = result(change, *options.split())

    assert (found["outcome"], found["status"]) == (outcome, int(outcome == "wrong"))


def test_a_pass_keeps_its_error(result):
    found = result("drift", "-n", "exp")

    assert found["outcome"] == "pass"
    assert found["max_error"] == pytest.approx(np.exp(2.2697546) * 5e-4, rel=0.01)
    assert found["error_share"] == pytest.approx(0.5, rel=0.01)


def test_an_undeclared_precision_is_wrong_and_is_named(result):
    found = result("half", "-n", "sub")

    assert (found["outcome"], found["details"]["fits_precision"]) == ("wrong", "float16")


@pytest.mark.parametrize(
    ("change", "options", "outcome"),
    [
        ("half", "-n sub", "inexact"),
        ("half", "-n sub -a 1e-6", "inexact"),
        ("half and biased", "-n sub", "wrong"),
        ("nan", "-n sub", "wrong"),
        ("flat", "-n sub", "wrong"),
        ("nan", "-n reduce_sum_empty_set", "wrong"),
        ("stain", "-n reduce_sum_empty_set", "wrong"),
        ("one more", "-n sub_uint32", "wrong"),
    ],
)
def test_a_declared_precision_excuses_its_rounding_and_nothing_else(result, change, options, outcome):
    found = result(change, *options.split(), precision="float16")

    assert (found["outcome"], found["environment"]["precision"]) == (outcome, "float16")


@pytest.mark.parametrize(("precision", "outcome"), [(None, "wrong"), ("float16", "inexact")])
def test_the_tolerance_of_a_users_case_is_final_unless_a_precision_is_declared(
    cli, result, precision, outcome
):
    x = np.linspace(16, 17, 1001, dtype=np.float32)

    assert result("half", own_case(cli, SQUARE, x, x * x), precision=precision)["outcome"] == outcome


@pytest.mark.slow
def test_an_overflow_on_a_users_own_data_is_wrong_and_is_named(cli, result):
    x = np.float32([1, 300])

    found = result("half", own_case(cli, SQUARE, x, x * x), precision="float16")

    assert found["outcome"] == "wrong"
    assert found["message"].startswith("values overflow float16:\noutput 'y': 1 of 2 values differ")


@pytest.mark.parametrize(("change", "precision"), [("negated", "bfloat16"), ("a tenth more", "float16")])
@pytest.mark.slow
def test_a_long_sum_that_cancels_excuses_no_large_error(cli, result, change, precision):
    x = np.random.RandomState(0).standard_normal(3000).astype(np.float32)

    found = result(change, own_case(cli, MEAN, x, x.mean(keepdims=True)), "-a", "1e-6", precision=precision)

    assert found["outcome"] == "wrong"


def test_an_overflow_of_a_running_total_is_named(cli, result):
    x = np.full(8, 30000, np.float32)

    found = result("in halves", own_case(cli, MEAN, x, x[:1]), precision="float16")

    assert found["message"].startswith("values overflow float16")


def test_a_declared_precision_excuses_nothing_that_no_oracle_can_bound(cli, result):
    graph = """own (float[N] x) => (float[N] y) <float rate = {0}, int64 step = {0}> {
        y, v = ai.onnx.preview.training.Momentum
            <alpha = 0.0, beta = 1.0, mode = "standard", norm_coefficient = 0.0> (rate, step, x, x, x)
    }"""
    x = np.linspace(1, 2, 11, dtype=np.float32)
    own_case(cli, SQUARE, x, x)
    onnx.save(parse(graph, domain="ai.onnx.preview.training"), cli.cwd / "cases/test_own/model.onnx")

    found = result("half and biased", "cases", precision="float16")

    assert found["outcome"] == "wrong"
    assert "what float16 may lose here is unknown" in found["message"]


def test_an_unknown_precision_is_refused(cli):
    cli.configure('[backends.rough]\nadapter = "reference"\nprecision = "half"')

    process = cli("run", "-e", "rough", "-n", "abs")

    assert process.returncode == 2
    assert all(name in process.stderr for name in ("precision", "float16", "bfloat16", "tf32"))


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "tf32"])
@pytest.mark.slow
def test_a_disputed_case_that_fits_no_reading_is_wrong_in_any_precision(cli, result, precision):
    x = np.float32([1, 2])
    own_case(cli, SQUARE, x, x * x)
    (cli.cwd / "cases/test_own/data.json").write_text('{"opverdict": {"disputed": "unclear"}}')

    assert result("float64", "cases", precision=precision)["outcome"] == "wrong"
