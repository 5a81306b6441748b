import json
from collections import Counter

from hypothesis import given

from opverdict.core.result import Outcome
from opverdict_app.runs.rules.scores import Summary, Tally, summarise
from support.records import verdict, verdict_lists


def summary_of(verdicts):
    return summarise((case, result.outcome) for case, result in verdicts)


def test_expanded_and_disputed_cases_are_counted_apart():
    total = summary_of(
        [
            verdict(),
            verdict(outcome="wrong", expanded=True),
            verdict(outcome="crash", disputed="random", expanded=True),
        ]
    ).total
    assert total == Tally(direct=Counter(["pass"]), expanded=Counter(["wrong"]), disputed=Counter(["crash"]))
    assert total.scored == {"pass": 1, "wrong": 1}
    assert total.failures == 1


def test_declined_and_skipped_cases_are_no_failures_but_stay_in_the_denominator():
    total = summary_of(verdict(outcome=outcome) for outcome in Outcome).total
    assert (total.scored["pass"], total.failures, total.scored.total()) == (1, 4, 10)


@given(verdict_lists)
def test_a_case_counts_once_in_the_total_and_once_for_each_of_its_operators(verdicts):
    summary = summary_of(verdicts)
    assert summary.total.everything == Counter(result.outcome for _, result in verdicts)
    assert {name: tally.everything for name, tally in summary.operators.items()} == {
        name: Counter(result.outcome for case, result in verdicts if name in case.operators)
        for name in {name for case, _ in verdicts for name in case.operators}
    }


@given(verdict_lists)
def test_a_summary_survives_json(verdicts):
    summary = summary_of(verdicts)
    stored = json.dumps([summary.total.to_json(), summary.operators_json()])
    assert Summary.from_json(*json.loads(stored)) == summary
