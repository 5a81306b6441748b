"""Both directions of functions and adapters whose faults are known."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from opverdict.executor.adapter import Model
from runtimes.converters.conversions import Mirror
from support.faults import only, processes_of

pytestmark = pytest.mark.slow

MISTAKEN = """
import numpy as np
from opverdict.cases import node_case

node_case("mistaken", "Neg", [np.float32([1])], [np.float32([1])])
"""


def section(name, **settings):
    settings["env.PYTHONPATH"] = str(Path(__file__).parent)
    return f"[backends.{name}]\n" + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in settings.items()
    )


def run(cli, backend, *cases):
    process, report = cli.run_json("onnx", "-e", backend, "-j", 1, *only(*cases))
    [run] = report["runs"]
    assert run["state"] == "finished", process.stdout + process.stderr
    return {result["case"].removeprefix("test_"): result for result in run["results"]}


def convert(cli, function, direction, *cases, **settings):
    cli.configure(section("it", adapter="converter", function=function, **settings))
    return run(cli, "it-export" if direction == "export" else "it", *cases)


def verdict(result):
    return result["outcome"], result["message"]


def test_a_right_function_passes_and_is_never_blamed_for_a_runtime(cli):
    only_wrong_on_onnxruntime = "averagepool_1d_dilations_same_upper"
    cases = ("add", "if", "sequence_insert_at_back", only_wrong_on_onnxruntime, "bernoulli")

    results = convert(cli, "onnx.shape_inference:infer_shapes", "export", *cases)

    for case in cases[:3]:
        assert verdict(results[case]) == ("pass", "confirmed by onnxruntime")
    assert verdict(results[only_wrong_on_onnxruntime]) == ("pass", "confirmed by the reference evaluator")
    assert results["bernoulli"]["outcome"] == "acceptable"
    assert processes_of(cli) == []


def test_a_case_that_no_runtime_passes_says_nothing_of_a_function(cli):
    (cli.cwd / "cases.py").write_text(MISTAKEN)
    cli.configure(section("it", adapter="converter", function="onnx.shape_inference:infer_shapes"))

    [result] = cli.run_json("cases.py", "-e", "it")[1]["runs"][0]["results"]

    assert result["outcome"] == "skipped"
    assert "evaluator does not pass the original either (wrong)" in result["message"]


def test_a_conversion_may_give_another_answer_that_a_dispute_allows(cli):
    results = convert(cli, "conversions:saturate_at_seven", "import", "cast_FLOAT_to_INT4")

    assert results["cast_FLOAT_to_INT4"]["outcome"] == "acceptable"


@pytest.mark.parametrize(("direction", "noun"), [("import", "converted"), ("export", "exported")])
def test_a_changed_answer_is_wrong_though_a_second_conversion_would_undo_it(cli, direction, noun):
    results = convert(cli, "conversions:swap_operands", direction, "add", "sub")

    assert results["add"]["outcome"] == "pass"
    assert results["sub"]["outcome"] == "wrong"
    assert results["sub"]["message"].startswith(f"the {noun} model, on onnxruntime: output 'z'")


@pytest.mark.parametrize(
    ("function", "direction", "outcome", "words"),
    [
        ("rename", "export", "pass", "confirmed"),
        ("reorder_inputs", "import", "pass", "confirmed"),
        ("unname_graph", "import", "pass", "confirmed"),
        ("unname_graph", "export", "error", "the ONNX checker rejects the exported model"),
        ("wrong_the_second_time", "export", "wrong", "the model converted twice"),
        ("use_private_operator", "export", "skipped", "no independent runtime can vouch"),
        ("drop_outputs", "import", "error", "it has 0 outputs, and the original has 1"),
    ],
)
def test_the_message_names_the_step_that_decided(cli, function, direction, outcome, words):
    result = convert(cli, f"conversions:{function}", direction, "sub")["sub"]

    assert result["outcome"] == outcome
    assert words in result["message"]


def test_a_death_in_the_function_or_in_a_witness_costs_one_case(cli):
    cases = ("abs", "ceil", "cos", "exp", "floor", "neg", "sub")

    results = convert(cli, "conversions:misbehave", "import", *cases, timeout=1.5)

    outcomes = [results[case]["outcome"] for case in cases]
    assert outcomes == ["crash", "timeout", "error", "error", "unsupported", "error", "pass"]
    assert results["abs"]["message"].startswith("while converting: ")
    assert "returned NoneType, not a ModelProto" in results["exp"]["message"]
    assert "on onnxruntime: while running: no answer within" in results["neg"]["message"]
    assert processes_of(cli) == []


def test_errors_of_import_and_export_cannot_cancel(cli):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 14]> g (float x, float y) => (float z) { z = Sub(x, y) }'
    )
    mirror, feed = Mirror({}), {"x": np.float32(5), "y": np.float32(3)}
    exported = mirror.export(mirror.load(Model(model.SerializeToString(), ["z"])), feed)
    assert mirror.load(Model(exported, ["z"])).run(feed) == ReferenceEvaluator(model).run(None, feed) == [2]
    cli.configure(section("mirror", adapter="conversions:Mirror", direction="export"))

    results = run(cli, "mirror", "add", "sub")

    assert verdict(results["add"]) == ("pass", "confirmed by onnxruntime")
    assert results["sub"]["outcome"] == "wrong"
    assert results["sub"]["message"].startswith("the exported model, on onnxruntime")


def test_export_from_an_adapter_without_one_is_a_broken_run(cli):
    cli.configure(section("plain", adapter="onnxruntime", direction="export"))

    process, report = cli.run_json("onnx", "-e", "plain", *only("add"))

    [broken] = report["runs"]
    assert (process.returncode, broken["state"], broken["results"]) == (2, "broken", [])
    assert "has no export()" in broken["reason"]


@pytest.mark.parametrize(("settings", "outcome"), [({}, "wrong"), ({"precision": "float16"}, "inexact")])
def test_a_function_may_declare_the_precision_that_it_converts_to(cli, settings, outcome):
    result = convert(cli, "conversions:through_float16", "import", "sub", **settings)["sub"]

    assert result["outcome"] == outcome
    assert result["message"].startswith("the converted model, on onnxruntime")
