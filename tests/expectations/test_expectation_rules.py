from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opverdict.core.result import FAILURES, Outcome, Result
from opverdict_app.expectations.rules import LISTABLE, Expectation, Remarks, RunResults, judge, revise
from opverdict_app.runs.rules.run import Verdict
from support.records import case, measured, verdict, verdict_lists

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
        (entry(), "inexact", "expected", False, False),
        (entry(outcome="inexact"), "inexact", "expected", False, False),
        (entry(outcome="inexact"), "wrong", "different", True, True),
        (entry(outcome="inexact"), "pass", "unexpected_pass", False, True),
        (entry(outcome="crash"), "inexact", "unexpected_pass", False, True),
        (entry(expires=YESTERDAY), "inexact", "expired", False, True),
        (entry(backend="other"), "inexact", None, False, True),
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
        standing = judge(entries, run, TODAY)
        assert (standing.fails(strict=False), standing.is_outdated) == (False, False)
        assert not (standing.inexact and Outcome.INEXACT in outcomes)
        assert revise(entries, run, TODAY, Remarks()) == entries


NAN = Result(Outcome.WRONG, "got nan")


def run_of(result, **fields):
    return RunResults("cpu", ["onnx"], ["a"], [Verdict(case("a", **fields), result)])


@pytest.mark.parametrize(
    ("known", "result", "status"),
    [
        (0.005, measured("wrong", 5), "expected"),
        (0.005, measured("wrong", 20), "expected"),
        (0.005, measured("wrong", 1.5), "expected"),
        (0.005, measured("inexact", 2), "expected"),
        (0.005, measured("wrong", 50), "different"),
        (0.005, NAN, "different"),
        (None, NAN, "expected"),
        ("any", NAN, "expected"),
    ],
)
def test_an_entry_covers_an_error_of_about_its_size(known, result, status):
    standing = judge([entry(max_error=known)], run_of(result), TODAY)
    assert (standing.matches["a"].status, standing.fails(False)) == (status, status == "different")


@pytest.mark.parametrize(
    ("before", "result", "after"),
    [
        (entry(), measured("wrong", 5.04), entry(max_error=0.005)),
        (entry(max_error=0.005), measured("wrong", 7), entry(max_error=0.005)),
        (entry(max_error=0.5), measured("wrong", 5), entry(max_error=0.005)),
        (entry(max_error=0.005), NAN, entry()),
        (entry(max_error="any"), measured("wrong", 5), entry(max_error="any")),
        (entry(), measured("wrong", 5)._replace(flaky=True), entry(flaky=True)),
        (entry(max_error=0.005), measured("inexact", 2), entry(outcome="inexact")),
        (entry(max_error=0.005), Result(Outcome.CRASH), entry(outcome="crash")),
    ],
)
def test_revising_records_how_wrong_a_case_is(before, result, after):
    assert revise([before], run_of(result), TODAY, Remarks()) == [after]


@given(st.lists(st.floats(1e-300, allow_infinity=False), min_size=1, max_size=3))
def test_an_entry_covers_the_error_that_it_was_written_from_and_no_nan(errors):
    entries = []
    for error in errors:
        run = run_of(Result(Outcome.WRONG, max_error=error, error_share=2))
        entries = revise(entries, run, TODAY, Remarks())
        assert not judge(entries, run, TODAY).fails(True)
        assert judge(entries, run_of(NAN), TODAY).fails(False)


@pytest.mark.parametrize(
    ("outcome", "has_readings", "fails"),
    [("acceptable", True, False), ("inexact", True, False), ("crash", True, True), ("crash", False, False)],
)
def test_a_disputed_case_needs_an_entry_only_if_it_fails_under_every_reading(outcome, has_readings, fails):
    run = run_of(Result(Outcome(outcome)), disputed="ties", has_readings=has_readings)
    assert judge([], run, TODAY).fails(True) == bool(revise([], run, TODAY, Remarks())) == fails
