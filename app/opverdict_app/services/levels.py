"""The level of each timed case that a check's run is held to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from opverdict_app.rules import slowdown
from opverdict_app.rules.ancestry import Ancestry
from opverdict_app.rules.baseline import Tested
from opverdict_app.rules.checks import Check
from opverdict_app.rules.findings import Findings
from opverdict_app.rules.records import Run
from opverdict_app.store.checks import get_check
from opverdict_app.store.slowdowns import Tracked
from opverdict_app.store.timings import Point, TimedRun, histories_of, timed_like

_RUNS_READ = 60  # the latest, besides those that set a level


@dataclass(frozen=True)
class Level:
    points: Sequence[Point]  # from its anchor on
    inherited: Collection[int]  # the slowdowns that it includes already

    @property
    def series(self) -> list[float]:
        return [point.timing.steady_ms for point in self.points]


def lineage_of(
    connection: Connection,
    check: Check,
    run: Run,
    base: Tested,
    ancestry: Ancestry,
    main_branches: Collection[str],
) -> list[TimedRun]:
    """The timed runs of the baseline and its ancestors, the oldest first. Never those of a pull request."""
    branches, later = {base.branch, *main_branches}, set(ancestry.descendants(check.commit))
    timed = [
        each
        for each in timed_like(connection, run)
        if each.project == check.project and each.branch in branches and each.pull_request is None
        if each.run != run.id and each.commit not in later
    ]
    ancestors = {base.commit, *ancestry.ancestors(base.commit)}
    # Beyond what is known of the ancestry, the branch's order of arrival stands in for it.
    horizon = min((each.run for each in timed if each.commit in ancestors), default=base.run_id or 0)
    line = [
        each
        for each in timed
        if each.commit in ancestors or (each.branch == base.branch and each.run < horizon)
    ]
    places = {commit: at for at, commit in enumerate(ancestry.in_order([each.commit or "" for each in line]))}
    return sorted(line, key=lambda each: places[each.commit or ""])


def levels_of(
    connection: Connection, run: Run, lineage: Sequence[TimedRun], tracked: Sequence[Tracked]
) -> dict[str, Level]:
    """By case."""
    wanted = {each.run for each in lineage[-_RUNS_READ:]} | _level_runs(connection, lineage)
    wanted |= {each.finding.run for each in tracked}
    # A time from other surroundings is of use only if its build can be measured again in these.
    among = [each for each in lineage if each.run in wanted and (each.is_alike or each.has_build)]
    places = {each.run: at for at, each in enumerate(lineage)}
    levels = {}
    for case, points in histories_of(connection, run, among).items():
        inherited = [each for each in tracked if each.case == case and each.finding.run in places]
        marks = [at for each in inherited for at in (each.finding.run, each.closed_run or 0)]
        start = max((places.get(at, 0) for at in marks), default=0)
        if since := [point for point in points if places[point.source.run] >= start]:
            anchor = slowdown.anchor_of([point.timing.steady_ms for point in since])
            levels[case] = Level(since[anchor:], {each.id for each in inherited})
    return levels


def _level_runs(connection: Connection, lineage: Sequence[TimedRun]) -> set[int]:
    """Each check hands them on, so that an anchor outlasts the runs that are read or kept."""
    for source in reversed(lineage):
        check = get_check(connection, source.check or 0)
        for comparison in Findings.model_validate(check.findings).baselines if check else ():
            if comparison.run == source.run:
                return set(comparison.level_runs)
    return set()
