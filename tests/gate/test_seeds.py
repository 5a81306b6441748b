"""Fresh graphs every night, beside the checks of plain `graphs`."""

import os
import re

import pytest

from gate.scripted import base_of, names, news
from gate.test_retention import LONG_AGO, age
from opverdict.core.result import Outcome, Result
from opverdict_app.upkeep.retention import cutoff_of, prune_in_background, removals
from support.graph_packs import plant_graphs

pytestmark = pytest.mark.slow

PLAIN, BROKEN, OLD = "graphs/free/0-0", "graphs/free/1-0", "graphs/free/1-1"
BAD = {BROKEN: "wrong", OLD: "wrong"}


@pytest.fixture
def check(project, home):
    def check(seed, *args, **fields):
        plant_graphs(home, seed)
        return project.check(*args, suites=[f"graphs@{seed}" if seed else "graphs"], **fields)

    return check


def page(project, address):
    return project.api.get(f"http://localhost{address}").raise_for_status().text


def test_a_seeds_regression_is_followed_by_other_seeds_and_by_plain_checks_until_it_is_fixed(project, check):
    check(0, "A", "", {OLD: "wrong"})
    found = check(1, "B", "A", BAD)
    later = [check(2, "C", "B", BAD), check(0, "D", "C", BAD)]
    request = check(0, "P", "D", BAD, branch="side", pull_request=7, merge_base="D")
    before_it = check(0, "Q", "A", BAD, branch="old", pull_request=8, merge_base="A")
    mended, after = check(3, "E", "D", {OLD: "wrong"}), check(0, "F", "E")

    assert (base_of(found), news(found)) == (("A", "ancestor"), {"regressions": [BROKEN]})
    assert (found["regressions"][0]["operators"], found["baselines"][0]["vanished"]) == (["Add", "Neg"], [])
    diff = project.api.get(
        "/diff", params={"base": found["baselines"][0]["base_run"], "head": found["runs"][0]["id"]}
    )
    assert (len(diff.json()["added"]), diff.json()["removed"]) == (3, [])
    for each in later:
        assert (each["conclusion"], names(each["regressions"]), news(each)) == ("failure", [BROKEN], {})
        assert [(run["suite"], run["total"]) for run in each["runs"][1:]] == [("graphs@1", 1)]
    assert later[1]["baselines"][0]["base_commit"] == "A", "no seed is the baseline of plain graphs"
    assert (request["conclusion"], names(request["inherited"])) == ("success", [BROKEN])
    assert (mended["conclusion"], news(mended)) == ("success", {"recovered": [BROKEN]})
    assert (len(before_it["runs"]), len(after["runs"]), project.listed()) == (1, 1, [])


def test_a_seed_answers_for_every_commit_since_the_last_seed_of_its_branch(project, check):
    old = {"graphs/free/2-1": "wrong", "graphs/free/3-1": "wrong"}
    bad = old | {"graphs/free/2-0": "wrong", "graphs/free/3-0": "wrong", "graphs/free/4-0": "wrong"}
    check(0, "A", "", old)
    first = check(1, "B", "A", old)
    check(0, "C", "B", old)
    check(0, "D", "C", bad)
    check(5, "S", "D", bad, branch="side")
    check(0, "E", "D S", bad)
    request = check(4, "P", "E", bad, branch="topic", pull_request=7, merge_base="E")
    nightly, second = check(2, "E", "D S"), check(3, "E", "D S")
    diff = {"base": nightly["baselines"][0]["base_run"], "head": nightly["runs"][0]["id"]}

    assert (base_of(first), base_of(nightly)) == (("A", "ancestor"), ("B", "ancestor"))
    assert (base_of(request), news(request)) == (("E", "merge base"), {})
    assert (news(nightly), nightly["new_failures"]) == ({"regressions": ["graphs/free/2-0"]}, [])
    assert [nightly["regressions"][0][key] for key in ("last_good", "first_bad")] == ["C", "D"]
    assert news(second) == {"regressions": ["graphs/free/3-0"]}
    assert project.api.get("/diff", params=diff).json()["removed"] == []


def test_a_seed_leaves_the_regressions_of_plain_graphs_open(project, check):
    first = check(1, "A", "", BAD)
    check(0, "B", "A")
    check(0, "C", "B", {PLAIN: "wrong"})
    nightly = check(2, "C", "B")
    still = check(0, "D", "C", {PLAIN: "wrong"})

    assert (first["conclusion"], first["baselines"][0]["base_run"]) == ("success", None)
    assert (news(nightly), base_of(still), news(still)) == ({}, ("C", "ancestor"), {})
    assert names(still["regressions"]) == names(project.listed()) == [PLAIN]


def test_graphs_with_one_optimiser_to_blame_are_accepted_together(project, check):
    blamed = Result(Outcome.WRONG, "off\npasses with optimisation off, but not there with Fusion disabled")
    bad = {BROKEN: blamed, OLD: blamed, "graphs/free/1-2": "wrong"}
    check(0, "A")
    found = check(1, "B", "A", bad)
    headings = re.findall("<h3>(.*)</h3>", page(project, f"/checks/{found['id']}"))
    project.accept(found["regressions"][0], whole_cause=True)
    listed = (
        'version = 1\n[[expect]]\nbackend = "toy"\nsuite = "graphs"\npattern = "-2$"\noutcome = "wrong"\n'
    )
    later = check(2, "C", "B", bad, expectations=listed)

    assert headings == ["The optimiser Fusion, in Add, Neg, Relu", "Add, Sin"]
    assert (later["conclusion"], sorted(names(later["accepted"]))) == ("success", sorted(bad))


def test_old_seeds_leave_no_tab_and_no_pack_unless_a_regression_needs_them(project, check, home):
    check(0, "A")
    for seed in (11, 12, 13, 14):
        check(seed, f"B{seed}", "A", {"graphs/free/12-0": "wrong"}, branch="main" if seed != 12 else "side")
    tabs = re.findall(r">(graphs[@\d]*)</a>", page(project, f"/?suite=graphs&project={project.name}"))
    packs = {seed: plant_graphs(home, seed).folder for seed in (0, 11, 12, 13, 14)}
    for folder in packs.values():
        os.utime(folder, (LONG_AGO.timestamp(),) * 2)
    on_a_worker = {each.name for each in removals(home, None, cutoff_of(90))}
    assert "graphs@11" in page(project, "/?suite=graphs@11")
    age(project)
    prune_in_background(project.service)

    assert tabs == ["graphs", "graphs@14"]
    assert [seed for seed, folder in packs.items() if folder.exists()] == [0, 12, 14]
    assert [seed for seed, folder in packs.items() if folder.name[:12] not in on_a_worker] == [0]


def test_a_graph_is_found_by_its_operators_and_counts_for_none(project, check):
    run = check(0, "A", "", {PLAIN: "wrong"})["runs"][0]["id"]

    def answer(path, **query):
        return project.api.get(path, params={"run": run, **query}).raise_for_status().json()

    matrix, support = answer("/matrix"), answer("/support", operator="Neg")
    assert names(answer("/search", q="op:Neg")["cases"]) == [PLAIN]
    assert (matrix["rows"], {cell["status"] for cell in support["cells"]}) == (
        [],
        {"untested", "not_allowed"},
    )
    assert "Graphs count for no operator" in page(project, f"/?run={run}")
    assert "1 graph case" in page(project, f"/operators/Neg?run={run}")
    of_run = page(project, f"/runs/{run}")
    assert "2 of 3 cases pass" in re.sub("<[^>]*>", "", of_run)
    assert "<option>Sin</option>" in of_run
