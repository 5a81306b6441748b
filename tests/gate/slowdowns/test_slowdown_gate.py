import re
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import pytest

from gate.pages.story import text_of
from gate.scripted import names
from gate.slowdowns.timed_project import speed_news
from opverdict_app.checks.store import name_pack
from opverdict_app.gate import slowdowns
from opverdict_app.runs.packs import store_pack
from opverdict_app.timing.rules import slowdown
from opverdict_app.upkeep.retention import removals

SLOWER, QUICK = {"slowdowns": ["a"]}, {"recovered_speed": ["a"]}


def page_of(project, check):
    return project.api.get(f"http://localhost/checks/{check['id']}").raise_for_status().text


def test_a_slowdown_fails_its_check_and_is_announced_once_like_its_recovery(project):
    project.land("A")

    slow, later, mended, after = (project.land(c, a=a) for c, a in zip("BCDE", (1.3, 1.3, 1, 1), strict=True))

    assert [speed_news(each) for each in (slow, later, mended, after)] == [SLOWER, {}, QUICK, {}]
    assert [each["conclusion"] for each in (slow, later, mended)] == ["failure", "failure", "success"]
    [found] = slow["slowdowns"]
    assert [found[key] for key in ("base_ms", "head_ms", "confirmed_by")] == [10, 13, "interleaved"]
    assert project.probed == [("B", "A"), ("D", "A")]
    assert [each["kind"] for each in project.alerts()] == ["recovery", "regression"]
    assert [each["closed_by"] for each in project.tracked("recovered")] == ["D"]
    assert "fixed at" in page_of(project, slow)
    assert "Quick again" in page_of(project, mended)
    timeline = project.api.get("http://localhost/timeline", params={"project": project.name}).text
    rows = [
        re.findall(r"\bclear\b|1 (?:still )?slower|Slowed|Quick again", row)
        for row in timeline.split("<tr>")[2:]
    ]
    assert rows == [["clear"], ["clear", "Quick again"], ["1 still slower"], ["1 slower", "Slowed"], []]
    assert project.api.put(f"/slowdowns/{found['tracked_as']}/acceptance").status_code == 409


def test_the_summary_groups_by_operator_and_names_the_command(project):
    project.land("A")

    check = project.land("B", a=1.3, b=2, c=5)

    [section] = project.api.get(f"/checks/{check['id']}/summary").json()["sections"]
    [entry] = section["entries"]
    assert entry["headline"] == "2 now 30% to 100% slower on `toy`: `Abs`"
    assert entry["reproduce"] == f"opverdict replay {check['id']} --findings slowdowns"
    assert entry["reproduce"] in text_of(project.api.get(f"http://localhost/checks/{check['id']}"))
    assert ">2 slowdowns</a></strong> on toy" in page_of(project, check)


@pytest.mark.parametrize("gone", ["", "A"])
def test_a_busy_host_raises_no_alert(project, gone):
    project.land("A")
    project.noise, project.gone = 2, {gone}

    check = project.land("B")

    assert (check["conclusion"], check["slowdowns"], project.alerts()) == ("success", [], [])
    assert project.probed == [("B", None if gone else "A")]


def test_without_the_old_build_a_plain_rerun_confirms_only_a_larger_slowdown(project):
    project.gone = {"A", "B", "C"}
    for commit in "ABC":
        project.land(commit)

    check = project.land("D", a=1.4, b=1.2)

    assert [(each["case"], each["confirmed_by"]) for each in check["slowdowns"]] == [("a", "rerun")]
    assert speed_news(project.land("E")) == QUICK


@pytest.mark.parametrize("change", ["driver", "numpy", "threads"])
def test_without_builds_a_change_of_environment_is_not_the_commits_and_starts_a_history(project, change):
    for commit in "ABC":
        project.land_unbuilt(commit)
    project.host[change] = "2"

    after = [project.land_unbuilt(commit, a=2) for commit in "DE"]

    assert ([each["conclusion"] for each in after], project.probed) == (["success"] * 2, [])
    assert speed_news(project.land_unbuilt("F", a=4)) == SLOWER


@pytest.mark.parametrize(("gone", "news"), [("", SLOWER), ("A", {})])
def test_across_a_change_of_environment_only_the_old_build_can_confirm(project, gone, news):
    project.land("A")
    project.host["driver"], project.gone = "2", {gone}

    assert speed_news(project.land("B", a=2)) == news


def test_what_cannot_be_measured_again_never_alerts(project):
    project.land("A")
    check_id = project.push("B", "A", {"a": 3})
    project.held.add("B")
    project.read(check_id)
    project.held.clear()
    project.work()
    project.held.add("B")
    assert project.read(check_id)["conclusion"] is None

    project.run_out_of_patience(check_id)

    assert (project.read(check_id)["conclusion"], project.alerts()) == ("success", [])


def test_other_hardware_and_edited_cases_have_no_history(project):
    project.land("A")
    project.land("B", a=1.5)
    project.use_cases(a=9, b=2, c=3)
    edited = project.land("C", a=3)
    project.host["cpu"] = "two"

    moved = project.land("D", a=9, b=9)

    assert (edited["slowdowns"], moved["slowdowns"], project.probed) == ([], [], [("B", "A")])
    assert (project.tracked(), len(project.tracked("removed"))) == ([], 1)


