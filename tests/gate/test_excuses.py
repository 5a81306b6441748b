"""Nothing turns green for a reason that does not hold, or red for another commit's fault."""

import pytest

from gate.scripted import base_of, names, news, racing
from gate.test_accepting import listing
from opverdict.core.result import Outcome, Result

BAD = {"a": "wrong"}
PLAIN = {"optimization": "none"}


def once(outcome):
    """Only in a check's own run."""
    return lambda how: "pass" if how else outcome


def conclusions(*checks):
    return [each["conclusion"] for each in checks]


@pytest.mark.parametrize("drop", ["unsupported", "skipped", "fallback"])
def test_a_drop_after_one_flaky_result_is_a_regression(project, drop):
    project.check("A")
    assert names(project.check("B", "A", {"a": once("timeout")})["flaky"]) == ["a"]
    later = project.check("C", "B", {"a": drop}), project.check("D", "C", {"a": drop})
    assert conclusions(*later) == ["failure"] * 2


def test_a_run_with_new_options_does_not_close_another_jobs_regression(project):
    project.submit("A", ["pass"] * 3, {})
    assert project.submit("B", ["wrong", "pass", "pass"], {})["conclusion"] == "failure"
    second_job = project.submit("B", ["pass"] * 3, PLAIN)
    later = project.submit("C", ["wrong", "pass", "pass"], {})
    assert (news(second_job), later["conclusion"]) == ({}, "failure")


def test_options_that_change_and_change_back_hide_nothing(project):
    project.submit("A", ["pass"] * 3, {})
    project.submit("B", ["wrong", "pass", "pass"], {})
    project.submit("C", ["pass"] * 3, PLAIN)
    assert project.submit("D", ["wrong", "pass", "pass"], {})["conclusion"] == "failure"


def test_a_pass_on_another_host_does_not_close_a_regression(project):
    on_one = {"a": lambda _: "wrong" if project.host["cpu"] == "one" else "pass"}
    project.check("A")
    assert project.check("B", "A", on_one)["conclusion"] == "failure"
    project.host["cpu"] = "two"
    project.check("C", "B", on_one)
    project.host["cpu"] = "one"
    check = project.check("D", "C", on_one)
    assert (check["conclusion"], names(check["environmental"])) == ("failure", [])


def by_driver(project, outcome):
    return {"a": lambda _: outcome if project.host["driver"] == "2" else "pass"}


def test_an_environmental_finding_is_no_excuse_for_a_later_crash(project):
    project.check("A", "", by_driver(project, "fallback"))
    project.host["driver"] = "2"
    assert names(project.check("B", "A", by_driver(project, "fallback"))["environmental"]) == ["a"]
    assert project.check("C", "B", {"a": "crash"})["conclusion"] == "failure"


def test_an_environmental_finding_is_no_excuse_once_the_environment_is_mended(project):
    project.check("A", "", by_driver(project, "wrong"))
    project.host["driver"] = "2"
    assert names(project.check("B", "A", by_driver(project, "wrong"))["environmental"]) == ["a"]
    project.host["driver"] = "1"
    assert project.check("C", "B", BAD)["conclusion"] == "failure"


def test_a_baseline_that_now_falls_back_is_no_excuse_for_a_crash(project):
    project.check("A", "", by_driver(project, "fallback"))
    project.host["driver"] = "2"
    assert project.check("B", "A", {"a": "crash"})["conclusion"] == "failure"


def after_a_stuck_parent(project, outcomes):
    project.held = {"B"}
    parent, child = project.push("B", "A"), project.push("C", "B", outcomes)
    project.read(child)
    project.run_out_of_patience(child)
    project.read(child)
    project.run_out_of_patience(child)  # for bisecting, which needs the parent's build
    check = project.read(child)
    project.api.post(f"/checks/{parent}/cancel").raise_for_status()
    return check


def test_waiting_for_a_stuck_parent_leaves_time_to_clear_a_flake(project):
    project.check("A")
    check = after_a_stuck_parent(project, {"a": once("timeout")})
    assert (check["conclusion"], [each["attempts"] for each in check["regressions"]]) == ("success", [])


def test_waiting_for_a_stuck_parent_leaves_time_to_confirm_a_race(project):
    project.check("A")
    race = {"a": racing(0.35)}
    check = after_a_stuck_parent(project, race)
    assert conclusions(check, project.check("D", "C", race)) == ["failure"] * 2


