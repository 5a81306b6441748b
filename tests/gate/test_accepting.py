"""The two ways to accept a fault: an acknowledgement, and the commit's expectations file."""

import pytest

from gate.scripted import gist_of, names, news
from opverdict.core.result import Outcome, Result

BAD = {"a": "wrong"}


def listing(outcome="wrong", more="", subject='case = "a"'):
    return (
        f'version = 1\n[[expect]]\nbackend = "toy"\nsuite = "tiny"\n{subject}\noutcome = "{outcome}"\n{more}'
    )


def conclusions(*checks):
    return [each["conclusion"] for each in checks]


@pytest.fixture
def red(project):
    project.check("A")
    return project.check("B", "A", BAD)


def test_an_acceptance_covers_reruns_and_descendants_until_it_is_withdrawn(project, red):
    [found] = red["regressions"]
    project.accept(found, accept=False)
    assert conclusions(project.rerun(red)) == ["failure"]

    project.accept(found, ticket="BUG-1")

    later = project.check("C", "B", BAD)
    assert (
        conclusions(project.rerun(red), later, project.check("R", "C", BAD, branch="release/1"))
        == ["success"] * 3
    )
    assert [later["accepted"][0]["acceptance"][key] for key in ("by", "ticket")] == ["ci", "BUG-1"]
    assert gist_of(project, later) == "no new regressions, 1 accepted regression"

    project.api.delete(f"/regressions/{found['tracked_as']}/acknowledgement").raise_for_status()

    assert (
        conclusions(project.check("D", "C", BAD), project.check("S", "R", BAD, branch="release/1"))
        == ["failure"] * 2
    )


@pytest.mark.parametrize("between", [{}, {"a": "crash"}])
def test_an_acceptance_ends_when_the_case_is_fixed_or_fails_differently(project, red, between):
    project.accept(red["regressions"][0])

    changed, back = project.check("C", "B", between), project.check("D", "C", BAD)

    assert news(changed) == ({"regressions": ["a"]} if between else {"recovered": ["a"]})
    assert conclusions(back) == ["failure"]


def test_one_timeout_on_a_busy_host_does_not_end_an_acceptance(project, red):
    project.accept(red["regressions"][0])
    assert conclusions(project.check("C", "B", {"a": lambda how: "wrong" if how else "timeout"})) == [
        "success"
    ]


def test_an_acceptance_follows_its_pull_request_once_and_only_into_its_target(project):
    request = {"pull_request": 7, "merge_base": "A", "target": "main", "branch": "topic"}
    its_own, another = ({"a": Result(Outcome.WRONG, message)} for message in ("off by 1", "off by 2"))
    project.check("A")
    project.accept(project.check("P", "A", its_own, **request)["regressions"][0])
    assert conclusions(project.check("Rebased", "A", its_own, **request)) == ["success"]
    assert conclusions(project.check("Q", "A", its_own, pull_request=8, merge_base="A")) == ["failure"]
    assert conclusions(project.check("R", "A", its_own, branch="release/1")) == ["failure"]
    assert conclusions(project.check("B", "A", another), project.check("C", "B")) == ["failure", "success"]

    squashed = project.check("S", "C", its_own)

    assert (names(squashed["accepted"]), news(squashed)) == (["a"], {})
    assert conclusions(project.check("T", "S"), project.check("U", "T", its_own)) == ["success", "failure"]


def test_an_acceptance_passes_through_a_merge_queue(project):
    project.check("A")
    project.accept(
        project.check("P", "A", BAD, pull_request=7, merge_base="A", target="main")["regressions"][0]
    )

    first = project.check("Q7", "A", BAD, pull_request=7, merge_base="A", target="main")
    second = project.check("Q8", "Q7", BAD, pull_request=8, merge_base="Q7", target="main")

    assert conclusions(first, second, project.check("Q8", "Q7", BAD)) == ["success"] * 3


@pytest.mark.parametrize("outcome", ["wrong", "unsupported", "fallback", "skipped"])
def test_a_listed_regression_is_accepted_until_its_entry_is_dropped(project, outcome):
    broken, text = {"a": outcome}, listing(outcome, 'reason = "on purpose"')
    project.check("A")

    listed = project.check("B", "A", broken, expectations="\ufeff" + text.replace("\n", "\r\n"))
    request = project.check("P", "B", broken, pull_request=7, merge_base="B")
    dropped = project.check("C", "B", broken)

    assert conclusions(listed, project.rerun(listed), request, dropped) == ["success"] * 2 + ["failure"] * 2
    assert (news(listed), listed["accepted"][0]["acceptance"]["note"]) == ({}, "on purpose")
    assert (news(dropped), dropped["regressions"][0]["expectation"]) == ({"regressions": ["a"]}, "dropped")


def test_a_case_that_never_passed_fails_once_its_entry_is_dropped(project):
    first, dropped = project.check("A", "", BAD, expectations=listing()), project.check("B", "A", BAD)
    again, listed = project.check("C", "B", BAD), project.check("D", "C", BAD, expectations=listing())
    assert conclusions(first, dropped, again, listed) == ["success", "failure", "failure", "success"]


def test_an_entry_for_another_outcome_accepts_nothing(project, red):
    assert conclusions(project.check("C", "B", {"a": "skipped"}, expectations=listing())) == ["failure"]


@pytest.mark.parametrize("at_first", [{}, BAD])
def test_an_expired_entry_fails_main_and_no_pull_request(project, at_first):
    expired = listing(more="expires = 2020-01-01")
    project.check("A", "", at_first)

    main = project.check("B", "A", BAD, expectations=expired)
    request = project.check("P", "B", BAD, expectations=expired, pull_request=7, merge_base="B")

    assert (conclusions(main, request), main["regressions"][0]["expectation"]) == (
        ["failure", "success"],
        "expired",
    )


def test_a_bad_file_is_refused_and_a_pattern_that_hangs_breaks_only_its_check(project):
    body = {"project": project.name, "commit": "A", "backends": ["toy"], "suites": ["tiny"]}
    answer = project.api.post("/checks", json={**body, "expectations": listing("fine")})
    assert (answer.status_code, "expect.0.outcome" in answer.text) == (422, True)

    project.use_cases(**{"a" * 60: 1})
    check = project.check(
        "A", "", {"a" * 60: "wrong"}, expectations=listing(subject='pattern = "(a|aa)+[^a]"')
    )

    assert (check["conclusion"], "takes too long" in check["reason"]) == ("broken", True)
