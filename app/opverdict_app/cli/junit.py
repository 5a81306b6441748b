"""Runs as JUnit XML, which CI systems display."""

from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from opverdict.core.result import FAILURES, Outcome, is_counted
from opverdict.core.text import printable, visible
from opverdict_app.expectations.rules import ExpectationReport, Match, MatchStatus
from opverdict_app.runs.reports import Report
from opverdict_app.runs.rules.run import Verdict


def junit_xml(
    reports: Sequence[Report],
    problems: Sequence[str] = (),
    standings: Mapping[int, ExpectationReport] | None = None,
    strict: bool = False,
) -> str:
    document = JUnitXml("opverdict")
    for report in reports:
        run = report.run
        suite = TestSuite(printable(f"{run.suite} on {run.backend}"))
        for name, value in run.environment.items():
            suite.add_property(name, value)
        group = printable(f"{run.suite}.{run.backend}")
        cases = [_test_case(verdict, group, strict) for verdict in report.verdicts]
        if standing := (standings or {}).get(run.id):
            for element, verdict in zip(cases, report.verdicts, strict=True):
                if match := standing.matches.get(verdict.case.name):
                    _apply(match, element, verdict.result.message, strict)
            cases += _stale(standing, group, strict)
        if not report.is_finished:
            cases.append(_error("the run itself", group, run.reason, run.state.value))
        suite.add_testcases(cases)
        document.add_testsuite(suite)
    if problems:
        suite = TestSuite("malformed input")
        suite.add_testcases([_error(problem, "input", problem, "malformed") for problem in problems])
        document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    written = BytesIO()
    document.write(written)
    return visible(written.getvalue().decode())


def _apply(match: Match, element: TestCase, message: str, strict: bool) -> None:
    """A test case fails exactly where it makes `run` fail."""
    text = printable(match.with_note())
    element.system_out = "\n".join(filter(None, (text, message)))
    if match.status is MatchStatus.EXPECTED:
        element.result = [Skipped(printable(f"expected {match.outcome}: {match.entry.note}"), "expected")]
    elif (match.status is MatchStatus.UNEXPECTED_PASS and strict) or (
        match.status is MatchStatus.EXPIRED and match.outcome not in (*FAILURES, Outcome.INEXACT)
    ):
        element.result = [Failure(text, match.status.value)]


def _stale(standing: ExpectationReport, group: str, strict: bool) -> Iterator[TestCase]:
    for entry in standing.stale:
        element = TestCase(printable(f"expectation for {entry.subject}"), group)
        element.result = [(Failure if strict else Skipped)("the entry matches no case", "stale")]
        yield element


def _error(name: str, group: str, message: str | None, kind: str) -> TestCase:
    element = TestCase(name, group)
    element.result = [Error(message, kind)]
    return element


def _test_case(verdict: Verdict, group: str, strict: bool) -> TestCase:
    """Only a real pass reads as one: whatever else fails nothing is skipped."""
    case, result = verdict
    element = TestCase(printable(case.name), group, ((result.load_ms or 0) + (result.run_ms or 0)) / 1000)
    if not is_counted(case, result.outcome):
        element.result = [Skipped(printable(f"disputed ({result.outcome}): {case.disputed}"), "disputed")]
    elif result.outcome is not Outcome.PASS:
        is_off = result.outcome is Outcome.WRONG or (strict and result.outcome is Outcome.INEXACT)
        kind = Failure if is_off else Error if result.outcome in FAILURES else Skipped
        element.result = [kind(f"{result.outcome}: {result.message}", result.outcome.value)]
    if log := result.evidence.log:
        element.system_err = printable(log)
    return element
