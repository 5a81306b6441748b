from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opverdict.core.result import FAILURES, Outcome
from opverdict_app.expectations.rules import LISTABLE, Expectation, Remarks, RunResults, judge, revise
from support.records import verdict, verdict_lists

TODAY, YESTERDAY = date(2030, 1, 2), date(2030, 1, 1)


def entry(case="a", outcome="wrong", backend="cpu", suite="onnx", **fields):
    return Expectation(backend, suite, case, outcome=(Outcome(outcome),), **fields)


def evidence(unselected=(), lacks_cases=False, **outcomes):
    verdicts = [verdict(name, outcome, "why") for name, outcome in outcomes.items()]
    return RunResults("cpu", ["onnx"], [*outcomes, *unselected], verdicts, lacks_cases)


@pytest.mark.parametrize(
    ("known", "outcome", "status", "fails", "fails_strictly"),
    [
        (entry(), "wrong", "expected", False, False),
        (entry(), "crash", "different", True, True),
        (entry(), "pass", "unexpected_pass", False, True),
        (entry(), "unsupported", "unexpected_pass", False, True),
        (entry(), "skipped", None, False, False),
        (entry(flaky=True), "skipped", None, False, False),
        (entry(outcome="skipped"), "skipped", "expected", False, False),
        (entry(outcome="skipped"), "pass", "unexpected_pass", False, True),
        (entry(outcome="fallback"), "fallback", "expected", False, False),
        (entry(outcome="fallback"), "unsupported", "unexpected_pass", False, True),
        (entry(outcome="unsupported"), "unsupported", "expected", False, False),
        (entry(outcome="unsupported"), "wrong", "different", True, True),
        (entry(outcome="unsupported", expires=YESTERDAY), "unsupported", "expired", True, True),
        (entry("b"), "unsupported", None, False, True),
        (entry(expires=TODAY), "wrong", "expected", False, False),
        (entry(expires=YESTERDAY), "wrong", "expired", True, True),
        (entry(flaky=True), "pass", "flaky_pass", False, False),
        (entry(flaky=True), "wrong", "expected", False, False),
        (entry(flaky=True), "crash", "different", True, True),
        (entry(backend="cpu@1.26.0"), "wrong", None, True, True),
        (entry(suite="onnx-models"), "wrong", None, True, True),
        (entry(backend="CPU"), "wrong", "expected", False, False),
        (entry(backend="c*", suite="*"), "wrong", "expected", False, False),
        (entry(None, pattern="^[ab]$"), "wrong", "expected", False, False),
        (entry("."), "wrong", None, True, True),
    ],
)
def test_how_an_outcome_stands(known, outcome, status, fails, fails_strictly):
    standing = judge([known], evidence(a=outcome), TODAY)
    assert [match.status for match in standing.matches.values()] == ([status] if status else [])
    assert (standing.fails(False), standing.fails(True)) == (fails, fails_strictly)


def test_the_most_particular_entry_decides():
    entries = [entry(None, pattern="a"), entry(backend="*"), entry(outcome="crash")]
    assert judge(entries, evidence(a="crash"), TODAY).matches["a"].entry == entries[2]


def test_only_a_case_that_is_surely_gone_is_stale():
    gone = [entry("gone"), entry(None, pattern="^gone")]
    entries = [*gone, entry("b"), entry("x", backend="other"), entry("x", suite="*")]
    assert judge(entries, evidence(["b"], a="pass"), TODAY).stale == gone
    assert judge(entries, evidence(["b"], True, a="pass"), TODAY).stale == []


def test_a_run_revises_only_what_it_covered():
    stay = [entry("b"), entry("gone"), entry(backend="*"), entry("f", flaky=True), entry(None, pattern="a|b")]
    entries = [entry("a"), *stay, entry("c", reason="mine")]
    found = revise(entries, evidence(["b"], a="pass", c="crash", d="error", f="pass"), TODAY, Remarks())
    assert found == [*stay, entry("c", "crash", reason="mine"), entry("d", "error", reason="why")]


def test_a_whole_run_drops_stale_entries_and_refuted_patterns():
    entries = [entry("gone"), entry(None, pattern="a"), entry(None, pattern="[bc]", reason="mine")]
    found = revise(entries, evidence(a="pass", b="wrong", c="crash"), TODAY, Remarks())
    assert found == [entries[2], entry("c", "crash", reason="mine")]
    assert revise(entries, evidence(lacks_cases=True, a="pass"), TODAY, Remarks()) == entries


def test_drops_are_listed_on_request_and_kept_while_they_hold():
    run = evidence(a="unsupported", b="fallback", c="skipped", d="pass")
    assert revise([], run, TODAY, Remarks()) == []
    assert revise([entry("c")], run, TODAY, Remarks()) == [entry("c")]
    listed = revise([entry("c")], run, TODAY, Remarks("meant"), LISTABLE)
    assert listed == [
        entry("c", "skipped"),
        entry("a", "unsupported", reason="meant"),
        entry("b", "fallback", reason="meant"),
    ]
    assert revise(listed, run, TODAY, Remarks()) == listed
    assert revise(listed, evidence(a="unsupported", b="pass", c="pass"), TODAY, Remarks()) == [listed[1]]


def test_an_expired_entry_is_renewed_only_on_request():
    old, run = entry(expires=YESTERDAY), evidence(a="wrong")
    assert revise([old], run, TODAY, Remarks()) == [old]
    assert revise([old], run, TODAY, Remarks(expires=TODAY)) == [replace(old, expires=TODAY)]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(verdict_lists, verdict_lists, st.sampled_from([FAILURES, LISTABLE]))
def test_a_run_meets_the_entries_that_were_written_from_it(earlier, later, outcomes):
    entries = []
    for verdicts in (earlier, later):
        run = RunResults("cpu", ["onnx"], [case.name for case, _ in verdicts], verdicts)
        entries = revise(entries, run, TODAY, Remarks(), outcomes)
        assert not judge(entries, run, TODAY).fails(strict=True)
        assert revise(entries, run, TODAY, Remarks()) == entries
