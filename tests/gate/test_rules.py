import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.result import Outcome
from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.diagnose.rules import find_culprits
from opverdict_app.gate.rules.baseline import Branches, CheckedRun, CheckPosition
from opverdict_app.gate.rules.suspects import Reference, find_suspects
from opverdict_app.runs.rules.environments import control_build, differing, outside_build, pinned
from support.records import verdict

DISPUTED = {"disputed": "ties", "has_readings": True}


def checked(number, commit, branch="main", pull_request=None):
    return CheckedRun(number, commit, branch, pull_request, number, number)


def standing(own, others, parents):
    check = SimpleNamespace(**own._asdict(), id=own.check_id, line=own.line, merge_base=None, target=None)
    return CheckPosition(check, others, Ancestry(parents), Branches(["main"]))


@st.composite
def histories(draw):
    """Parents by commit, and checks of some of the commits in any order, re-runs included."""
    commits = [str(number) for number in range(draw(st.integers(2, 10)))]
    parents = {
        commit: draw(st.lists(st.sampled_from(commits[:at]), min_size=1, max_size=2, unique=True))
        for at, commit in enumerate(commits[1:], 1)
    }
    arrivals = draw(st.lists(st.sampled_from(commits), min_size=2, max_size=10))
    return parents, [checked(number, commit) for number, commit in enumerate(arrivals, 1)]


def ancestors(parents, commit):
    return {each for parent in parents.get(commit, ()) for each in (parent, *ancestors(parents, parent))}


@given(histories())
def test_no_tested_commit_lies_between_a_check_and_its_baseline(history):
    parents, checks = history
    for own in checks:
        found = next(iter(standing(own, checks, parents).baselines), None)
        if candidates := ancestors(parents, own.commit) & {each.commit for each in checks}:
            assert not any(found.checked.commit in ancestors(parents, each) for each in candidates)
        elif found:
            assert own.commit not in ancestors(parents, found.checked.commit)


@given(histories())
def test_a_check_is_late_if_a_descendant_was_tested(history):
    parents, checks = history
    for own in checks:
        later = {each.commit for each in standing(own, checks, parents).successors}
        assert later >= {each.commit for each in checks if own.commit in ancestors(parents, each.commit)}
        assert not later & ancestors(parents, own.commit)


def test_a_pull_request_is_not_compared_with_a_push_of_its_own_branch():
    others = [checked(1, "A"), checked(2, "P", "topic")]
    found = standing(checked(3, "Q", "topic", 7), others, {"Q": ["P"], "P": ["A"]}).baselines[0]
    assert found.checked.commit == "A"


def test_a_commit_tested_on_another_branch_is_no_rerun():
    place = standing(checked(3, "X"), [checked(1, "X", "topic"), checked(2, "A")], {})
    assert (place.baselines[0].checked.commit, place.successors) == ("A", [])


def test_a_cycle_in_history_ends():
    found = standing(checked(3, "C"), [checked(1, "A"), checked(2, "B")], {"C": "B", "B": "A", "A": "BC"})
    assert found.baselines[0].checked.commit in "AB"


@given(st.data(), st.integers(2, 40))
def test_bisecting_brackets_each_cases_first_bad_build(data, count):
    first_bad = data.draw(st.lists(st.integers(1, count - 1), min_size=1, max_size=4))
    untestable = data.draw(st.sets(st.integers(1, count - 1))) - {count - 1}
    asked = []

    def failing_on(build, cases):
        asked.append(build)
        return None if build in untestable else [case for case in cases if build >= first_bad[case]]

    culprits = find_culprits(range(count), range(len(first_bad)), failing_on)

    for case, truth in enumerate(first_bad):
        found = culprits[case]
        assert found.last_good < truth <= found.first_bad
        assert found.untestable == tuple(range(found.last_good + 1, found.first_bad))
        assert {*found.untestable} <= untestable - {found.last_good, found.first_bad}
    assert len(asked) == len(set(asked)) <= len(untestable) + len(first_bad) * math.ceil(math.log2(count))


