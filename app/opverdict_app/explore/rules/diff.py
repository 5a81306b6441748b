"""Compares two runs case by case."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress, count
from operator import attrgetter, ne
from typing import Any, Literal, NamedTuple, get_args

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome, Result, rank
from opverdict_app.runs.rules.outcome_index import IndexedRun
from opverdict_app.runs.rules.run import Verdict

Kind = Literal["regressed", "fixed", "changed", "added", "removed", "edited"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class CaseChange(NamedTuple):
    case: CaseInfo  # as the head has it, if it does
    base: Result | None
    head: Result | None

    def to_json(self) -> dict[str, Any]:
        latest = self.head or self.base
        return {
            "case": self.case.name,
            "base": self.base and self.base.outcome.value,
            "head": self.head and self.head.outcome.value,
            "operators": list(self.case.operators),
            "disputed": self.case.disputed,
            "message": latest.message if latest else "",
        }


class EnvironmentChange(NamedTuple):
    name: str
    base: str | None
    head: str | None


@dataclass(frozen=True)
class Diff:
    changes: dict[Kind, list[CaseChange]]
    unchanged: int

    def to_json(self) -> dict[str, Any]:
        lists: dict[str, Any] = {kind: [change.to_json() for change in self.changes[kind]] for kind in KINDS}
        return {**lists, "unchanged": self.unchanged}


def classify(base: Verdict, head: Verdict) -> Kind | None:
    if base.case.digest != head.case.digest:
        return "edited"
    before, after = base.result.outcome, head.result.outcome
    if before == after:
        return None
    # No answer to a disputed case is better than another.
    if Outcome.SKIPPED in (before, after) or base.case.disputed or head.case.disputed:
        return "changed"
    step = rank(after) - rank(before)
    return "regressed" if step < 0 else "fixed" if step > 0 else "changed"


def unlike_positions(base: IndexedRun, head: IndexedRun) -> tuple[list[int], list[int]]:
    """In each run, the cases that the other does not have with the same digest and outcome."""
    if base.run.pack_digest == head.run.pack_digest:
        before = after = list(compress(count(), map(ne, base.codes, head.codes)))
    else:
        before, after = _only_in(base, head), _only_in(head, base)
    return list(filter(base.has, before)), list(filter(head.has, after))


def _only_in(one: IndexedRun, other: IndexedRun) -> list[int]:
    def keys(indexed: IndexedRun) -> Iterator[tuple[tuple[str, str], int]]:
        return zip(map(attrgetter("name", "digest"), indexed.index.cases), indexed.codes, strict=True)

    known = set(keys(other))
    return [at for at, key in enumerate(keys(one)) if key not in known]


def diff_verdicts(base: Iterable[Verdict], head: Iterable[Verdict], *, unchanged: int = 0) -> Diff:
    """`unchanged` counts the cases that were left out of both for being the same."""
    changes: dict[Kind, list[CaseChange]] = {kind: [] for kind in KINDS}
    unmatched = {verdict.case.name: verdict for verdict in base}
    for verdict in head:
        before = unmatched.pop(verdict.case.name, None)
        kind = classify(before, verdict) if before else "added"
        if kind is None:
            unchanged += 1
        else:
            changes[kind].append(CaseChange(verdict.case, before.result if before else None, verdict.result))
    changes["removed"] = [CaseChange(verdict.case, verdict.result, None) for verdict in unmatched.values()]
    for listed in changes.values():
        listed.sort(key=lambda change: change.case.name)
    return Diff(changes, unchanged)


def diff_environments(base: Mapping[str, str], head: Mapping[str, str]) -> list[EnvironmentChange]:
    names = sorted(name for name in {*base, *head} if base.get(name) != head.get(name))
    return [EnvironmentChange(name, base.get(name), head.get(name)) for name in names]