def test_waiting_for_a_stuck_parent_leaves_time_to_judge_an_edited_case(project):
    project.check("A")
    project.use_cases(a=10, b=2, c=3)
    check = after_a_stuck_parent(project, BAD)
    assert conclusions(check, project.check("D", "C", BAD)) == ["failure"] * 2


def test_main_is_held_to_its_own_last_check_after_a_shallow_side_branch(project):
    project.check("A", "", BAD)
    project.check("B", "A")
    assert project.check("S", "X", BAD, branch="side")["conclusion"] == "success"
    check = project.check("T", "S", BAD)
    assert check["conclusion"] == "failure", base_of(check)


def test_a_pull_request_without_a_merge_base_inherits_only_from_its_target(project):
    project.check("A")
    assert project.check("S", "A", BAD, branch="one")["conclusion"] == "failure"
    check = project.check("P", "S", BAD, branch="two", pull_request=7, target="main")
    assert (check["conclusion"], names(check["inherited"])) == ("failure", [])


def test_an_inherited_rare_race_is_no_excuse_for_a_frequent_one(project):
    project.check("A")
    assert project.check("B", "A", {"a": racing(0.05)})["conclusion"] == "failure"
    check = project.check("P", "B", {"a": racing(0.95)}, pull_request=7, merge_base="B", target="main")
    assert check["conclusion"] == "failure", [each["rate"] for each in check["inherited"]]


def test_a_pull_request_is_not_blamed_for_an_entry_that_its_untested_base_dropped(project):
    project.check("A")
    project.check("B", "A", BAD, expectations=listing())
    assert project.check("D", "C", BAD, history={"C": ["B"]})["conclusion"] == "failure"
    check = project.check("P", "C", BAD, pull_request=7, merge_base="C", target="main")
    assert (check["conclusion"], news(check)) == ("success", {})


def test_a_merged_pull_requests_tip_can_be_a_merge_base(project):
    project.check("A")
    project.check("P", "A", BAD, branch="one", pull_request=7, merge_base="A", target="main")
    assert project.check("C", "P", BAD)["conclusion"] == "failure"  # P was fast-forwarded into main
    check = project.check("Q", "P", BAD, branch="two", pull_request=8, merge_base="P", target="main")
    assert (check["conclusion"], news(check)) == ("success", {})


def test_a_stacked_pull_request_inherits_without_builds(project):
    bad = ["wrong", "pass", "pass"]
    project.submit("A", ["pass"] * 3, {})
    project.submit("P", bad, {}, parents=["A"], branch="one", pull_request=7, merge_base="A", target="main")
    check = project.submit(
        "Q", bad, {}, parents=["P"], branch="two", pull_request=8, merge_base="P", target="one"
    )
    assert check["conclusion"] == "success"


def test_a_job_whose_case_always_failed_is_not_blamed_for_another_jobs_regression(project):
    def both(commit, outcome):
        return [
            project.submit(commit, [outcome, "pass", "pass"], {}),
            project.submit(commit, ["unsupported", "pass", "pass"], PLAIN),
        ]

    project.submit("0", ["unsupported", "pass", "pass"], PLAIN)
    both("A", "pass")
    told = []
    for commit in "BCD":
        checks = both(commit, "wrong")
        told.append([(each["conclusion"], bool(news(each))) for each in checks])
        for record in project.listed():
            project.accept({"tracked_as": record["id"]})
    assert told == [[("failure", True), ("success", False)], *[[("success", False)] * 2] * 2]


def test_a_tag_is_not_blamed_for_another_tags_regression(project):
    project.check("A", "", {"a": "unsupported"})
    project.check("B", "A")
    assert project.check("V2", "B", BAD, branch=None)["conclusion"] == "failure"
    assert project.check("V1", "A", {"a": "unsupported"}, branch=None)["conclusion"] == "success"


def test_main_turning_red_again_is_announced(project):
    project.check("A")
    project.check("B", "A", BAD)
    assert project.check("C", "B", BAD, expectations=listing())["conclusion"] == "success"
    check = project.check("D", "C", BAD, expectations=listing(more="expires = 2020-01-01"))
    assert (check["conclusion"], news(check)) == ("failure", {"regressions": ["a"]})


