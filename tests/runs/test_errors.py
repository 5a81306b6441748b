"""Errors in words, in order and on an axis."""

import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.compare import MOST_SHARE
from opverdict.core.result import FAILURES, Outcome, Result, is_counted
from opverdict_app.runs.rules.errors import PrecisionAdvice, error_in_words, figure, gravest_causes
from opverdict_app.web.charts import ShareAxis
from support.records import measured, verdict_lists

shares = st.just(0.0) | st.floats(1e-12, MOST_SHARE)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (Result(Outcome.PASS), ""),
        (measured("pass", 0), "exact"),
        (measured("pass", 1e-6), "off by 1e-9 (under 0.01% of what is allowed)"),
        (measured("pass", 1), "off by 0.001 (100% of what is allowed)"),
        (measured("inexact", 1.001), "off by 0.001 (just over what is allowed)"),
        (measured("wrong", 2365), "off by 2.4 (2,365× what is allowed)"),
        (Result(Outcome.WRONG, max_error=1, error_share=MOST_SHARE), "off by 1 (far more than is allowed)"),
        (Result(Outcome.WRONG, "got nan", max_error=2.4e-7), ""),
        (measured("acceptable", 900), ""),
    ],
)
def test_an_error_is_put_in_words(result, words):
    assert error_in_words(result) == words


@given(st.floats(1e-300, 1e300))
def test_a_figure_reads_back_as_its_number(number):
    assert float(figure(number).replace(",", "")) == pytest.approx(number, rel=0.051, abs=0)


@given(verdict_lists)
def test_every_failure_that_counts_is_under_one_cause_and_no_other_is(verdicts):
    failing = [v.case.name for c in gravest_causes(verdicts) if c.outcome in FAILURES for v in c.verdicts]

    expected = [c.name for c, r in verdicts if r.outcome in FAILURES and is_counted(c, r.outcome)]
    assert sorted(failing) == sorted(expected)


@given(st.text('ab-_. "\\é', min_size=1))
def test_the_suggested_setting_is_toml_for_any_name(name):
    advice = PrecisionAdvice(name, "float16", 2, 3)

    assert tomllib.loads(advice.toml) == {"backends": {name: {"precision": "float16"}}}


@given(st.lists(shares, min_size=1))
def test_the_plot_keeps_every_error_in_order_and_on_its_side_of_the_line(errors):
    axis = ShareAxis.holding(errors)
    places = [axis.x(share) for share in (*sorted(errors), None)]
    marks = axis.marks((share, "wrong" if share > 1 else "pass") for share in errors)

    assert places == sorted(places)
    assert sum(mark.size for mark in marks) == len(errors)
    assert all(0 < mark.at <= 50 if mark.kind == "pass" else 50 <= mark.at < 100 for mark in marks)
