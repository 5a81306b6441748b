"""Baselines and announcements, however history arrives."""

import pytest

from gate.scripted import base_of, gist_of, names, news

BAD = {"a": "wrong"}
REGRESSED, RECOVERED = {"regressions": ["a"]}, {"recovered": ["a"]}


def test_a_regression_and_its_recovery_are_each_announced_once(project):
    first = project.check("A", "", {"c": "crash"})
    assert (first["conclusion"], base_of(first)) == ("success", (None, None))

    bad = project.check("B", "A", {"c": "crash", **BAD})
    still_bad = project.check("C", "B", {"c": "crash", **BAD})
    mended, later = project.check("D", "C", {"c": "crash"}), project.check("E", "D")

    checks = (bad, still_bad, mended, later)
    assert [each["conclusion"] for each in checks] == ["failure", "failure", "success", "success"]
    assert list(map(news, checks)) == [REGRESSED, {}, RECOVERED, {}]
    [found] = bad["regressions"]
    assert [found[key] for key in ("attempts", "blame", "last_good", "first_bad")] == [10, "commit", "A", "B"]
    assert news(project.check("F", "E", BAD)) == REGRESSED


def test_a_check_waits_for_its_parent_to_finish(project):
    project.check("A")
    project.held = {"B"}
    parent, child = project.push("B", "A", BAD), project.push("C", "B", BAD)
    assert project.read(child)["conclusion"] is None

    project.held = set()

    assert news(project.read(parent)) == REGRESSED
    assert (project.read(child)["conclusion"], base_of(project.read(child))) == ("failure", ("B", "ancestor"))


def test_a_parent_that_never_finishes_is_passed_over(project):
    project.check("A")
    project.held = {"B"}
    parent, child = project.push("B", "A"), project.push("C", "B")
    project.read(child)
    project.run_out_of_patience(child)
    assert base_of(project.read(child)) == ("A", "ancestor")
    project.api.post(f"/checks/{parent}/cancel").raise_for_status()


def test_a_parent_that_arrives_late_takes_the_blame_in_silence(project):
    project.check("A")
    child = project.check("C", "B", BAD, history={"B": ["A"]})
    assert (news(child), child["regressions"][0]["untested"]) == (REGRESSED, ["B"])

    parent = project.check("B", "A", BAD)

    assert (parent["conclusion"], base_of(parent), news(parent)) == ("failure", ("A", "ancestor"), {})
    assert project.check("D", "C")["recovered"][0]["first_bad"] == "B"


def test_a_late_check_announces_nothing_that_is_out_of_date(project):
    project.check("A")
    project.check("D", "C", {"b": "wrong"}, history={"C": ["B"], "B": ["A"]})
    assert news(project.check("B", "A", BAD)) == {}  # D has mended a, and broken b
    assert news(project.check("E", "D")) == {"recovered": ["b"]}


def test_a_rerun_keeps_its_baseline_and_tells_no_news(project):
    good, bad = project.check("A"), project.check("B", "", BAD)
    assert base_of(bad) == ("A", "previous check")

    again = project.rerun(bad)

    assert (again["conclusion"], base_of(again), news(again)) == ("failure", base_of(bad), {})
    assert news(project.rerun(good)) == {}
    assert news(project.check("C")) == RECOVERED
    assert news(project.rerun(bad)) == {}


def test_a_force_push_is_compared_with_what_it_kept(project):
    project.check("A")
    project.check("B", "A", {"a": "wrong", "b": "wrong"})
    amended = project.check("B2", "A", {"b": "wrong"})
    assert (base_of(amended), amended["conclusion"]) == (("A", "ancestor"), "failure")
    assert news(amended) == RECOVERED


@pytest.mark.parametrize("request_", [{}, {"branch": "topic", "pull_request": 7, "merge_base": "A"}])
def test_a_force_push_back_reopens_what_a_retried_job_does_not(project, request_):
    project.check("A")
    bad = project.check("P", "A", BAD, is_tip=True, **request_)
    fix = project.check("Q", "P", is_tip=True, **request_)
    assert [news(project.rerun(bad)), news(project.check("P", "A", **request_))] == [{}, {}]
    assert project.listed(pull_requests=True) == []

    assert news(project.check("P", "A", is_tip=True, **request_)) == REGRESSED
    assert [news(project.rerun(fix)), news(project.rerun(bad))] == [{}, {}]
    assert names(project.listed(pull_requests=True)) == ["a"]
    assert news(project.check("Q", "P", is_tip=True, **request_)) == RECOVERED


@pytest.mark.parametrize("slow", ["P", "Q"])
@pytest.mark.parametrize("how", ["forced back", "amended"])
def test_a_discarded_commit_fixes_nothing_whichever_concludes_first(project, how, slow):
    request = {"branch": "topic", "pull_request": 7, "merge_base": "A"}
    project.check("A")
    project.held.add(slow)
    if how == "amended":
        tip = project.push("P", "A", BAD, committed_at=2, **request)
        project.check("Q", "A", committed_at=1, **request)
    else:
        project.push("P", "A", BAD, **request)
        project.push("Q", "P", **request)
        tip = project.check("P", "A", is_tip=True, **request)["id"]
    project.held.clear()
    assert news(project.read(tip)) == REGRESSED
    assert names(project.listed(pull_request=7)) == ["a"]