def test_a_baselines_slow_pattern_does_not_break_the_commit_that_removes_it(project):
    case = "a" * 60
    project.use_cases(**{case: 1})
    first = project.check("A", "", expectations=listing(subject='pattern = "(a|aa)+[^a]"'))
    later = project.check("B", "A", {case: "wrong"}), project.check("C", "B", {case: "wrong"})
    assert conclusions(first, *later) == ["success", "failure", "failure"]


def test_a_squashed_pull_requests_finding_ends(project):
    project.check("A")
    project.check("P", "A", BAD, branch="one", pull_request=7, merge_base="A", target="main")
    project.check("S", "A", BAD)
    assert project.listed(pull_request=7) == []


def test_the_text_of_an_option_is_not_published(project):
    project.submit("A", ["pass"] * 3, {})
    check = project.submit("B", ["pass"] * 3, {"provider_options": {"api_key": "hunter2"}})
    assert "hunter2" not in str(check["baselines"][0]["environment"])


def test_a_fault_of_order_that_passed_its_own_check_is_not_the_environments(project):
    after_a = Result(Outcome.WRONG).with_evidence(ran_after=[[0, 1]])
    project.check("A")
    project.check("B", "A", {"b": lambda how: after_a if how == "replay" else "pass"})

    check = project.check("C", "B", {"b": lambda how: "pass" if how == "fresh" else after_a})

    assert ([each["first_bad"] for each in check["regressions"]], check["environmental"]) == (["B"], [])


def test_an_excuse_ends_when_the_machine_heals_without_a_trace(project):
    is_ill = [False]
    sensitive = {"a": lambda _: "wrong" if is_ill[0] else "pass"}
    project.check("A", "", sensitive)
    is_ill[0] = True
    during = project.check("B", "A", sensitive), project.check("C", "B", BAD)
    is_ill[0] = False

    check = project.check("D", "C", BAD)

    assert (conclusions(*during, check), check["regressions"][0]["first_bad"]) == (
        ["success"] * 2 + ["failure"],
        "C",
    )


def test_a_case_that_is_weakened_for_a_while_is_still_held_to(project):
    until_edited = {"a": lambda _: "pass" if is_weak else "wrong"}
    is_weak = False
    project.check("A")
    project.check("B", "A", until_edited)
    project.use_cases(a=10, b=2, c=3)
    is_weak = True
    weakened = project.check("C", "B", until_edited)
    project.use_cases(a=1, b=2, c=3)
    is_weak = False

    assert (news(weakened), conclusions(project.check("D", "C", until_edited))) == ({}, ["failure"])


def test_a_fix_is_announced_on_another_host_if_the_bad_build_fails_there_too(project):
    project.check("A")
    project.check("B", "A", BAD)
    project.host["cpu"] = "two"
    assert news(project.check("C", "B")) == {"recovered": ["a"]}


def test_renaming_a_red_case_is_no_way_out(project):
    both = {"a": "wrong", "z": "wrong"}
    project.check("A")
    project.check("B", "A", both)
    project.use_cases(z=1, b=2, c=3)
    assert conclusions(project.check("C", "B", both), project.check("D", "C", both)) == ["failure"] * 2


def test_a_new_branch_does_not_inherit_what_its_first_commit_merges(project):
    project.check("A")
    project.check("S", "A", BAD, branch="one")
    assert conclusions(project.check("M", "A S", BAD, branch="two")) == ["failure"]


def test_jobs_are_told_apart_by_their_backends_options_too(project):
    fast, plain = ({"calls": "many", "options": f"fast={each}"} for each in ("true", "false"))
    told = []
    for commit, outcome in zip("ABC", ["pass", "wrong", "wrong"], strict=True):
        told.append(project.submit(commit, [outcome, "pass", "pass"], {}, fast))
        told.append(project.submit(commit, ["pass"] * 3, {}, plain))
    assert [each for each in map(news, told) if each] == [{"regressions": ["a"]}]


def test_options_that_change_back_do_not_bring_back_an_old_baseline(project):
    project.submit("A", ["wrong", "pass", "pass"], {})
    project.submit("B", ["pass"] * 3, PLAIN)
    assert conclusions(project.submit("C", ["wrong", "pass", "pass"], {})) == ["failure"]
