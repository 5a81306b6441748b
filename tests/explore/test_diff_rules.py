import json

import pytest
from hypothesis import given

from opverdict.core.result import FAILURES, Outcome, Result
from opverdict_app.explore.rules.diff import (
    KINDS,
    classify,
    diff_environments,
    diff_verdicts,
    rules_differing,
)
from opverdict_app.runs.rules.run import Verdict
from support.records import case, measured, verdict, verdict_lists

# Rows are the base and columns the head: Regressed, Less accurate, Fixed, Changed, or the same.
ORDER = [
    "pass",
    "fallback",
    "wrong",
    "unsupported",
    "error",
    "crash",
    "timeout",
    "skipped",
    "inexact",
    "acceptable",
]
TABLE = [
    ".RRRRRRCLC",
    "F.RRRRRCFF",
    "FF.CCCCCFC",
    "FFC.CCCCFF",
    "FFCC.CCCFF",
    "FFCCC.CCFF",
    "FFCCCC.CFF",
    "CCCCCCC.CC",
    "CRRRRRRC.C",
    "CRCRRRRCC.",
]
MEANING = {"R": "regressed", "L": "less_accurate", "F": "fixed", "C": "changed", ".": None}


def oracle(base, head):
    if base is None or head is None:
        return "removed" if base else "added"
    if base.case.digest != head.case.digest:
        return "edited"
    kind = MEANING[TABLE[ORDER.index(base.result.outcome)][ORDER.index(head.result.outcome)]]
    if {base.result.outcome, head.result.outcome} == {"wrong", "acceptable"}:
        wrong = base if base.result.outcome == "wrong" else head
        kind = "changed" if not wrong.case.disputed else "fixed" if wrong is base else "regressed"
    worse = base if kind == "fixed" else head
    is_excused = worse.case.disputed and not (worse.case.has_readings and worse.result.outcome in FAILURES)
    return "changed" if kind and is_excused else kind


def names(diff):
    return {kind: [change.case.name for change in diff.changes[kind]] for kind in KINDS}


@pytest.mark.parametrize("before", Outcome)
def test_every_pair_of_outcomes_follows_the_table(before):
    base, heads = verdict(outcome=before), [verdict(outcome=after) for after in Outcome]
    assert [classify(base, head) for head in heads] == [oracle(base, head) for head in heads]


def test_a_case_whose_model_changed_is_edited_and_never_regressed():
    assert classify(verdict(digest="old"), verdict(outcome="wrong", digest="new")) == "edited"


def test_a_disputed_case_without_readings_never_regresses():
    assert classify(verdict(disputed="random"), verdict(outcome="wrong", disputed="random")) == "changed"


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("acceptable", "wrong", "regressed"),
        ("pass", "crash", "regressed"),
        ("wrong", "acceptable", "fixed"),
        ("pass", "acceptable", "changed"),
        ("pass", "inexact", "changed"),
        ("pass", "unsupported", "changed"),
    ],
)
def test_a_disputed_case_with_readings_regresses_only_into_a_failure(before, after, kind):
    base, head = (verdict(outcome=each, disputed="ties", has_readings=True) for each in (before, after))
    assert classify(base, head) == kind


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [(1, 4000, "less_accurate"), (0, 9, "less_accurate"), (0, 8, None), (50, 499, None), (4000, 1, None)],
)
def test_a_pass_is_less_accurate_when_its_error_grew_tenfold_beyond_a_few_steps(before, after, kind):
    base, head = (Verdict(case(), measured("pass", 0.5, steps)) for steps in (before, after))
    assert classify(base, head) == kind


