"""Where a check stands in its project's history, and which earlier runs it is compared with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.checks.rules.check import Check, Line
from opverdict_app.checks.rules.findings import Relation

RECENT_CHECKS = 10
_MOST_BASELINES = 8
_NEAR_COMMITS = 5  # among which a second job with other options is looked for


@dataclass(frozen=True)
class Branches:
    """Which of a project's branches inherit no excuse."""

    main: Sequence[str]
    release_patterns: Sequence[str] = ()

    def is_main(self, line: Line) -> bool:
        return line.pull_request is None and line.branch in (*self.main, None)

    def is_protected(self, line: Line) -> bool:
        is_release = any(fnmatchcase(line.branch or "", pattern) for pattern in self.release_patterns)
        return self.is_main(line) or (line.pull_request is None and is_release)


class CheckedRun(NamedTuple):
    """A check's run of the backend and suite in question, which the gate has judged or is about to."""

    check_id: int
    commit: str
    branch: str | None
    pull_request: int | None
    run_id: int | None
    concluded: float | None  # when; None while it is pending
    is_alike: bool = True  # it has the options and the selection of the run that is being judged
    committed_at: int | None = None
    is_tip: bool = False

    @property
    def line(self) -> Line:
        return Line.of(self.branch, self.pull_request)

    @property
    def is_pending(self) -> bool:
        return self.concluded is None


class Baseline(NamedTuple):
    checked: CheckedRun
    relation: Relation


