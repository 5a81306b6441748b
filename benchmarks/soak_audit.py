"""Holds what the service did during the soak against what was true."""

import shutil
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil
from soak_faults import Harm, Site, descendants
from soak_projects import CASES, PLANTED_CASE, Attempt, Project

from support.receivers import Receiver

LEAST_MINUTES = 10  # in a shorter soak, caches are still filling
GROWTH, SLACK_MB = 1.1, 30  # of the last quarter over the larger of the two before it


class Sample(NamedTuple):
    at: float
    megabytes: dict[str, float]


def sample(site: Site) -> Sample:
    def resident(pids: Iterable[int]) -> int:
        total = 0
        for pid in pids:
            with suppress(psutil.Error):
                total += psutil.Process(pid).memory_info().rss
        return total

    web, workers = site.fleet.web, list(site.workers.values())
    sizes = {
        "memory, service": resident([web.pid, *(each.pid for each in descendants(web))]),
        "memory, workers": resident(each.pid for each in workers),
        "memory, their children": resident(child.pid for each in workers for child in descendants(each)),
        "disk, service": shutil.disk_usage(site.fleet.host.home.parent).used,
        **{
            f"disk, worker {n}": shutil.disk_usage(host.home.parent).used
            for n, host in enumerate(site.hosts, 1)
        },
    }
    return Sample(time.monotonic(), {name: size / 2**20 for name, size in sizes.items()})


def audit(
    site: Site,
    projects: Sequence[Project],
    sink: Receiver,
    samples: Sequence[Sample],
    began: float,
    ended: float,
) -> list[str]:
    kinds = Counter(harm.kind for harm in site.harms)
    print(f"\nFaults: {kinds.total()}, of {len(kinds)} kinds")
    parts = {
        "every check concludes": _conclusions(site, projects),
        "no row is lost or doubled": _rows(site, projects),
        "no false red or green": (each for project in projects for each in _verdicts(site, project)),
        "no alert is false, lost or doubled": _alerts(site, projects, sink),
        "nothing dies, lingers or answers 500": _conduct(site, projects),
    }
    parts["every kind of fault finds its mark"] = (
        f"{kind} was tried {n} times, and never happened"
        for kind, n in Counter(site.missed).items()
        if n > 1 and kind not in kinds
    )
    levels = list(_levels(samples, began, ended))
    if ended - began >= LEAST_MINUTES * 60:
        parts["memory and disk level off"] = iter(levels)
    else:
        print(f"Whether these level off is not judged in less than {LEAST_MINUTES} minutes.")
    found = {claim: list(problems) for claim, problems in parts.items()}
    for claim, problems in found.items():
        print(f"{'NO ' if problems else 'yes'}  {claim}")
    return [each for problems in found.values() for each in problems]


def _conclusions(site: Site, projects: Sequence[Project]) -> Iterator[str]:
    attempts = [each for project in projects for commit in project.commits for each in commit.attempts]
    counts = ", ".join(f"{n} {name}" for name, n in Counter(each.conclusion for each in attempts).items())
    print(f"Checks: {len(attempts)} ({counts})")
    if seconds := [each.ended - each.began for each in attempts if each.ended]:
        print(f"Seconds to a conclusion: median {statistics.median(seconds):.0f}, longest {max(seconds):.0f}")
    for check_id, state in site.fleet.query("SELECT id, state FROM checks WHERE conclusion IS NULL"):
        yield f"check {check_id} is still {state}"
    for run_id, state in site.fleet.query("SELECT id, state FROM runs WHERE state IN ('queued', 'running')"):
        yield f"run {run_id} is still {state}"
    for project in projects:
        last = project.commits[-1]
        if not last.attempts or last.attempts[-1].conclusion in (None, "broken"):
            yield f"{project.name} at {last.name} never got a verdict, in {len(last.attempts)} checks"


def _rows(site: Site, projects: Sequence[Project]) -> Iterator[str]:
    query = site.fleet.query
    accepted = {
        each.id: each for project in projects for commit in project.commits for each in commit.attempts
    }
    stored = dict(query("SELECT id, conclusion FROM checks"))
    for check_id in sorted(stored.keys() ^ accepted.keys()):
        yield f"check {check_id} was {'lost' if check_id in accepted else 'made without being asked for'}"
    for check_id, attempt in accepted.items():
        if attempt.conclusion and attempt.conclusion != stored.get(check_id):
            yield f"check {check_id} was {attempt.conclusion}, and is stored as {stored.get(check_id)}"
    runs = query(
        "SELECT id, check_id, probe, state, total, done, "
        "(SELECT count(*) FROM results WHERE run_id = id) FROM runs"
    )
    print(f"Rows: {sum(run[-1] for run in runs):,} results in {len(runs)} runs")
    for run_id, _, probe, state, total, done, rows in runs:
        if rows != done or (state == "finished" and rows != (total if probe else len(CASES))):
            yield f"run {run_id} is {state} with {rows} rows, and says {done} of {total}"
    made = Counter((check_id, probe) for _, check_id, probe, *_ in runs)
    yield from (f"check {key[0]} has the run {key[1] or ''} {n} times" for key, n in made.items() if n > 1)
    for check_id, conclusion in stored.items():
        if conclusion in ("success", "failure") and (check_id, None) not in made:
            yield f"check {check_id} has lost its run"


