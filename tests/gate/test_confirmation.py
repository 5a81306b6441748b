"""Confirming, blaming and locating."""

import dataclasses
import itertools
import random

import pytest

from gate.scripted import names, news, racing
from opverdict.core.result import Outcome, Result
from opverdict.fleet.protocol import ServedBackend, WorkerStatus
from opverdict.fleet.turns import Turns
from opverdict_app.checks.service import plan_checks
from opverdict_app.gate.conclusion import conclude_checks
from opverdict_app.gate.probes import ProbeSweep

BAD = {"a": "wrong"}
RECOVERED = {"recovered": ["a"]}


def by_chance(is_probe):
    return "pass" if is_probe else "wrong"


def test_a_case_that_passes_again_is_flaky_until_it_fails_for_good(project):
    project.check("A")
    for check in (project.check("B", "A", {"a": by_chance}), project.check("C", "B", {"a": by_chance})):
        assert (check["conclusion"], names(check["flaky"]), news(check)) == ("success", ["a"], {})
    assert news(project.check("D", "C", BAD)) == {"regressions": ["a"]}


def test_a_case_that_fails_in_changing_ways_is_not_flaky(project):
    project.check("A")
    once = Result(Outcome.CRASH, "a second attempt gave wrong", flaky=True)
    check = project.check("B", "A", {"a": lambda is_probe: "wrong" if is_probe else once})
    assert (news(check), check["flaky"]) == ({"regressions": ["a"]}, [])


def every(nth, outcome="wrong"):
    """It fails in a check's own run, and in every nth attempt."""
    attempts = itertools.count(1)
    return lambda how: outcome if not how or next(attempts) % nth == 0 else "pass"


@pytest.mark.parametrize(
    ("fault", "rate"), [(racing(0.35), 0.35), (every(3, "crash"), 1 / 3), (every(10), 0.1)]
)
def test_a_new_intermittent_fault_is_a_regression_with_its_rate(project, fault, rate):
    project.check("A")

    check = project.check("B", "A", {"a": fault})

    assert (news(check), check["regressions"][0]["rate"]) == (
        {"regressions": ["a"]},
        pytest.approx(rate, abs=0.02),
    )
    assert "Intermittent: it fails in" in project.api.get(f"/checks/{check['id']}/summary.md").text


def test_a_lucky_pass_closes_nothing(project):
    attempts = itertools.count(1)
    project.check("A")
    project.check("B", "A", {"a": every(5)})

    lucky = project.check(
        "C", "B", {"a": lambda how: "wrong" if how and next(attempts) % 20 == 0 else "pass"}
    )
    mended = project.check("D", "C")

    assert (lucky["conclusion"], news(lucky), news(mended)) == ("failure", {}, RECOVERED)
    assert [each.options["attempts"] for each in project.probes(mended["id"])] == [60]


def test_an_old_race_blames_nobody_and_is_no_excuse_for_failing_always(project):
    old = {"a": racing(0.3)}
    checks = [project.check("A", "", old), project.check("B", "A", old), project.check("C", "B", BAD)]
    checks.append(project.check("D", "C", old))

    assert list(map(news, checks)) == [{}, {}, {"regressions": ["a"]}, RECOVERED]
    assert (checks[2]["regressions"][0]["base_rate"], checks[3]["conclusion"]) == (0.3, "success")


def test_an_accepted_race_is_no_excuse_for_failing_always(project):
    project.check("A")
    project.accept(project.check("B", "A", {"a": racing(0.3)})["regressions"][0])
    assert project.check("C", "B", {"a": racing(0.25)})["conclusion"] == "success"
    assert news(project.check("D", "C", BAD)) == {"regressions": ["a"]}


def test_a_race_that_passed_its_own_check_is_traced_back_when_it_shows(project):
    def unseen(how):
        return racing(0.3) if how else "pass"

    for commit, parent, outcomes in (("A", "", {}), ("B", "A", {}), ("C", "B", {"a": unseen})):
        assert project.check(commit, parent, outcomes)["conclusion"] == "success"

    [found] = project.check("D", "C", {"a": racing(0.3)})["regressions"]

    assert (found["last_good"], found["first_bad"]) == ("B", "C")


