"""The text that follows a run: its score, then what went wrong, grouped by cause."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal

from opverdict.core.result import FAILURES, Outcome
from opverdict.core.text import plural, printable
from opverdict_app.cli.terminal import bold, coloured, one_line, some_of
from opverdict_app.rules.causes import Cause, group_by_cause
from opverdict_app.rules.records import Verdict
from opverdict_app.rules.summary import Tally
from opverdict_app.services.reports import Report

_FAILURE_CAUSES_SHOWN = 25
_OTHER_CAUSES_SHOWN = 4  # of each outcome that is no failure
_INDENT = 6

Detail = Literal["score", "causes", "cases"]


def summary_lines(report: Report, detail: Detail = "causes") -> Iterator[str]:
    run = report.run
    title = bold(f"Run {run.id}: {run.suite} on {run.backend}")
    if not report.is_finished:
        yield f"{title} is {coloured(run.state)}"
        yield textwrap.indent(printable(run.reason or ""), "  ")
        return
    yield title
    if detail == "cases":
        yield from _every_case(report.verdicts)
    if detail != "score":
        yield from _causes(group_by_cause(report.verdicts))
        yield from _notes(report)
    seconds = (run.finished_at - run.started_at).total_seconds() if run.finished_at and run.started_at else 0
    yield f"  {score(report.tally)} in {seconds:.1f} s"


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
        yield f"  {coloured(result.outcome)} {one_line(case.name)}{timing}"
        for text in filter(None, (result.message, (result.details or {}).get("log"))):
            yield textwrap.indent(printable(text), " " * _INDENT)


def _causes(causes: Sequence[Cause]) -> Iterator[str]:
    sections = [([cause for cause in causes if cause.outcome in FAILURES], _FAILURE_CAUSES_SHOWN, "failing")]
    for outcome in (Outcome.FALLBACK, Outcome.UNSUPPORTED, Outcome.SKIPPED):
        sections.append(
            ([cause for cause in causes if cause.outcome is outcome], _OTHER_CAUSES_SHOWN, outcome)
        )
    for members, shown, word in sections:
        for cause in members[:shown]:
            yield from _cause(cause)
        if rest := members[shown:]:
            cases = plural(sum(len(cause.verdicts) for cause in rest), f"more {word} case")
            yield f"  and {cases} with {plural(len(rest), 'other cause')}; see the dashboard or --json"


def _cause(cause: Cause) -> Iterator[str]:
    flaky = sum(verdict.result.flaky for verdict in cause.verdicts)
    count = coloured(cause.outcome, f"{len(cause.verdicts):,} {cause.outcome}")
    yield f"  {count}{f' ({flaky} flaky)' if flaky else ''}: {one_line(some_of(cause.operators, 6))}"
    yield one_line(cause.message, _INDENT)
    if cause.outcome in FAILURES:
        yield one_line(some_of([verdict.case.name for verdict in cause.verdicts], 2), _INDENT)
