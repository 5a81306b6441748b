"""The official suite on real runtimes, against the results of an independent runner."""

import csv
import json
import xml.etree.ElementTree as ElementTree

import pytest

from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from opverdict_app.runs.reports import load_report

ATTENTION_REGRESSIONS = [
    "test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal",
    "test_attention_4d_with_past_and_present_qk_matmul_bias_4d_mask_causal",
]


@pytest.fixture
def stored(real_home):
    database = open_database(sqlite_url(real_home))
    with database.read() as connection:
        yield lambda run_id: load_report(connection, run_id)
    database.close()


@pytest.mark.parametrize(("run_id", "file"), [(1, "onnxruntime-1.32.0"), (2, "reference-1.24.0")])
def test_outcomes_agree_with_an_independent_runner(stored, shared, run_id, file):
    with open(shared / "expected" / f"onnx-on-{file}.csv") as lines:
        expected = {row["case"]: row["outcome"] for row in csv.DictReader(lines)}
    theirs = {"unsupported": "raised", "error": "raised", "inexact": "wrong"}  # it knows only the tolerance
    ours = {
        case.name: theirs.get(result.outcome.value, result.outcome.value)
        for case, result in stored(run_id).verdicts
        if case.name in expected and not case.disputed and case.operators != ("StringNormalizer",)
    }
    assert len(ours) == 2228 - 34 - 6
    assert ours == {name: expected[name] for name in ours}


def test_types_that_numpy_lacks_reach_onnxruntime(stored):
    passing = [case for case, result in stored(1).verdicts if result.outcome == "pass"]
    carried = {dtype for case in passing for dtype in case.dtypes}
    assert carried >= {
        "bfloat16",
        "float8_e4m3fn",
        "float8_e5m2",
        "float8_e8m0fnu",
        "int4",
        "uint2",
        "string",
    }
    assert {
        "test_sequence_insert_at_back",
        "test_if_opt",
        "test_identity_opt",
    } <= {case.name for case in passing}


def test_a_refusal_is_told_from_an_error(stored):
    results = {case.name: result for case, result in stored(1).verdicts}
    assert results["test_lstm_batchwise"].outcome == "unsupported"
    assert results["test_adam"].outcome == "unsupported"
    assert results["test_reduce_max_empty_set_bool"].outcome == "error"
    assert results["test_reduce_max_empty_set_bool"].evidence.stage == "run"
    assert not any("/onnxruntime_src/" in result.message for result in results.values())


def test_a_release_records_what_was_imported(stored):
    assert stored(3).run.environment["onnxruntime"] == "1.23.2"


def test_the_diff_of_two_releases_shows_the_attention_regressions(real_cli):
    process = real_cli("diff", 3, 4, "--json", "-")
    found = json.loads(process.stdout)
    assert process.returncode == 1
    assert [(c["case"], c["base"], c["head"]) for c in found["regressed"]] == [
        (name, "pass", "wrong") for name in ATTENTION_REGRESSIONS
    ]
    assert found["added"] == found["removed"] == found["edited"] == []
    changed = [each for each in found["environment"] if each["name"] != "numpy"]  # which is of each one's day
    assert changed == [{"name": "onnxruntime", "base": "1.23.2", "head": "1.24.4"}]
    assert "2 regressed" in process.stderr
    assert "got -3.4028235e+38, expected -inf" in process.stderr


def test_a_run_does_not_regress_against_itself(real_cli):
    process = real_cli("diff", 1, 1)
    assert (process.returncode, process.stdout.splitlines()[-1]) == (0, "2,251 unchanged, no regression")


def test_declined_and_disputed_cases_do_not_fail_a_run(cli):
    process, report = cli.run_json("-n", "test_abs", "-n", "test_adam", "-n", "test_cast_FLOAT_to_INT4")
    outcomes = {r["case"]: (r["outcome"], bool(r["disputed"])) for r in report["runs"][0]["results"]}
    assert outcomes == {
        "test_abs": ("pass", False),
        "test_adam": ("unsupported", False),
        "test_cast_FLOAT_to_INT4": ("acceptable", True),
    }
    assert process.returncode == 0
    assert "1 of 2 pass, 1 unsupported (1 disputed, not counted)" in process.stdout


def test_junit_shows_only_real_passes_as_passes(cli):
    names = (
        "test_abs",
        "test_adam",
        "test_averagepool_1d_dilations_same_upper",
        "test_reduce_max_empty_set_bool",
        "test_bernoulli",
        "test_dft",
    )
    process = cli("run", *(f"-n{name}" for name in names), "--junit", "out/results.xml")
    root = ElementTree.parse(cli.cwd / "out/results.xml").getroot()
    marks = {case.get("name"): [mark.tag for mark in case][:1] for case in root.iter("testcase")}
    assert [marks[name] for name in names] == [
        [],
        ["skipped"],
        ["failure"],
        ["error"],
        ["skipped"],
        ["skipped"],
    ]
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("6", "1", "1")
    assert process.returncode == 1


def test_light_models_run(cli):
    process, report = cli.run_json("onnx-models", "-n", "test_squeezenet")
    [result] = report["runs"][0]["results"]
    assert (process.returncode, result["outcome"]) == (0, "pass")
    assert {"Conv", "Softmax"} <= set(result["operators"])
