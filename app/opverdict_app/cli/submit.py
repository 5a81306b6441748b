"""`opverdict run --submit`: sends this machine's runs to the service, as a check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from opverdict.core.errors import OpverdictError
from opverdict.fleet.requests import Commit, checked
from opverdict.fleet.uploads import Submission
from opverdict.fleet.wire import SentResult
from opverdict_app.cli.following import follow
from opverdict_app.cli.remote import Document, Remote
from opverdict_app.runs.planning import RunPlan

if TYPE_CHECKING:
    from opverdict_app.runs.reports import Report


@dataclass(frozen=True)
class Submitter:
    remote: Remote
    commit: Commit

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
            self.remote.send_pack(work.pack, work.suite)

    def send(
        self,
        reports: Sequence["Report"],
        workloads: Sequence[RunPlan],
        wait: bool,
        wait_limit: int | None,
        to_stderr: bool,
    ) -> tuple[Document, int]:
        by_suite = {work.suite: work for work in workloads}
        runs = [_run_fields(report, by_suite[report.run.suite]) for report in reports]
        try:
            body = self._submission(runs).model_dump(mode="json", exclude_defaults=True)
            check = self.remote.create_check("/uploads/runs", None, json=body)
        except OpverdictError as error:
            raise OpverdictError(f"the runs are stored here, but were not submitted: {error}") from error
        return follow(self.remote, check, wait, wait_limit, to_stderr=to_stderr)

    def _submission(self, runs: list[dict[str, Any]]) -> Submission:
        return checked(Submission, {**dict(self.commit), "runs": runs})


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
