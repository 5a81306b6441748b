"""Operator files run by the real command on real runtimes."""

import csv
from collections import defaultdict
from pathlib import Path

import pytest

from opverdict.suites import jsonc
from opverdict.suites.web_ops import read_web_ops

REPORTED = Path(__file__).parents[1] / "data" / "reported"
REFUSALS = {"unsupported", "error"}


def outcomes_by_file(cli, *args):
    _, report = cli.run_json(*args)
    outcomes = defaultdict(set)
    for result in report["runs"][0]["results"]:
        outcomes[result["case"].split("/")[0]].add(result["outcome"])
    return outcomes


@pytest.mark.slow
def test_the_corpus_agrees_with_an_independent_runner(cli, shared):
    folder, names, problems = shared / "data" / "ort-web-ops", {}, []
    for file in folder.glob("*.jsonc"):
        groups = jsonc.parse(file.read_text(), file)
        keys = [(file.name, g, c) for g, group in enumerate(groups) for c in range(len(group["cases"]))]
        names.update(zip(keys, (info.name for info, _ in read_web_ops(file, problems)), strict=True))
    assert (len(set(names.values())), problems) == (646, [])

    process, report = cli.run_json(folder, "-e", "cpu")
    assert process.returncode == 1, process.stderr
    outcomes = {result["case"]: result["outcome"] for result in report["runs"][0]["results"]}
    allowed = {"pass": {"pass"}, "wrong": {"wrong"}, "raised": REFUSALS, "unstable": {"pass", "wrong"}}
    with open(shared / "expected" / "ort-web-ops-on-onnxruntime-1.32.0.csv") as file:
        expected = {
            names[row["file"], int(row["group_index"]), int(row["case_index"])]: row["outcome"]
            for row in csv.DictReader(file)
        }
    assert outcomes.keys() == expected.keys()
    assert {
        name: (was, outcomes[name]) for name, was in expected.items() if outcomes[name] not in allowed[was]
    } == {}


def test_reported_bugs_on_onnxruntime(cli):
    outcomes = outcomes_by_file(cli, REPORTED, "-e", "cpu")
    for refused in ("averagepool_big_pad", "lstm_layout"):
        assert outcomes.pop(refused) in ({"error"}, {"unsupported"})
    wrong = {stem for stem, found in outcomes.items() if "wrong" in found}
    assert wrong == {"reducesum_int64", "reducemax_nan", "reducel2_range"}
    assert [found for stem, found in outcomes.items() if stem not in wrong] == [{"pass"}] * 6


def test_reported_bugs_on_the_reference_evaluator(cli):
    outcomes = outcomes_by_file(cli, REPORTED, "-e", "reference")
    assert "wrong" in outcomes["softmax_opset11"]
    for stem in ("averagepool_end_pad", "lrn_channels", "min_nan_scalar", "softplus_tail"):
        assert outcomes[stem] == {"pass"}


@pytest.mark.slow
def test_reported_bugs_on_an_older_onnxruntime(cli):
    _, report = cli.run_json(REPORTED, "-e", "cpu@1.23.2")
    results = report["runs"][0]["results"]
    [crash] = [result for result in results if result["outcome"] == "crash"]
    assert crash["case"] == "mod_int_min/Mod int32/INT_MIN mod -1"
    assert "SIGFPE" in crash["message"]
    assert {result["outcome"] for result in results if result["case"].startswith("reducesum_int64/")} == {
        "pass"
    }


@pytest.mark.parametrize(("condition", "outcome"), [("^((?!iOS).)*$", "pass"), ("iOS", "skipped")])
def test_a_malformed_file_costs_only_itself(cli, condition, outcome):
    text = (REPORTED / "mod_int_min.jsonc").read_text()
    (cli.cwd / "good.jsonc").write_text(
        text.replace('"cases"', f'"platformCondition": "{condition}", "cases"')
    )
    (cli.cwd / "bad.jsonc").write_text(text.replace('"Mod",', '"Mod"'))
    process, report = cli.run_json(cli.cwd, "-e", "cpu")
    assert process.returncode == 2
    assert "bad.jsonc: line 7: expected comma" in " ".join(process.stderr.split())
    assert [result["outcome"] for result in report["runs"][0]["results"]] == [outcome]
