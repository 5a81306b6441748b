"""Finds a run's slowdowns: each case's history nominates, and only a new measurement confirms."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from sqlalchemy import Connection

from opverdict.core.result import Outcome, Result
from opverdict.core.timing import AGAINST, Ratio, Timing
from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.rules.findings import Findings, Slowdown
from opverdict_app.checks.store import get_check
from opverdict_app.gate.probes import Pending, Prober
from opverdict_app.gate.rules.baseline import Baseline, Tested
from opverdict_app.gate.store.slowdowns import TrackedSlowdown, find_slowdowns
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.results import timing_of
from opverdict_app.runs.rules.environments import pinned
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.store import get_run
from opverdict_app.timing.rules import slowdown
from opverdict_app.timing.store import TimedRun, TimePoint, histories_of, timed_like, timings_of

_RUNS_READ = 60  # the latest, besides those that set a level


@dataclass(frozen=True)
class UsualTimes:
    points: Sequence[TimePoint]  # from its anchor on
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


def usual_times_of(
    connection: Connection, run: Run, lineage: Sequence[TimedRun], tracked: Sequence[TrackedSlowdown]
) -> dict[str, UsualTimes]:
    """By case."""
    wanted = {each.run for each in lineage[-_RUNS_READ:]} | _level_runs(connection, lineage)
    wanted |= {each.finding.run for each in tracked}
    # A time from another environment is of use only if its build can be measured again in this one.
    among = [each for each in lineage if each.run in wanted and (each.is_alike or each.has_build)]
    places = {each.run: at for at, each in enumerate(lineage)}
    usual = {}
    for case, points in histories_of(connection, run, among).items():
        inherited = [each for each in tracked if each.case == case and each.finding.run in places]
        turning_points = [at for each in inherited for at in (each.finding.run, each.closed_run or 0)]
        start = max((places.get(at, 0) for at in turning_points), default=0)
        if since := [point for point in points if places[point.source.run] >= start]:
            anchor = slowdown.anchor_of([point.timing.steady_ms for point in since])
            usual[case] = UsualTimes(since[anchor:], {each.id for each in inherited})
    return usual


def _level_runs(connection: Connection, lineage: Sequence[TimedRun]) -> set[int]:
    """Each check hands them on, so that an anchor outlasts the runs that are read or kept."""
    for source in reversed(lineage):
        check = get_check(connection, source.check or 0)
        for comparison in Findings.model_validate(check.findings).baselines if check else ():
            if comparison.run == source.run:
                return set(comparison.level_runs)
    return set()


@dataclass
class SpeedFindings:
    usual: dict[str, UsualTimes] = field(default_factory=dict)  # by case
    slowdowns: list[Slowdown] = field(default_factory=list)
    recovered: dict[int, Slowdown] = field(default_factory=dict)  # by the id of the tracked slowdown

    @property
    def level_runs(self) -> list[int]:
        firsts = (level.points[: slowdown.LEVEL_RUNS] for level in self.usual.values())
        return sorted({point.source.run for points in firsts for point in points})


class _Doubt(NamedTuple):
    position: int
    base_run: int
    base_commit: str
    before: Sequence[float]  # the times of the level that it is compared with
    is_drift: bool = False
    is_alike: bool = True  # those are from the head's environment, so that a plain re-run can settle it


def _doubt(position: int, base: TimedRun, before: Sequence[TimePoint], *, is_drift: bool) -> _Doubt:
    times = [point.timing.steady_ms for point in before]
    is_alike = all(point.source.is_alike for point in before)
    return _Doubt(position, base.run, base.commit or "", times, is_drift, is_alike)


def examine_speed(
    prober: Prober, baseline: Baseline | None, ancestry: Ancestry, main_branches: Collection[str]
) -> SpeedFindings:
    """Raises Pending while a probe is under way."""
    check, run = prober.check, prober.run
    with prober.service.database.read() as connection:
        if baseline is None or not (timings := timings_of(connection, [run.id])[run.id]):
            return SpeedFindings()
        infos = cases_of(connection, run.pack_digest)
        places = {infos[at].name: at for at in timings if not infos[at].disputed}
        kind = {"backend": run.backend, "suite": run.suite, "hardware": slowdown.hardware_of(run.environment)}
        tracked = [
            each
            for each in find_slowdowns(connection, None, 0, project=check.project, **kind)
            if each.case in places and each.digest == infos[places[each.case]].digest
        ]
        lineage = lineage_of(connection, check, run, baseline.tested, ancestry, main_branches)
        usual = usual_times_of(connection, run, lineage, tracked)
    judge = _Judge(prober, timings)
    found = judge.slowed({places[case]: level for case, level in usual.items() if case in places})
    slower = {each.case for each in found}
    watched = [
        (each, places[each.case])
        for each in tracked
        if each.resolution is None and each.case not in slower
        if check.is_on_line(each.branch, each.pull_request)
    ]
    return SpeedFindings(usual, found, judge.recovered(watched))


@dataclass
class _Judge:
    prober: Prober
    timings: Mapping[int, Timing]

    def slowed(self, usual: Mapping[int, UsualTimes]) -> list[Slowdown]:
        """A step from the baseline or, failing that, a drift from the anchor."""
        steps, drifts = [], []
        for at, level in usual.items():
            series, first, last = level.series, level.points[0].source, level.points[-1].source
            if slowdown.is_step(series, self.timings[at].steady_ms):
                steps.append(_doubt(at, last, slowdown.recent(level.points), is_drift=False))
            if slowdown.is_drift(series, self.timings[at].steady_ms):
                drifts.append(_doubt(at, first, slowdown.first_runs(level.points), is_drift=True))
        found: dict[int, Slowdown] = {}
        for doubts in (steps, drifts):
            measured = self._measure([each for each in doubts if each.position not in found])
            found |= {d.position: finding for d, ratio, finding in measured if slowdown.is_confirmed(ratio)}
        return [found[at] for at in sorted(found)]

    def recovered(self, watched: Sequence[tuple[TrackedSlowdown, int]]) -> dict[int, Slowdown]:
        doubts = {
            each.id: _Doubt(at, each.finding.base_run, each.finding.base_commit, [each.finding.level_ms])
            for each, at in watched
            if slowdown.may_have_recovered(
                each.finding.level_ms, each.finding.ratio, self.timings[at].steady_ms
            )
        }
        over = [
            (d, found)
            for d, ratio, found in self._measure([*doubts.values()])
            if slowdown.has_recovered(ratio)
        ]
        return {key: found for key, doubt in doubts.items() for settled, found in over if settled is doubt}

    def _measure(self, doubts: Sequence[_Doubt]) -> list[tuple[_Doubt, Ratio, Slowdown]]:
        """Without those that could not be measured again."""
        by_base: defaultdict[int, list[_Doubt]] = defaultdict(list)
        for doubt in doubts:
            by_base[doubt.base_run].append(doubt)
        measured, is_pending = [], False
        for base_id, group in by_base.items():
            try:
                measured += self._measure_against(base_id, group)
            except Pending:
                is_pending = True  # the other bases' probes can be queued meanwhile
        if is_pending:
            raise Pending
        return measured

    def _measure_against(
        self, base_id: int, doubts: Sequence[_Doubt]
    ) -> list[tuple[_Doubt, Ratio, Slowdown]]:
        run, positions = self.prober.run, sorted({each.position for each in doubts})
        with self.prober.service.database.read() as connection:
            base, infos = get_run(connection, base_id), cases_of(connection, run.pack_digest)
        base_build = _build_of(base) if base else {}
        # Without a build, a run tested whatever its backend had then, and that is gone.
        paired = self._ask("interleave", positions, {AGAINST: base_build}) if base_build else {}
        ratios = {at: ratio for at, result in paired.items() if (ratio := _ratio_of(result))}
        unpaired = {each.position for each in doubts if each.is_alike} - ratios.keys()
        plain = self._ask("retime", sorted(unpaired), {})
        measured = []
        for doubt in doubts:
            at = doubt.position
            if (ratio := ratios.get(at)) is None:
                if at not in plain or (again := timing_of(plain[at])) is None:
                    continue
                ratio = slowdown.plain_ratio(doubt.before, self.timings[at], again)
            finding = Slowdown(
                case=infos[at].name,
                backend=run.backend,
                suite=run.suite,
                run=run.id,
                base_run=base_id,
                base_commit=doubt.base_commit,
                base_build=base_build,
                operators=list(infos[at].subjects),
                level_ms=median(doubt.before),
                confirmed_by="interleaved" if at in ratios else "rerun",
                is_drift=doubt.is_drift,
                **{name: getattr(ratio, name) for name in ("ratio", "low", "high", "base_ms", "head_ms")},
            )
            measured.append((doubt, ratio, finding))
        return measured

    def _ask(
        self, purpose: str, positions: Sequence[int], options: Mapping[str, object]
    ) -> dict[int, Result]:
        if not positions:
            return {}
        run = self.prober.run
        answer = self.prober.ask(purpose, positions, options, _build_of(run), run.environment, is_timed=True)
        return answer.results if answer else {}


def _build_of(run: Run) -> dict[str, list[str]]:
    return pinned(run.build, run.environment)


def _ratio_of(result: Result) -> Ratio | None:
    return result.evidence.ratio if result.outcome is Outcome.PASS else None
