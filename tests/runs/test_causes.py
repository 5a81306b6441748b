import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.case import Tolerance
from opverdict.core.causes import cause_of
from opverdict.core.compare import compare_outputs
from opverdict.core.dtypes import BY_NAME
from opverdict.core.result import Outcome, is_counted
from opverdict.core.text import shorten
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
        wrong("b", [tensor(4)], [tensor(0)]),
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


def test_a_nan_too_many_a_nan_too_few_and_another_value_are_three_causes():
    nan, inf = float("nan"), float("inf")
    pairs = {"a": (nan, 1), "b": (inf, 2), "c": (1, nan), "d": (1, 2), "e": (0, -inf)}
    found = groups(*(wrong(name, tensor(got), tensor(wanted)) for name, (got, wanted) in pairs.items()))
    assert found == ["ab", "c", "d", "e"]


PIPELINE = ["ai.onnx.ml.Normalizer", "ai.onnx.ml.TreeEnsembleRegressor"]


def test_wrong_models_are_not_one_cause_because_they_have_the_same_operators():
    normalizer = "output 'y': 6 of 8 values differ; worst at [1]: got 1.0, expected 0.5 (off by 0.5)"
    tree = "output 'y': 8 of 8 values differ; worst at [0]: got 2.0, expected 0.88 (off by 1.12)"
    fused = (
        "\npasses with optimisation off; fails from level 2 (extended), but not there with Fusion disabled"
    )
    messages = [normalizer, tree, tree.replace("2.0", "2.0001"), normalizer + fused, tree + fused]
    assert groups(
        *(
            verdict(name, "wrong", text, operators=PIPELINE)
            for name, text in zip("abcde", messages, strict=True)
        )
    ) == ["bc", "de", "a"]


def test_errors_that_name_different_operators_of_one_model_are_two_causes():
    assert groups(
        verdict("a", "error", "cannot build the kernel of 'Normalizer'", operators=PIPELINE),
        verdict("b", "error", "cannot build the kernel of 'TreeEnsembleRegressor'", operators=PIPELINE),
    ) == ["a", "b"]


ABORTED = "while running: the process was killed by SIGABRT (Aborted)"
PANIC = ABORTED + ": panicked at core/src/ops/{}: index out of bounds: the len is {}"
ILLEGAL = "while loading: CompilerToolError: error: failed to legalize operation '{}': %{} = {}"
SOFTMAX = "kernels.hpp:357: error: (-215:Assertion failed) src.type() == CV_32F in function 'softmax_'"
BOUNDS = "an index is out of bounds (indices tensor {}, shape=[2], strides=[1], layout={} (0x5))"
KERNEL = "FAIL: Node ({}) Op (Range) [ShapeInferenceError] Input should be a scalar, and has shape {}"


@pytest.mark.parametrize(
    ("outcome", "first", "second"),
    [
        ("error", f"while running: {SOFTMAX}", f"while loading: {SOFTMAX}"),
        ("error", KERNEL.format("/encoder/layer.0/Range", "(2, 3)"), KERNEL.format("", "(4,)")),
        (
            "error",
            "input parameter (x) of (Where) in node (a) is bad",
            "input parameter (y) of (Where) in node () is bad",
        ),
        ("error", BOUNDS.format("[[-3],: [1]]", "Cc"), BOUNDS.format("[-2]", "CFcf")),
        ("error", "graph input `gated_state` has no type", "graph input `delta_state` has no type"),
        ("error", "it doesn't know the size of 'x' yet", "it doesn't know the size of 'y' yet"),
        ("error", "cannot link /tmp/a1b/model.o into conv_12", "cannot link /tmp/zq/model.o into relu_3"),
        ("error", "no layout fits tensor<2x3xf32> here", "no layout fits tensor<5xf32> here"),
        ("error", ILLEGAL.format("torch.aten.abs", 0, "(%arg0)"), ILLEGAL.format("torch.aten.abs", 4, "i1")),
        (
            "error",
            "/tmp/a/x.c:3:9: error: i was never declared",
            "/tmp/b/y.c:71:2: error: i was never declared",
        ),
        ("crash", PANIC.format("pad.rs:7:2", 3), PANIC.format("pad.rs:7:2", "9; a second attempt gave pass")),
        ("wrong", "output 'y': got dtype float32, expected bfloat16", "got dtype float32, expected bfloat16"),
        ("wrong", "the runtime overwrote its input 'x'", "data set 1: the runtime overwrote its input 'a'"),
        ("unsupported", "fact: T { dim: [D { v: 1 }] }: no Int4", "fact: T { dim: [D {}, D {}] }: no Int4"),
        ("unsupported", "ai.onnx.ml:Normalizer is unknown", "ai.onnx.ml:TreeEnsembleRegressor is unknown"),
        ("inexact", "got 1.0, expected 1.1", "3 of 4 values differ\nwithin what float16 may lose"),
    ],
)
def test_one_fault_is_one_cause_whichever_operators_meet_it(outcome, first, second):
    assert groups(
        verdict("a", outcome, first, operators=PIPELINE[:1]),
        verdict("b", outcome, second, operators=PIPELINE[1:]),
    ) == ["ab"]


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ("crash", ABORTED),
        ("crash", f"{ABORTED}: malloc.c:2617: sysmalloc: Assertion `old_top == initial_top (av)' failed."),
        ("crash", f"{ABORTED}: panicked at ndarray-0.17.2/src/traits.rs:36:5: ndarray: index out of bounds"),
        ("crash", f"{ABORTED}: bits/stl_vector.h:1130: Assertion '__n < this->size()' failed."),
        ("timeout", "while running: no answer within 60 s"),
        ("error", "while running: IndexError: tuple index is out of the range"),
        ("error", "while loading: AssertionError"),
        ("wrong", "output 'y': got shape [1], expected [2]"),
    ],
)
def test_words_that_any_bug_could_give_do_not_join_operators(outcome, message):
    found = groups(
        *(verdict(name, outcome, message, operators=[op]) for name, op in zip("abc", "XXY", strict=True))
    )
    assert found == ["ab", "c"]


