"""Confirming, blaming and locating."""

import dataclasses

from gate.scripted import names, news
from opverdict.core.result import Outcome, Result
from opverdict.fleet.protocol import ServedBackend, WorkerStatus
from opverdict_app.checks.service import plan_checks
from opverdict_app.gate.conclusion import conclude_checks
from opverdict_app.gate.probes import ProbeSweep

BAD = {"a": "wrong"}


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


def test_the_baselines_build_tells_the_commit_from_the_driver(project):
    def on_old_driver(_is_probe):
        return "pass" if project.host["driver"] == "1" else "wrong"

    project.check("A", "", {"b": on_old_driver})
    project.host["driver"] = "2"

    check = project.check("B", "A", {"b": on_old_driver, **BAD})

    assert news(check) == {"regressions": ["a"], "environmental": ["b"]}
    assert (check["regressions"][0]["blame"], project.probed) == ("commit", ["B", "A"])


def test_each_case_is_traced_over_untested_commits(project):
    both = {"a": "wrong", "b": "crash"}
    project.check("A")
    for commit, parent, outcomes in zip("BCDEF", "ABCDE", ({}, BAD, BAD, "no install", both), strict=True):
        project.register(commit, parent, outcomes)

    check = project.check("H", "G", both, history={"G": ["F"]})

    found = [(each["last_good"], each["untested"], each["first_bad"]) for each in check["regressions"]]
    assert found == [("B", [], "C"), ("D", ["E"], "F")]
    assert max(probe.total for probe in project.probes(check["id"])) == 2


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
    assert project.coordinator.offers("toy")[0].run_id == project.probes(check_id)[0].id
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
