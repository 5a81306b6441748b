import pytest
from hypothesis import given

from opverdict.core.case import Tolerance
from opverdict.core.compare import compare_outputs
from opverdict_app.runs.rules.causes import group_by_cause
from support.records import verdict, verdict_lists
from support.tensors import tensor


def groups(*verdicts):
    return ["".join(case.name for case, _ in cause.verdicts) for cause in group_by_cause(verdicts)]


def wrong(name, actual, expected):
    return verdict(name, "wrong", compare_outputs([name], [actual], {name: expected}, Tolerance()).message)


def test_wrong_values_are_one_cause_wherever_they_are_and_a_wrong_shape_is_another():
    assert groups(
        wrong("a", tensor([1, 2]), tensor([1, 3])),
        wrong("b", [tensor(float("nan"))], [tensor(0)]),
        wrong("c", [{"cat": tensor(1)}], [{"cat": tensor(2)}]),
        wrong("d", {-7: tensor(1)}, {-7: tensor(2)}),
        wrong("e", tensor([1]), tensor([[1]])),
        wrong("f", tensor([]), tensor([1, 2, 3])),
    ) == ["abcd", "ef"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("node 'x' at 0x7f3a: axis -1 of {2,3}", "node 'y' at 0x11: axis 4 of {5}", ["ab"]),
        ("out of memory\n  at line one", "out of memory\n  somewhere else", ["ab"]),
        ("cannot cast float16", "cannot cast float32", ["a", "b"]),
    ],
)
def test_names_and_numbers_do_not_make_a_new_cause_but_dtypes_do(first, second, expected):
    assert groups(verdict("a", "error", first), verdict("b", "error", second)) == expected


@pytest.mark.parametrize(("outcome", "expected"), [("unsupported", ["ab"]), ("error", ["a", "b"])])
def test_a_refusal_spans_operators_and_a_failure_does_not(outcome, expected):
    absolute = verdict("a", outcome, "no kernel for Abs(13)", operators=["Abs"])
    add = verdict("b", outcome, "no kernel for Add(14)", operators=["Add"])
    assert groups(absolute, add) == expected


def test_the_gravest_outcome_comes_first_and_then_the_largest_group():
    assert groups(
        *(verdict(name, "unsupported") for name in "abc"),
        verdict("d", "error", "rare"),
        *(verdict(name, "error", "common") for name in "ef"),
        verdict("g", "crash"),
    ) == ["g", "ef", "d", "abc"]


@given(verdict_lists)
def test_each_undisputed_case_that_did_not_pass_has_one_cause_of_its_own_outcome(verdicts):
    listed = [(case.name, cause.outcome) for cause in group_by_cause(verdicts) for case, _ in cause.verdicts]
    wanted = [(c.name, r.outcome) for c, r in verdicts if r.outcome != "pass" and not c.disputed]
    assert sorted(listed) == sorted(wanted)
