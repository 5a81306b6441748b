"""`opverdict run --submit`: sends this machine's runs to the service, as a check."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from opverdict.core.errors import OpverdictError
from opverdict.core.result import FAILURES, as_delivered
from opverdict.core.text import plural
from opverdict.fleet.requests import Commit, checked
from opverdict.fleet.uploads import Submission
from opverdict.fleet.wire import SentResult, files_to_send
from opverdict_app.checks.rules.findings import Finding
from opverdict_app.cli.following import follow
from opverdict_app.cli.remote import Document, Remote
from opverdict_app.cli.terminal import announce
from opverdict_app.expectations.rules import MatchStatus
from opverdict_app.gate.local import LocalAttempter, with_attempts
from opverdict_app.gate.rules.confirmation import attempts_to_follow
from opverdict_app.gate.rules.rates import STAGES
from opverdict_app.runs.kept_files import packed_files
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.rules.grades import can_fail
from opverdict_app.runs.rules.run import Run

if TYPE_CHECKING:
    from opverdict_app.base.database import Database
    from opverdict_app.expectations.rules import ExpectationReport
    from opverdict_app.expectations.service import Expectations
    from opverdict_app.runs.reports import Report


@dataclass(frozen=True)
class Submitter:
    remote: Remote
    commit: Commit
    expectations: "Expectations | None" = None

    def prepare(self, backends: Sequence[str], workloads: Sequence[RunPlan]) -> None:
        """Before the work, so that a wrong name, address or token costs none of it."""
        runs = [
            {
                "backend": name,
                "suite": work.suite,
                "pack": work.pack.digest,
                "state": "broken",
                "positions": [0],
            }
            for name in backends
            for work in workloads
        ]
        self._submission(runs)
        for work in workloads:
            self.remote.send_pack(work.pack, work.suite, self.commit.project)

    def with_attempts(
        self,
        attempter: LocalAttempter,
        report: "Report",
        positions: Sequence[int],
        standing: "ExpectationReport | None",
    ) -> "Report":
        """At its failures, and at the cases that the service is watching. Only this machine can make them."""
        verdicts = dict(zip(positions, report.verdicts, strict=True))
        places = {case.name: at for at, (case, _) in verdicts.items() if can_fail(case)}
        listed = standing.having(MatchStatus.EXPECTED) if standing else {}
        failing = [
            at
            for name, at in places.items()
            if as_delivered(verdicts[at].result).outcome in FAILURES and name not in listed
        ]
        wanted, after = dict.fromkeys(failing, STAGES[0]), dict[int, list[list[int]]]()
        for known in self._listed("/flaky", "cases", report.run):
            if places.get(known["case"]) in wanted:
                wanted[places[known["case"]]] = STAGES[1]
        for known in self._listed("/regressions", "regressions", report.run):
            finding, at = Finding.model_validate(known["finding"]), places.get(known["case"])
            if at is not None and (count := attempts_to_follow(finding, verdicts[at].result)):
                wanted[at] = max(wanted.get(at, 0), count)
                after |= {at: finding.ran_after} if finding.ran_after else {}
        if wanted:
            announce(f"Trying {plural(len(wanted), 'case')} again, in fresh processes")
        return replace(report, verdicts=list(with_attempts(attempter, verdicts, wanted, after).values()))

    def _listed(self, path: str, key: str, run: Run) -> Iterator[Document]:
        query = {"project": self.commit.project, "backend": run.backend, "pull_requests": True, "limit": 1000}
        offset = 0
        with suppress(OpverdictError):  # `send` will say so, once the runs are stored
            while offset is not None:
                page = self.remote.call("GET", path, params={**query, "offset": offset})
                yield from (each for each in page[key] if each["suite"] == run.suite)
                offset = page["next_offset"]

    def send(
        self,
        database: "Database",
        reports: Sequence["Report"],
        workloads: Sequence[RunPlan],
        wait: bool,
        wait_limit: int | None,
        to_stderr: bool,
    ) -> tuple[Document, int]:
        by_suite = {work.suite: work for work in workloads}
        runs = [_run_fields(report, by_suite[report.run.suite]) for report in reports]
        if self.expectations:
            for run in runs:
                run["suite_names"] = self.expectations.suite_names(run["suite"])
        with database.read() as connection:
            files = files_to_send(packed_files(connection, [report.run.id for report in reports]))
        try:
            body = self._submission(runs, files).model_dump(mode="json", exclude_defaults=True)
            check = self.remote.create_check("/uploads/runs", None, json=body)
        except OpverdictError as error:
            raise OpverdictError(f"the runs are stored here, but were not submitted: {error}") from error
        return follow(self.remote, check, wait, wait_limit, to_stderr=to_stderr)

    def _submission(self, runs: list[dict[str, Any]], files: Sequence[str] = ()) -> Submission:
        expectations = self.expectations and self.expectations.text
        return checked(
            Submission,
            {**dict(self.commit), "runs": runs, "files": list(files), "expectations": expectations},
        )


def _run_fields(report: "Report", work: RunPlan) -> dict[str, Any]:
    run = report.run
    seconds = (run.finished_at - run.started_at).total_seconds() if run.finished_at and run.started_at else 0
    copied = ("backend", "suite", "reason", "environment", "selection", "options")
    return {
        **{name: getattr(run, name) for name in copied},
        "pack": run.pack_digest,
        "state": "finished" if report.is_finished else "broken",
        "seconds": max(0, seconds),
        "positions": list(work.positions),
        "results": [
            SentResult.of(verdict.result)._asdict() for verdict in report.verdicts if report.is_finished
        ],
    }