@pytest.mark.parametrize(
    ("before", "after", "fields", "kind"),
    [
        ("pass", "unsupported", {}, "worse"),
        ("pass", "skipped", {}, "worse"),
        ("pass", "skipped", {"digest": "edited"}, "worse"),
        ("unsupported", "crash", {}, "worse"),
        ("unsupported", "error", {}, "worse"),
        ("error", "wrong", {}, "worse"),
        ("pass", "wrong", {"digest": "edited"}, "unmatched"),
        ("skipped", "wrong", {}, "unmatched"),
        ("unsupported", "skipped", {}, None),
        ("wrong", "crash", {}, None),
        ("wrong", "unsupported", {}, None),
        ("pass", "wrong", {"disputed": "random"}, None),
        ("pass", "inexact", {}, "less_accurate"),
        ("inexact", "fallback", {}, "worse"),
        ("inexact", "pass", {}, None),
        ("pass", "acceptable", DISPUTED, None),
        ("pass", "inexact", DISPUTED, None),
        ("acceptable", "wrong", DISPUTED, "worse"),
        ("acceptable", "crash", DISPUTED, "worse"),
    ],
)
def test_which_changes_are_suspect(before, after, fields, kind):
    base = verdict(outcome=before)
    found = find_suspects(
        [Reference(1, {}, {base.case.name: base})], {0: verdict(outcome=after, **fields)}, {}
    )
    assert [name for name, value in vars(found).items() if value] == ([kind] if kind else [])


@pytest.mark.parametrize("outcome", ["wrong", "crash", "acceptable"])
def test_a_dispute_that_the_old_rules_excused_is_no_standard(outcome):
    base, head = verdict(disputed="ties"), verdict(outcome=outcome, **DISPUTED)
    found = find_suspects([Reference(1, {}, {base.case.name: base})], {0: head}, {"verdict_rules": "2"})
    assert (found.worse, [each for each in found.unmatched if each.is_plain]) == ([], [])


@given(st.sampled_from(Outcome), st.booleans(), st.sampled_from([{}, DISPUTED]))
def test_the_same_result_again_is_never_suspect(outcome, strict, fields):
    same = verdict(outcome=outcome, **fields)
    found = find_suspects([Reference(1, {}, {same.case.name: same})], {0: same}, {}, strict)
    assert not any(vars(found).values())


def test_a_probe_installs_the_releases_that_the_run_had():
    build = {"packages": ["toy[gpu]>=1", "wild==2.*", "odd", "exact==1.0"]}
    had = {"toy": "1.5", "wild": "2.1", "odd": "built on Monday", "exact": "1.0+cpu", "numpy": "1"}
    assert pinned(build, had) == {"packages": ["toy[gpu]==1.5", "wild==2.1", "odd", "exact==1.0"]}
    control = control_build({"wheels": ["w"]}, had, {"numpy": "2.0"}, {"numpy"})
    assert control == {"wheels": ["w"], "packages": ["numpy==2.0"]}


@pytest.mark.parametrize(
    ("cudnn", "packages"), [("nvidia-cudnn-cu12", ["nvidia-cudnn-cu12==9.29"]), ("nvidia-cudnn-cu13", [])]
)
def test_the_baselines_build_is_tried_with_the_heads_cudnn_if_that_is_for_the_same_cuda(cudnn, packages):
    base, head = {"nvidia-cudnn-cu12": "9.28"}, {cudnn: "9.29"}
    changed = differing(base, head) & outside_build({"onnxruntime-gpu"})

    assert control_build({"wheels": ["w"]}, base, head, changed) == {"wheels": ["w"], "packages": packages}


def test_the_baselines_build_is_tried_with_the_heads_tensorrt():
    base, head = {"tensorrt-cu13-libs": "10.14"}, {"tensorrt-cu13-libs": "10.15"}
    changed = differing(base, head) & outside_build({"onnxruntime-gpu"})

    assert control_build({"wheels": ["w"]}, base, head, changed)["packages"] == ["tensorrt-cu13-libs==10.15"]
