from math import inf, nan

import numpy as np
import pytest

from opverdict.core.case import Tolerance
from opverdict.core.compare import compare_outputs, compare_values
from opverdict.core.values import Tensor, from_numpy
from support.tensors import tensor

OFFICIAL = Tolerance()
ONE, TWO = tensor([1.0]), tensor([2.0])
ONE_FOR_TWO = "1 of 1 values differ; worst at [0]: got 1.0, expected 2.0 (off by 1, allowed 0.002)"


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (tensor([1000.9]), tensor([1000.0])),
        (tensor([5e-8]), tensor([0.0])),
        (tensor([-0.0]), tensor([0.0])),
        (tensor([-nan, inf, -inf, 1.0001]), tensor([nan, inf, -inf, 1.0])),
        (Tensor("bool", (1,), b"\xff"), tensor([True], "bool")),
        (Tensor("int4", (1,), b"\xff"), tensor([-1], "int4")),
        (Tensor("string", (1,), '["é"]'.encode()), tensor(["é"], "string")),
        ({"b": TWO, "a": ONE}, {"a": ONE, "b": TWO}),
        ([[ONE], [], None], [[ONE], [], None]),
    ],
)
def test_it_accepts_other_bytes_for_the_same_answer(actual, expected):
    assert compare_values(actual, expected, OFFICIAL) is None


@pytest.mark.parametrize(
    ("dtype", "got", "wanted", "said", "max_error"),
    [
        ("int32", 100050, 100000, "got 100050, expected 100000 (off by 50)", 50),
        ("int64", 2**53 + 1, 2**53, "got 9007199254740993, expected 9007199254740992 (off by 1)", 1),
        ("int64", -(2**63), 2**63 - 1, "(off by 18446744073709551615)", 2.0**64),
        ("uint64", 2**64 - 2, 2**64 - 1, "(off by 1)", 1),
        ("uint8", 0, 255, "got 0, expected 255 (off by 255)", 255),
        ("int4", -8, 7, "got -8, expected 7 (off by 15)", 15),
        ("float32", 1001.5, 1000, "got 1001.5, expected 1000.0 (off by 1.5, allowed 1)", 1.5),
        ("float16", 65504, -65504, "(off by 1.31e+05, allowed 65.5)", 131008),
        ("bfloat16", 1.5, 1, "(off by 0.5, allowed 0.001)", 0.5),
        ("complex64", 3 + 4j, 0, "(off by 5, allowed 1e-07)", 5),
        ("complex128", 1.5e308 + 1e308j, 1.5e308 + 1.5e308j, "(off by 5e+307, allowed 2.12e+305)", 5e307),
        ("float32", nan, 1, "got nan, expected 1.0", None),
        ("float32", 1, nan, "got 1.0, expected nan", None),
        ("float32", -inf, inf, "got -inf, expected inf", None),
        ("float64", 1e308, inf, "got 1e+308, expected inf", None),
        ("float32", nan, inf, "got nan, expected inf", None),
        ("bool", False, True, "got False, expected True", None),
        ("string", "a\0", "a", r"got 'a\x00', expected 'a'", None),
    ],
)
def test_it_says_by_how_much_a_value_is_wrong(dtype, got, wanted, said, max_error):
    mismatch = compare_values(tensor([got], dtype), tensor([wanted], dtype), OFFICIAL)
    assert mismatch.message.startswith("1 of 1 values differ; worst at [0]: ")
    assert mismatch.message.endswith(said)
    assert mismatch.max_error == max_error


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        ([], [ONE, TWO], "got a sequence of 0, expected 2"),
        ([ONE, TWO], [ONE], "got a sequence of 2, expected 1"),
        ([ONE, [ONE]], [ONE, [TWO]], f"item 1: item 0: {ONE_FOR_TWO}"),
        ([ONE], ONE, "got a sequence, expected a tensor"),
        (None, [], "got an empty optional, expected a sequence"),
        (ONE, None, "got a tensor, expected an empty optional"),
        ({}, [], "got a map, expected a sequence"),
        ({}, {"cat": ONE}, "the map lacks key 'cat'"),
        ({1: ONE, 2: ONE}, {1: ONE}, "the map has an extra key 2"),
        ({"cat": ONE}, {"cat": TWO}, f"key 'cat': {ONE_FOR_TWO}"),
        (tensor([0], "int32"), tensor([0], "float32"), "got dtype int32, expected float32"),
        (tensor(1.0), ONE, "got shape [], expected [1]"),
        (tensor([[]]), tensor([]), "got shape [1, 0], expected [0]"),
    ],
)
def test_structure_must_match_exactly(actual, expected, message):
    assert compare_values(actual, expected, OFFICIAL).message == message


def test_the_tolerance_is_relative_to_the_expected_value():
    half = Tolerance(rtol=0.5, atol=0)
    assert compare_values(ONE, TWO, half) is None
    assert compare_values(TWO, ONE, half) is not None


def test_it_finds_the_worst_value_anywhere_in_a_large_tensor():
    wanted = np.zeros((3, 300_000), np.float32)
    got = wanted.copy()
    got[0, 5], got[1, 299_999], got[2, 299_999] = 1, -7, 2
    mismatch = compare_values(from_numpy(got), from_numpy(wanted), OFFICIAL)
    assert mismatch.message.startswith("3 of 900,000 values differ; worst at [1, 299999]: got -7.0,")
    assert mismatch.max_error == 7


def test_the_worst_value_is_a_wrong_one_though_a_right_one_is_further_off():
    mismatch = compare_values(tensor([1_000_500, 2]), tensor([1_000_000, 1]), OFFICIAL)
    assert mismatch.message.startswith("1 of 2 values differ; worst at [1]")
    assert (mismatch.max_error, round(mismatch.share)) == (500, 1000)


def test_a_nan_is_the_worst_value_and_the_largest_error_stays_finite():
    mismatch = compare_values(tensor([4, nan]), tensor([1, 1]), OFFICIAL)
    assert mismatch == ("2 of 2 values differ; worst at [1]: got nan, expected 1.0", 3, None, None)


def test_it_names_the_wrong_output():
    mismatch = compare_outputs(["x", "y"], [ONE, ONE], {"y": TWO, "x": ONE}, OFFICIAL)
    assert mismatch[:2] == (f"output 'y': {ONE_FOR_TWO}", 1)


def test_outputs_without_an_expected_value_are_counted_but_not_compared():
    assert compare_outputs(["x", "y"], [ONE, TWO], {"y": TWO}, OFFICIAL) is None
    assert compare_outputs(["x", "y"], [ONE], {"x": ONE}, OFFICIAL).message == "got 1 output, expected 2"
