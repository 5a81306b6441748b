import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from opverdict.core.closeness import closeness
from opverdict.core.values import from_numpy


def between(one, other, **options):
    return closeness(from_numpy(one), from_numpy(other), **options)


def test_scores_have_a_difference_a_cosine_and_a_top_class_for_each_row():
    a, b = np.float32([[3, 4], [1, 0]]), np.float32([[4, 3], [1, 0]])
    found = between(a, b)

    assert (found.max_difference, found.relative, found.same_top, found.rows) == (1, 0.25, 1, 2)
    assert found.cosine == pytest.approx(25 / 26)
    assert between(a[..., None, None], b[..., None, None]) == found
    assert between(a[:, :1], b[:, :1]).rows == 0  # one score each has no top class


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, bool, str])
def test_labels_agree_only_if_all_are_equal(dtype):
    found = between(np.array([1, 0, 1, 1]).astype(dtype), np.array([1, 0, 0, 1]).astype(dtype))

    assert (found.same_top, found.rows, found.relative, found.is_within(0.5)) == (3, 4, 0.25, False)


def test_integers_too_large_for_a_float_still_differ():
    assert not between(np.int64([2**62]), np.int64([2**62 + 1])).is_within(0.1)


def test_quantised_values_may_be_a_step_apart():
    a = np.uint8([0, 100, 255])

    assert between(a, np.uint8([1, 99, 255]), bytes_are_scores=True).is_within(0.02)
    assert not between(a, np.uint8([255, 100, 255]), bytes_are_scores=True).is_within(0.02)


def test_the_fill_of_a_mask_hides_no_difference():
    assert not between(np.float32([-1e9, 1, 2]), np.float32([-1e9, 1, 3])).is_within(0.1)


def test_a_mask_that_was_added_to_a_score_may_differ_by_rounding_and_hides_nothing_either():
    scores = np.float32([3, 1, -10000.5])

    assert between(scores, np.float32([3, 1, -10000.501])).is_within(1e-3)
    assert not between(scores, np.float32([-3, 5, -10000.501])).is_within(0.1)
    assert not between(scores, np.float32([3, 1, 0])).is_within(0.1)


def test_large_values_among_their_like_are_no_mask():
    assert between(np.float32([5, 8000, 20000]), np.float32([15, 8000, 20001])).is_within(1e-3)


def test_a_map_of_scores_is_one_row():
    found = between([{"cat": 0.6, "dog": 0.4}] * 2, [{"dog": 0.4, "cat": 0.6}, {"cat": 0.4, "dog": 0.6}])

    assert (found.same_top, found.rows) == (1, 2)


@pytest.mark.parametrize(
    "other",
    [np.float32([1, np.nan]), np.float32([1, np.inf]), np.float32([[1, 2]]), np.int8([1, 2]), None, []],
)
def test_some_differences_have_no_size(other):
    found = between(np.float32([1, 2]), other)

    assert found.mismatch
    assert not found.is_within(1e9)


@given(st.sampled_from(["float16", "float64", "complex64", "int64"]), st.integers(0, 5), st.data())
def test_it_is_symmetric_fits_in_json_and_finds_a_value_close_to_itself(dtype, size, data):
    a, b = (data.draw(arrays(dtype, (2, size))) for _ in "ab")

    assert between(a, b) == between(b, a)
    assert json.dumps(between(a, b), allow_nan=False)
    assert between(a, a).is_within(0)
