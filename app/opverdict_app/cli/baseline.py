"""`opverdict run --baseline`: the gate without a service."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from opverdict.core.errors import OpverdictError
from opverdict.core.text import plural
from opverdict_app.alerts.rules.wording import LAPSES, how_much_worse, how_often
from opverdict_app.base.settings import Settings
from opverdict_app.checks.rules.findings import Finding, Findings, group_findings
from opverdict_app.cli.conventions import open_store
from opverdict_app.cli.terminal import bold, coloured, one_line, some_of
from opverdict_app.expectations.rules import RunResults
from opverdict_app.expectations.service import Expectations
from opverdict_app.gate.local import (
    LocalAttempter,
    ReportedRun,
    baseline_among,
    compare,
    expected_in,
    read_report,
)
from opverdict_app.gate.rules.listing import Listing
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.reports import Report, load_report

_CAUSES_SHOWN = 10


@dataclass(frozen=True)
class StoredBaseline:
    runs: Sequence[ReportedRun]

    @classmethod
    def load(cls, name: str, settings: Settings) -> Self:
        if not (name.isascii() and name.isdecimal() and len(name) < 20):
            return cls(read_report(Path(name)))
        with open_store(settings).read() as connection:
            return cls([ReportedRun.model_validate(load_report(connection, int(name)).to_json())])

    def require(self, backends: Sequence[str], plans: Sequence[RunPlan]) -> None:
        """Before the work, so that the wrong file costs none of it."""
        for backend in backends:
            for plan in plans:
                if baseline_among(self.runs, backend, plan.suite).selection not in ({}, plan.selection):
                    raise OpverdictError(f"the baseline ran only part of {plan.suite}; select the same cases")

    def compare(
        self,
        attempter: LocalAttempter,
        report: Report,
        positions: Sequence[int],
        expectations: Expectations | None,
        strict: bool,
    ) -> tuple[Report, Findings]:
        """The report comes back with its flaky cases marked."""
        run, entries = report.run, []
        if expectations:
            results = RunResults(run.backend, expectations.suite_names(run.suite), [], [])
            entries = [
                replace(each, suite=run.suite) for each in expectations.entries if results.concerns(each)
            ]
        base = baseline_among(self.runs, run.backend, run.suite)
        if not {each.case for each in base.results} & {each.case.name for each in report.verdicts}:
            raise OpverdictError(f"the baseline has none of the cases of run {run.id}")
        listing = Listing(
            run,
            entries,
            expected_in(base, run),
            datetime.now(UTC).date(),
            heeds_expiry=True,
            is_strict=strict,
        )
        verdicts = dict(zip(positions, report.verdicts, strict=True))
        findings = compare(attempter, run, verdicts, base, listing, strict)
        return replace(report, verdicts=list(verdicts.values())), findings


def finding_lines(report: Report, findings: Findings) -> Iterator[str]:
    gist = plural(len(findings.regressions), "regression") if findings.regressions else "no regressions"
    tone = "regressed" if findings.failures else "pass"
    yield f"{bold(f'Run {report.run.id} against the baseline')}: {coloured(tone, gist)}"
    yield from _cause_lines(findings.regressions)
    if findings.new_failures:
        effect = "" if findings.fail_on_new else ", which fail only with --strict"
        yield f"  Added or edited cases{effect}:"
        yield from _cause_lines(findings.new_failures)
    for words, found in (
        ("listed in the expectations file", findings.accepted),
        ("flaky", findings.flaky),
        ("skipped by this host", findings.environmental),
        ("recovered", findings.recovered),
        ("less accurate", findings.less_accurate),
    ):
        if found:
            yield one_line(f"{len(found):,} {words}: {some_of([each.case for each in found], 3)}", 2)


def _cause_lines(findings: Sequence[Finding]) -> Iterator[str]:
    groups = group_findings(findings)
    for group in groups[:_CAUSES_SHOWN]:
        found = group.example
        change = f"{found.base or 'added'} → {found.head}{', still open' if found.is_lasting else ''}"
        yield one_line(f"{len(group.cases):,} {change}: {some_of(group.cases, 3)}", 2)
        remarks = (
            found.message,
            how_often(group),
            how_much_worse(group),
            LAPSES.get(found.expectation or ""),
        )
        yield from (one_line(each, 6) for each in remarks if each)
    if len(groups) > _CAUSES_SHOWN:
        yield f"  and {plural(len(groups) - _CAUSES_SHOWN, 'more cause')}; --json lists them"
