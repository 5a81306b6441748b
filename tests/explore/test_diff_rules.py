import json

import pytest
from hypothesis import given

from opverdict.core.result import Outcome
from opverdict_app.explore.rules.diff import KINDS, classify, diff_environments, diff_verdicts
from support.records import verdict, verdict_lists

# Rows are the base and columns the head: Regressed, Fixed, Changed, or the same.
ORDER = ["pass", "fallback", "wrong", "unsupported", "error", "crash", "timeout", "skipped"]
TABLE = [
    ".RRRRRRC",
    "F.RRRRRC",
    "FF.CCCCC",
    "FFC.CCCC",
    "FFCC.CCC",
    "FFCCC.CC",
    "FFCCCC.C",
    "CCCCCCC.",
]
MEANING = {"R": "regressed", "F": "fixed", "C": "changed", ".": None}


def oracle(base, head):
    if base is None or head is None:
        return "removed" if base else "added"
    if base.case.digest != head.case.digest:
        return "edited"
    kind = MEANING[TABLE[ORDER.index(base.result.outcome)][ORDER.index(head.result.outcome)]]
    return "changed" if kind and (base.case.disputed or head.case.disputed) else kind


def names(diff):
    return {kind: [change.case.name for change in diff.changes[kind]] for kind in KINDS}


@pytest.mark.parametrize("before", Outcome)
def test_every_pair_of_outcomes_follows_the_table(before):
    base, heads = verdict(outcome=before), [verdict(outcome=after) for after in Outcome]
    assert [classify(base, head) for head in heads] == [oracle(base, head) for head in heads]


def test_a_case_whose_model_changed_is_edited_and_never_regressed():
    assert classify(verdict(digest="old"), verdict(outcome="wrong", digest="new")) == "edited"


def test_a_disputed_case_never_regresses():
    assert classify(verdict(disputed="random"), verdict(outcome="wrong", disputed="random")) == "changed"


@given(verdict_lists, verdict_lists)
def test_each_case_is_listed_once_where_the_oracle_puts_it(base, head):
    before, after = ({found.case.name: found for found in run} for run in (base, head))
    kinds = {name: oracle(before.get(name), after.get(name)) for name in sorted({*before, *after})}
    diff = diff_verdicts(base, head)
    assert names(diff) == {kind: [name for name in kinds if kinds[name] == kind] for kind in KINDS}
    assert diff.unchanged == list(kinds.values()).count(None)


@given(verdict_lists, verdict_lists)
def test_swapping_the_runs_mirrors_the_diff(base, head):
    mirror = {"regressed": "fixed", "fixed": "regressed", "added": "removed", "removed": "added"}
    backwards = names(diff_verdicts(head, base))
    assert names(diff_verdicts(base, head)) == {kind: backwards[mirror.get(kind, kind)] for kind in KINDS}


@given(verdict_lists)
def test_a_run_does_not_differ_from_itself_in_another_order(run):
    diff = diff_verdicts(run, reversed(run))
    assert (diff.unchanged, any(diff.changes.values())) == (len(run), False)


def test_json_has_both_outcomes_of_each_case():
    diff = diff_verdicts([verdict("a"), verdict("gone")], [verdict("a", "crash", "SIGFPE"), verdict("new")])
    written = json.loads(json.dumps(diff.to_json()))
    assert {kind: [(c["case"], c["base"], c["head"]) for c in written[kind]] for kind in KINDS} == {
        "regressed": [("a", "pass", "crash")],
        "fixed": [],
        "changed": [],
        "added": [("new", None, "pass")],
        "removed": [("gone", "pass", None)],
        "edited": [],
    }
    assert written["regressed"][0]["message"] == "SIGFPE"


def test_only_what_differs_between_environments_is_listed():
    base = {"onnxruntime": "1.23.2", "numpy": "2.4.6", "gpu": "H100"}
    head = {"onnxruntime": "1.24.4", "numpy": "2.4.6", "driver": "580"}
    assert diff_environments(base, head) == [
        ("driver", None, "580"),
        ("gpu", "H100", None),
        ("onnxruntime", "1.23.2", "1.24.4"),
    ]
