"""What an operator gets before anyone has written its samplers or its oracle."""

import numpy as np
import pytest

from opverdict.core.compare import compare_values
from opverdict.core.values import from_numpy
from opverdict.generated.build import cases_of
from opverdict.generated.families import load_families
from opverdict.generated.numbers import rounded
from opverdict.generated.oracles import ORACLES, Answer
from opverdict.generated.samplers import COMPOSERS, FORMS, VALUES
from opverdict.generated.versions import COMMON_DTYPES

load_families()

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def as_new(official, monkeypatch):
    def as_new(operator, keep_oracle=False):
        for registry in (FORMS, VALUES, COMPOSERS, *([] if keep_oracle else [ORACLES])):
            monkeypatch.delitem(registry, operator, raising=False)
        cases = cases_of(operator, 0, lambda: official)
        return {(info.version, info.dtype): (info, case) for info, case in cases}

    return as_new


def test_a_new_operator_gets_every_float_type_with_right_answers(as_new):
    cases = as_new("Sinh")

    assert {(9, "float16"), (9, "float64"), (22, "float32"), (22, "bfloat16")} <= cases.keys()
    for info, case in cases.values():
        [x], [y] = case.data_sets[0].inputs.values(), case.data_sets[0].outputs.values()
        right = np.sinh(x.numpy().astype(np.float64))
        assert (info.origin, y) == ("reference", from_numpy(rounded(right, info.dtype)))
        assert compare_values(from_numpy(rounded(right * 1.5, info.dtype)), y, case.tolerance)


def test_an_operator_that_only_moves_values_gets_every_dtype(as_new):
    cases = as_new("Transpose")

    assert {*COMMON_DTYPES, "string", "complex64"} <= {dtype for _, dtype in cases}
    assert {case.tolerance.atol for _, case in cases.values()} == {0}


def test_the_reference_is_not_asked_about_a_version_with_another_definition(as_new):
    assert {version for version, _ in as_new("Softmax")} == {13}


def test_the_reference_is_not_asked_about_another_kind_of_number(as_new):
    assert {dtype for _, dtype in as_new("Neg")} == {"float16", "float32", "float64", "bfloat16"}


def test_nothing_is_computed_in_64_bits_that_depends_on_the_width(as_new):
    cases = as_new("BitwiseNot")

    assert (18, "int64") in cases
    assert (18, "uint8") not in cases
    for _, case in cases.values():
        [x], [y] = case.data_sets[0].inputs.values(), case.data_sets[0].outputs.values()
        assert y == from_numpy(~x.numpy())


def test_an_oracle_alone_covers_every_version(as_new):
    cases = as_new("Softmax", keep_oracle=True)

    assert {version for version, _ in cases} == {1, 11, 13}
    assert {info.origin for info, _ in cases.values()} == {"spec"}


def test_nothing_comes_of_an_oracle_that_contradicts_the_official_cases(as_new, monkeypatch):
    monkeypatch.setitem(ORACLES, "Sinh", lambda call: Answer([np.cosh(call.input(0))]))

    assert not as_new("Sinh", keep_oracle=True)
