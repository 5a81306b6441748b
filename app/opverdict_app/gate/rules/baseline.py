"""Which earlier run a check's run is compared with."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.rules.findings import Relation


class Tested(NamedTuple):
    """A check with a whole run, finished or yet to finish, of the backend and suite in question."""

    check_id: int
    commit: str
    branch: str | None
    pull_request: int | None
    build: dict[str, list[str]]
    run_id: int | None
    is_pending: bool = False


class Baseline(NamedTuple):
    tested: Tested
    relation: Relation


class CheckPosition:
    """Where one check stands among the others of its project, whatever order they arrived in."""

    def __init__(self, check: Check, tested: Iterable[Tested], ancestry: Ancestry) -> None:
        self._check, self._ancestry = check, ancestry
        self._others = sorted(each for each in tested if each.check_id != check.id)
        self._descendants = set(ancestry.descendants(check.commit))
        self._ancestors = ancestry.ancestors(check.commit)
        # A re-run stands where the first check of its commit and build stood.
        self._places: dict[Hashable, int] = {}
        for each in self._others:
            self._places.setdefault(_identity(each), each.check_id)
        self._place = min(check.id, self._places.get(_identity(check), check.id))

    def baseline(self, main_branches: Collection[str]) -> Baseline | None:
        check = self._check
        merged = [each for each in self._others if each.pull_request is None]
        if check.pull_request and not check.merge_base and check.branch not in (*main_branches, None):
            merged = [each for each in merged if each.branch != check.branch]  # its own pushes
        if check.merge_base:
            line = [check.merge_base, *self._ancestry.ancestors(check.merge_base)]
        else:
            line = self._ancestors
        if found := self._nearest(merged, [commit for commit in line if commit != check.commit]):
            return Baseline(found, "merge base" if found.commit == check.merge_base else "ancestor")
        earlier = [each for each in merged if self._is_earlier(each)]
        if check.pull_request:
            found = self._latest([each for each in earlier if each.branch in (*main_branches, None)])
            return found and Baseline(found, "main branch")
        if found := self._latest([each for each in earlier if each.branch == check.branch]):
            return Baseline(found, "previous check")
        twins = (each for each in merged if each.commit == check.commit and each.check_id < check.id)
        return next((Baseline(each, "same commit") for each in twins), None)

    def successor(self) -> Tested | None:
        """The newest word on the same branch or pull request, if this check has come late."""
        check, ancestors = self._check, set(self._ancestors)
        later = [
            each
            for each in self._others
            if (each.branch, each.pull_request) == (check.branch, check.pull_request)
            and not each.is_pending
            and each.commit not in ancestors
            and (each.commit in self._descendants or self._place_of(each) > self._place)
        ]
        parents = {parent for each in later[-50:] for parent in self._ancestry.ancestors(each.commit)}
        return self._latest([each for each in later if each.commit not in parents])

    def _nearest(self, candidates: Iterable[Tested], commits: Iterable[str]) -> Tested | None:
        """A short side branch is a short way to an old commit, which its branch has since left behind."""
        by_commit = {each.commit: each for each in sorted(candidates, key=_preference)}
        line = [by_commit[commit] for commit in commits if commit in by_commit]
        while line:
            nearest, newer = line[0], set(self._ancestry.descendants(line[0].commit))
            if not (
                line := [each for each in line if each.commit in newer and each.branch == nearest.branch]
            ):
                return nearest
        return None

    def _is_earlier(self, other: Tested) -> bool:
        return other.commit not in self._descendants and self._place_of(other) < self._place

    def _place_of(self, other: Tested) -> int:
        return self._places[_identity(other)]

    def _latest(self, candidates: Sequence[Tested]) -> Tested | None:
        return max(candidates, key=lambda each: (self._place_of(each), *_preference(each)), default=None)


def _identity(check: Check | Tested) -> Hashable:
    return check.branch, check.pull_request, check.commit, str(sorted(check.build.items()))


def _preference(tested: Tested) -> tuple[bool, int]:
    """Among the checks of one commit."""
    return not tested.is_pending, tested.check_id
