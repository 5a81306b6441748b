"""Picks the cases of a run that the gate must look into."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opverdict.core.result import FAILURES, Outcome, Result
from opverdict_app.runs.rules.grades import grade, is_worse
from opverdict_app.runs.rules.run import Verdict

_UNANSWERED = FAILURES | {Outcome.UNSUPPORTED, Outcome.SKIPPED}


@dataclass(frozen=True, eq=False)
class Reference:
    """A baseline's results."""

    run_id: int | None
    environment: Mapping[str, str]
    verdicts: Mapping[str, Verdict]  # by name
    ignored: Collection[str] = ()  # cases for which it says nothing


class Suspect(NamedTuple):
    position: int
    verdict: Verdict
    reference: Reference
    base: Outcome | None
    standard: Outcome  # an outcome as good as this clears it


@dataclass
class Suspects:
    worse: list[Suspect] = field(default_factory=list)
    relapsed: list[Suspect] = field(default_factory=list)  # flaky in the baseline, and failing now
    unmatched: list[Suspect] = field(default_factory=list)  # no baseline has a verdict to compare with
    unjudged: list[str] = field(default_factory=list)  # they fail, and every baseline ignores them
    fixed: int = 0
    vanished: list[str] = field(default_factory=list)


def find_suspects(
    references: Sequence[Reference], head: Mapping[int, Verdict], environment: Mapping[str, str]
) -> Suspects:
    """A case is held to the best that any baseline shows. The first is the nearest."""
    found, nearest = Suspects(), references[0]
    for position, verdict in head.items():
        case, outcome = verdict.case, verdict.result.outcome
        before = nearest.verdicts.get(case.name)
        if before and before.case.digest == case.digest and not case.disputed:
            found.fixed += is_worse(before.result.outcome, outcome) and outcome not in _UNANSWERED
        if case.disputed or outcome is Outcome.PASS:
            continue
        telling = [each for each in references if case.name not in each.ignored]
        earlier = [
            (each, each.verdicts[case.name].result)
            for each in telling
            if _is_comparable(each, verdict, environment)
        ]
        if earlier:
            reference, best = max(earlier, key=lambda pair: grade(_at_its_best(pair[1])))
            standard = _at_its_best(best)
            if best.flaky and outcome in FAILURES and not is_worse(outcome, best.outcome):
                found.relapsed.append(Suspect(position, verdict, reference, best.outcome, Outcome.FALLBACK))
            elif is_worse(outcome, standard):
                found.worse.append(Suspect(position, verdict, reference, standard, standard))
        elif not telling and outcome in FAILURES and before and before.result.outcome is Outcome.PASS:
            found.unjudged.append(case.name)
        elif telling and outcome is not Outcome.SKIPPED:
            named = telling[0].verdicts.get(case.name)
            was = named and named.result.outcome
            standard = was if was and is_worse(outcome, was) else Outcome.UNSUPPORTED
            found.unmatched.append(Suspect(position, verdict, telling[0], was, standard))
    found.vanished = sorted(nearest.verdicts.keys() - {verdict.case.name for verdict in head.values()})
    return found


def _at_its_best(result: Result) -> Outcome:
    """One unlucky run must not lower what later commits are held to."""
    if not result.flaky:
        return result.outcome
    seen = {each.outcome for each in result.evidence.attempt_log or ()}
    return Outcome.FALLBACK if Outcome.FALLBACK in seen and Outcome.PASS not in seen else Outcome.PASS


def _is_comparable(reference: Reference, head: Verdict, environment: Mapping[str, str]) -> bool:
    before = reference.verdicts.get(head.case.name)
    if before is None or before.case.disputed:
        return False
    if head.result.outcome is Outcome.SKIPPED:
        return True  # that takes no judging, and no edit of the case explains it
    if before.case.digest != head.case.digest:
        return False
    if before.result.outcome is head.result.outcome:
        return True
    return before.result.outcome is not Outcome.SKIPPED and _is_judged_alike(
        reference.environment, environment, head.result
    )


def _is_judged_alike(one: Mapping[str, str], other: Mapping[str, str], result: Result) -> bool:
    """A run that records no version of the rules had the first. More calls show more races."""
    if result.flaky and one.get("calls") != other.get("calls"):
        return False
    return one.get("verdict_rules", "1") == other.get("verdict_rules", "1")
