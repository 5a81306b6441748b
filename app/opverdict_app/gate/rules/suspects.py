"""Picks the cases of a run that the gate must look into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from opverdict.core.result import Outcome, Result, rank
from opverdict_app.explore.rules.diff import classify
from opverdict_app.runs.rules.run import Verdict

_GRAVE = (Outcome.WRONG, Outcome.CRASH)


class Suspect(NamedTuple):
    position: int
    verdict: Verdict
    base: Result | None
    good_rank: int  # an outcome of this rank or above clears it

    def is_cleared_by(self, result: Result) -> bool:
        return rank(result.outcome) >= self.good_rank


@dataclass
class Suspects:
    regressed: list[Suspect] = field(default_factory=list)
    relapsed: list[Suspect] = field(default_factory=list)  # flaky in the baseline, and failing now
    new_failures: list[Suspect] = field(default_factory=list)
    fixed: int = 0
    vanished: list[str] = field(default_factory=list)


def find_suspects(base: Iterable[Verdict], head: Mapping[int, Verdict]) -> Suspects:
    found, unmatched = Suspects(), {verdict.case.name: verdict for verdict in base}
    for position, verdict in head.items():
        before = unmatched.pop(verdict.case.name, None)
        kind = classify(before, verdict) if before else "added"
        was, outcome = before.result if before else None, verdict.result.outcome
        if verdict.case.disputed or outcome is Outcome.SKIPPED:
            continue
        if kind == "regressed" and was:
            found.regressed.append(Suspect(position, verdict, was, rank(was.outcome)))
        elif kind == "fixed":
            found.fixed += 1
        elif kind != "edited" and was and was.flaky and not rank(outcome):
            found.relapsed.append(Suspect(position, verdict, was, rank(Outcome.FALLBACK)))
        elif outcome in _GRAVE and _is_news(was, outcome, kind == "edited"):
            found.new_failures.append(Suspect(position, verdict, was, rank(Outcome.FALLBACK)))
    found.vanished = sorted(unmatched)
    return found


def _is_news(was: Result | None, outcome: Outcome, is_edited: bool) -> bool:
    if was is None or was.outcome in (Outcome.UNSUPPORTED, Outcome.SKIPPED):
        return True
    return is_edited and was.outcome is not outcome
