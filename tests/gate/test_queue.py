"""Superseding, what workers are offered, and what a check waits for, on both databases."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from opverdict.fleet.protocol import ServedBackend, WorkerStatus
from opverdict.suites.catalog import Catalog
from opverdict_app.alerts.announcing import announce_checks
from opverdict_app.alerts.tables import deliveries
from opverdict_app.base.config import AlertOptions, GitHubOptions
from opverdict_app.checks.rules.check import Check, CheckState
from opverdict_app.checks.rules.superseding import superseded
from opverdict_app.checks.service import Planner, plan_checks
from opverdict_app.checks.store import get_check
from opverdict_app.checks.waiting import waits_of_checks
from opverdict_app.fleet import recovery
from opverdict_app.gate.conclusion import conclude_checks
from support.faults import wait_until

REQUEST = {"branch": "topic", "pull_request": 7}


@pytest.fixture(autouse=True)
def empty_queue(served):
    yield
    for check in served[1].get("/checks").json()["checks"]:
        if not check["conclusion"]:
            served[1].post(f"/checks/{check['id']}/cancel")


def get(project, check_id):
    return project.api.get(f"/checks/{check_id}").json()


def successors(project, *check_ids):
    return [(get(project, each)["superseded_by"] or {}).get("id") for each in check_ids]


def test_a_superseded_check_stops_and_says_so_everywhere(project):
    old, new = "a" * 40, "b" * 40
    github = GitHubOptions("token", {project.name: "acme/rt"})
    service = replace(
        project.service, config=replace(project.service.config, alerts=AlertOptions(github=github))
    )
    project.check("A")
    first = project.push(old, "A", {"a": "wrong"}, merge_base="A", **REQUEST)
    for job in (announce_checks, plan_checks, lambda _: project.work(), conclude_checks):
        job(service)
    assert [each["kind"] for each in get(project, first)["waiting_for"]] == ["confirmation", "turn"]
    claim = project.coordinator.claim((probe := project.probes(first)[0]).id, probe.environment, "host")

    second = project.push(new, old, merge_base="A", **REQUEST)
    announce_checks(service)

    check = get(project, first)
    assert (check["state"], check["conclusion"], check["waiting_for"]) == ("cancelled", "broken", [])
    assert check["superseded_by"] == {"id": second, "url": f"http://localhost/checks/{second}"}
    assert (project.coordinator.extend(claim), project.coordinator.offers("toy")) == (False, [])
    assert project.read(second)["conclusion"] == "success"
    assert project.listed(pull_requests=True) == []
    assert project.api.get("/alerts", params={"project": project.name}).json()["alerts"] == []
    with service.database.read() as connection:
        due = select(deliveries.c.payload).filter_by(check_id=first, state="pending")
        [notice] = [each["notice"] for each in connection.scalars(due)]
    assert (notice["conclusion"], notice["gist"]) == ("broken", f"superseded by check {second}")
    assert project.api.post(f"/checks/{first}/cancel").status_code == 409
    for page in ("/checks", f"/checks/{first}"):
        assert ">superseded<" in project.api.get(f"http://localhost{page}").text
    assert 'conclusion="",state="superseded"' in project.api.get("http://localhost/metrics").text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"pull_request": None}, {"pull_request": None}),
        ({}, {"pull_request": 8}),
        ({}, {"project": "another"}),
        ({}, {"backends": ["toy", "absent"]}),
        ({}, {"suites": ["onnx"]}),
        ({"head": "H"}, {"head": "H"}),
        ({"in_merge_queue": True}, {}),
        ({}, {"in_merge_queue": True}),
        ({"branch": "gh-readonly-queue/main/pr-7-abc"}, {}),
        ({"parents": "B"}, {}),  # the job of the older commit was the slower
        ({"committed_at": 2}, {"committed_at": 1}),  # and that commit was amended away
    ],
)
def test_what_is_left_alone(project, first, second):
    earlier = project.push("A", **REQUEST | first)
    later = project.push("B", **REQUEST | second)
    assert successors(project, earlier, later) == [None, None]


def test_only_a_new_push_supersedes(project):
    a = project.push("A", priority="high", **REQUEST)
    b = project.push("B", **REQUEST)
    back = project.api.post(f"/checks/{a}/rerun").json()["id"]  # or a push that forces the request back
    merged_anew = project.push("M", head="A", **REQUEST)
    b_again = project.push("B", **REQUEST)
    assert successors(project, a, b, back, merged_anew, b_again) == [b, None, None, None, None]
    assert get(project, back)["priority"] == "high"
    assert ">high priority<" in project.api.get("http://localhost/checks").text
    submitted = project.submit("C", ["pass"] * 3, {}, **REQUEST)["id"]
    assert successors(project, a, b, back, merged_anew, b_again) == [b, *[submitted] * 4]


def test_of_pushes_at_once_the_last_is_left_and_a_full_queue_takes_it(project, monkeypatch):
    config = project.service.config
    monkeypatch.setitem(vars(config), "service", replace(config.service, max_queued_checks=1))
    with ThreadPoolExecutor(6) as threads:
        ids = sorted(threads.map(lambda commit: project.push(commit, **REQUEST), "ABCDEF"))
    assert successors(project, *ids) == [*ids[1:], None]


@given(st.lists(st.tuples(st.sampled_from("ABCD"), st.sampled_from(["cpu", "cuda"])), max_size=12))
def test_no_order_of_triggers_supersedes_the_newest_push(triggers):
    checks, tips = [], list(dict.fromkeys(tip for tip, _ in triggers))
    for number, (tip, backend) in enumerate(triggers):
        rest = ({}, True, CheckState.QUEUED, None, None, {}, datetime.now(UTC), None)
        new = Check(number, "p", tip, None, 7, None, [backend], ["onnx"], *rest)
        for stale in superseded(new, checks, lambda _: ()):
            assert (stale.backends, tips.index(stale.commit) < tips.index(tip)) == ([backend], True)
            checks[stale.id] = replace(stale, state=CheckState.CANCELLED)
        if (tip, backend) not in triggers[:number]:
            left = [each.commit for each in checks if each.is_open and each.backends == [backend]]
            assert all(tips.index(each) > tips.index(tip) for each in left)
        checks.append(new)


def test_a_long_queue_hides_no_other_project_priority_or_suite(project):
    both = {"backends": ["toy", "absent"]}
    crowd = [project.push(str(number), **both) for number in range(11)]
    late = [project.push("H", priority="high", **both), project.push("O", project="another", **both)]
    plan_checks(project.service)
    assert [each.check_id for each in project.coordinator.offers("toy")] == [*crowd[:8], *late]
    project.coordinator.break_run(
        get(project, crowd[0])["runs"][0]["id"], "so that one backend is further on"
    )
    offered = [each.check_id for each in project.coordinator.offers("toy", "absent")]
    assert offered == [crowd[0], *sorted([*crowd[1:9], *late] * 2)]
    [wait] = [each for each in get(project, crowd[3])["waiting_for"] if each["backend"] == "absent"]
    assert (wait["checks_ahead"], "1 other project" in wait["text"], "another " in wait["text"]) == (
        4,
        True,
        False,
    )


def test_a_suite_that_is_slow_to_build_holds_up_no_other_and_a_timed_one_has_short_shards(
    project, monkeypatch
):
    project.use_cases(**{f"case_{number}": number for number in range(50)})
    built = threading.Event()
    monkeypatch.setattr(Catalog, "provide", lambda *_: built.wait() and project._pack)
    slow, quick = project.push("A", suites=["timing"]), project.push("B")
    try:
        Planner()(project.service)
        wait_until(lambda: get(project, quick)["runs"], 60)
        assert [each["kind"] for each in get(project, slow)["waiting_for"]] == ["suites"]
    finally:
        built.set()
    wait_until(lambda: get(project, slow)["runs"], 60)
    claim = project.coordinator.claim(get(project, slow)["runs"][0]["id"], {}, "host", most=10)
    assert list(claim.positions) == list(range(20))


def test_a_run_that_waits_for_its_next_turn_is_not_started_afresh(project, monkeypatch):
    monkeypatch.setattr(recovery, "_STRANDED_LEASES", 0)
    check_id = project.push("A")
    plan_checks(project.service)
    project.coordinator.release(
        project.coordinator.claim(get(project, check_id)["runs"][0]["id"], {"a": "b"}, "w")
    )
    for busy, state in ((1, "running"), (0, "queued")):
        backends = [
            ServedBackend(name="toy", slots=1, allow_builds=True),
            ServedBackend(name="cpu", slots=1, busy=busy),
        ]
        project.coordinator.report(WorkerStatus(id="w", host="w", version="1", backends=backends))
        recovery.StrandedSweep()(project.service)
        assert get(project, check_id)["runs"][0]["state"] == state


def test_a_check_says_what_it_waits_for(project):
    service = replace(
        project.service, settings=replace(project.service.settings, broker_url="redis://unused")
    )
    check_id = project.push("A")

    def wait(**served):
        backends = [ServedBackend(name="toy", slots=1, **served)] if served else []
        project.coordinator.report(WorkerStatus(id="w", host="w", version="1", backends=backends))
        with service.database.read() as connection:
            [found] = waits_of_checks(service, connection, [get_check(connection, check_id)])[check_id]
        return found.kind

    assert wait() == "suites"
    plan_checks(service)
    run_id, own = get(project, check_id)["runs"][0]["id"], {"cpu": "one", "toy": "0"}
    assert [wait(), wait(fault="no driver"), wait(environment={})] == ["worker", "worker", "install"]
    assert [wait(environment=own), wait(environment=own, preparing=[run_id])] == ["turn", "install"]
    claim = project.coordinator.claim(run_id, {"cpu": "one", "toy": "1"}, "w")
    assert wait(environment=own) == "running"
    project.coordinator.release(claim)
    assert [wait(environment=own), wait(environment={"cpu": "two"})] == ["turn", "environment"]
    project.coordinator.break_run(run_id, "enough")
    assert wait() == "baseline"
