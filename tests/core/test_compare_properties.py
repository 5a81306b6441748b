"""The comparison against an oracle that looks at one element at a time, in plain Python."""

import cmath
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opverdict.core import dtypes
from opverdict.core.case import Tolerance
from opverdict.core.compare import compare_values
from opverdict.core.values import from_numpy
from support.tensors import arrays, elements, tensor, values

PLAIN = {"float": float, "complex": complex, "int": int, "bool": bool, "string": str}
tolerances = st.sampled_from([Tolerance(), Tolerance(0, 0), Tolerance(0.25, 0), Tolerance(0, 2)])


def size(number):
    return math.hypot(number.real, number.imag)


def agrees(got, wanted, tolerance):
    if not isinstance(wanted, float | complex):
        return got == wanted
    if cmath.isnan(got) or cmath.isnan(wanted):
        return cmath.isnan(got) and cmath.isnan(wanted)
    if cmath.isinf(got) or cmath.isinf(wanted):
        return got == wanted
    return size(got - wanted) <= tolerance.atol + size(tolerance.rtol * wanted)


def distance(got, wanted):
    if isinstance(wanted, bool | str) or not math.isfinite(size(got - wanted)):
        return math.inf
    return size(got - wanted)


@pytest.mark.parametrize("name", dtypes.BY_NAME)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data(), tolerance=tolerances)
def test_it_agrees_with_the_oracle(name, data, tolerance):
    wanted = data.draw(arrays(name).filter(lambda array: array.size))
    got = wanted.copy()
    for position in data.draw(st.lists(st.integers(0, got.size - 1), min_size=1, max_size=4)):
        got.reshape(-1)[position] = data.draw(elements(name))
    plain = PLAIN[dtypes.BY_NAME[name].kind]
    pairs = {index: (plain(got[index]), plain(wanted[index])) for index in np.ndindex(wanted.shape)}
    wrong = {index: distance(*pair) for index, pair in pairs.items() if not agrees(*pair, tolerance)}

    mismatch = compare_values(from_numpy(got), from_numpy(wanted), tolerance)

    assert (mismatch is not None) == bool(wrong)
    if wrong:
        worst = [list(index) for index, far in wrong.items() if math.isclose(far, max(wrong.values()))]
        starts = tuple(f"{len(wrong)} of {got.size} values differ; worst at {index}: " for index in worst)
        assert mismatch.message.startswith(starts)
        finite = filter(math.isfinite, (distance(*pair) for pair in pairs.values()))
        assert mismatch.max_error == pytest.approx(max(finite, default=0) or None)


@given(wanted=st.floats(1, 1e30), share=st.floats(-3, 3).filter(lambda share: abs(abs(share) - 1) > 1e-6))
def test_a_float_passes_up_to_the_edge_of_the_tolerance(wanted, share):
    got = wanted + share * (1e-7 + 1e-3 * wanted)
    mismatch = compare_values(tensor(got, "float64"), tensor(wanted, "float64"), Tolerance())
    assert (mismatch is None) == (abs(share) < 1)


@given(values)
def test_every_value_matches_itself_and_no_sequence_of_itself(value):
    assert compare_values(value, value, Tolerance(0, 0)) is None
    assert compare_values([value], value, Tolerance()) is not None
