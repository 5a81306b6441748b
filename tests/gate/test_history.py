"""Baselines and announcements, however history arrives."""

from gate.scripted import base_of, names, news

BAD = {"a": "wrong"}
REGRESSED, RECOVERED = {"regressions": ["a"]}, {"recovered": ["a"]}


def test_a_regression_and_its_recovery_are_each_announced_once(project):
    first = project.check("A", "", {"c": "crash"})
    assert (first["conclusion"], base_of(first)) == ("success", (None, None))

    bad = project.check("B", "A", {"c": "crash", **BAD})
    still_bad = project.check("C", "B", {"c": "crash", **BAD})
    mended, later = project.check("D", "C", {"c": "crash"}), project.check("E", "D")

    checks = (bad, still_bad, mended, later)
    assert [each["conclusion"] for each in checks] == ["failure", "success", "success", "success"]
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
    assert (project.read(child)["conclusion"], base_of(project.read(child))) == ("success", ("B", "ancestor"))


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


def test_new_failures_are_listed_and_fail_only_a_strict_project(project):
    failing = {"a": "wrong", "b": "crash", "d": "wrong"}
    lenient = project.name
    for project.name in (lenient, "strict"):
        project.use_cases(a=1, b=2, c=3)
        project.check("A", "", {"b": "unsupported"})
        project.use_cases(a=10, b=2, d=4)

        check = project.check("B", "A", failing)

        assert (names(check["new_failures"]), check["regressions"]) == (["a", "b", "d"], [])
        assert check["baselines"][0]["vanished"] == ["c"]
        assert check["conclusion"] == ("success" if project.name == lenient else "failure")
        assert project.check("C", "B", failing)["conclusion"] == "success"


def test_a_run_is_compared_only_with_one_of_the_same_options(project):
    plain = {"optimization": "none"}
    project.check("A")
    assert base_of(project.submit("B", ["wrong", "pass", "pass"], plain)) == (None, None)

    check = project.submit("C", ["wrong", "wrong", "pass"], plain)

    assert (base_of(check), news(check)) == (("B", "previous check"), {"regressions": ["b"]})
    usual = project.check("D")
    assert (base_of(usual), news(usual)) == (("A", "previous check"), {})
