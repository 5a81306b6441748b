"""Rounding fails nothing unless the project is strict, and a small error is no excuse for a gross one."""

import pytest

from gate.scripted import gist_of, names, news
from gate.test_accepting import conclusions, listing
from opverdict.core.result import Outcome, Result
from opverdict_app.base.config import ProjectOptions
from support.records import measured

INEXACT = {"a": measured("inexact", 2)}
SMALL, LARGE = {"a": measured("wrong", 5)}, {"a": measured("wrong", 500)}
NAN = {"a": Result(Outcome.WRONG, "got nan")}
NEW_RULES = {"verdict_rules": "2"}


@pytest.fixture
def make_strict(project, monkeypatch):
    def make_strict(strict=True):
        monkeypatch.setitem(project.service.config.projects, project.name, ProjectOptions(strict=strict))

    return make_strict


def changes(findings):
    return [(each["case"], each["base"], each["head"]) for each in findings]


def test_a_loss_of_accuracy_is_listed_once_and_fails_nothing(project):
    project.check("A", "", {"b": measured("pass", 0.01), "c": measured("pass", 0.1)})
    drifted = {**INEXACT, "b": measured("pass", 0.5), "c": measured("pass", 0.5)}

    check = project.check("B", "A", drifted)

    assert (check["conclusion"], news(check), project.probed) == ("success", {}, [])
    assert changes(check["less_accurate"]) == [("a", "pass", "inexact"), ("b", "pass", "pass")]
    assert [check["less_accurate"][1][each] for each in ("base_error", "head_error")] == [1e-5, 5e-4]
    assert gist_of(project, check) == "no regressions, 2 less accurate cases"
    assert project.check("C", "B", drifted)["less_accurate"] == []


def test_a_loss_of_accuracy_is_shown_and_raises_no_alert(project):
    project.check("A", "", {"a": measured("pass", 0.01)})
    check = project.check("B", "A", INEXACT)

    site = project.api.base_url.copy_with(path="/")
    page = project.api.get(site.join(f"/checks/{check['id']}")).text
    assert "1 less accurate</a>" in page
    assert "1e-05 → 0.002" in page
    summary = project.api.get(f"/checks/{check['id']}/summary.md").text
    assert "now inexact, largest error 1e-05 → 0.002" in summary
    assert "<entry" not in project.api.get(site.join("/alerts.atom"), params={"project": project.name}).text


def test_an_error_that_only_moved_to_a_smaller_value_is_explained(project):
    project.check("A", "", {"a": INEXACT["a"]._replace(outcome=Outcome.PASS, error_share=0.5)})
    summary = project.api.get(f"/checks/{project.check('B', 'A', INEXACT)['id']}/summary.md").text
    assert "0.002 → 0.002, but worse for a value of its size" in summary


@pytest.mark.parametrize("outcome", ["fallback", "unsupported", "skipped", "error", "wrong", "crash"])
def test_to_lose_an_inexact_answer_is_a_regression(project, outcome):
    project.check("A", "", INEXACT)
    assert changes(project.check("B", "A", {"a": outcome})["regressions"]) == [("a", "inexact", outcome)]
    assert news(project.check("C", "B", INEXACT)) == {"recovered": ["a"]}


def test_a_new_kernel_or_case_that_is_inexact_is_no_finding(project):
    project.check("A", "", {"a": "unsupported"})
    project.use_cases(a=1, b=2, c=3, d=4)
    check = project.check("B", "A", {**INEXACT, "d": measured("inexact", 2)})
    assert (check["conclusion"], check["new_failures"], check["less_accurate"]) == ("success", [], [])


def test_an_inexact_answer_ends_a_regression_from_a_pass(project):
    project.check("A")
    project.check("B", "A", NAN)
    check = project.check("C", "B", INEXACT)
    assert (check["conclusion"], news(check)) == ("success", {"recovered": ["a"]})


def test_a_strict_project_is_red_from_a_loss_of_accuracy_until_the_case_passes(project, make_strict):
    make_strict()
    old = {"b": measured("inexact", 2)}
    project.check("A", "", old)

    checks = project.check("B", "A", old | INEXACT), project.check("C", "B", old | INEXACT)
    fixed = project.check("D", "C", old)

    assert conclusions(*checks, fixed) == ["failure", "failure", "success"]
    assert changes(checks[0]["regressions"]) == [("a", "pass", "inexact")]
    assert (checks[0]["less_accurate"], news(fixed)) == ([], {"recovered": ["a"]})


def test_in_a_strict_project_a_fault_that_shrinks_to_rounding_stays_open_and_accepted(project, make_strict):
    make_strict()
    project.check("A")
    project.accept(project.check("B", "A", NAN)["regressions"][0])
    check = project.check("C", "B", INEXACT)
    assert (changes(check["accepted"]), news(check)) == ([("a", "pass", "inexact")], {})