@pytest.mark.parametrize(
    ("outcome", "first", "second"),
    [
        ("crash", PANIC.format("pad.rs:7:2", 3), PANIC.format("pad.rs:90:2", 3)),
        ("error", ILLEGAL.format("torch.operator", 0, "x"), ILLEGAL.format("torch.constant.bool", 0, "x")),
        ("error", "Condition failed: `rank > 1`", "Condition failed: `size > 1`"),
        ("error", "'Var' object has no attribute 'shape'", "'Var' object has no attribute 'dtype'"),
        ("error", "cannot cast 'float16'", "cannot cast 'int4'"),
    ],
)
def test_two_faults_of_one_operator_are_two_causes(outcome, first, second):
    assert groups(verdict("a", outcome, first), verdict("b", outcome, second)) == ["a", "b"]


def test_a_damaged_heap_is_one_cause_whichever_check_finds_it():
    complaints = ["free(): invalid pointer", "double free or corruption (out)", "malloc(): invalid size"]
    assert len(groups(*(verdict("a", "crash", f"{ABORTED}: {each}") for each in complaints))) == 1


names = st.from_regex(r"[A-Za-z0-9_./]{1,40}", fullmatch=True).filter(lambda name: name not in BY_NAME)


@given(st.lists(st.tuples(names, st.lists(st.integers(-1, 999), max_size=5)), min_size=2, max_size=4))
def test_no_name_or_shape_splits_a_cause_even_when_its_message_is_cut(particulars):
    text = "node '{}' of shape {} fails since " + "the reason is a long one and " * 20 + "that is all"
    verdicts = [verdict("a", "error", shorten(text.format(*each), 400), operators=[]) for each in particulars]
    assert len(groups(*verdicts)) == 1


@given(st.sampled_from(Outcome), st.text("a1 :'\"`[]{}()/\n…", max_size=40))
def test_any_message_has_a_cause(outcome, message):
    assert cause_of(outcome, ["Abs"], message).outcome is outcome


def test_the_gravest_outcome_comes_first_and_then_the_largest_group():
    assert groups(
        *(verdict(name, "unsupported") for name in "abc"),
        verdict("d", "error", "rare"),
        *(verdict(name, "error", "common") for name in "ef"),
        verdict("g", "crash"),
    ) == ["g", "ef", "d", "abc"]


@given(verdict_lists)
def test_each_case_that_counts_and_did_not_pass_has_one_cause_of_its_own_outcome(verdicts):
    listed = [(case.name, cause.outcome) for cause in group_by_cause(verdicts) for case, _ in cause.verdicts]
    wanted = [(c.name, r.outcome) for c, r in verdicts if r.outcome != "pass" and is_counted(c, r.outcome)]
    assert sorted(listed) == sorted(wanted)
