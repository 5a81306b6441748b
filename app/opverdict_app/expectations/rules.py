"""Known failures: how a run stands against them, and how a run revises them. Verdicts are never changed."""

import enum
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, Self

import regex

from opverdict.core.errors import OpverdictError
from opverdict.core.result import FAILURES, Outcome, Result, how_wrong, is_counted
from opverdict.core.text import printable, shorten
from opverdict_app.runs.rules.grades import can_fail, is_far_more_wrong
from opverdict_app.runs.rules.run import Verdict, plain_suite

_MATCH_SECONDS = 2
_LONGEST_REASON = 160  # characters of a runtime's message, where the user gives no reason

LISTABLE = tuple(outcome for outcome in Outcome if outcome not in (Outcome.PASS, Outcome.ACCEPTABLE))


@dataclass(frozen=True)
class Expectation:
    backend: str  # here and in `suite`, * stands for any text
    suite: str
    case: str | None = None
    pattern: str | None = None  # a regular expression, in place of `case`
    outcome: tuple[Outcome, ...] = ()
    max_error: float | Literal["any"] | None = None  # how wrong; `revise` leaves "any" alone
    flaky: bool = False
    reason: str = ""
    ticket: str = ""
    expires: date | None = None  # the last day on which it holds

    @property
    def subject(self) -> str:
        return self.case if self.case is not None else f"pattern {self.pattern}"

    @property
    def note(self) -> str:
        return " ".join(filter(None, (self.reason, self.ticket and f"({self.ticket})")))

    @property
    def known_error(self) -> float | None:
        return None if self.max_error == "any" else self.max_error

    def lists(self, outcome: Outcome) -> bool:
        return outcome in self.outcome or (outcome is Outcome.INEXACT and Outcome.WRONG in self.outcome)

    def covers(self, result: Result) -> bool:
        is_graver = result.outcome is Outcome.WRONG and is_far_more_wrong(how_wrong(result), self.known_error)
        return self.lists(result.outcome) and not is_graver

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "expires": self.expires and self.expires.isoformat()}


@dataclass(frozen=True)
class RunResults:
    """What one finished run says."""

    backend: str
    suite_names: Sequence[str]  # the ways to write its suite; new entries take the first
    cases: Sequence[str]  # all of the suite's, selected or not
    verdicts: Sequence[Verdict]
    lacks_cases: bool = False  # some of the suite's input was malformed, so an absence proves nothing

    @classmethod
    def of_fuzzing(cls, backend: str, verdicts: Sequence[Verdict]) -> Self:
        """A search may miss a cause that is still there, and finds each with another size of error."""
        unsized = [Verdict(case, result._replace(max_error=None)) for case, result in verdicts]
        return cls(backend, ["fuzz"], [case.name for case, _ in verdicts], unsized, lacks_cases=True)

    def concerns(self, entry: Expectation) -> bool:
        is_backend = _fits(self.backend.lower(), entry.backend.lower())
        return is_backend and any(
            _fits(name, entry.suite) or entry.suite == plain_suite(name) for name in self.suite_names
        )

    def owns(self, entry: Expectation) -> bool:
        """One run cannot speak for the other backends and suites of a wildcard."""
        return entry.backend.lower() == self.backend.lower() and entry.suite in self.suite_names

    @property
    def results(self) -> dict[str, Result]:
        """A disputed case that no answer can fail neither bears an entry out nor refutes it."""
        return {case.name: result for case, result in self.verdicts if can_fail(case)}

    @property
    def uncounted(self) -> set[str]:
        """Disputed, and not failing. Such a case refutes only an entry with its very name."""
        return {case.name for case, result in self.verdicts if not is_counted(case, result.outcome)}


def _fits(name: str, wildcard: str) -> bool:
    return fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", wildcard))


class MatchStatus(enum.StrEnum):
    EXPECTED = "expected"
    FLAKY_PASS = "flaky_pass"
    UNEXPECTED_PASS = "unexpected_pass"  # or any other outcome that is neither listed nor a failure
    DIFFERENT = "different"
    EXPIRED = "expired"


