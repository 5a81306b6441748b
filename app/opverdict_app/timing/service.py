"""Stored timings, gathered for the pages, the API and the command line."""

from dataclasses import dataclass

from sqlalchemy import Connection

from opverdict_app.checks.rules.findings import Findings, Slowdown
from opverdict_app.checks.store import ancestry_of, get_check
from opverdict_app.runs.rules.run import Run
from opverdict_app.timing.rules.comparison import SpeedDiff, SpeedLevel, diff_speeds, split_at_changes
from opverdict_app.timing.store import TimedRun, TimePoint, histories_of, timed_like, timed_runs

_MOST_POINTS = 100
_MOST_LATER = 30  # of those, after the run that was asked for


def speed_diff_of(connection: Connection, base: Run, head: Run) -> SpeedDiff | None:
    return diff_speeds(*timed_runs(connection, [base, head]))


def slowdowns_of(connection: Connection, run: Run) -> list[Slowdown]:
    """Those that the gate confirmed for this run, the greatest first. Each names its own base."""
    check = get_check(connection, run.check_id) if run.check_id else None
    findings = Findings.model_validate(check.findings if check else {})
    found = [each for each in (*findings.slowdowns, *findings.accepted_slowdowns) if not each.is_lasting]
    return sorted((each for each in found if each.run == run.id), key=lambda each: -each.ratio)


def confirmed_against(base: Run, slowdowns: list[Slowdown]) -> dict[str, float]:
    """The ratios, by case. A slowdown against another run says nothing of this base."""
    return {each.case: each.ratio for each in slowdowns if each.base_run == base.id}


@dataclass(frozen=True)
class CaseHistory:
    points: list[TimePoint]  # the oldest first
    spans: list[SpeedLevel]


def case_history(connection: Connection, run: Run, case: str) -> CaseHistory:
    """Around one run, among those with the same digest of the case, backend, options and hardware."""
    line = _line_of(connection, run, timed_like(connection, run))
    points = histories_of(connection, run, line, case).get(case, [])
    return CaseHistory(points, split_at_changes([point.timing.steady_ms for point in points]))


def _line_of(connection: Connection, run: Run, timed: list[TimedRun]) -> list[TimedRun]:
    """The run's branch or pull request, and the commits it grew from. Runs without a check are one line."""
    own = next((each for each in timed if each.run == run.id), None)
    if own is None:
        return []
    line = [each for each in timed if each.project == own.project]
    if own.project and own.commit:
        ancestry = ancestry_of(connection, own.project)
        ancestors = set(ancestry.ancestors(own.commit))
        line = [
            each
            for each in line
            if (each.branch, each.pull_request) == (own.branch, own.pull_request)
            or (each.commit in ancestors and not each.pull_request)
        ]
        places = {name: at for at, name in enumerate(ancestry.in_order([each.commit or "" for each in line]))}
        line.sort(key=lambda each: places[each.commit or ""])
    return line[: line.index(own) + 1 + _MOST_LATER][-_MOST_POINTS:]