def test_a_pull_request_is_compared_with_its_merge_base(project):
    request = {"branch": "topic", "pull_request": 7, "merge_base": "A"}
    project.check("A")
    project.check("B", "A", {"b": "wrong"})
    first, second = project.check("P", "A", BAD, **request), project.check("Q", "P", BAD, **request)

    assert [base_of(first), base_of(second)] == [("A", "merge base")] * 2
    assert (news(first), news(second), second["conclusion"]) == (REGRESSED, {}, "failure")
    merge = project.check("M", "B Q", {"b": "wrong", **BAD})
    assert (base_of(merge), news(merge)) == (("B", "ancestor"), REGRESSED)


def test_a_branch_that_merges_the_main_one_is_not_told_of_its_regressions(project):
    project.check("A")
    project.check("F", "A", branch="topic")
    project.check("B", "A", BAD)
    assert news(project.check("M", "F B", BAD, branch="topic")) == {}


def test_a_further_step_down_is_news(project):
    project.check("A")
    assert news(project.check("B", "A", {"a": "fallback"})) == REGRESSED
    assert news(project.check("C", "B", BAD)) == REGRESSED
    assert news(project.check("D", "C")) == RECOVERED


def test_a_broken_run_is_announced_once_and_is_no_baseline(project):
    project.check("A")
    broken = [project.check(*commits, "could not install") for commits in (("B", "A"), ("C", "B"))]
    assert [(each["conclusion"], each["regressions"]) for each in broken] == [("broken", [])] * 2
    assert [each["broken"][0]["is_new"] for each in broken] == [True, False]
    assert base_of(project.check("D", "C")) == ("A", "ancestor")


def test_without_a_baseline_the_failures_are_counted(project):
    assert (
        gist_of(project, project.check("A", "", {"a": "wrong", "b": "error"}))
        == "no baseline: 2 failures recorded"
    )


def test_only_the_main_and_release_branches_inherit_no_excuse(project):
    project.check("A")
    project.check("B", "A", BAD)

    request = project.check("P", "B", BAD, pull_request=7, merge_base="B", target="main")
    side = [project.check(commit, parent, BAD, branch="side") for commit, parent in ("BA", "SB", "TS")]
    release = project.check("R", "B", BAD, branch="release/1")

    for check in (request, *side):
        assert (check["conclusion"], names(check["inherited"]), news(check)) == ("success", ["a"], {})
    assert gist_of(project, request) == "no new regressions, 1 inherited regression"
    assert (release["conclusion"], news(release)) == ("failure", REGRESSED)
    assert project.check("Q", "P", {"a": "crash"}, pull_request=7, merge_base="B")["conclusion"] == "failure"
    project.check("C", "B")
    assert project.check("R2", "R", BAD, branch="release/1")["conclusion"] == "failure"


def test_a_pull_request_inherits_from_whatever_branch_it_targets(project):
    project.check("A")
    project.check("S", "A", BAD, branch="feature")

    into_feature = project.check("P", "S", BAD, pull_request=7, merge_base="S", target="feature")
    into_main = project.check("Q", "S", BAD, pull_request=8, merge_base="A", target="main")

    assert [into_feature["conclusion"], into_main["conclusion"]] == ["success", "failure"]


def test_a_side_branch_that_merges_a_red_one_is_red(project):
    project.check("A")
    project.check("S", "A", BAD, branch="one")
    project.check("T", "A", branch="two")
    assert project.check("M", "T S", BAD, branch="two")["conclusion"] == "failure"


@pytest.mark.parametrize("place", [{"pull_request": 7, "merge_base": "B"}, {"branch": "side"}])
def test_what_the_targets_next_tested_commit_shows_too_is_inherited(project, place):
    project.check("A")
    project.check("C", "B", BAD, history={"B": ["A"]})

    check = project.check("P", "B", {"b": "wrong", **BAD}, **place)

    assert (names(check["inherited"]), names(check["regressions"])) == (["a"], ["b"])
    assert names(project.check("Q", "P", BAD, **place)["inherited"]) == ["a"]


def test_the_target_is_no_excuse_once_it_contains_the_change_or_the_true_base_passes(project):
    project.check("A")
    project.check("C", "A", BAD)
    assert project.check("P", "A", BAD, pull_request=7, merge_base="A")["conclusion"] == "failure"

    project.check("E", "D Q", {"b": "wrong"}, history={"D": ["C"], "Q": ["D"]})
    assert project.check("Q", "D", {"b": "wrong"}, pull_request=8, merge_base="D")["conclusion"] == "failure"


def test_with_unknown_ancestry_only_cases_that_main_has_long_passed_count(project):
    both = {"a": "wrong", "b": "wrong"}
    project.check("A", "", {"b": "wrong"})
    project.check("B", "A")

    first, second = (project.check(commit, parent, both, branch="side") for commit, parent in ("SX", "TS"))

    assert (base_of(first), names(first["regressions"])) == (("B", "main branch"), ["a"])
    assert (names(second["regressions"]), news(second)) == (["a"], {})