def test_to_stop_being_strict_is_no_recovery(project, make_strict):
    make_strict()
    project.check("A")
    project.check("B", "A", INEXACT)
    make_strict(False)
    check = project.check("C", "B", INEXACT)
    assert (check["conclusion"], news(check)) == ("success", {})
    assert names(project.listed(state="regraded")) == ["a"]


@pytest.mark.parametrize("worse", [LARGE, NAN])
def test_an_old_small_error_that_turns_gross_is_a_regression(project, worse):
    project.check("A", "", SMALL)
    assert project.check("B", "A", {"a": measured("wrong", 20)})["conclusion"] == "success"

    checks = project.check("C", "B", worse), project.check("D", "C", worse), project.check("E", "D", SMALL)

    assert conclusions(*checks) == ["failure", "failure", "success"]
    assert list(map(news, checks)) == [{"regressions": ["a"]}, {}, {"recovered": ["a"]}]


def test_an_error_of_another_size_in_each_process_is_no_news(project):
    sizes = iter([5, 5000] * 100)
    garbage = {"a": lambda _: measured("wrong", next(sizes))}
    project.check("A", "", garbage)
    assert project.check("B", "A", garbage)["conclusion"] == "success"


def test_to_accept_a_small_error_accepts_no_gross_one(project):
    project.check("A")
    project.accept(project.check("B", "A", SMALL)["regressions"][0])
    assert conclusions(project.check("C", "B", SMALL), project.check("D", "C", NAN)) == ["success", "failure"]


def test_a_pull_request_inherits_a_small_error_and_no_gross_one(project):
    project.check("A")
    project.check("B", "A", SMALL)
    place = {"merge_base": "B", "target": "main"}
    same = project.check("P", "B", SMALL, branch="one", pull_request=1, **place)
    gross = project.check("Q", "B", NAN, branch="two", pull_request=2, **place)
    assert conclusions(same, gross) == ["success", "failure"]


@pytest.mark.parametrize("first", [{}, SMALL])
def test_an_entry_for_a_small_error_lists_no_gross_one(project, first):
    known = listing(more="max_error = 0.005")
    project.check("A", "", first)
    assert project.check("B", "A", SMALL, expectations=known)["conclusion"] == "success"
    check = project.check("C", "B", NAN, expectations=known)
    assert [each["expectation"] for each in check["regressions"]] == ["different"]
    assert project.check("D", "C", NAN, expectations=listing())["conclusion"] == "success"


@pytest.mark.parametrize("listed", ["wrong", "inexact"])
def test_in_a_strict_project_an_entry_accepts_an_inexact_answer(project, make_strict, listed):
    make_strict()
    project.check("A")
    assert names(project.check("B", "A", INEXACT, expectations=listing(listed))["accepted"]) == ["a"]
    assert project.check("C", "B", INEXACT)["conclusion"] == "failure"


def test_to_drop_the_entry_of_an_inexact_case_fails_nothing(project):
    project.check("A", "", INEXACT, expectations=listing())
    assert project.check("B", "A", INEXACT)["conclusion"] == "success"


@pytest.mark.parametrize("setting", [NEW_RULES, {"precision": "float16"}])
def test_the_same_answer_judged_more_mildly_is_no_recovery(project, setting):
    project.check("A", "", {"b": "wrong"})
    project.check("B", "A", {"a": "wrong", "b": "wrong"})
    project.host |= setting

    check = project.check("C", "B", {**INEXACT, "b": measured("inexact", 2)})

    assert (check["conclusion"], news(check), check["baselines"][0]["fixed"]) == ("success", {}, 0)
    assert (project.listed(), names(project.listed(state="regraded"))) == ([], ["a"])


def test_a_real_fix_or_break_is_still_seen_when_the_rules_change(project):
    project.submit("A", ["pass"] * 3, {})
    project.submit("B", ["wrong", "pass", "pass"], {})
    off = {"outcome": "wrong", "max_error": 1, "error_share": 1000}
    check = project.submit("C", ["pass", off, "crash"], {}, NEW_RULES)
    assert news(check) == {"regressions": ["b", "c"], "recovered": ["a"]}


def test_a_fault_that_the_old_rules_could_not_see_blames_no_commit(project):
    project.submit("A", ["pass"] * 3, {})
    overwriting = {"outcome": "wrong", "message": "it overwrote its input"}
    check = project.submit("B", [overwriting, "pass", "pass"], {}, NEW_RULES)
    assert (check["conclusion"], names(check["new_failures"])) == ("success", ["a"])


def test_what_was_wrong_by_rounding_under_the_old_rules_hides_no_new_fault(project):
    project.check("A", "", {"a": lambda _: "inexact" if "verdict_rules" in project.host else "wrong"})
    project.host |= NEW_RULES
    assert changes(project.check("B", "A", NAN)["regressions"]) == [("a", "inexact", "wrong")]
