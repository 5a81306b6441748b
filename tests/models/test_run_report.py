import pytest

from opverdict.core.case import CaseInfo
from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict.cutting.manifest import WHOLE, CutManifest, CutNode
from opverdict_app.models.node_runs import FELL_BACK, ModelRun
from opverdict_app.runs.rules.run import Verdict


def run_of(whole, *outcomes, node=None, evidence=None, **record):
    nodes = [CutNode(at, f"n{at}", "Add", f"n{at}", **node or {}) for at in range(len(outcomes))]
    results = {each.case: Result(Outcome(outcome)) for each, outcome in zip(nodes, outcomes, strict=True)}
    results[WHOLE] = Result(Outcome(whole), evidence=Evidence(**evidence or {}))
    verdicts = {name: Verdict(CaseInfo(name, ("Add",), 18, ()), result) for name, result in results.items()}
    return ModelRun(None, CutManifest({}, nodes, **record), verdicts)


@pytest.mark.parametrize(
    ("run", "standing"),
    [
        (run_of("pass", "pass"), "right"),
        (run_of("inexact", "inexact"), "right"),
        (run_of("fallback", "fallback"), "right"),
        (run_of("acceptable", "pass"), "right"),
        (run_of("pass", "unsupported", "error"), "right"),
        (run_of("pass", "wrong", node={"is_foldable": True}), "right"),
        (run_of("pass", "acceptable", is_open=True), "right"),
        (run_of("fallback", "fallback", is_open=True), "right"),
        (run_of("pass", "wrong"), "faulty"),
        *(
            (run_of(each, "pass", is_open=True), "faulty")
            for each in ("wrong", "unsupported", "crash", "timeout")
        ),
        (run_of("error", "pass", evidence={"stage": "load"}, bad_input="a zero"), "faulty"),
        (run_of("error", "pass", evidence={"stage": "run"}), "faulty"),
        (run_of("error", "pass", evidence={"stage": "run"}, bad_input="a zero"), "unvouched"),
        (run_of("acceptable", "pass", is_open=True), "unvouched"),
        (run_of("fallback", "pass", evidence={"answer": {"data_set": 0}}, is_open=True), "unvouched"),
        (run_of("pass", "pass", unvouched="no oracle"), "unvouched"),
        (run_of("wrong", "pass", is_capped=True), "unvouched"),
        (run_of("wrong", "wrong", is_capped=True), "faulty"),
        (run_of("skipped", "pass"), "unvouched"),
        (run_of("skipped", "wrong"), "faulty"),
        (run_of("error", "wrong", evidence={"stage": "run"}, bad_input="a zero"), "faulty"),
        (run_of("error", "wrong", evidence={"stage": "run"}, node={"uncut": "no sizes"}), "faulty"),
    ],
)
def test_a_model_is_right_only_if_the_whole_of_it_is_shown_to_be(run, standing):
    assert (run.standing, run.reason is None) == (standing, standing == "right")


def test_a_node_that_no_oracle_decides_is_never_accused():
    run = run_of("acceptable", "acceptable", "pass", node={"is_open": True}, is_open=True)
    assert (run.failing_cases, run.counts, run.disagreement) == (set(), {"disputed": 1, "pass": 1}, None)


def test_a_fallback_is_named_and_kept():
    run = run_of("pass", "pass", "fallback", "fallback")
    assert [node.position for node, _ in run.having(FELL_BACK)] == [1, 2]
    assert run.failing_cases == {"n1", "n2"}


def test_it_says_when_only_the_whole_model_is_wrong():
    assert "a fusion, or accumulated error" in run_of("wrong", "pass", "pass").disagreement
