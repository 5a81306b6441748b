"""Whose fault a failure is. Every onnxruntime wheel has Azure's provider, which takes no node."""

import json

import numpy as np
import onnx
import pytest

from opverdict.backends.catalog import find_backend
from opverdict.core.evidence import Evidence
from opverdict.core.providers import CPU, CUDA, TENSORRT
from opverdict.core.result import Outcome, Result, as_delivered, as_judged, cpu_fault
from opverdict.runner.cpu_faults import fairly_blamed
from opverdict_app.explore.rules.diff import classify
from opverdict_app.gate.rules.suspects import Reference, find_suspects
from opverdict_app.runs import lifecycle
from opverdict_app.runs.rules.run import Verdict
from support.records import case
from support.text_models import case_of, parse

AZURE = "AzureExecutionProvider"
IDLE = f'[backends.idle]\nadapter = "onnxruntime"\nprovider = "{AZURE}"\n'
# onnxruntime leaves out the logistic function where there is one target.
TREE = """net (float[3, 1] x) => (float[3, 1] y) {
    y = ai.onnx.ml.TreeEnsemble<
        n_targets = 1, post_transform = 2, tree_roots = [0], nodes_modes = uint8[1] {0},
        nodes_featureids = [0], nodes_splits = float[1] {0}, nodes_truenodeids = [0], nodes_trueleafs = [1],
        nodes_falsenodeids = [1], nodes_falseleafs = [1], leaf_targetids = [0, 0],
        leaf_weights = float[2] {-1.5, 2}>(x)
}"""
X = np.array([1, 2, 3], np.float32)


def save_case(folder, graph, inputs, output):
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(parse(graph), folder / "model.onnx")
    for name, value in {
        **{f"input_{at}": each for at, each in enumerate(inputs)},
        "output_0": output,
    }.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(value), data / f"{name}.pb")


def answered(outcome, *places, answer=None):
    rows = [("node", operator, where) for operator, where in places]
    is_idle = all(where != TENSORRT for _, where in places) or None
    return Result(outcome, "differs", evidence=Evidence(placement=rows, provider_idle=is_idle, answer=answer))


def test_the_cpus_wrong_answer_is_no_failure_of_the_provider_and_no_precision_hides_it(cli):
    graph = "net (float[3] x) => (float[3] y) { y = Sqrt(x) }"
    save_case(cli.cwd / "cases" / "far", graph, [X], X)
    save_case(cli.cwd / "cases" / "near", graph, [X], np.sqrt(X) * np.float32(1.002))
    save_case(cli.cwd / "cases" / "right", graph, [X], np.sqrt(X))
    gather = "net (float[3] x, int64[1] at) => (float[1] y) { y = Gather(x, at) }"
    save_case(cli.cwd / "cases" / "throws", gather, [X, np.array([7])], X[:1])
    cli.configure(IDLE + 'precision = "bfloat16"')

    process, report = cli.run_json("cases", "-e", "idle", "-j", 1, "--junit", "junit.xml")

    [run] = report["runs"]
    assert (process.returncode, run["counts"]) == (0, {"fallback": 3, "unsupported": 1})
    stored = [Result(Outcome(each["outcome"]), each["message"]) for each in run["results"]]
    assert [cpu_fault(each) for each in stored] == ["wrong", "wrong", None, "error"]
    assert "the provider ran no node, and the CPU's answer is wrong" in process.stdout
    assert (cli.cwd / "junit.xml").read_text().count("the CPU's answer is wrong") == 2


@pytest.mark.slow
def test_it_still_fails_a_model_and_can_be_reduced(cli):
    model = parse(TREE, 21, "ai.onnx.ml")
    model.opset_import[1].version, model.ir_version = 5, 10
    onnx.save(model, cli.cwd / "tree.onnx")
    cli.configure(IDLE)

    ran = cli("model", "tree.onnx", "--run", "-e", "idle", "--json", "-")
    checked = cli("model", "tree.onnx", "-e", "idle")
    compared = cli("compare", "tree.onnx", "-e", "cpu", "-e", "idle")
    reduced = cli("reduce", "tree.onnx", "-e", "idle", "--output", "small")

    assert [each.returncode for each in (ran, checked, compared, reduced)] == [1, 1, 1, 0]
    assert json.loads(ran.stdout)["backends"][0]["counts"] == {"wrong": 1}
    assert "idle: 1 wrong" in checked.stdout
    assert "the CPU's answer is wrong" in checked.stdout
    assert "The head is faulty" in compared.stdout


