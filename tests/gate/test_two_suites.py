"""One commit, checked by several jobs."""

import re
from dataclasses import replace
from itertools import product
from random import Random
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.pages.story import text_of
from opverdict_app.checks.rules.check import Check, CheckState, Conclusion
from opverdict_app.checks.rules.current import current_checks
from opverdict_app.checks.store import name_pack
from opverdict_app.gate.pages.cases import tracked
from opverdict_app.gate.rules.ranges import read_ranges, write_ranges
from opverdict_app.runs.packs import store_pack

BAD = {"a": "wrong"}


def test_the_worst_check_of_a_commit_speaks_for_it_until_it_is_run_again(project):
    with project.service.database.write() as connection:
        name_pack(connection, "twin", store_pack(connection, project._pack))

    def page(path):
        return project.api.get(f"http://localhost{path}", params={"project": project.name, "branch": "main"})

    def verdicts():
        listed = project.api.get("/checks", params={"project": project.name, "commit": "B"}).json()
        return listed["conclusion"], re.search("success|failure", page("/badges/branch.svg").text)[0]

    first = project.check("A", suites=["tiny", "twin"])
    red, green = project.check("B", "A", BAD), project.check("B", "A", {}, suites=["twin"])
    project.rerun(first)
    cancelled = project.api.post(f"/checks/{red['id']}/rerun").json()["id"]
    project.api.post(f"/checks/{cancelled}/cancel").raise_for_status()

    assert verdicts() == ("failure", "failure")
    timeline = page("/timeline")
    assert "B 1 regressed tiny clear twin Broke 1 case: a" in text_of(timeline)
    assert all(f'href="/checks/{each["id"]}"' in timeline.text for each in (red, green))
    assert f"Check {red['id']} failure tiny on toy" in text_of(page(f"/checks/{green['id']}"))
    assert "twin on toy" in text_of(page("/checks"))

    again = project.rerun(red)
    assert f"Now: still open since check {red['id']}" in text_of(page(f"/checks/{again['id']}"))
    project.accept(red["regressions"][0])
    assert "Now: accepted, and not fixed" in text_of(page(f"/checks/{again['id']}"))
    last = project.rerun(red)
    assert "1 accepted, and not fixed" in text_of(page(f"/checks/{last['id']}"))
    assert verdicts() == ("success", "success")
    assert "1 accepted tiny" in text_of(page("/timeline"))

    project.check("C", "B", "no wheel")
    project.check("C", "B", {}, suites=["twin"])
    assert [each["is_new"] for each in project.check("D", "C", "no wheel")["broken"]] == [False]
    project.rerun(first)
    assert "broken" in page("/badges/branch.svg").text

    # A suite that is not run at every commit.
    project.check("E", "D", {"b": "wrong"}, suites=["twin"])
    assert project.check("F", "E")["conclusion"] == "success"
    assert verdicts()[1] == "failure"
    assert "F 1 unfixed twin, not run here clear tiny" in text_of(page("/timeline"))


def check_of(number, backends, suites, state, failing):
    found = {"case": "a", "run": 1, "operators": [], "base_run": 1, "base": "pass", "head": "wrong"}
    faults = [{**found, "message": "", "backend": backend, "suite": suite} for backend, suite in failing]
    check = Check(number, "p", "c", "main", None, None, backends, suites, {}, True, state, *[None] * 5)
    if state is not CheckState.FINISHED:
        return replace(check, findings={})
    conclusion = Conclusion.FAILURE if faults else Conclusion.SUCCESS
    return replace(check, conclusion=conclusion, findings={"regressions": faults})


NAMES = st.lists(st.sampled_from("xy"), min_size=1, unique=True)


@given(st.lists(st.tuples(NAMES, NAMES, st.sampled_from(CheckState), st.integers(0, 2)), max_size=5))
def test_a_commit_fails_if_the_last_verdict_of_any_suite_and_backend_does(drawn):
    checks, last = [], {}
    for number, (backends, suites, state, failures) in enumerate(drawn):
        runs = list(product(backends, suites))
        checks.append(check_of(number, backends, suites, state, runs[:failures]))
        if state is CheckState.FINISHED:
            last |= {run: run in runs[:failures] for run in runs}

    current = current_checks(checks)

    assert sum(len(each.findings.regressions) for each in current) == sum(last.values())
    assert any(each.conclusion is Conclusion.FAILURE for each in current[:1]) == any(last.values())


@given(st.sets(st.integers(0, 30) | st.integers(0, 3000) | st.integers(0, 10**8)))
def test_ranges_read_back(numbers):
    assert read_ranges(write_ranges(numbers)[0]) == numbers


def test_a_count_of_thousands_has_an_address_that_a_proxy_takes(client):
    def scattered(among):
        ids = set(Random(0).sample(range(10**6, 10**6 + among), among // 2))
        size, address = tracked(ids)
        assert (size, len(address) < 4000) == (len(ids), True)
        return ids, read_ranges(parse_qs(urlsplit(address).query)["ids"][0]), text_of(client.get(address))

    ids, named, page = scattered(20_000)
    assert (named, "no room" in page) == (ids, False)
    ids, named, page = scattered(60_000)
    assert named < ids
    assert "the first of 30,000" in page


@pytest.mark.parametrize(
    "text", ["x", "1-", "1..2", "-1", "1-999999999", "9" * 10, "\u0661", "1~A", "1~AAAA", "1~eJw"]
)
def test_other_ranges_are_refused(text):
    with pytest.raises(ValueError, match=r"ranges like|at most"):
        read_ranges(text)