def test_a_fault_that_depends_on_order_is_replayed_until_it_is_gone(project):
    after_a = Result(Outcome.WRONG).with_evidence(ran_after=[[0, 1]])
    project.check("A")

    check = project.check("B", "A", {"b": lambda how: "pass" if how == "fresh" else after_a})
    in_another_order = project.check("C", "B", {"b": lambda how: "wrong" if how == "replay" else "pass"})

    assert (check["regressions"][0]["ran_after"], in_another_order["conclusion"]) == ([[0, 1]], "failure")
    assert news(project.check("D", "C")) == {"recovered": ["b"]}


def test_a_timeout_now_and_then_is_the_hosts(project):
    project.check("A")
    assert names(project.check("B", "A", {"a": every(3, "timeout")})["flaky"]) == ["a"]


def test_the_baselines_build_tells_the_commit_from_the_driver(project):
    def on_old_driver(_is_probe):
        return "pass" if project.host["driver"] == "1" else "wrong"

    project.check("A", "", {"b": on_old_driver})
    project.host["driver"] = "2"

    check = project.check("B", "A", {"b": on_old_driver, **BAD})

    assert news(check) == {"regressions": ["a"], "environmental": ["b"]}
    assert (check["regressions"][0]["blame"], project.probed) == ("commit", ["B"])
    later = project.check("C", "B", {"b": on_old_driver})
    assert (later["conclusion"], names(later["environmental"]), news(later)) == ("success", ["b"], RECOVERED)


def test_each_case_is_traced_over_untested_commits(project):
    both = {"a": "wrong", "b": "crash"}
    project.check("A")
    for commit, parent, outcomes in zip("BCDEF", "ABCDE", ({}, BAD, BAD, "no install", both), strict=True):
        project.register(commit, parent, outcomes)

    check = project.check("H", "G", both, history={"G": ["F"]})

    found = [(each["last_good"], each["untested"], each["first_bad"]) for each in check["regressions"]]
    assert found == [("B", [], "C"), ("D", ["E"], "F")]
    assert max(probe.total for probe in project.probes(check["id"])) == 2


def test_a_build_on_which_the_case_is_skipped_is_stepped_over(project):
    project.check("A")
    project.register("B", "A", {"a": "skipped"})
    [found] = project.check("C", "B", BAD)["regressions"]
    assert (found["untested"], found["first_bad"]) == (["B"], "C")


def test_a_build_needs_something_to_install(project):
    commit = {"project": project.name, "commit": "A"}
    for build in ({}, {"wheels": ["0" * 64]}, {"packages": ["toy @ file:///toy.whl"]}):
        assert project.api.post("/builds", json=commit | build).status_code == 422


def waiting_for_a_probe(project):
    project.check("A")
    check_id = project.push("B", "A", BAD)
    plan_checks(project.service)
    project.work()
    conclude_checks(project.service)
    return check_id


def test_a_probe_goes_before_the_checks_in_the_queue(project):
    project.held = {"Z"}
    queued = project.push("Z", branch="other")
    check_id = waiting_for_a_probe(project)
    mine = [each for each in project.coordinator.offers("toy") if each.project == project.name]
    assert Turns().begin(mine).offer.run_id == project.probes(check_id)[0].id
    project.held = set()
    project.read(queued)


def test_a_probe_that_nobody_can_take_does_not_hold_its_check(project):
    check_id = waiting_for_a_probe(project)
    project.host["cpu"] = "another"
    settings = dataclasses.replace(project.service.settings, lease_seconds=1e-9)
    sweep = ProbeSweep()

    def sweep_with_a_busy_worker_on(cpu):
        served = ServedBackend(name="toy", slots=1, busy=1, environment={"cpu": cpu})
        project.coordinator.report(WorkerStatus(id="w", host="h", version="1", backends=[served]))
        for _ in range(2):
            sweep(dataclasses.replace(project.service, settings=settings))
        return project.read(check_id)

    assert sweep_with_a_busy_worker_on("one")["conclusion"] is None
    check = sweep_with_a_busy_worker_on("another")
    assert (check["conclusion"], check["regressions"][0]["attempts"]) == ("failure", 0)


@pytest.mark.parametrize("gone", [False, True])
@pytest.mark.slow
def test_thirty_checks_of_a_case_that_fails_in_some_processes_stay_green_and_silent(project, gone):
    draw = random.Random(1)
    flaky = {"a": lambda _: draw.choice(["pass", "pass", "crash"])}
    project.gone = {f"c{n}" for n in range(30) if gone}

    checks = [project.check(f"c{n}", f"c{n - 1}", flaky) for n in range(30)]

    assert [(each["conclusion"], news(each)) for each in checks] == [("success", {})] * 30
    assert sum(bool(each["flaky"]) for each in checks) > 3
