import functools
import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.values import numpy_dtype
from opverdict.generated.accuracy import EXACT, ROUNDED, accumulated
from opverdict.generated.numbers import Undefined, limits, rounded
from opverdict.generated.pairwise import pairwise

FLOATS = ("bfloat16", "float16", "float32")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e5m2", "float8_e4m3fn"])
@given(data=st.data(), nudge=st.sampled_from([-1, 0, 1]), sign=st.sampled_from([-1, 1]))
def test_values_beside_a_tie_are_rounded_once(dtype, data, nudge, sign):
    bits = f"u{numpy_dtype(dtype).itemsize}"
    code = data.draw(st.integers(0, int(rounded(limits(dtype)[1], dtype).view(bits)) - 1))
    below, above = np.array([code, code + 1], bits).view(numpy_dtype(dtype)).astype(np.float64)
    value = (below + above) / 2 * (1 + nudge * 2.0**-40)  # float32 would make a tie of it

    nearest = above if nudge > 0 or (nudge == 0 and code % 2) else below
    assert float(rounded(sign * value, dtype)) == sign * nearest


@pytest.mark.parametrize("dtype", ["int4", "uint8", "int32", "int64", "uint64"])
@given(end=st.sampled_from([0, 1]), offset=st.integers(-3, 3))
def test_an_integer_is_kept_exactly_or_is_undefined(dtype, end, offset):
    value = limits(dtype)[end] + offset
    if limits(dtype)[0] <= value <= limits(dtype)[1]:
        assert rounded([value, 0], dtype).tolist() == [value, 0]
    else:
        with pytest.raises(Undefined):
            rounded([value, 0], dtype)


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf])
def test_what_is_not_whole_is_no_integer(value):
    with pytest.raises(Undefined):
        rounded(np.array(value), "int32")


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6))
def test_every_two_options_meet(sizes):
    factors = {f"f{at}": range(size) for at, size in enumerate(sizes)}
    rows = list(pairwise(**factors))

    assert rows[0] == dict.fromkeys(factors, 0)
    assert len(rows) <= 2 * max(sizes) ** 2
    for names in itertools.combinations(factors, min(2, len(sizes))):
        met = {tuple(row[name] for name in names) for row in rows}
        assert met == {*itertools.product(*map(factors.get, names))}


@pytest.mark.parametrize("dtype", FLOATS)
@given(seed=st.integers(0, 2**31), terms=st.integers(1, 200), lowest=st.sampled_from([-4, 0]))
def test_a_sum_in_its_own_type_is_allowed_in_any_order(dtype, seed, terms, lowest):
    x = rounded(np.random.RandomState(seed).uniform(lowest, 4, terms), dtype)
    true = float(sum(map(Fraction, x.astype(np.float64))))
    tolerance = accumulated(np.abs(x.astype(np.float64)).sum(), terms).tolerance([dtype])

    for order in (x, x[np.argsort(x.astype(np.float64))], x[np.argsort(-x.astype(np.float64))]):
        assert abs(float(functools.reduce(np.add, order)) - true) <= tolerance.atol + tolerance.rtol * abs(
            true
        )


def test_the_coarsest_type_on_the_way_sets_the_tolerance():
    coarse, middle, fine = (ROUNDED.tolerance(["int64", "float64", dtype]).rtol for dtype in FLOATS)

    assert 0.03 > coarse > middle > fine > 0
    assert (ROUNDED + ROUNDED).tolerance(["float16"]) == (ROUNDED * 2).tolerance(["float16"])
    assert EXACT.tolerance(FLOATS).atol == ROUNDED.tolerance(["int64"]).rtol == 0