def test_a_fix_that_arrives_late_is_held_to(project):
    project.check("A", "", BAD)
    project.check("C", "B", BAD, history={"B": ["A"]})
    project.check("B", "A")
    assert news(project.check("D", "C", BAD)) == REGRESSED


def test_a_gap_in_ancestry_hides_nothing(project):
    project.check("A")
    project.check("B", "A", BAD)
    after = [project.check("Y", "X", BAD), project.check("Z", "Y", BAD)]
    after.append(project.check("R", "Z", BAD, branch="release/1"))
    assert [each["conclusion"] for each in after] == ["failure"] * 3


def test_a_check_that_waits_for_another_backend_is_no_baseline(project):
    project.check("A")
    waiting = project.push("B", "A", BAD, backends=["toy", "absent"])
    assert project.read(waiting)["conclusion"] is None

    check = project.check("C", "B", BAD)

    assert (check["conclusion"], base_of(check)) == ("failure", ("A", "ancestor"))
    project.api.post(f"/checks/{waiting}/cancel").raise_for_status()


def test_added_and_edited_cases_are_judged_by_the_baselines_build(project):
    project.check("A", "", {"d": "wrong", "f": "unsupported"})
    project.use_cases(a=10, b=2, d=4, e=5, f=6)

    check = project.check("B", "A", dict.fromkeys("adef", "wrong"))

    assert {each["case"]: each["base"] for each in check["regressions"]} == {
        "a": "pass",
        "e": "pass",
        "f": "unsupported",
    }
    assert (check["new_failures"], check["baselines"][0]["vanished"]) == ([], ["c"])


def test_without_that_build_they_are_new_failures_and_fail_only_a_strict_project(project):
    failing, project.gone = {"a": "wrong", "d": "crash"}, {"A"}
    for name, conclusion in ((project.name, "success"), ("strict", "failure")):
        project.name = name
        project.use_cases(a=1, b=2, c=3)
        project.check("A")
        project.use_cases(a=10, b=2, d=4)

        check = project.check("B", "A", failing)

        assert (names(check["new_failures"]), check["regressions"]) == (["a", "d"], [])
        assert [check["conclusion"], project.check("C", "B", failing)["conclusion"]] == [conclusion] * 2


def test_new_rules_of_judging_fail_nobody_unless_the_commit_breaks_a_case_too(project):
    def under_old_rules(_):
        return "wrong" if "verdict_rules" in project.host else "pass"

    project.check("A", "", {"b": under_old_rules})
    project.host["verdict_rules"] = "2"

    check = project.check("B", "A", {"b": under_old_rules, **BAD})

    assert (news(check), check["new_failures"]) == (REGRESSED, [])
    submitted = project.submit("C", ["pass", "wrong", "wrong"], {}, {"verdict_rules": "3"})
    assert (submitted["conclusion"], names(submitted["new_failures"])) == ("success", ["c"])


def test_findings_and_the_baseline_survive_a_change_of_options(project):
    plain = {"optimization": 0}
    project.submit("A", ["pass"] * 3, {})
    project.submit("B", ["wrong", "pass", "pass"], {})

    check = project.submit("C", ["wrong", "wrong", "pass"], plain)

    assert (base_of(check), news(check)) == (("B", "previous check"), {"regressions": ["b"]})
    assert {each["case"]: each["blame"] for each in check["regressions"]} == {"a": "commit", "b": "unknown"}
    assert check["baselines"][0]["environment"] == [
        {"name": "option optimization", "base": None, "head": "0"}
    ]
    assert news(project.submit("D", ["pass"] * 3, plain)) == {"recovered": ["b"]}
    assert names(project.listed(state="suspended")) == [
        "a"
    ]  # it has not passed with the options that broke it


def test_two_jobs_with_their_own_options_do_not_close_each_others_findings(project):
    plain = {"optimization": 0}
    told = []
    for commit, outcome in zip("ABCD", ["pass", "wrong", "wrong", "pass"], strict=True):
        told += [
            project.submit(commit, [outcome, "pass", "pass"], {}),
            project.submit(commit, ["pass"] * 3, plain),
        ]

    assert [each for each in map(news, told) if each] == [REGRESSED, RECOVERED]
    assert [each["conclusion"] for each in told[4:6]] == ["failure", "success"]


def test_a_submitted_check_is_not_run_again(project):
    answer = project.api.post(f"/checks/{project.submit('A', ['pass'] * 3, {})['id']}/rerun")
    assert (answer.status_code, "run --submit" in answer.text) == (409, True)


def test_a_merge_queues_commit_inherits_from_its_target_and_not_from_the_entry_ahead(project):
    project.check("A")
    project.check("B", "A", {"b": "wrong"})
    both, place = {"b": "wrong", **BAD}, {"target": "main", "branch": "queue"}
    project.check("Q7", "B", both, pull_request=7, merge_base="B", **place)

    check = project.check("Q8", "Q7", both, pull_request=8, merge_base="Q7", **place)

    assert (names(check["regressions"]), names(check["inherited"])) == (["a"], ["b"])
