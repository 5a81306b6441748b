"""Which results count as the failure that is being reduced."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict.reducing.sameness import is_above_noise, is_same_failure, least_error

DIFFERS = "output 'y_0': 3 of 9 values differ; worst at [1]: got 1.0, expected 2.0"


def wrong(message=DIFFERS, share=500.0, error=1.0, **evidence):
    return Result(Outcome.WRONG, message, None, None, error, share, 1e6, evidence=Evidence(**evidence))


def stopped(outcome, message, stage="load"):
    return Result(Outcome(outcome), message, evidence=Evidence(stage=stage))


SEGFAULT = stopped("crash", "the process was killed by SIGSEGV (Segmentation fault)")
NO_SLOT = stopped("error", "the planner has no slot for n_31 of shape [1, 64]")


@pytest.mark.parametrize(
    ("first", "other", "is_same"),
    [
        (wrong(), wrong("output 'y_1': 1 of 1 values differ; worst at []: got 0, expected 4", 11), True),
        (wrong(), wrong(share=None), True),
        (wrong(), wrong(share=1.5), False),
        (wrong(share=2), wrong(share=1.5), True),
        (wrong(), wrong(fits_precision="float16"), False),
        (wrong(), wrong("output 'y_0': got dtype float32, expected int64", None), False),
        (wrong("got shape [1, 2], expected [2]", None), wrong("got shape [1, 1], expected [1]", None), True),
        (wrong(), NO_SLOT, False),
        (NO_SLOT, stopped("error", "the planner has no slot for n_0 of shape [1]"), True),
        (NO_SLOT, stopped("error", "the graph must have at least one input tensor"), False),
        (SEGFAULT, SEGFAULT, True),
        (SEGFAULT, stopped("crash", SEGFAULT.message, "run"), False),
        (SEGFAULT, stopped("crash", "the process was killed by SIGFPE (Floating point exception)"), False),
    ],
)
def test_the_same_failure(first, other, is_same):
    assert is_same_failure(first, other, ["Add", "Relu"]) is is_same


@given(error=st.floats(1e-9, 1e9), noise=st.floats(0, 1e9))
def test_a_failure_is_above_the_noise_that_it_sets_itself(error, noise):
    assert is_above_noise(wrong(error=error), noise, least_error(wrong(error=error), noise))


def test_the_rounding_of_values_that_cancel_is_not_a_gross_fault():
    least = least_error(wrong(error=0.05), noise=0.006)
    assert not is_above_noise(wrong(error=8e-6, share=1e12), 0.004, least)
