"""The gate's work in `opverdict run`: attempts to submit, and a comparison without a service."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat, ValidationError

from opverdict.core.case import CaseInfo
from opverdict.core.errors import BrokenBackend, OpverdictError
from opverdict.core.evidence import CaseAttempt, Evidence
from opverdict.core.result import FAILURES, Outcome, Result, as_delivered, attempt_of
from opverdict.core.spans import Spans, positions_in, spans_of
from opverdict.fleet.requests import faults_of
from opverdict.process.child import never
from opverdict.runner.host_locks import shared_use
from opverdict.runner.integrity import vouched
from opverdict.runner.judge import Judge
from opverdict.runner.pool import Pool
from opverdict.runner.rates import make_attempts
from opverdict.suites.pack import Pack
from opverdict_app.base.toml import read_text
from opverdict_app.checks.rules.findings import Finding, Findings
from opverdict_app.expectations.rules import Expectation
from opverdict_app.gate.rules import rates
from opverdict_app.gate.rules.confirmation import (
    Attempts,
    Watched,
    confirm,
    finding_of,
    follow_up,
    losses_of_accuracy,
)
from opverdict_app.gate.rules.following import held_now, is_regraded, rules_of
from opverdict_app.gate.rules.listing import Listing
from opverdict_app.gate.rules.rates import STAGES
from opverdict_app.gate.rules.standing import Fault
from opverdict_app.gate.rules.suspects import Reference, Suspect, find_suspects
from opverdict_app.runs.rules.grades import Standard, can_fail
from opverdict_app.runs.rules.run import Run, Verdict

_LARGEST_REPORT_MB = 256


@dataclass(frozen=True)
class LocalAttempter:
    home: Path
    pool: Pool
    pack: Pack
    _began: float = field(default_factory=time.time)

    def attempt(
        self, positions: Sequence[int], count: int, beside: Reference | None, after: Spans
    ) -> Mapping[int, Attempts]:
        if not positions:
            return {}
        earlier = [at for at in positions_in(after) if at < len(self.pack.infos)]
        try:
            with shared_use(self.home, self.pool.backend, never):
                judge = Judge(self.pool.slots(never)[0], self.pack, self.pool.policy)
                results = make_attempts(judge, count, sorted(positions), earlier)
            vouched(results, self.pack, [judge.slot], self._began)
        except BrokenBackend:
            return {}
        finally:
            self.pool.close()
        return {at: Attempts(result.evidence.attempt_log or []) for at, result in results.items()}

    def can_run(self, reference: Reference) -> bool:
        return False

    def record(self, suspect: Suspect) -> Sequence[CaseAttempt]:
        before = suspect.reference.verdicts.get(suspect.verdict.case.name)
        return (before.result.evidence.attempt_log or [attempt_of(before.result)]) if before else []


def with_attempts(
    attempter: LocalAttempter,
    verdicts: Mapping[int, Verdict],
    wanted: Mapping[int, int],
    after: Mapping[int, Spans],
) -> dict[int, Verdict]:
    """All that the service may ask of them, since it cannot run them itself.

    `wanted` are the attempts that each position needs at least, and `after` the replays that are due.
    """
    logs: defaultdict[int, list[CaseAttempt]] = defaultdict(list)
    replays: defaultdict[int, list[CaseAttempt]] = defaultdict(list)

    def top_up(
        into: dict[int, list[CaseAttempt]], positions: Iterable[int], count: int, earlier: Spans
    ) -> None:
        chosen = list(positions)
        more = count - min((len(into[at]) for at in chosen), default=count)
        for at, attempts in attempter.attempt(chosen if more > 0 else [], more, None, earlier).items():
            into[at] += attempts.head

    def sample(log: Sequence[CaseAttempt]) -> rates.Sample:
        return rates.sample_of(log, Standard(Outcome.FALLBACK))

    top_up(logs, wanted, STAGES[0], [])
    failing = [at for at in wanted if as_delivered(verdicts[at].result).outcome in FAILURES]
    ran_after = {at: verdicts[at].result.evidence.ran_after for at in failing if not any(sample(logs[at]))}
    due = {**{at: spans for at, spans in ran_after.items() if spans}, **after}
    earlier = spans_of(sorted({at for spans in due.values() for at in positions_in(spans)}))
    top_up(replays, due, STAGES[0], earlier)
    needs = dict(wanted)
    for at in failing:
        if not rates.always_fails(sample(replays[at] or logs[at])):
            needs[at] = max(needs[at], STAGES[1])
    is_replayed = {at: at in after or any(sample(replays[at])) for at in needs}
    for count in STAGES[1:]:
        longer = [at for at in needs if needs[at] >= count]
        top_up(logs, (at for at in longer if not is_replayed[at]), count, [])
        top_up(replays, (at for at in longer if is_replayed[at]), count, earlier)
    return {
        at: Verdict(case, result.with_evidence(attempt_log=logs[at] or None, replay_log=replays[at] or None))
        if at in wanted
        else Verdict(case, result)
        for at, (case, result) in verdicts.items()
    }


class _Listed(BaseModel):
    status: str


class _ReportedResult(BaseModel):
    case: str
    digest: str
    outcome: Outcome
    message: str = ""
    flaky: bool = False
    disputed: str | None = None
    max_error: FiniteFloat | None = None
    error_share: FiniteFloat | None = None
    error_steps: FiniteFloat | None = None
    details: dict[str, Any] | None = None
    expectation: _Listed | None = None

    def to_verdict(self, has_readings: bool) -> Verdict:
        case = CaseInfo(
            self.case,
            (),
            None,
            (),
            disputed=self.disputed,
            digest=self.digest,
            has_readings=has_readings,
        )
        kept = self.model_dump(include={"message", "flaky", "max_error", "error_share", "error_steps"})
        return Verdict(case, Result(self.outcome, evidence=Evidence.from_json(self.details), **kept))


class ReportedRun(BaseModel):
    """As `opverdict run --json` writes it."""

    backend: str
    suite: str
    state: str
    environment: dict[str, str] = {}
    selection: dict[str, Any] = {}
    results: list[_ReportedResult]
    findings: Findings = Findings()  # if it had a baseline itself


class _ReportFile(BaseModel):
    runs: list[ReportedRun]


def read_report(path: Path) -> list[ReportedRun]:
    try:
        return _ReportFile.model_validate_json(read_text(path, _LARGEST_REPORT_MB)).runs
    except ValidationError as error:
        raise OpverdictError(
            f"{path} is not a report of `opverdict run --json`: {faults_of(error)}"
        ) from None


def baseline_among(runs: Sequence[ReportedRun], backend: str, suite: str) -> ReportedRun:
    """That of the same backend or, where there is only one of the suite, that one."""
    of_suite = [each for each in runs if Path(each.suite) == Path(suite)]
    found = [each for each in of_suite if each.backend == backend] or of_suite
    if len(found) != 1:
        held = ", ".join(f"{each.suite} on {each.backend}" for each in runs) or "no run"
        raise OpverdictError(f"the baseline has no run of {suite} on {backend}; it holds {held}")
    if found[0].state != "finished":
        raise OpverdictError(f"the baseline's run of {suite} is {found[0].state}, so it shows nothing")
    return found[0]


def expected_in(base: ReportedRun, run: Run) -> list[Expectation]:
    listed = (each for each in base.results if each.expectation and each.expectation.status == "expected")
    return [Expectation(run.backend, run.suite, each.case, outcome=(each.outcome,)) for each in listed]


def compare(
    attempter: LocalAttempter,
    run: Run,
    verdicts: dict[int, Verdict],
    base: ReportedRun,
    listing: Listing,
    strict: bool,
) -> Findings:
    """As on the main branch, what was open in the baseline stays so. Marks what is flaky in `verdicts`."""
    found = Findings(fail_on_new=strict)
    has_readings = rules_of(base.environment) != "1"  # the first rules excused any answer to a dispute
    reference = Reference(
        None, base.environment, {each.case: each.to_verdict(has_readings) for each in base.results}
    )
    places = {verdict.case.name: at for at, verdict in verdicts.items() if can_fail(verdict.case)}
    earlier = {each.case: each for each in (*base.findings.failures, *base.findings.accepted)}
    watched = [
        Watched(at, verdicts[at], held_now(each, verdicts[at].case, strict), each.ran_after)
        for name, each in earlier.items()
        if (at := places.get(name)) is not None
    ]
    faults = []
    for each, now in zip(watched, follow_up(watched, attempter, run), strict=True):
        if now:
            faults.append(Fault(now))
        elif not is_regraded(each.finding, each.verdict.result.outcome, [base.environment], run):
            found.recovered.append(each.finding.model_copy(update={"head": each.verdict.result.outcome}))
    judged = {each.finding.case for each in faults}
    suspects = find_suspects(
        [reference],
        {at: verdicts[at] for name, at in places.items() if name not in judged},
        run.environment,
        strict,
    )
    confirmed = confirm(suspects, attempter, confirms_new=strict)
    faults += [Fault(finding_of(each, run)) for each in confirmed.regressions]
    faults += [Fault(finding_of(each, run), is_unjudged=True) for each in confirmed.new_failures]
    found.environmental = [finding_of(each, run) for each in confirmed.environmental]
    for retrial in confirmed.flaky:
        found.flaky.append(finding_of(retrial, run))
        verdicts[retrial.suspect.position] = Verdict(retrial.suspect.verdict.case, retrial.flaky_result)
    judged = {each.finding.case for each in faults} | {each.case for each in found.flaky}
    faults += listing.lapsed(
        {at: each for at, each in verdicts.items() if each.case.name not in judged}, reference
    )
    results = {case.name: result for case, result in verdicts.values()}
    listing.apply([(verdicts[places[each.finding.case]].case, each) for each in faults], results)
    found.less_accurate = losses_of_accuracy(suspects, run, {each.finding.case for each in faults})
    for fault in faults:
        assert isinstance(fault.finding, Finding)
        fault.finding.acceptance = fault.listed
        failing = found.new_failures if fault.is_unjudged else found.regressions
        (found.accepted if fault.listed else failing).append(fault.finding)
    return found
