"""What a run says about failures that graph optimisation causes."""

from pathlib import Path

import httpx2
import pytest

from opverdict.backends.catalog import find_backend
from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome, Result
from opverdict.runner.diagnosis import Diagnosis, is_worth_diagnosing

CASES = Path(__file__).with_name("optimised_cases.py")
PAD_LINE = "passes with optimisation off; fails from level 1 (basic), but not there with Pad_Fusion disabled"
CPU = find_backend("cpu", {})
INFO = CaseInfo("test_abs", ("Abs",), 13, ("float32",))


@pytest.mark.slow
def test_a_run_names_the_level_and_the_optimiser(cli):
    process, report = cli.run_json(CASES, "-e", "cpu@1.26.0", "-j", 1)
    results = {result["case"]: result for result in report["runs"][0]["results"]}

    assert process.returncode == 1
    assert {result["outcome"] for result in results.values()} == {"wrong"}
    assert {case: (result["details"] or {}).get("optimization") for case, result in results.items()} == {
        "test_pad_then_maxpool": {"level": 1, "optimizers": ["Pad_Fusion"]},
        "test_scale_then_matmul": {"level": 2, "optimizers": ["MatMulScaleFusion"]},
        "test_always_wrong": None,
    }
    assert results["test_pad_then_maxpool"]["message"].splitlines()[1:] == [PAD_LINE]
    assert process.stdout.count(PAD_LINE) == 1
    assert PAD_LINE in httpx2.get(f"{cli.listen()}/runs/1").text


def diagnose(failure, outcome_of):
    """The result, and the number of sessions that it took."""
    asked = []

    def attempt(variation):
        asked.append(variation)
        return Result(outcome_of(variation["optimization"], variation["disabled_optimizers"], len(asked)))

    optimisers = {"Folding": [], "Rules": ["Known"], "Fusion": []}
    return Diagnosis(CPU, attempt, lambda: optimisers).added_to(Result(failure, "cause")), len(asked)


@pytest.mark.parametrize("when_off", ["wrong", "unsupported", "fallback", "crash", "timeout"])
def test_a_failure_that_stays_costs_one_session(when_off):
    assert diagnose(Outcome.WRONG, lambda *_: Outcome(when_off)) == (Result(Outcome.WRONG, "cause"), 1)


def test_one_lucky_pass_blames_nothing():
    result, _ = diagnose(Outcome.WRONG, lambda level, off, nth: Outcome.PASS if nth == 1 else Outcome.WRONG)
    assert result == Result(Outcome.WRONG, "cause")


@pytest.mark.parametrize("cures", [[], ["Rules"], ["Folding", "Fusion"]])
def test_every_cure_of_a_crash_is_named_and_an_unknown_rule_by_its_transformer(cures):
    def outcome_of(level, disabled, nth):
        return Outcome.PASS if level < 3 or {*cures} & {*disabled} else Outcome.CRASH

    result, _ = diagnose(Outcome.CRASH, outcome_of)
    assert result.outcome is Outcome.CRASH
    assert result.evidence.optimization == (3, cures)


@pytest.mark.parametrize(
    ("backend", "info", "result"),
    [
        (CPU, INFO._replace(disputed="the specification is silent"), Result(Outcome.WRONG)),
        (CPU, INFO, Result(Outcome.TIMEOUT)),
        (CPU, INFO, Result(Outcome.UNSUPPORTED)),
        (CPU, INFO, Result(Outcome.CRASH, flaky=True)),
        (CPU.for_run({"optimization": 0}), INFO, Result(Outcome.WRONG)),
        (find_backend("openvino", {}), INFO, Result(Outcome.WRONG)),
        (find_backend("reference", {}), INFO, Result(Outcome.WRONG)),
    ],
)
def test_some_failures_cost_nothing(backend, info, result):
    assert not is_worth_diagnosing(backend, info, result)
