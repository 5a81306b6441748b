"""Compares two runs case by case."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress, count
from operator import attrgetter, ne
from typing import Any, Literal, NamedTuple, get_args

from opverdict.core.case import CaseInfo
from opverdict.core.result import (
    Outcome,
    Result,
    as_delivered,
    cpu_fault,
    is_counted,
    is_less_accurate,
    rank,
    redefinition,
)
from opverdict.core.text import plural
from opverdict_app.runs.rules.errors import error_json
from opverdict_app.runs.rules.outcome_index import IndexedRun
from opverdict_app.runs.rules.run import Run, Verdict
from opverdict_app.runs.rules.scores import CODES

Kind = Literal["regressed", "less_accurate", "fixed", "changed", "added", "removed", "edited"]
KINDS: tuple[Kind, ...] = get_args(Kind)
# Other lists of cases that both runs have, which are read only on request.
Shared = Literal["unchanged", "compared", "skipped", "never_run"]
Conclusion = Literal["regressed", "nothing_to_compare", "partly_compared", "no_regression"]

_GAPS = {
    "removed": "only in the base",
    "added": "only in the head",
    "edited": "edited in between",
    "skipped": "skipped in one run",
    "never_run": "skipped in both",
}
# The names in a run's environment that can give one answer another outcome, and what their absence means.
_RULES = {"verdict_rules": "1", "precision": None}
_TOLERANCE = re.compile(r"\b[ar]tol=[^,]*")
_SAME_ERROR = 2  # times as large: a runtime need not give the same bits twice
# How a result names a fault of state, which the first rules did not look for, and a failure beside it.
_OF_STATE = re.compile(r"(data set \d+: )?(the runtime overwrote|it harms later sessions:) ")
_BESIDE = re.compile(r"(?s)(data set \d+: )?the runtime overwrote [^\n]*\noutput |.*\nits own outcome is ")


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
            "base_error": error_json(self.base),
            "head_error": error_json(self.head),
        }


class EnvironmentChange(NamedTuple):
    name: str
    base: str | None
    head: str | None


@dataclass(frozen=True)
class Diff:
    changes: dict[Kind, list[CaseChange]]
    unchanged: int
    differing_rules: Collection[str]
    compared: int  # the same case, which both ran
    gaps: Counter[str]  # the other cases, by a reason of `_GAPS`

    def conclusion(self, *, is_slower: bool) -> Conclusion:
        """All is well only if every case that either run judged was compared."""
        if self.changes["regressed"] or is_slower:
            return "regressed"
        if not self.compared:
            return "nothing_to_compare"
        return "partly_compared" if self.gaps.keys() - {"never_run"} else "no_regression"

    @property
    def lost(self) -> list[CaseChange]:
        """The cases that the base ran and the head did not, so that a regression could hide among them."""

        def ran(result: Result | None) -> bool:
            return result is not None and result.outcome is not Outcome.SKIPPED

        return [
            each for listed in self.changes.values() for each in listed if ran(each.base) > ran(each.head)
        ]

    @property
    def omissions(self) -> list[tuple[str, int, str]]:
        """The lists of cases that were not compared: the name, the size and the reason of each."""
        return [(gap, self.gaps[gap], words) for gap, words in _GAPS.items() if self.gaps[gap]]

    def coverage(self, base: Run, head: Run) -> str:
        """In words: what was compared, and why the rest was not."""
        gaps = ", ".join(f"{size:,} {words}" for _, size, words in self.omissions)
        opening = f"{plural(self.compared, 'case')} compared." if self.compared else why_apart(base, head)
        return f"{opening} Not compared: {gaps}." if gaps else opening

    @property
    def caveat(self) -> str:
        """Why some outcomes cannot be compared, if the runs were judged by different rules."""
        if "verdict_rules" in self.differing_rules:
            reason = "were judged by different versions of opverdict's rules"
        elif "precision" in self.differing_rules:
            reason = "declare different precisions"
        elif self.differing_rules:
            return "The tolerances differ. An answer that may pass only for that is listed as changed."
        else:
            return ""
        return f"The runs {reason}. An outcome that may differ for that reason alone is listed as changed."

    def to_json(self) -> dict[str, Any]:
        lists: dict[str, Any] = {kind: [change.to_json() for change in self.changes[kind]] for kind in KINDS}
        counts = {"unchanged": self.unchanged, "compared": self.compared, "lost": len(self.lost)}
        return {**lists, **counts, "differing_rules": list(self.differing_rules)}


def why_apart(base: Run, head: Run) -> str:
    if base.suite != head.suite:
        return f"No case was run by both, since they are of the suites {base.suite} and {head.suite}."
    why = ", since they were narrowed differently" if base.selection != head.selection else ""
    return f"No case was run by both{why}."


def rules_differing(base: Mapping[str, str], head: Mapping[str, str]) -> tuple[str, ...]:
    """Of two runs' environments."""
    return tuple(name for name, usual in _RULES.items() if base.get(name, usual) != head.get(name, usual))


def has_other_tolerance(base: Run, head: Run) -> bool:
    """Whether the head sets a tolerance in place of the cases' own, and the base did not set the same."""
    before, after = (
        (run.options.get("tolerance"), _TOLERANCE.findall(run.environment.get("options", "")))
        for run in (base, head)
    )
    return any(after) and before != after


def judging_differing(base: Run, head: Run) -> tuple[str, ...]:
    tolerance = ("tolerance",) if has_other_tolerance(base, head) else ()
    return *rules_differing(base.environment, head.environment), *tolerance