@pytest.mark.parametrize("served", ["sqlite", "postgresql"], indirect=True)
def test_drift_is_confirmed_against_an_anchor_that_outlasts_pruning(project, monkeypatch):
    monkeypatch.setattr(slowdowns, "_RUNS_READ", 2)
    monkeypatch.setattr(slowdown, "LEVEL_RUNS", 2)
    service, checks = project.service, []
    for n in range(8):
        checks.append(project.land(f"c{n}", a=1.03 ** max(n - 1, 0)))
        due = removals(service.settings.home, service.database, datetime.now(UTC) + timedelta(1))
        for removal in takewhile(lambda each: each.kind in ("run", "check"), due):
            removal.remove()

    [found] = [each for check in checks for each in check["slowdowns"] if each["is_new"]]
    assert (found["case"], found["is_drift"], found["base_commit"]) == ("a", True, "c0")
    assert project.api.get(f"/checks/{checks[3]['id']}").status_code == 404


def test_a_slowdown_is_measured_from_the_last_gain(project):
    for n, factor in enumerate([1, 1, 1, 0.5, 0.5, 0.5]):
        project.land(f"c{n}", a=factor)

    assert speed_news(project.land("undone", a=0.8)) == SLOWER


def test_an_accepted_level_passes_and_is_what_later_commits_are_held_to(project):
    project.land("A")
    slow = project.land("B", a=1.3, b=1.3)
    again = project.rerun(slow)
    assert (again["conclusion"], speed_news(again)) == ("failure", {})

    answer = project.api.put(f"/slowdowns/{slow['slowdowns'][0]['tracked_as']}/acceptance")

    assert [(each["finding"]["case"], each["closed_by"]) for each in answer.json()["slowdowns"]] == [
        ("a", "ci")
    ]
    assert names(project.rerun(slow)["slowdowns"]) == ["b"]
    assert speed_news(project.land("C", a=1.3, b=1.3)) == {}
    assert speed_news(project.land("D", a=1.5, b=1.3)) == SLOWER
    assert project.api.put(f"/slowdowns/{2**40}/acceptance").status_code == 404


def test_a_pull_request_fails_until_accepted_and_never_moves_the_level(project):
    project.land("A")
    request = {"pull_request": 7, "branch": "main", "merge_base": "A"}
    first, second = (project.check(c, p, {"a": 1.3, "b": 1.3}, **request) for c, p in ("PA", "QP"))
    assert (second["conclusion"], speed_news(second)) == ("failure", {})

    [action] = re.findall(r'action="(/regressions/\d+/accept[^"]*)"', page_of(project, first))
    page = project.api.post(f"http://localhost{action}", data={"note": "safer", "check": first["id"]}).text

    assert re.search(r"ci accepted\s+this", page)
    assert project.check("R", "Q", {"a": 1.3, "b": 1.3}, **request)["conclusion"] == "success"
    squashed = project.check("M", "A", {"a": 1.3, "b": 2})
    assert (names(squashed["accepted_slowdowns"]), speed_news(squashed)) == (["a"], {"slowdowns": ["b"]})


def test_checks_out_of_order_announce_one_slowdown(project):
    project.land("A")
    newer = project.check("C", "B", {"a": 1.3}, history={"B": ["A"]})

    older = project.check("B", "A", {"a": 1.3})

    assert [speed_news(each) for each in (newer, older, project.check("D", "C", {"a": 1.3}))] == [
        SLOWER,
        {},
        {},
    ]
    assert older["conclusion"] == "failure"


def test_a_slowdown_is_inherited_merged_accepted_and_withdrawn_like_a_regression(project):
    project.land("A")
    assert project.check("S", "A", {"a": 1.3}, branch="side")["conclusion"] == "failure"

    merged = project.check("M", "A S", {"a": 1.3})
    request = project.check("P", "M", {"a": 1.3}, pull_request=7, merge_base="M")

    assert (speed_news(merged), len(merged["slowdowns"])) == (SLOWER, 1)
    assert (request["conclusion"], names(request["inherited_slowdowns"])) == ("success", ["a"])
    assert (
        "30% slower" in project.api.get("http://localhost/regressions", params={"project": project.name}).text
    )
    path = f"/slowdowns/{merged['slowdowns'][0]['tracked_as']}/acceptance"
    project.api.put(path).raise_for_status()
    assert project.check("N", "M", {"a": 1.3})["conclusion"] == "success"
    project.api.delete(path).raise_for_status()
    again = project.check("O", "N", {"a": 1.3})
    assert (again["conclusion"], speed_news(again)) == ("failure", {})


def test_a_later_check_of_another_suite_leaves_a_slowdown_on_the_timeline(project):
    with project.service.database.write() as connection:
        name_pack(connection, "twin", store_pack(connection, project._pack))
    project.land("A")
    project.rerun(project.land("B", a=1.5))
    project.check("B", "A", suites=["twin"])
    project.check("C", "B", suites=["twin"])

    page = project.api.get("http://localhost/timeline", params={"project": project.name})

    assert "B 1 slower tiny no baseline twin Slowed 1 case: a" in text_of(page)
    assert "C 1 still slower tiny, not run here clear twin" in text_of(page)


def test_other_hardware_does_not_end_a_slowdown_but_can_show_its_recovery(project):
    project.land("A")
    project.land("B", a=1.5)
    project.host["cpu"] = "two"

    assert project.land("C", a=1.5)["conclusion"] == "failure"
    assert speed_news(project.land("D")) == QUICK


def test_a_slowdown_is_traced_over_untested_commits(project):
    project.land("A")
    for commit, parent, factor in (("B", "A", 1), ("C", "B", 1.4), ("D", "C", 1.4)):
        project.register(commit, parent, {"a": factor})

    [found] = project.check("E", "D", {"a": 1.4})["slowdowns"]

    assert (found["last_good"], found["first_bad"]) == ("B", "C")