class CheckPosition:
    """Where one check stands among the others of its project, whatever order they arrived in."""

    def __init__(
        self, check: Check, checked: Iterable[CheckedRun], ancestry: Ancestry, branches: Branches
    ) -> None:
        self.check, self.branches, self._told = check, branches, ancestry
        self.is_protected = branches.is_protected(check.line)
        self._others = sorted(each for each in checked if each.check_id != check.id)
        self._twins = [
            each for each in self._others if (each.commit, each.line) == (check.commit, check.line)
        ]
        # A re-run stands where the first check of its commit stood.
        self._place = min([check.id, *(each.check_id for each in self._twins)])
        self._pushed = [each for each in self._others if each.pull_request is None]
        own = CheckedRun(check.id, check.commit, check.branch, check.pull_request, None, None)
        self.ancestry = _bridged(
            ancestry, sorted([*self._pushed, *([] if check.pull_request else [own])]), branches
        )
        self._descendants: dict[str, set[str]] = {}
        self._lineages: dict[CheckedRun, list[CheckedRun]] = {}

    @cached_property
    def merge_base(self) -> str | None:
        """In a merge queue a commit stands on the entries ahead of it, which are not yet the target's."""
        check = self.check
        entries = (each for each in self._others if each.pull_request not in (None, check.pull_request))
        ahead = {each.commit for each in entries if check.target and each.branch != check.target}
        if check.merge_base in ahead:
            ahead -= self.ancestry.reach(each.commit for each in self._pushed if self.is_target(each.line))
        commit = check.merge_base
        while commit in ahead and self.ancestry.parents(commit):
            ahead.remove(commit)
            commit = self.ancestry.parents(commit)[0]
        return commit

    def descendants(self, commit: str) -> set[str]:
        if commit not in self._descendants:
            self._descendants[commit] = set(self.ancestry.descendants(commit))
        return self._descendants[commit]

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or commit in self.descendants(ancestor)

    def is_target(self, line: Line) -> bool:
        """Whether the branch is the one that this pull request or side branch is measured against."""
        if self.check.pull_request and self.check.target:
            return line == Line(self.check.target, None)
        return self.branches.is_main(line)

    @cached_property
    def baselines(self) -> list[Baseline]:
        """The nearest first. Each one answers for all that came before it, so no older run is needed."""
        tested, check = self._tested_ancestors, self.check
        newest, unseen = _frontier(self.ancestry, tested, check.line)
        # A branch never relies on another's word alone: that one may have had an excuse.
        own = [each for each in tested if each.line == check.line][:1]
        told = self._told.reach([self.merge_base or check.commit])
        found = [
            Baseline(each, self._relation(each, told)) for each in dict.fromkeys([*newest, *own, *unseen])
        ]
        if self.steady:
            found.append(Baseline(self.steady[0], "main branch"))
        twins = [each for each in self._twins if each.check_id < check.id and not check.pull_request]
        if not (twins or found):
            twins = [
                each for each in self._pushed if each.commit == check.commit and each.check_id < check.id
            ]
        found = found[:_MOST_BASELINES]
        return found + [Baseline(each, "same commit") for each in twins if each.is_alike][-1:]

    @cached_property
    def steady(self) -> list[CheckedRun]:
        """If ancestry does not lead to the target, its recent checks, the newest first."""
        check, tested = self.check, self._tested_ancestors
        if self.branches.is_main(check.line) or (check.pull_request and tested):
            return []
        if any(self.branches.is_protected(each.line) for each in tested):
            return []
        later = {check.commit, *self.descendants(check.commit)}
        earlier = [each for each in self._pushed if each.check_id < self._place and each.commit not in later]
        on_target = [each for each in earlier if self.is_target(each.line)]
        on_target = on_target or [each for each in earlier if self.branches.is_main(each.line)]
        ordered = self.ancestry.in_order([each.commit for each in on_target])[::-1]
        return _of_one_job(on_target, ordered, check.line)[:RECENT_CHECKS]

    @cached_property
    def past(self) -> set[str]:
        """The commits whose faults this one may have, itself included."""
        return self.ancestry.reach([self.check.commit]) | self.before_fork

    @cached_property
    def before_fork(self) -> set[str]:
        """The history that the pull request or the branch began with."""
        check = self.check
        steady = [each.commit for each in self.steady[:1]]
        if check.pull_request:
            tips = [self.merge_base] if self.merge_base else []
            return self.ancestry.reach([*tips, *steady, *(each.commit for each in self._tested_ancestors)])
        ancestors = self.ancestry.reach([check.commit])
        own = [each.commit for each in self._pushed if each.line == check.line and each.commit in ancestors]
        first = self.ancestry.in_order([*own, check.commit])[0]
        if any(each.commit == first and each.line != check.line for each in self._pushed):
            return self.ancestry.reach([first, *steady])
        return self.ancestry.reach([*self.ancestry.parents(first)[:1], *steady])  # not what it has merged

    @cached_property
    def successors(self) -> list[CheckedRun]:
        """If this check has come late, the later word on its branch or pull request, the oldest first."""
        check, ancestors = self.check, self.ancestry.reach([self.check.commit])
        own = [each for each in self._others if each.line == check.line]
        # A commit stands where it was last known to be the tip, or else where it was first checked.
        at_tip = {each.commit: each.check_id for each in own if each.is_tip}
        places = {each.commit: each.check_id for each in reversed(own)} | at_tip
        last_at_tip = max(at_tip.get(check.commit, 0), check.id if check.is_tip else 0)
        place = last_at_tip or self._place

        def is_later(each: CheckedRun) -> bool:
            if each.commit == check.commit or places[each.commit] < last_at_tip:
                return False  # even a descendant, which a forced push has then discarded
            if at_tip.get(each.commit, 0) > place or each.commit in self.descendants(check.commit):
                return True
            if each.commit in ancestors:
                return False
            if each.committed_at and check.committed_at and each.committed_at != check.committed_at:
                return each.committed_at > check.committed_at
            return places[each.commit] > place

        concluded = [each for each in own if not each.is_pending and is_later(each)]
        later = [each.commit for each in concluded if each.commit in self.descendants(check.commit)]
        # After a forced push, only the latest counts.
        later = later or sorted((each.commit for each in concluded), key=places.__getitem__)[-1:]
        return _one_each(concluded, self.ancestry.in_order(later), check.line)

    def lineage(self, base: CheckedRun) -> list[CheckedRun]:
        """The base and the runs that came before it, the nearest first."""
        if base not in self._lineages:
            earlier = self.ancestry.reach([base.commit]) - {base.commit}
            self._lineages[base] = [
                base,
                *(each for each in self._tested_ancestors if each.commit in earlier),
            ]
        return self._lineages[base]

    @cached_property
    def untested_fork(self) -> str | None:
        """The last commit that is shared with the target, if it is newer than every baseline."""
        if self.is_protected or not self.baselines:
            return None
        shared = self.before_fork
        if not self.check.pull_request:
            shared = self.ancestry.reach(each.commit for each in self._without_the_change)
        judged = self.ancestry.reach(each.checked.commit for each in self.baselines)
        nearest = [self.merge_base, self.check.commit, *self.ancestry.ancestors(self.check.commit)]
        return next(
            (commit for commit in nearest if commit and commit in shared and commit not in judged), None
        )

    @cached_property
    def witness(self) -> CheckedRun | None:
        """The target's next tested commit after `untested_fork`. What fails there too may be the target's."""
        fork = self.untested_fork
        later = [each for each in self._without_the_change if fork and self.contains(each.commit, fork)]
        ordered = self.ancestry.in_order([each.commit for each in later])
        return next(iter(_one_each(later, ordered, self.check.line)), None)

    @cached_property
    def _without_the_change(self) -> list[CheckedRun]:
        check = self.check
        changes = {check.commit, check.head or check.commit}
        if check.pull_request:
            changes.update(each.commit for each in self._others if each.line == check.line)
        merged = changes | self.ancestry.with_tested_ancestor(changes)
        return [each for each in self._pushed if self.is_target(each.line) and each.commit not in merged]

    @cached_property
    def _tested_ancestors(self) -> list[CheckedRun]:
        """One run for each commit, the nearest first. A pull request's run is never among them."""
        check, candidates = self.check, self._pushed
        if check.pull_request and self.merge_base:
            commits = [self.merge_base, *self.ancestry.ancestors(self.merge_base)]
        else:
            commits = self.ancestry.ancestors(check.commit)
            if check.pull_request:  # any other branch's commits may be part of the request
                lines = {each.line for each in candidates}
                kept = {line for line in lines if self.is_target(line) or self.branches.is_protected(line)}
                candidates = [each for each in candidates if each.line in kept]
        commits = [commit for commit in commits if commit != check.commit]
        return _of_one_job(candidates, commits, check.line)

    def _relation(self, base: CheckedRun, told: set[str]) -> Relation:
        if base.commit == self.merge_base:
            return "merge base"
        return "ancestor" if base.commit in told else "previous check"