def classify(base: Verdict, head: Verdict, differing_rules: Collection[str] = ()) -> Kind | None:
    if base.case.digest != head.case.digest:
        return "edited"
    is_same = base.result.outcome is head.result.outcome
    if cpu_fault(base.result) or cpu_fault(head.result):
        base, head = (Verdict(case, as_delivered(result)) for case, result in (base, head))
    before, after = base.result.outcome, head.result.outcome
    if is_counted(head.case, after) and is_less_accurate(base.result, head.result):
        return "less_accurate"
    if before == after:
        return None if is_same else "changed"
    step = rank(after) - rank(before)
    better, worse = (base, head) if step < 0 else (head, base)
    if not step or Outcome.SKIPPED in (before, after) or not is_counted(worse.case, worse.result.outcome):
        return "changed"
    if _may_be_one_answer(better, worse, differing_rules):
        return "changed"
    is_let_through = before is Outcome.WRONG and head.result.max_error != 0
    if step > 0 and is_let_through and "tolerance" in differing_rules:
        return "changed"
    return "regressed" if step < 0 else "fixed"


def _may_be_one_answer(better: Verdict, worse: Verdict, differing_rules: Collection[str]) -> bool:
    """Whether the backend may have done the same in both runs, and only its judging differs."""
    excused, wrong = better.result, worse.result
    if "verdict_rules" in differing_rules and _is_only_of_state(wrong):
        return True
    if wrong.outcome is not Outcome.WRONG:
        return False
    if excused.outcome is Outcome.ACCEPTABLE and not worse.case.disputed and not redefinition(excused):
        return True  # the dispute was settled in between
    # An inexact answer from a node that fell back is `fallback`.
    is_off = excused.outcome in (Outcome.INEXACT, Outcome.ACCEPTABLE) or (excused.error_share or 0) > 1
    if "verdict_rules" in differing_rules:
        return is_off
    if "precision" in differing_rules and is_off and wrong.error_share and excused.error_share:
        return wrong.error_share <= _SAME_ERROR * excused.error_share
    return False


def _is_only_of_state(failure: Result) -> bool:
    return bool(_OF_STATE.match(failure.message)) and not _BESIDE.match(failure.message)


def unlike_positions(
    base: IndexedRun, head: IndexedRun, base_steps: Mapping[int, float], head_steps: Mapping[int, float]
) -> tuple[set[int], set[int]]:
    """In each run, the cases that were skipped, differ in digest or outcome, or may have a larger error.

    The steps are by position, of the errors that exceed a few steps.
    """
    if base.run.pack_digest == head.run.pack_digest:
        before = after = list(compress(count(), map(ne, base.codes, head.codes)))
    else:
        before, after = _only_in(base, head), _only_in(head, base)
    known = {base.index.cases[at].name: steps for at, steps in base_steps.items()}
    grown = {
        name: at
        for at, steps in head_steps.items()
        if _has_grown(known.get(name := head.index.cases[at].name, 0), steps)
    }
    after = [*after, *grown.values(), *_skipped(head)]
    before = [*before, *namesakes(base, grown), *_skipped(base)]
    return set(filter(base.has, before)), set(filter(head.has, after))


def _skipped(indexed: IndexedRun) -> Iterator[int]:
    return (found.start() for found in re.finditer(re.escape(bytes([CODES[Outcome.SKIPPED]])), indexed.codes))


def namesakes(indexed: IndexedRun, names: Collection[str]) -> set[int]:
    cases = indexed.index.cases if names else ()
    return {at for at, case in enumerate(cases) if case.name in names and indexed.has(at)}


def _has_grown(before: float, after: float) -> bool:
    return is_less_accurate(Result(Outcome.PASS, error_steps=before), Result(Outcome.PASS, error_steps=after))


def _only_in(one: IndexedRun, other: IndexedRun) -> list[int]:
    def keys(indexed: IndexedRun) -> Iterator[tuple[tuple[str, str], int]]:
        return zip(map(attrgetter("name", "digest"), indexed.index.cases), indexed.codes, strict=True)

    known = set(keys(other))
    return [at for at, key in enumerate(keys(one)) if key not in known]


def diff_verdicts(
    base: Iterable[Verdict],
    head: Iterable[Verdict],
    differing_rules: Collection[str] = (),
    *,
    unchanged: int = 0,
    only_adds: bool = False,
) -> Diff:
    """`unchanged` counts the cases that were left out of both for being the same, and not skipped."""
    compared, gaps = unchanged, Counter[str]()
    changes: dict[Kind, list[CaseChange]] = {kind: [] for kind in KINDS}
    unmatched = {verdict.case.name: verdict for verdict in base}
    for verdict in head:
        before = unmatched.pop(verdict.case.name, None)
        kind = classify(before, verdict, differing_rules) if before else "added"
        skips = (before and before.result.outcome, verdict.result.outcome).count(Outcome.SKIPPED)
        if kind in ("added", "edited"):
            gaps[kind] += 1
        elif skips:
            gaps["skipped" if skips == 1 else "never_run"] += 1
        else:
            compared += 1
        if kind is None:
            unchanged += 1
        else:
            changes[kind].append(CaseChange(verdict.case, before.result if before else None, verdict.result))
    if not only_adds:
        changes["removed"] = [CaseChange(each.case, each.result, None) for each in unmatched.values()]
    for listed in changes.values():
        listed.sort(key=lambda change: change.case.name)
    changes["less_accurate"].sort(key=lambda change: -((change.head and change.head.error_share) or 0))
    return Diff(
        changes, unchanged, differing_rules, compared, gaps + Counter(removed=len(changes["removed"]))
    )


def diff_environments(base: Mapping[str, str], head: Mapping[str, str]) -> list[EnvironmentChange]:
    names = sorted(name for name in {*base, *head} if base.get(name) != head.get(name))
    return [EnvironmentChange(name, base.get(name), head.get(name)) for name in names]
