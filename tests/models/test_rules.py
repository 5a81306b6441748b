import json

import pytest

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome, Result
from opverdict_app.models.rules.check import (
    EVIDENCE_SHOWN,
    BackendVerdict,
    VerdictChange,
    model_warnings,
    shown_evidence,
    stamp_warnings,
)
from opverdict_app.models.rules.inventory import Inventory, Usage, Variant
from opverdict_app.models.rules.verdict import Measured, judge

FLOAT = ("float32",)


def usage(*nodes, dtypes=FLOAT):
    variants = tuple(Variant(json.dumps(attributes), dtypes, 1) for attributes in nodes or [{}])
    return Usage("AveragePool", 19, 19, "float32", '{"ceil_mode":0}', variants)


def case(outcome, dtypes=FLOAT, opset=19, disputed=None, has_readings=False, **attributes):
    info = CaseInfo(f"{outcome}{attributes}", ("AveragePool",), opset, dtypes, disputed=disputed)
    return Measured(
        1,
        info._replace(attributes=json.dumps(attributes), has_readings=has_readings),
        Result(Outcome(outcome)),
    )


PASS, WRONG, REFUSED = case("pass"), case("wrong"), case("unsupported")


@pytest.mark.parametrize(
    ("cases", "verdict"),
    [
        ([], "untested"),
        ([case("skipped"), case("pass", disputed="random")], "untested"),
        ([PASS, case("wrong", disputed="random")], "pass"),
        ([PASS, case("wrong", disputed="ties", has_readings=True)], "wrong"),
        ([PASS, case("acceptable", disputed="ties", has_readings=True)], "pass"),
        ([case("inexact")], "pass"),
        ([case("inexact"), case("wrong", ceil_mode=1)], "pass"),
        ([case("inexact"), WRONG], "wrong"),
        ([*[PASS] * 50, WRONG], "wrong"),
        ([REFUSED, case("timeout")], "error"),
        ([WRONG, case("crash"), case("error")], "crash"),
        ([REFUSED, case("unsupported", ceil_mode=1)], "unsupported"),
        ([case("fallback"), case("unsupported", ceil_mode=1)], "fallback"),
        ([case("fallback", ceil_mode=1), case("pass", ceil_mode=2), case("fallback")], "fallback"),
        # Defaults are the model's values too, whether the schema or only its prose gives them.
        ([PASS, case("wrong", ceil_mode=0, pads=[0, 0], strides=[1])], "wrong"),
        # The model's kernel is implied by its weights, and may be this one.
        ([PASS, case("wrong", kernel_shape=[3])], "wrong"),
        # No case passes with the model's value, so nothing is shown.
        ([case("wrong", ceil_mode=1), case("pass", ceil_mode=2)], "wrong"),
        # The other value passes too, so the data may be the cause.
        ([PASS, case("wrong", ceil_mode=1), case("pass", ceil_mode=1)], "wrong"),
        ([PASS, case("wrong", ceil_mode=1), WRONG], "wrong"),
        ([case("pass", ceil_mode=1), REFUSED], "unsupported"),
        ([PASS, case("unsupported", dtypes=("float32", "int4"))], "pass"),
        ([case("pass", dtypes=("float32", "int4")), REFUSED], "unsupported"),
        ([PASS, case("error", opset=27)], "pass"),
        ([case("unsupported", opset=27)], "untested"),
    ],
)
def test_the_verdict_on_a_node_without_attributes(cases, verdict):
    assert judge(usage(), cases, newest_opset=23).answer == verdict


@pytest.mark.parametrize(
    "cases",
    [
        [PASS, case("wrong", ceil_mode=1)],
        [*[PASS] * 30, *[case("wrong", ceil_mode=1), case("pass", ceil_mode=1)] * 5],
    ],
)
def test_a_failure_of_a_value_is_a_caution_until_any_node_uses_it(cases):
    without = judge(usage({}), cases)

    assert without.answer == "pass"
    assert "wrong with ceil_mode=1, which the model does not use" in without.cautions[0]
    assert judge(usage({}, {"ceil_mode": 1}), cases).answer == "wrong"


def test_rounding_is_a_caution_if_the_model_can_meet_it():
    [caution] = judge(usage(), [PASS, case("inexact")]).cautions
    assert "1 inexact: outside the tolerance" in caution
    assert not judge(usage(), [PASS, case("inexact", ceil_mode=1)]).cautions


def test_a_value_that_is_always_refused_decides_without_an_exact_match():
    cases = [
        case("pass", pads=[1, 1]),
        case("unsupported", ceil_mode=1, pads=[2, 2]),
        case("pass", pads=[2, 2]),
    ]

    assert judge(usage({"ceil_mode": 1, "pads": [1, 1]}), cases).answer == "unsupported"


def test_an_unexplained_refusal_among_passes_is_a_caution():
    node = judge(usage(), [PASS, REFUSED])

    assert (node.answer, len(node.cautions)) == ("pass", 1)


def test_a_mode_that_no_case_has_is_a_caution():
    node = judge(
        usage({"auto_pad": "VALID", "pads": [2, 2]}, {"auto_pad": "SAME_UPPER"}),
        [case("pass", auto_pad="VALID")],
    )

    assert (node.answer, node.cautions) == (
        "pass",
        ["No case has auto_pad=SAME_UPPER, which the model uses."],
    )


def test_a_pass_against_onnxruntime_s_own_answer_proves_nothing():
    assert judge(usage(), [PASS._replace(case=PASS.case._replace(origin="onnxruntime"))]).answer == "untested"


def test_an_invalid_model_is_no_pass():
    warnings = model_warnings(Inventory(19, 9, 19, (), "it mixes types"), 23)

    assert BackendVerdict("cpu", [], [judge(usage(), [PASS])], warnings).answer == "untested"


def test_matching_cases_come_first_and_the_deciding_one_is_still_shown():
    node = judge(usage(), [case("wrong", ceil_mode=1), case("pass", ceil_mode=1), *[PASS] * 30])

    assert [(each.is_match, each.is_deciding) for each in shown_evidence(node)] == [
        *[(True, False)] * (EVIDENCE_SHOWN - 1),
        (False, True),
    ]


@pytest.mark.parametrize(
    ("opset", "ir_opset", "subject"),
    [(24, 19, "opset is 24"), (19, 24, "IR version"), (19, None, "IR version")],
)
def test_a_stamp_that_was_not_seen_to_load_is_no_pass(opset, ir_opset, subject):
    (warning,) = stamp_warnings(Inventory(opset, 12, ir_opset, ()), 23)

    assert subject in warning
    assert BackendVerdict("cpu", [], [judge(usage(), [PASS])], [warning]).answer == "untested"
    assert not stamp_warnings(Inventory(23, 11, 23, ()), 23)


@pytest.mark.parametrize(
    ("base", "head", "kind"),
    [([PASS], [REFUSED], "regressed"), ([WRONG], [PASS], "fixed"), ([], [PASS], "changed")],
)
def test_the_kind_of_a_change(base, head, kind):
    assert VerdictChange(judge(usage(), base), judge(usage(), head)).kind == kind