def _bridged(ancestry: Ancestry, pushed: Sequence[CheckedRun], branches: Branches) -> Ancestry:
    """Where a commit has no tested ancestor, the previous check of its branch stands in for one.

    For a protected branch, an ancestor that only a side branch has tested is not enough.
    """
    linked = ancestry.with_tested_ancestor(each.commit for each in pushed)
    rooted = ancestry.with_tested_ancestor(each.commit for each in pushed if branches.is_protected(each.line))
    bridges: dict[str, str] = {}
    stand_ins: set[str] = set()
    earlier: dict[str | None, dict[str, None]] = {}  # the commits of each branch, in order
    for each in pushed:
        on_branch = earlier.setdefault(each.branch, {})
        is_linked = each.commit in (rooted if branches.is_protected(each.line) else linked)
        if not (is_linked or each.commit in on_branch or each.commit in bridges or each.commit in stand_ins):
            later = set(ancestry.descendants(each.commit)) if on_branch else set()
            if previous := next((commit for commit in reversed(on_branch) if commit not in later), None):
                bridges[each.commit] = previous
                stand_ins.add(previous)
        on_branch.setdefault(each.commit)
    return ancestry.bridged(bridges)


def _one_each(candidates: Iterable[CheckedRun], commits: Iterable[str], line: Line) -> list[CheckedRun]:
    def preference(each: CheckedRun) -> tuple[bool, bool, bool, int]:
        return each.is_alike, each.line == line, not each.is_pending, each.check_id

    by_commit = {each.commit: each for each in sorted(candidates, key=preference)}
    return [by_commit[commit] for commit in commits if commit in by_commit]


def _of_one_job(candidates: Sequence[CheckedRun], commits: Iterable[str], line: Line) -> list[CheckedRun]:
    """Two CI jobs may test one backend with different options, and each then follows its own runs.

    A commit with runs of both kinds is the sign of that. Without one, the options have simply changed.
    """
    nearest_first = _one_each(candidates, commits, line)
    unlike = {each.commit for each in candidates if not each.is_alike}
    if any(each.is_alike and each.commit in unlike for each in nearest_first[:_NEAR_COMMITS]):
        return [each for each in nearest_first if each.is_alike]
    return nearest_first


def _frontier(
    ancestry: Ancestry, tested: Sequence[CheckedRun], line: Line
) -> tuple[list[CheckedRun], list[CheckedRun]]:
    """Those with no tested descendant; and those of the line that were judged after all their descendants."""
    older = ancestry.reach(parent for each in tested for parent in ancestry.parents(each.commit))
    newest = [each for each in tested if each.commit not in older] or list(tested[:1])  # a cycle has none
    own = {each.commit: each.concluded or float("inf") for each in tested if each.line == line}
    last_judged: dict[str, float] = {}  # the latest conclusion among a commit's descendants
    for commit in reversed(ancestry.in_order(list(ancestry.reach(own)))):
        latest = max(last_judged.get(commit, 0), own.get(commit, 0))
        for parent in ancestry.parents(commit):
            last_judged[parent] = max(last_judged.get(parent, 0), latest)
    return newest, [each for each in tested if own.get(each.commit, 0) > last_judged.get(each.commit, 0)]
