from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome, Result
from opverdict.cutting.manifest import WHOLE, CutManifest, CutNode
from opverdict_app.models.node_runs import FELL_BACK, ModelRun
from opverdict_app.runs.rules.run import Verdict


def run_of(*rows):
    nodes = [CutNode(at, f"n{at}", "Add", f"n{at}") for at in range(len(rows))]
    verdicts = {
        node.case: Verdict(CaseInfo(node.case, ("Add",), 18, (), disputed=disputed), Result(Outcome(outcome)))
        for node, (outcome, disputed) in zip(nodes, rows, strict=True)
    }
    return ModelRun(None, CutManifest({}, nodes), verdicts)


def test_a_disputed_node_is_never_accused():
    run = run_of(("wrong", "random"), ("pass", None))
    assert (run.fails, run.failing_cases, run.counts) == (False, set(), {"disputed": 1, "pass": 1})


def test_a_fallback_is_named_and_kept_but_is_no_failure():
    run = run_of(("pass", None), ("fallback", None), ("fallback", None))
    assert [node.position for node, _ in run.having(FELL_BACK)] == [1, 2]
    assert (run.fails, run.failing_cases) == (False, {"n1", "n2"})


def test_it_says_when_only_the_whole_model_is_wrong():
    run = run_of(("pass", None), ("pass", None))
    run.verdicts[WHOLE] = Verdict(CaseInfo(WHOLE, ("Add",), 18, ()), Result(Outcome.WRONG))
    assert run.fails
    assert "a fusion, or accumulated error" in run.disagreement


def test_a_whole_model_that_no_answer_could_refute_is_not_called_right():
    run = run_of(("wrong", None))
    case = CaseInfo(WHOLE, ("Add",), 18, (), disputed="random", has_readings=True)
    run.verdicts[WHOLE] = Verdict(case, Result(Outcome.ACCEPTABLE))
    assert run.disagreement is None
