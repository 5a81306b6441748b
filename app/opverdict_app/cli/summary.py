"""The text that follows a run: its score, then what went wrong, grouped by cause."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from opverdict.core.result import (
    FAILURES,
    Outcome,
    cpu_fault,
    diagnosis_line,
    is_counted,
    plain_message,
    redefinition,
)
from opverdict.core.text import plural, printable
from opverdict_app.cli.terminal import bold, coloured, one_line, some_of
from opverdict_app.runs.reports import Report
from opverdict_app.runs.results import timing_of
from opverdict_app.runs.rules.causes import Cause
from opverdict_app.runs.rules.errors import error_in_words, gravest_causes, gravity, precision_advice
from opverdict_app.runs.rules.run import Verdict
from opverdict_app.runs.rules.scores import Tally

if TYPE_CHECKING:
    from opverdict_app.expectations.rules import ExpectationReport

_FAILURE_CAUSES_SHOWN = 25
_OTHER_CAUSES_SHOWN = 4  # of each outcome that is no failure
_ENTRIES_SHOWN = 20  # of each kind of surprise, without -v
_INDENT = 6

Detail = Literal["score", "causes", "cases"]

_SLOWEST_SHOWN = 10
_ROW = "  {:>10} {:>7} {:>10} {:>10} {:>8}  {}"


def summary_lines(
    report: Report, detail: Detail = "causes", standing: "ExpectationReport | None" = None
) -> Iterator[str]:
    run = report.run
    title = bold(f"Run {run.id}: {run.suite} on {run.label}")
    if not report.is_finished:
        yield f"{title} is {coloured(run.state)}"
        yield textwrap.indent(printable(run.reason or ""), "  ")
        return
    yield title
    if detail == "cases":
        yield from _every_case(report.verdicts)
    if detail != "score":
        expected = standing.expected if standing else {}
        unexpected = [each for each in report.verdicts if each.case.name not in expected]
        yield from _causes(gravest_causes(unexpected))
        yield from _harmless(unexpected)
        yield from _notes(report)
        yield from timing_lines(report, is_complete=detail == "cases")
    seconds = (run.finished_at - run.started_at).total_seconds() if run.finished_at and run.started_at else 0
    yield f"  {score(report.tally)} in {seconds:.1f} s"
    if detail != "score" and (advice := precision_advice(run, report.verdicts)):
        yield f"  {printable(advice.reason)}"
        yield textwrap.indent(printable(advice.toml), " " * _INDENT)
    if standing:
        yield from _standing(standing, None if detail == "cases" else _ENTRIES_SHOWN)


def _standing(standing: "ExpectationReport", shown: int | None) -> Iterator[str]:
    from opverdict_app.expectations.rules import MatchStatus

    def cases(status: MatchStatus) -> list[str]:
        return [f"{name}: {match.with_note()}" for name, match in standing.having(status).items()]

    sections = {
        "Failing in another way than expected": cases(MatchStatus.DIFFERENT),
        "Failing, and the entry has expired": cases(MatchStatus.EXPIRED),
        "Unexpected passes": cases(MatchStatus.UNEXPECTED_PASS),
        "Stale entries, which match no case": [entry.subject for entry in standing.stale],
    }
    for title, lines in sections.items():
        if lines:
            yield f"  {title}:"
            yield from (one_line(line, _INDENT) for line in lines[:shown])
        if shown and len(lines) > shown:
            yield one_line(f"and {len(lines) - shown:,} more; -v lists them", _INDENT)
    expected, unexpected = len(standing.expected), len(standing.unexpected_failures)
    yield f"  {plural(expected, 'expected failure')}, {unexpected:,} unexpected"


def _notes(report: Report) -> Iterator[str]:
    """One line for each message: a converter has the same one on nearly every pass."""
    names: dict[str, list[str]] = {}
    for case, result in report.verdicts:
        if result.outcome is Outcome.PASS and result.message:
            names.setdefault(result.message, []).append(case.name)
    for message, (first, *others) in names.items():
        more = f" and {len(others):,} more" if others else ""
        yield one_line(f"note: {first}{more}: {message}", 2)


def score(tally: Tally) -> str:
    scored = tally.scored
    parts = [coloured("pass", f"{scored['pass']:,} of {scored.total():,} pass")]
    others = [outcome for outcome in Outcome if outcome is not Outcome.PASS and scored[outcome]]
    parts += [coloured(outcome, f"{scored[outcome]:,} {outcome}") for outcome in others]
    aside = f" ({tally.disputed.total():,} disputed, not counted)" if tally.disputed else ""
    return ", ".join(parts) + aside


def _every_case(verdicts: Sequence[Verdict]) -> Iterator[str]:
    for case, result in verdicts:
        timing = f" (load {result.load_ms:.2f} ms, run {result.run_ms:.2f} ms)" if result.run_ms else ""
        error = f", {words}" if result.error_share and (words := error_in_words(result)) else ""
        yield f"  {coloured(result.outcome)} {one_line(case.name)}{timing}{error}"
        for text in filter(None, (result.message, result.evidence.log)):
            yield textwrap.indent(printable(text), " " * _INDENT)
        if files := result.evidence.files:
            yield one_line(
                f"kept, for `opverdict reproduce`: {', '.join(each.name for each in files)}", _INDENT
            )


def _causes(causes: Sequence[Cause]) -> Iterator[str]:
    sections = [([cause for cause in causes if cause.outcome in FAILURES], _FAILURE_CAUSES_SHOWN, "failing")]
    for outcome in (Outcome.FALLBACK, Outcome.UNSUPPORTED, Outcome.SKIPPED):
        members = [cause for cause in causes if cause.outcome is outcome]
        members.sort(key=lambda cause: not cpu_fault(cause.verdicts[0].result))
        sections.append((members, _OTHER_CAUSES_SHOWN, outcome))
    for members, shown, word in sections:
        for cause in members[:shown]:
            yield from _cause(cause)
        if rest := members[shown:]:
            cases = plural(sum(len(cause.verdicts) for cause in rest), f"more {word} case")
            yield f"  and {cases} with {plural(len(rest), 'other cause')}; see the dashboard or --json"


def _harmless(verdicts: Sequence[Verdict]) -> Iterator[str]:
    """Answers that are no pass and no fault, in brief."""
    inexact = [
        v for v in verdicts if v.result.outcome is Outcome.INEXACT and is_counted(v.case, Outcome.INEXACT)
    ]
    if inexact:
        inexact.sort(key=gravity)
        yield _heading(Outcome.INEXACT, inexact)
        case, result = inexact[0]
        yield one_line(f"within rounding; the largest is {case.name}, {error_in_words(result)}", _INDENT)
    if acceptable := [each for each in verdicts if each.result.outcome is Outcome.ACCEPTABLE]:
        yield _heading(Outcome.ACCEPTABLE, acceptable)
        changes = Counter(redefinition(each.result) for each in acceptable)
        if changes.pop(None, 0):
            yield one_line("disputed cases, with another answer that the spec allows", _INDENT)
        yield from (one_line(f"{count:,} because {change}", _INDENT) for change, count in changes.items())


def _heading(outcome: Outcome, verdicts: Sequence[Verdict]) -> str:
    operators = list(dict.fromkeys(name for case, _ in verdicts for name in case.implicated))
    return f"  {coloured(outcome, f'{len(verdicts):,} {outcome}')}: {one_line(some_of(operators, 6))}"


def _cause(cause: Cause) -> Iterator[str]:
    flaky = sum(verdict.result.flaky for verdict in cause.verdicts)
    count = coloured(cause.outcome, f"{len(cause.verdicts):,} {cause.outcome}")
    where = f"the optimiser {cause.optimiser}, in " * bool(cause.optimiser) + some_of(cause.operators, 6)
    yield f"  {count}{f' ({flaky} flaky)' if flaky else ''}: {one_line(where)}"
    yield one_line(plain_message(cause.verdicts[0].result), _INDENT)
    if cause.outcome in FAILURES or cpu_fault(cause.verdicts[0].result):
        yield one_line(some_of([verdict.case.name for verdict in cause.verdicts], 2), _INDENT)
        yield from _diagnoses(cause)


def _diagnoses(cause: Cause) -> Iterator[str]:
    """Cases with one message can still differ in what the optimiser has to do with it."""
    names: dict[str, list[str]] = {}
    for case, result in cause.verdicts:
        if line := diagnosis_line(result):
            names.setdefault(line, []).append(case.name)
    for line, cases in names.items():
        yield one_line(line if len(cases) == len(cause.verdicts) else f"{some_of(cases, 1)}: {line}", _INDENT)


def timing_lines(report: Report, *, is_complete: bool) -> Iterator[str]:
    if not report.run.is_timed:
        return
    timed = [(case.name, timing) for case, result in report.verdicts if (timing := timing_of(result))]
    if not timed:
        yield "  No case was timed: only passes are, and none of a converter's."
        return
    timed.sort(key=lambda each: -each[1].steady_ms)
    shown = timed if is_complete else timed[:_SLOWEST_SHOWN]
    yield _ROW.format("steady ms", "spread", "first ms", "load ms", "peak MB", "case")
    for name, each in shown:
        times = (f"{ms:,.3f}" for ms in (each.first_ms, each.load_ms))
        peak = "" if each.peak_mb is None else f"{each.peak_mb:,.1f}"
        yield _ROW.format(f"{each.steady_ms:,.3f}", f"{each.spread:.0%}", *times, peak, one_line(name))
    if len(shown) < len(timed):
        yield f"  and {plural(len(timed) - len(shown), 'quicker case')}; -v lists them"
