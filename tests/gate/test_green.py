"""Nothing that is narrowed, cancelled, suspended or stale is plain green, and a case counts once."""

import re

import pytest

from gate.pages.story import text_of
from opverdict_app.checks.store import name_pack
from opverdict_app.runs.packs import store_pack

GOOD, BAD = ["pass"] * 3, ["wrong", "wrong", "pass"]
LAX = {"tolerance": {"rtol": 0, "atol": 100}}
BROKEN = {"state": "broken", "reason": "no start", "results": []}


@pytest.fixture
def seen(project):
    with project.service.database.write() as connection:
        name_pack(connection, "twin", store_pack(connection, project._pack))
    return Seen(project)


class Seen:
    def __init__(self, project):
        self.project = project

    def page(self, path, **query):
        query |= {"project": self.project.name, "branch": "main"}
        return self.project.api.get(f"http://localhost{path}", params=query).raise_for_status()

    def text(self, path, **query):
        return text_of(self.page(path, **query))

    def badge(self, kind="branch", **query):
        image = self.page(f"/badges/{kind}.svg", **query).text
        return re.findall(r">([^<>]+)</text>", image)[-1], "#11734d" in image

    def conclusion(self, commit):
        return self.page("/api/v1/checks", commit=commit).json()["conclusion"]

    def banner(self, check):
        page = self.page(f"/checks/{check['id']}")
        return re.search(r'notice (\w+)" id="conclusion"', page.text)[1], text_of(page)


def narrowed(project, commit, positions, **fields):
    changes = {"selection": {"names": ["abc"[at] for at in positions]}, "positions": positions}
    return project.submit(commit, ["pass"] * len(positions), {}, changes=changes, **fields)


def test_a_narrowed_check_says_so_and_ends_no_breakage(project, seen):
    project.submit("A", GOOD, {})
    tone, words = seen.banner(narrowed(project, "B", [2], parents=["A"]))
    assert (tone, seen.badge()) == ("partial", ("partial", False))
    assert all("1 of 3 cases" in each for each in (words, seen.text("/checks"), seen.text("/timeline")))
    narrowed(project, "B", [0, 1])
    assert seen.badge() == ("success", True)

    project.submit("C", [], {}, changes=BROKEN, parents=["B"])
    narrowed(project, "C", [2])
    scored = {"backend": "toy", "suite": "tiny"}
    badges = seen.badge(), seen.badge("score", **scored), seen.badge("operator", operator="Abs", **scored)
    assert (seen.conclusion("C"), *badges) == ("broken", *[("broken", False)] * 3)
    assert "toy is broken" in seen.text("/", suite="tiny")
    assert "Its latest run of tiny is broken" in seen.text("/backend", name="toy")

    project.submit("C", GOOD, {})
    assert (seen.badge(), seen.badge("score", **scored)) == (("success", True), ("100% pass", True))


def test_a_wider_tolerance_fixes_nothing(project, seen):
    project.submit("A", GOOD, {})
    red = project.submit("B", BAD, {}, parents=["A"])
    lax = project.submit("C", GOOD, LAX, parents=["B"])

    tone, words = seen.banner(lax)
    assert (lax["conclusion"], tone, seen.badge()) == ("success", "partial", ("suspended", False))
    assert "2 regressions suspended" in words
    assert "got better" not in words
    assert "Suspended 2 Fixed 0" in seen.text("/regressions", show="suspended")
    assert "2 suspended" in seen.text("/backend", name="toy")
    assert "2 suspended" in seen.text("/checks")
    diff = seen.page("/api/v1/diff", base=red["runs"][0]["id"], head=lax["runs"][0]["id"]).json()
    assert (len(diff["fixed"]), len(diff["changed"])) == (0, 2)

    project.submit("D", GOOD, LAX, parents=["C"])
    assert seen.badge() == ("suspended", False)
    assert re.search("D 2 suspended.* C 2 suspended.* B 2 regressed", seen.text("/timeline"))

    project.submit("E", BAD, {}, parents=["D"])
    assert "Open 2 Accepted 0 Suspended 0" in seen.text("/regressions")
    project.submit("E", GOOD, LAX)
    assert (seen.conclusion("E"), seen.badge()) == ("failure", ("failure", False))


def test_a_cancelled_suite_is_not_cleared_by_another(project, seen):
    project.check("A")
    project.api.post(f"/checks/{project.push('B', 'A')}/cancel").raise_for_status()
    project.check("B", "A", suites=["twin"])
    assert (seen.conclusion("B"), seen.badge()) == ("broken", ("broken", False))

    project.check("B", "A")
    assert seen.badge() == ("success", True)


def test_a_case_that_two_checks_of_a_commit_found_is_counted_once(project, seen):
    project.submit("A", GOOD, {})
    project.submit("B", BAD, {}, parents=["A"])
    project.submit("B", ["skipped"] * 2 + ["wrong"], {"repeats": 3})

    timeline = seen.text("/timeline")

    assert re.findall(r"(\d+) (?:regressed|unfixed)", timeline) == ["3"]
    assert sum(map(int, re.findall(r"(?:Broke|Replaced) (\d+)", timeline))) == 3


def test_what_is_open_in_a_suite_that_was_not_run_is_told_apart_from_what_is_accepted(project, seen):
    project.check("A", suites=["tiny", "twin"])
    red = project.check("B", "A", {"a": "wrong", "b": "error"})
    project.accept(red["regressions"][0])
    project.rerun(red)
    other = project.check("C", "B", suites=["twin"])

    assert re.search(
        "C 1 unfixed ?1 accepted tiny, not run here.* B 1 regressed ?1 accepted tiny Broke 2 cases",
        seen.text("/timeline"),
    )
    tone, words = seen.banner(other)
    assert (other["conclusion"], tone, seen.conclusion("C")) == ("success", "partial", "failure")
    assert "had 1 case still broken or slower" in words
    assert seen.conclusion("A") == "success"
