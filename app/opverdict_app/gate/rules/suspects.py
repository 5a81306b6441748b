"""Picks the cases of a run that the gate must look into."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opverdict.core.result import (
    FAILURES,
    SOUND,
    Outcome,
    Result,
    as_delivered,
    how_wrong,
    is_counted,
    is_less_accurate,
)
from opverdict_app.gate.rules.following import may_be_regraded, rules_of
from opverdict_app.runs.rules.grades import (
    Standard,
    can_fail,
    grade,
    is_failure,
    is_far_more_wrong,
    is_worse,
)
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
    is_strict: bool = False
    base_error: float | None = None  # if it was `wrong` already, and is suspected of being far more so
    is_plain: bool = False  # the baseline had other rules, which would have failed this answer too

    @property
    def held_to(self) -> Standard:
        return Standard(self.standard, self.is_strict, self.base_error)


@dataclass
class Suspects:
    worse: list[Suspect] = field(default_factory=list)
    relapsed: list[Suspect] = field(default_factory=list)  # flaky in the baseline, and failing now
    unmatched: list[Suspect] = field(default_factory=list)  # no baseline has a verdict to compare with
    unjudged: list[str] = field(default_factory=list)  # they fail, and every baseline ignores them
    less_accurate: list[Suspect] = field(default_factory=list)  # than in the nearest baseline
    fixed: int = 0
    vanished: list[str] = field(default_factory=list)


def find_suspects(
    references: Sequence[Reference],
    head: Mapping[int, Verdict],
    environment: Mapping[str, str],
    strict: bool = False,
) -> Suspects:
    """A case is held to the best that any baseline shows. The first is the nearest.

    Results count as delivered: a commit that breaks a kernel of the CPU breaks what falls back to it.
    """
    found, nearest = Suspects(), references[0]
    for position, (case, judged) in head.items():
        verdict = Verdict(case, as_delivered(judged))
        outcome = verdict.result.outcome
        before = nearest.verdicts.get(case.name)
        is_strict = strict and is_counted(case, Outcome.INEXACT)
        if before and before.case.digest == case.digest and can_fail(before.case) and can_fail(case):
            then = as_delivered(before.result).outcome
            if is_worse(then, outcome) and outcome not in _UNANSWERED:
                found.fixed += not may_be_regraded(then, outcome, nearest.environment, environment)
            if is_counted(case, outcome) and is_less_accurate(before.result, verdict.result):
                found.less_accurate.append(Suspect(position, verdict, nearest, then, then))
            if outcome is Outcome.INEXACT and (then in FAILURES or before.result.flaky):
                continue  # by any rules, that is no worse
        if not can_fail(case) or (outcome in SOUND and not is_failure(case, outcome, is_strict)):
            continue
        telling = [each for each in references if case.name not in each.ignored]
        earlier = [
            (each, as_delivered(each.verdicts[case.name].result))
            for each in telling
            if _is_comparable(each, verdict, environment)
        ]
        if earlier:
            reference, best = max(earlier, key=lambda pair: _merit(pair[1]))
            standard = _at_its_best(best)
            suspect = Suspect(position, verdict, reference, standard, standard, is_strict)
            if best.flaky and outcome in FAILURES and not is_worse(outcome, best.outcome):
                found.relapsed.append(suspect._replace(base=best.outcome, standard=Outcome.FALLBACK))
            elif is_worse(outcome, standard, is_strict):
                found.worse.append(suspect)
            elif has_grown_wrong(verdict.result, how_wrong(best)):
                found.worse.append(suspect._replace(base_error=how_wrong(best)))
        elif not telling and outcome in FAILURES and before and before.result.outcome in SOUND:
            found.unjudged.append(case.name)
        elif telling and outcome is not Outcome.SKIPPED:
            named = telling[0].verdicts.get(case.name)
            was = named and as_delivered(named.result).outcome
            standard = was if was and is_worse(outcome, was, is_strict) else Outcome.UNSUPPORTED
            suspect = Suspect(position, verdict, telling[0], was, standard, is_strict)
            found.unmatched.append(suspect._replace(is_plain=_is_plain(suspect, environment)))
    found.vanished = sorted(nearest.verdicts.keys() - {verdict.case.name for verdict in head.values()})
    return found


def has_grown_wrong(result: Result, known: float | None) -> bool:
    """Whether an answer that was wrong by so much is now far more so."""
    is_wrong = result.outcome is Outcome.WRONG and not result.flaky
    return is_wrong and is_far_more_wrong(how_wrong(result), known)


def _merit(result: Result) -> tuple[int, bool, float]:
    outcome = _at_its_best(result)
    return grade(outcome), outcome is not Outcome.INEXACT, -(how_wrong(result) or math.inf)


def _at_its_best(result: Result) -> Outcome:
    """One unlucky run must not lower what later commits are held to."""
    if not result.flaky:
        return result.outcome
    seen = {each.outcome for each in result.evidence.attempt_log or ()}
    return Outcome.FALLBACK if Outcome.FALLBACK in seen and not seen & SOUND else Outcome.PASS


def _is_comparable(reference: Reference, head: Verdict, environment: Mapping[str, str]) -> bool:
    before = reference.verdicts.get(head.case.name)
    if before is None or not can_fail(before.case):
        return False
    if head.result.outcome is Outcome.SKIPPED:
        return True  # that takes no judging, and no edit of the case explains it
    if before.case.digest != head.case.digest:
        return False
    if as_delivered(before.result).outcome is head.result.outcome:
        # What other rules called wrong may have been rounding, and be a real fault only now.
        has_same_rules = rules_of(reference.environment) == rules_of(environment)
        return has_same_rules or head.result.outcome is not Outcome.WRONG
    return before.result.outcome is not Outcome.SKIPPED and _is_judged_alike(
        reference.environment, environment, head.result
    )


def _is_judged_alike(one: Mapping[str, str], other: Mapping[str, str], result: Result) -> bool:
    """More calls show more races."""
    if result.flaky and one.get("calls") != other.get("calls"):
        return False
    return rules_of(one) == rules_of(other)


def _is_plain(suspect: Suspect, environment: Mapping[str, str]) -> bool:
    """The second rules add to the first only faults of state, and refusals of what an optimiser made."""
    case, result = suspect.verdict
    before = suspect.reference.verdicts.get(case.name)
    if (rules_of(suspect.reference.environment), rules_of(environment)) != ("1", "2") or before is None:
        return False
    if before.case.digest != case.digest or not can_fail(before.case) or before.result.flaky or result.flaky:
        return False
    if before.result.outcome is Outcome.UNSUPPORTED and result.evidence.optimization:
        return False
    is_worse_now = is_worse(result.outcome, before.result.outcome, suspect.is_strict)
    return is_worse_now and (result.outcome is not Outcome.WRONG or how_wrong(result) is not None)