def _verdicts(site: Site, project: Project) -> Iterator[str]:
    for number, commit in enumerate(project.commits):
        for attempt in commit.attempts:
            name = f"check {attempt.id} of {project.name} at {commit.name}"
            if attempt.conclusion == "broken":
                # Damage can lie unnoticed, in a file that the check before this one had read already.
                since = project.commits[max(0, number - 1)].attempts[-1 if number else 0].began
                if not any(_explains(harm, project, attempt, since) for harm in site.harms):
                    yield f"{name} is broken, and no fault explains it: {attempt.document['reason']}"
            elif attempt.conclusion:
                found = attempt.conclusion, [each["case"] for each in attempt.document["regressions"]]
                if found != (("failure", [PLANTED_CASE]) if commit.is_planted else ("success", [])):
                    yield f"{name} is {found}, with {'a' if commit.is_planted else 'no'} regression planted"
                elif failures := attempt.document["new_failures"]:
                    yield f"{name} has failures of cases that work: {[each['case'] for each in failures]}"
                elif (wrong := attempt.document["runs"][0]["counts"].get("wrong", 0)) != commit.is_planted:
                    yield f"{name} has {wrong} wrong results"


def _explains(harm: Harm, project: Project, attempt: Attempt, since: float) -> bool:
    """Only a full disk and the loss of an only copy may break a check, and its reason must say so."""
    reason = attempt.document["reason"]
    if harm.began > attempt.ended:
        return False
    if harm.kind.startswith("full disk"):
        return attempt.began <= harm.ended and ("is full" in reason or "ran out of room" in reason)
    # A configured suite's pack is built again.
    if harm.kind.startswith("damage") and harm.kind.endswith("the service") and project.name != "configured":
        return since <= harm.ended and harm.detail.split("/")[1] in reason
    return False


def _alerts(site: Site, projects: Sequence[Project], sink: Receiver) -> Iterator[str]:
    """A delivery that was cut off is repeated under the same id, by which a receiver knows it."""
    notices = {request.headers["webhook-id"]: request.json for request in sink.requests}
    got = Counter((each["project"], each["commit"], each["kind"]) for each in notices.values())
    wanted, allowed = Counter(), Counter()
    for project in projects:
        for before, commit in zip([None, *project.commits], project.commits, strict=False):
            conclusions = Counter(each.conclusion for each in commit.attempts)
            allowed[project.name, commit.name, "broken"] = conclusions["broken"]
            if commit.is_planted:
                wanted[project.name, commit.name, "regression"] = 1
            elif before and before.is_planted:
                wanted[project.name, commit.name, "recovery"] = 1
    planted = sum(kind == "regression" for *_, kind in wanted)
    kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(kind for *_, kind in got.elements()).items())
    print(f"Alerts: {kinds or 'none'}; {planted} regressions were planted")
    yield from (f"false or doubled alert: {key}" for key in got - wanted - allowed)
    yield from (f"missing alert: {key}" for key in wanted - got)
    if not planted:
        yield "no regression was planted, so no alert was tested"
    if (stored := site.fleet.query("SELECT count(*) FROM alerts")[0][0]) != len(notices):
        yield f"{stored} alerts are stored, and {len(notices)} arrived"


def _conduct(site: Site, projects: Sequence[Project]) -> Iterator[str]:
    yield from site.problems
    for answer, count in Counter(each for project in projects for each in project.server_errors).items():
        yield f"the service answered {count} times with {answer}"
    if (count := len(descendants(site.fleet.web, "spawn_main"))) != 2:
        yield f"the service has {count} web processes"
    logs = [log.read_text() for log in site.fleet.host.folder.parent.glob("host-*/*.log")]
    lines, tracebacks = (sum(log.count(mark) for log in logs) for mark in ("\n", "Traceback"))
    print(f"Logs: {lines:,} lines, {tracebacks} tracebacks")
    if count := sum(log.count("(HTTP 500)") for log in logs):
        yield f"the workers logged {count} answers of 500"


def _levels(samples: Sequence[Sample], began: float, ended: float) -> Iterator[str]:
    quarters = [
        [each for each in samples if int(4 * (each.at - began) / (ended - began)) == n] for n in range(4)
    ]
    print("Median MB in each quarter:")
    for name in samples[0].megabytes:
        medians = [statistics.median([each.megabytes[name] for each in part] or [0]) for part in quarters]
        print(f"  {name:<24}" + "".join(f"{each:7.0f}" for each in medians))
        if medians[3] > max(medians[1:3]) * GROWTH + SLACK_MB:
            yield f"{name} is still growing"