class Match(NamedTuple):
    status: MatchStatus
    entry: Expectation
    outcome: Outcome
    error: float | None = None  # how wrong

    def describe(self) -> str:
        expected = " or ".join(self.entry.outcome)
        if self.status is MatchStatus.DIFFERENT and self.outcome in self.entry.outcome:
            now = "in a way that has no size" if self.error is None else f"by {self.error:.2g}"
            return f"wrong {now}, expected wrong by about {self.entry.known_error:.2g}"
        if self.status is MatchStatus.EXPIRED:
            return f"{self.outcome}, expected only until {self.entry.expires}"
        return f"{self.outcome}, expected {expected}"

    def with_note(self) -> str:
        """Labelled, since the note often quotes an earlier answer."""
        return f"{self.describe()}. Listed as: {self.entry.note}" if self.entry.note else self.describe()


@dataclass(frozen=True)
class ExpectationReport:
    matches: dict[str, Match]  # by case
    unlisted: list[str]  # failing cases without an entry
    stale: list[Expectation]
    inexact: list[str]  # those that no entry covers

    def having(self, *statuses: MatchStatus) -> dict[str, Match]:
        return {name: match for name, match in self.matches.items() if match.status in statuses}

    @property
    def expected(self) -> dict[str, Match]:
        return self.having(MatchStatus.EXPECTED)

    @property
    def unexpected_failures(self) -> list[str]:
        refuted = self.having(MatchStatus.DIFFERENT, MatchStatus.EXPIRED).items()
        return [*self.unlisted, *(name for name, match in refuted if match.outcome is not Outcome.INEXACT)]

    @property
    def is_outdated(self) -> bool:
        return bool(self.stale or self.having(MatchStatus.UNEXPECTED_PASS))

    def fails(self, strict: bool) -> bool:
        return bool(self.unexpected_failures) or (strict and (self.is_outdated or bool(self.inexact)))

    def to_json(self) -> dict[str, Any]:
        return {
            "expected_failures": list(self.having(MatchStatus.EXPECTED)),
            "unexpected_failures": self.unexpected_failures,
            "unexpected_passes": list(self.having(MatchStatus.UNEXPECTED_PASS)),
            "unexpected_inexact": self.inexact,
            "stale": [entry.to_json() for entry in self.stale],
        }

    def annotate(self, report: dict[str, Any]) -> None:
        """Adds itself to the JSON of the run's report."""
        report["expectations"] = self.to_json()
        for result in report["results"]:
            match = self.matches.get(result["case"])
            result["expectation"] = match and {"status": match.status.value, **match.entry.to_json()}


def judge(entries: Sequence[Expectation], evidence: RunResults, today: date) -> ExpectationReport:
    """A case follows one entry: its own name before a pattern, then without wildcards, then the first."""
    relevant = sorted(filter(evidence.concerns, entries), key=lambda entry: not evidence.owns(entry))
    named = {entry.case: entry for entry in reversed(relevant)}
    patterns = [(regex.compile(entry.pattern), entry) for entry in relevant if entry.pattern is not None]
    matches, unlisted, inexact, uncounted = {}, [], [], evidence.uncounted
    for name, result in evidence.results.items():
        entry = named.get(name) or next((entry for pattern, entry in patterns if _finds(pattern, name)), None)
        if entry and entry.pattern is not None and name in uncounted and not entry.lists(result.outcome):
            continue
        # A skip can bear an entry out, but refutes none: the case did not run.
        if entry and (result.outcome is not Outcome.SKIPPED or result.outcome in entry.outcome):
            matches[name] = Match(_status(entry, result, today), entry, result.outcome, how_wrong(result))
        elif result.outcome in FAILURES:
            unlisted.append(name)
        is_covered = name in uncounted or (name in matches and matches[name].status is MatchStatus.EXPECTED)
        if result.outcome is Outcome.INEXACT and not is_covered:
            inexact.append(name)
    cases = set(evidence.cases)
    stale = [e for e in relevant if e.suite in evidence.suite_names and not _cases_of(e, cases)]
    return ExpectationReport(matches, unlisted, [] if evidence.lacks_cases else stale, inexact)


def _status(entry: Expectation, result: Result, today: date) -> MatchStatus:
    has_expired = entry.has_expired(today)
    if entry.covers(result):
        return MatchStatus.EXPIRED if has_expired else MatchStatus.EXPECTED
    if result.outcome in FAILURES:
        return MatchStatus.DIFFERENT
    return MatchStatus.FLAKY_PASS if entry.flaky and not has_expired else MatchStatus.UNEXPECTED_PASS


def _cases_of(entry: Expectation, cases: set[str]) -> set[str]:
    if entry.pattern is None:
        return cases & {entry.case}
    pattern = regex.compile(entry.pattern)
    return {name for name in cases if _finds(pattern, name)}