OLD, NEW, HALF = {}, {"verdict_rules": "2"}, {"verdict_rules": "2", "precision": "float16"}
OVERWROTE, HARMS = (
    "the runtime overwrote its input 'x'",
    "it harms later sessions: b works\noutput 'y': got 2",
)
OLD_WRONG, OLD_PASS = Result(Outcome.WRONG, max_error=2e-3), Result(Outcome.PASS)


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ((OLD, OLD_WRONG), (NEW, measured("inexact", 2)), "changed"),
        ((OLD, OLD_WRONG), (NEW, measured("fallback", 2)), "changed"),
        ((OLD, OLD_WRONG), (NEW, measured("fallback", 0.1)), "fixed"),
        ((OLD, OLD_WRONG), (NEW, measured("pass", 0.1)), "fixed"),
        ((OLD, Result(Outcome.CRASH)), (NEW, measured("inexact", 2)), "fixed"),
        ((OLD, OLD_PASS), (NEW, Result(Outcome.WRONG, OVERWROTE)), "changed"),
        ((OLD, OLD_PASS), (NEW, Result(Outcome.WRONG, f"{OVERWROTE}\noutput 'y': got nan")), "regressed"),
        ((OLD, OLD_PASS), (NEW, Result(Outcome.ERROR, HARMS)), "changed"),
        ((OLD, OLD_PASS), (NEW, Result(Outcome.WRONG, f"{HARMS}\nits own outcome is wrong: ")), "regressed"),
        ((NEW, OLD_PASS), (NEW, Result(Outcome.WRONG, OVERWROTE)), "regressed"),
        ((OLD, OLD_PASS), (NEW, measured("wrong", 50)), "regressed"),
        ((OLD, OLD_PASS), (NEW, Result(Outcome.WRONG, "output 'y': got shape [2]")), "regressed"),
        ((OLD, OLD_PASS), (NEW, Result(Outcome.CRASH)), "regressed"),
        (({"verdict_rules": "1"}, OLD_PASS), (OLD, OLD_WRONG), "regressed"),
        ((NEW, measured("wrong", 3)), (NEW, measured("inexact", 2)), "fixed"),
        ((NEW, measured("wrong", 3)), (HALF, measured("inexact", 3)), "changed"),
        ((NEW, measured("wrong", 900)), (HALF, measured("inexact", 3)), "fixed"),
        ((NEW, Result(Outcome.WRONG)), (HALF, measured("inexact", 3)), "fixed"),
    ],
)
def test_other_rules_cause_no_false_regression_or_recovery_and_hide_no_true_one(one, other, kind):
    rules = rules_differing(one[0], other[0])
    base, head = Verdict(case(), one[1]), Verdict(case(), other[1])
    assert classify(base, head, rules) == kind
    assert classify(head, base, rules) == {"fixed": "regressed", "regressed": "fixed"}.get(kind, kind)


@pytest.mark.parametrize("after", ["acceptable", "pass", "crash"])
def test_an_old_failure_that_was_excused_neither_regresses_nor_recovers(after):
    base = verdict(outcome="wrong", disputed="ties")
    head = verdict(outcome=after, disputed="ties", has_readings=True)
    assert classify(base, head, ["verdict_rules"]) == classify(head, base, ["verdict_rules"]) == "changed"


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
    forwards, backwards = names(diff_verdicts(base, head)), names(diff_verdicts(head, base))
    for each in (forwards, backwards):  # to gain accuracy is only a change
        each["changed"] = sorted(each["changed"] + each.pop("less_accurate"))
    assert forwards == {kind: backwards[mirror.get(kind, kind)] for kind in backwards}


@given(verdict_lists)
def test_a_run_does_not_differ_from_itself_in_another_order(run):
    diff = diff_verdicts(run, reversed(run))
    assert (diff.unchanged, any(diff.changes.values())) == (len(run), False)


def test_json_has_both_outcomes_of_each_case():
    diff = diff_verdicts([verdict("a"), verdict("gone")], [verdict("a", "crash", "SIGFPE"), verdict("new")])
    written = json.loads(json.dumps(diff.to_json()))
    assert {kind: [(c["case"], c["base"], c["head"]) for c in written[kind]] for kind in KINDS} == {
        "regressed": [("a", "pass", "crash")],
        "less_accurate": [],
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