@pytest.mark.parametrize(
    ("places", "alone", "outcome"),
    [
        ([("Conv", CPU)], answered("wrong", ("Conv", CPU), answer={"of": "other memory"}), "fallback"),
        ([("Conv", CPU)], answered("wrong", ("FusedConv", CPU), answer={"is": "the same"}), "fallback"),
        ([("Conv", CPU)], answered("wrong", ("FusedConv", CPU), answer={"is": "another"}), "wrong"),
        ([("Transpose", CPU), ("Conv", CPU)], answered("fallback", ("Conv", CPU)), "wrong"),
        ([("Conv", CPU), ("Shape", TENSORRT)], None, "wrong"),
        ([("Conv", CUDA)], None, "wrong"),
    ],
)
def test_only_what_the_cpu_does_without_the_provider_is_excused(places, alone, outcome):
    wrong = answered(Outcome.WRONG, *places, answer={"is": "the same"})._replace(flaky=True)

    judged = fairly_blamed(
        find_backend("tensorrt", {}), wrong, lambda _: alone._replace(outcome=Outcome(alone.outcome))
    )

    # The gate takes a flaky case for one that can pass.
    assert (judged.outcome, judged.flaky) == (outcome, outcome == "wrong")


@pytest.mark.parametrize(("before", "regressions"), [("pass", 1), ("fallback", 1), ("wrong", 0)])
def test_to_leave_a_case_to_a_wrong_cpu_may_regress_and_fixes_nothing(before, regressions):
    wrong = answered(Outcome.WRONG, ("Abs", CPU))
    head = Verdict(case("a"), fairly_blamed(find_backend("tensorrt", {}), wrong, lambda _: wrong))
    base = Verdict(head.case, Result(Outcome(before)))

    found = find_suspects([Reference(1, {}, {"a": base})], {0: head}, {})

    assert (len(found.worse), found.fixed) == (regressions, 0)
    assert classify(base, head) == {"pass": "regressed", "fallback": "regressed", "wrong": "changed"}[before]


@pytest.mark.parametrize(
    ("stored", "failure"),
    [
        (Result(Outcome.FALLBACK, "the provider ran no node, and the CPU's answer is wrong:\noff"), "wrong"),
        (Result(Outcome.UNSUPPORTED, "the provider ran no node, and the CPU raises an error:\nno"), "error"),
    ],
)
def test_stored_faults_of_the_cpu_are_still_known(stored, failure):
    assert (as_delivered(stored).outcome, as_judged(as_delivered(stored))) == (failure, stored)


def test_a_provider_may_decline_every_canary(new_slot):
    no_cpu = {"provider": AZURE, "session_config": {"session.disable_cpu_ep_fallback": 1}}
    slot = new_slot("cpu", **no_cpu)

    result = slot.attempt(*case_of(parse("net (float[3] x) => (float[3] y) { y = Abs(x) }"), {"x": X}))

    assert (result.outcome, slot.check_health()) == (Outcome.UNSUPPORTED, None)


FELL, SKIPPED = answered(Outcome.FALLBACK, ("Abs", CPU)), Result(Outcome.SKIPPED, "listed")
IN_PART = answered(Outcome.FALLBACK, ("Abs", CPU), ("Add", TENSORRT))


@pytest.mark.parametrize(
    ("suite", "results", "fields", "state"),
    [
        ("onnx", [FELL, FELL, SKIPPED], {}, "broken"),
        ("generated@7", [FELL, FELL, Result(Outcome.CRASH)], {"options": {"optimization": 0}}, "broken"),
        ("onnx", [Result(Outcome.UNSUPPORTED, "the CPU is disabled")] * 3, {}, "broken"),
        ("onnx", [FELL, FELL, IN_PART], {}, "finished"),
        ("onnx", [FELL, SKIPPED, SKIPPED], {}, "finished"),
        ("onnx", [FELL] * 3, {"selection": {"operators": ["Abs"]}}, "finished"),
        ("onnx", [FELL] * 3, {"probe": "digest"}, "finished"),
        ("ml", [FELL] * 3, {}, "finished"),
        ("./onnx", [FELL] * 3, {}, "finished"),
    ],
)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_provider_that_takes_nothing_of_a_standard_suite_is_broken(ledger, suite, results, fields, state):
    run_id = ledger.create("tensorrt", suite, [case(name) for name in "abc"], **fields)
    ledger.write(lifecycle.start_run, run_id, {"onnxruntime": "1.32.0", "provider": TENSORRT})

    run = ledger.run(ledger.finish(run_id, results))

    assert run.state == state
    assert (f"{TENSORRT} computed no node" in (run.reason or "")) == (state == "broken")


@pytest.mark.slow
def test_a_report_tells_a_right_fallback_from_a_wrong_one_when_it_is_a_baseline(cli):
    save_case(cli.cwd / "cases" / "far", "net (float[3] x) => (float[3] y) { y = Sqrt(x) }", [X], X)
    cli.configure(IDLE)
    _, report = cli.run_json("cases", "-e", "idle", "-j", 1)
    again = cli("run", "cases", "-e", "idle", "-j", 1, "--baseline", report["runs"][0]["id"])
    report["runs"][0]["results"][0]["message"] = "the CPU ran Sqrt"
    (cli.cwd / "right.json").write_text(json.dumps(report))

    broken = cli("run", "cases", "-e", "idle", "-j", 1, "--baseline", "right.json")

    assert (again.returncode, broken.returncode, "fallback → wrong" in broken.stdout) == (0, 1, True)
