"""Concludes a check once its runs have ended."""

import logging

from sqlalchemy import Connection

from opverdict_app.rules.checks import Check, CheckState, Conclusion
from opverdict_app.rules.diff import diff_verdicts
from opverdict_app.rules.records import Run, RunState
from opverdict_app.services.service import Service
from opverdict_app.store import checks
from opverdict_app.store.results import verdicts_of
from opverdict_app.store.runs import runs_of_checks

_log = logging.getLogger(__name__)


def conclude_checks(service: Service) -> None:
    with service.database.read() as connection:
        waiting = [check for check in checks.open_checks(connection) if check.is_planned]
        runs = runs_of_checks(connection, [check.id for check in waiting])
    for check in waiting:
        if not any(run.is_active for run in runs[check.id]):
            with service.database.write() as connection:
                _conclude(connection, check, runs[check.id])
        elif check.state is CheckState.QUEUED and any(run.started_at for run in runs[check.id]):
            with service.database.write() as connection:
                checks.update_open_check(connection, check.id, state=CheckState.RUNNING)


def _conclude(connection: Connection, check: Check, runs: list[Run]) -> None:
    listed = checks.list_checks(connection, project=check.project, branch=check.branch)
    earlier = runs_of_checks(connection, [other.id for other in listed if other.id < check.id])
    finished = [run for found in earlier.values() for run in found if run.state is RunState.FINISHED]
    baselines = {(run.backend, run.suite): run for run in sorted(finished, key=lambda run: run.id)}
    regressions = [
        {**change.to_json(), "backend": run.backend, "suite": run.suite}
        for run in runs
        if run.state is RunState.FINISHED and (base := baselines.get((run.backend, run.suite)))
        for change in diff_verdicts(verdicts_of(connection, base), verdicts_of(connection, run)).changes[
            "regressed"
        ]
    ]
    faults = [f"{run.backend}: {run.reason}" for run in runs if run.state is not RunState.FINISHED]
    conclusion = Conclusion.BROKEN if faults else Conclusion.FAILURE if regressions else Conclusion.SUCCESS
    reason = "\n".join(faults) or None
    if checks.end_check(
        connection, check.id, conclusion, reason=reason, findings={"regressions": regressions}
    ):
        _log.info("check %d concluded: %s", check.id, conclusion)
