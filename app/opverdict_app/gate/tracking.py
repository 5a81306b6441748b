"""Decides what is news: a regression is announced once, and so is its recovery."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from opverdict.core.result import Result, rank
from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.rules.findings import Breakage, Finding, Findings, Slowdown
from opverdict_app.checks.store import concluded_before
from opverdict_app.gate.confirmation import Examined
from opverdict_app.gate.rules.baseline import Tested
from opverdict_app.gate.store.regressions import (
    Regression,
    backdate,
    close_regressions,
    open_regressions,
    track_regressions,
)
from opverdict_app.gate.store.slowdowns import (
    TrackedSlowdown,
    close_slowdowns,
    find_slowdowns,
    track_slowdown,
)
from opverdict_app.runs.results import verdicts_of
from opverdict_app.runs.rules.causes import normalise
from opverdict_app.runs.store import get_run
from opverdict_app.timing.rules.slowdown import hardware_of, is_worse


class Tracker:
    def __init__(
        self, connection: Connection, check: Check, ancestry: Ancestry, main_branches: Collection[str]
    ) -> None:
        self._connection, self._check = connection, check
        self._descendants = set(ancestry.descendants(check.commit))
        self._ancestors = {check.commit, *ancestry.ancestors(check.commit)}
        self._main_branches = main_branches
        self._merged = self._ancestors if self._is_on_main(check) else set()

    def open(self, examined: Examined, found: Sequence[Finding], successor: Tested | None) -> None:
        """Tracks the findings that are news, and clears `is_new` on the others."""
        if examined.run.options:
            return  # the usual runs cannot tell when it is fixed
        known = {
            each.case: each
            for each in self._tracked(examined)
            if self._is_own(each) or (self._is_on_main(each) and each.commit in self._ancestors)
        }
        later = self._results_of(successor) if found else {}
        news = []
        for finding in found:
            good_rank = examined.good_ranks[finding.case]
            tracked = known.get(finding.case)
            if tracked and rank(finding.head) >= rank(tracked.finding.head):
                finding.is_new = False
                if tracked.commit in self._descendants:
                    backdate(self._connection, tracked.id, self._check, finding)
            elif finding.case in later and rank(later[finding.case].outcome) >= good_rank:
                finding.is_new = False  # a later commit has mended it already
            else:
                news.append((finding, good_rank))
        track_regressions(self._connection, self._check, news)

    def close(self, examined: Examined, successor: Tested | None) -> list[Finding]:
        """The recoveries. A check that comes late knows nothing of how its branch stands now."""
        run = examined.run
        if successor or not run.is_whole:
            return []
        results = {verdict.case.name: verdict.result for verdict in examined.verdicts.values()}
        tracked = [
            each for each in self._tracked(examined) if self._is_own(each) or each.commit in self._merged
        ]
        removed = [each for each in tracked if each.case not in results]
        fixed = [
            each
            for each in tracked
            if each.case in results and rank(results[each.case].outcome) >= each.good_rank
        ]
        close_regressions(self._connection, [each.id for each in removed], "removed", self._check.commit)
        close_regressions(self._connection, [each.id for each in fixed], "fixed", self._check.commit)
        # What a pull request broke and mended before its merge is no news on the main branch.
        told = {each.case: each for each in fixed if self._is_own(each) or each.pull_request is None}
        return [_recovery(each, run.id, results[case]) for case, each in told.items()]

    def open_slowdowns(self, examined: Examined, successor: Tested | None) -> list[Slowdown]:
        """Tracks those that are news. Returns them and the known ones, without those that were accepted."""
        if not examined.speed.slowdowns:
            return []
        hardware, digests = hardware_of(examined.run.environment), _digests_of(examined)
        known = {
            each.case: each
            for each in reversed(self._tracked_slowdowns(examined, hardware=hardware))
            if each.resolution in (None, "accepted") and each.digest == digests.get(each.case)
            if self._check.is_on_line(each.branch, each.pull_request)
            or (self._is_on_main(each) and each.commit in self._ancestors)
        }
        found = []
        for finding in examined.speed.slowdowns:
            tracked, level = known.get(finding.case), examined.speed.usual[finding.case]
            if (
                tracked
                and tracked.id not in level.inherited
                and not is_worse(finding.ratio, tracked.finding.ratio)
            ):
                if tracked.resolution:
                    continue
                finding.is_new, finding.tracked_as = False, tracked.id
            elif successor:
                finding.is_new = False  # a later commit has been judged without it
            else:
                digest = digests[finding.case]
                finding.tracked_as = track_slowdown(self._connection, self._check, finding, digest, hardware)
            found.append(finding)
        return found

    def close_slowdowns(self, examined: Examined, successor: Tested | None) -> list[Slowdown]:
        """The recoveries, one for each case."""
        if successor or not examined.run.is_whole:
            return []
        commit, digests = self._check.commit, _digests_of(examined)
        removed = [
            each.id
            for each in self._tracked_slowdowns(examined, resolution=None)
            if self._check.is_on_line(each.branch, each.pull_request)
            and each.digest != digests.get(each.case)
        ]
        if removed:
            close_slowdowns(self._connection, removed, "removed", commit)
        told = {
            finding.case: finding.model_copy(update={"tracked_as": tracked_id})
            for tracked_id, finding in examined.speed.recovered.items()
            if close_slowdowns(self._connection, [tracked_id], "recovered", commit, examined.run.id)
        }
        return list(told.values())

    def mark_repeated(self, broken: Sequence[Breakage]) -> None:
        """A backend that stays broken in the same way is announced once."""
        for breakage in broken:
            for earlier in concluded_before(self._connection, self._check):
                if breakage.backend in (None, *earlier.backends):
                    kinds = map(_kind_of, Findings.model_validate(earlier.findings).broken)
                    breakage.is_new = _kind_of(breakage) not in kinds
                    break

    def _tracked(self, examined: Examined) -> list[Regression]:
        run = examined.run
        return open_regressions(self._connection, self._check.project, run.backend, run.suite)

    def _tracked_slowdowns(self, examined: Examined, **columns: Any) -> list[TrackedSlowdown]:
        kind = {"project": self._check.project, "backend": examined.run.backend, "suite": examined.run.suite}
        return find_slowdowns(self._connection, None, 0, **kind, **columns)

    def _is_on_main(self, subject: Check | Regression | TrackedSlowdown) -> bool:
        return subject.pull_request is None and subject.branch in self._main_branches

    def _is_own(self, regression: Regression) -> bool:
        return self._check.is_on_line(regression.branch, regression.pull_request)

    def _results_of(self, tested: Tested | None) -> Mapping[str, Result]:
        run = tested and get_run(self._connection, tested.run_id or 0)
        return {case.name: result for case, result in verdicts_of(self._connection, run)} if run else {}


def _digests_of(examined: Examined) -> dict[str, str]:
    return {case.name: case.digest for case, _ in examined.verdicts.values()}


def _recovery(regression: Regression, run_id: int, result: Result) -> Finding:
    was = regression.finding
    now = {"run": run_id, "base_run": was.run, "base": was.head, "head": result.outcome, "message": ""}
    return was.model_copy(update={**now, "is_new": True, "first_bad": regression.commit})


def _kind_of(breakage: Breakage) -> tuple[str | None, str]:
    return breakage.backend, normalise(breakage.reason)
