import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome, Result
from opverdict.signatures.terms import OPEN, UNDECIDED
from opverdict_app.models.rules.cautions import CaseData, cautions_on
from opverdict_app.models.rules.check import BackendRuns, BackendVerdict, ModelCheck
from opverdict_app.models.rules.inventory import Inventory, Signature, Usage
from opverdict_app.models.rules.verdict import Measured, NodeVerdict, judge
from opverdict_app.runs.rules.run import SIGNATURES

SIGNATURE = Signature(["pool"], "", '{"kernel_shape":[3,3]}', ["float32"], [[1, 3, 8, 8]], case="own")
USAGE = Usage("AveragePool", 19, 19, "float32", '{"ceil_mode":0}', [SIGNATURE])


def measured(outcome, name="own", disputed=None, origin="spec", **attributes):
    info = CaseInfo(name, ("AveragePool",), 19, ("float32",), disputed=disputed, origin=origin)
    settings = json.dumps({"kernel_shape": [3, 3], **attributes})
    return outcome and Measured(1, info._replace(attributes=settings), Result(Outcome(outcome)))


def check_of(*backends):
    """Each is the outcomes of the model's signatures, with None where one has no result."""
    verdicts = [
        BackendVerdict(str(at), [NodeVerdict(USAGE, [judge(SIGNATURE, measured(x)) for x in outcomes])])
        for at, outcomes in enumerate(backends)
    ]
    return ModelCheck(Inventory(19, 9, [USAGE], {}), verdicts)


@pytest.mark.parametrize(
    ("outcome", "disputed", "verdict"),
    [
        (None, None, "untested"),
        ("skipped", None, "untested"),
        ("timeout", None, "error"),
        ("inexact", None, "inexact"),
        ("acceptable", "ties may go either way", "pass"),
        ("wrong", "ties may go either way", "wrong"),
        *((outcome, UNDECIDED, "untested") for outcome in ("pass", "acceptable", "wrong", "fallback")),
        *((outcome, UNDECIDED, outcome) for outcome in ("unsupported", "error", "crash")),
        ("pass", OPEN, "pass"),
        ("acceptable", OPEN, "untested"),
    ],
)
def test_a_signature_has_the_verdict_of_its_own_case(outcome, disputed, verdict):
    assert judge(SIGNATURE, measured(outcome, disputed=disputed)).answer == verdict


OUTCOMES = st.lists(st.sampled_from([None, *(each.value for each in Outcome)]), min_size=3, max_size=3)


@given(OUTCOMES, OUTCOMES)
def test_a_model_is_right_only_if_every_node_is_on_every_backend(one, other):
    right = {"pass", "acceptable", "inexact", "fallback"}

    assert check_of(one, other).is_right == right.issuperset([*one, *other])


@given(OUTCOMES, st.lists(st.booleans(), min_size=3, max_size=3))
def test_like_releases_show_no_change_whatever_each_has_run(outcomes, is_run):
    partial = [outcome if has else None for outcome, has in zip(outcomes, is_run, strict=True)]

    assert check_of(outcomes, partial).changes == check_of(partial, outcomes).changes == []


@pytest.mark.parametrize(
    ("base", "head", "kind"),
    [
        (["pass", "wrong"], ["wrong", "pass"], "regressed"),  # though the worst verdict stays
        (["pass"], ["fallback"], "regressed"),
        (["unsupported"], ["inexact"], "fixed"),
        (["wrong"], ["crash"], "changed"),
        (["pass"], ["skipped"], "changed"),
    ],
)
def test_a_change_is_named_for_its_worst_step(base, head, kind):
    assert [each.kind for each in check_of(base, head).changes] == [kind]


def signature_run(run_id, **environment):
    return SimpleNamespace(
        id=run_id, suite=SIGNATURES, build={}, environment={"v": "1", "calls": "20", **environment}
    )


@pytest.mark.parametrize("name", ["options", "code_digest", "definition_digest"])
def test_a_run_by_hand_does_not_revive_results_from_before_a_change(name):
    runs = [signature_run(1), signature_run(2, **{name: "a"}), signature_run(3, **{name: "b"})]
    other_release = signature_run(4, v="2", **{name: "c"})

    today = BackendRuns((), {"v": "1"}).completed_by([*runs, other_release])

    assert [run.id for run in runs if not today.why_outdated(run)] == [3]


@pytest.mark.parametrize(
    ("today", "change"),
    [
        ({"v": "1"}, None),  # a run by hand records no options
        ({"v": "1", "calls": "20", "constants": "true", "options": "constants=true, level=1"}, None),
        ({"v": "1", "calls": "20", "options": "level=2"}, "options level=1 to level=2."),
        ({"v": "2"}, "v 1 to 2."),
    ],
)
def test_a_result_counts_until_the_runtime_or_its_options_change(today, change):
    run = signature_run(1, options="level=1")

    reason = BackendRuns((), today).why_outdated(run)

    assert reason.endswith(change) if change else reason is None
    assert "another build" in BackendRuns((), today, {"packages": ["rt==2"]}).why_outdated(run)


def test_a_caution_says_what_sets_a_failure_off():
    def case(outcome, name, rank=4, oddities=(), **fields):
        return measured(outcome, name, **fields), CaseData([[2] * rank], oddities)

    cautions = cautions_on(
        USAGE,
        [
            case("pass", "plain", ceil_mode=0, pads=[0, 0]),
            case("pass", "ceiled", ceil_mode=1),
            case("pass", "large", kernel_shape=[5, 5]),
            case("error", "vector", rank=3, ceil_mode=1),
            case("crash", "line", rank=3),
            case("wrong", "both", ceil_mode=1, kernel_shape=[5, 5]),
            case("wrong", "nan", oddities=["a NaN"]),
            case("wrong", "odd"),
            case("wrong", "judged by its rival", origin="onnxruntime"),
            case("unsupported", "declined", rank=5),
        ],
    )

    assert [each.text for each in cautions] == [
        "error or crash with an input of rank 3, as in vector and 1 other.",
        "wrong with a NaN, as in nan.",
        "wrong with ceil_mode=1 and kernel_shape=[5,5], as in both.",
        "wrong with other sizes or values, as in odd.",
    ]