def _finds(pattern: "regex.Pattern[str]", name: str) -> bool:
    """A commit sends its own patterns to the service, whose gate must not hang on one."""
    try:
        return bool(pattern.search(name, timeout=_MATCH_SECONDS))
    except TimeoutError:
        raise OpverdictError(
            f"the expectations' pattern {pattern.pattern!r} takes too long to match"
        ) from None


class Remarks(NamedTuple):
    """What the user says of new entries. A date also renews the expired ones that still fail."""

    reason: str = ""
    ticket: str = ""
    expires: date | None = None


def revise(
    entries: Sequence[Expectation],
    evidence: RunResults,
    today: date,
    remarks: Remarks,
    outcomes: Collection[Outcome] = FAILURES,
) -> list[Expectation]:
    """The entries that stay, in their order, then new ones for the cases that have one of `outcomes`."""
    standing, results = judge(entries, evidence, today), evidence.results
    to_list = {name: result for name, result in results.items() if result.outcome in outcomes}
    ran = {name for name, result in results.items() if result.outcome is not Outcome.SKIPPED}
    holding = standing.having(MatchStatus.EXPECTED, MatchStatus.FLAKY_PASS, MatchStatus.EXPIRED)
    borne_out = {match.entry for match in holding.values()}
    is_narrowed = len(evidence.verdicts) < len(evidence.cases)
    cases, kept = set(evidence.cases), []
    for entry in entries:
        own = _cases_of(entry, cases) if evidence.owns(entry) else None
        if own is None:
            kept.append(entry)
        elif not own:
            kept += [entry] if is_narrowed or evidence.lacks_cases else []
        elif entry.case in to_list:
            kept.append(_renewed(_following(entry, to_list.pop(entry.case)), today, remarks))
        elif entry in borne_out:
            result = results.get(entry.case) if entry.case is not None else None
            if result and result.outcome is Outcome.INEXACT and entry.lists(result.outcome):
                entry = _following(entry, result)  # or it would go on hiding a real fault
            kept.append(_renewed(entry, today, remarks))
        elif not own <= ran or (entry.pattern is not None and evidence.lacks_cases):
            kept.append(entry)
    return [*kept, *_new_entries(to_list, standing, evidence, remarks)]


def _following(entry: Expectation, result: Result) -> Expectation:
    flaky = entry.flaky or result.flaky
    outcome = entry.outcome
    if not (entry.lists(result.outcome) if flaky else result.outcome in outcome):
        outcome = (*(outcome if flaky else ()), result.outcome)
    entry = replace(entry, flaky=flaky, outcome=outcome)
    if Outcome.WRONG not in outcome:
        return replace(entry, max_error=None)
    if result.outcome is not Outcome.WRONG or entry.max_error == "any":
        return entry
    error, known = None if flaky else _recorded_error(result), entry.known_error
    has_moved = is_far_more_wrong(error, known) or is_far_more_wrong(known, error)
    return replace(entry, max_error=error) if has_moved else entry


def _recorded_error(result: Result) -> float | None:
    """A race is wrong by another amount each time."""
    error = None if result.flaky else how_wrong(result)
    return error and min(float(f"{error:.2g}"), sys.float_info.max)


def _renewed(entry: Expectation, today: date, remarks: Remarks) -> Expectation:
    return replace(entry, expires=remarks.expires) if remarks.expires and entry.has_expired(today) else entry


def _new_entries(
    to_list: Mapping[str, Result], standing: ExpectationReport, evidence: RunResults, remarks: Remarks
) -> Iterator[Expectation]:
    """For cases without an entry, and for those that contradict a pattern or a wildcard."""
    for name, result in to_list.items():
        former = standing.matches[name].entry if name in standing.matches else Expectation("", "")
        if former.covers(result):
            continue
        message = shorten(" ".join(printable(result.message).split()), _LONGEST_REASON)
        yield Expectation(
            evidence.backend,
            evidence.suite_names[0],
            name,
            outcome=(result.outcome,),
            max_error=_recorded_error(result),
            flaky=result.flaky,
            reason=remarks.reason or former.reason or message,
            ticket=remarks.ticket or former.ticket,
            expires=remarks.expires or former.expires,
        )


def identity(entry: Expectation) -> tuple[str, str, bool, str]:
    """No two entries of a file share it, and new entries are sorted by it."""
    return entry.backend.lower(), entry.suite, entry.case is None, entry.subject
