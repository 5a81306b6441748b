"""The rule that decides which answers to a disputed case are acceptable."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.case import Case, DataSet, Reading, Readings, Tolerance
from opverdict.core.readings import may_refuse, objection
from opverdict.core.values import from_numpy

NAN = np.nan


def floats(*values):
    return from_numpy(np.float32(values))


def mask(*values):
    return from_numpy(np.array(values, bool))


def case_of(expected, readings):
    outputs = {f"y{at}": value for at, value in enumerate(expected)}
    return Case(b"", tuple(outputs), (DataSet({}, outputs, readings),), Tolerance(1e-3, 0))


def allows(reading, *answer, expected=None):
    return objection(case_of(expected or [floats(1, 2, 3)], Readings((reading,))), 0, answer) is None


def test_an_answer_follows_one_reading_throughout():
    other = Reading(((floats(4, 5, 3),),))

    assert allows(other, floats(4.001, 5, 3))
    assert not allows(other, floats(4.01, 5, 3))
    assert not allows(other, floats(1, 5, 3))


def test_a_reading_may_have_another_shape():
    other = Reading(((floats(1, 2),),))

    assert allows(other, floats(1, 2))
    assert not allows(other, floats(1, 3))
    assert not allows(other, floats(1))


def test_outputs_of_one_shape_take_an_element_from_the_same_choice():
    dropout = Reading(((floats(0, 0), mask(0, 0)), (floats(2, 4), mask(1, 1))))
    expected = [floats(2, 0), mask(1, 0)]

    assert allows(dropout, floats(0, 4), mask(0, 1), expected=expected)
    assert not allows(dropout, floats(0, 4), mask(1, 1), expected=expected)


@pytest.mark.parametrize(("value", "is_allowed"), [(-1, True), (1, True), (1.1, False), (NAN, False)])
def test_bounds_allow_what_lies_between_them(value, is_allowed):
    ranged = Reading(((floats(1, 2, 3),),), bounds={0: (floats(-1, 2, 3), floats(1, 2, 3))})

    assert allows(ranged, floats(value, 2, 3)) == is_allowed


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 7, NAN, np.inf])), min_size=1, max_size=9))
def test_only_open_elements_may_have_any_value(elements):
    is_open, values = zip(*elements, strict=True)
    zeros = floats(*[0] * len(values))
    faults = sum(not free and value != 0 for free, value in elements)

    found = objection(
        case_of([zeros], Readings((Reading(((zeros,),), {0: mask(*is_open)}),))), 0, [floats(*values)]
    )

    assert (f"{faults} of {len(values)} values differ" in found) if faults else found is None


def test_a_dispute_without_readings_allows_any_values_and_shape_but_no_other_dtype():
    case = case_of([floats(1)], None)

    assert objection(case, 0, [floats(NAN, 5)]) is None
    assert objection(case, 0, [mask(1)]) == "output 'y0': got dtype bool, expected float32"
    assert objection(case, 0, []) == "got 0 outputs, expected 1"


def test_a_refusal_needs_a_reading_that_allows_it():
    readings = [None, Readings(may_refuse=True), Readings()]

    assert [may_refuse(case_of([floats(1)], each)) for each in readings] == [True, True, False]
