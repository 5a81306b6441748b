"""Concludes a check once its runs have ended and every doubt about them is settled."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from opverdict_app.alerts.announcing import announce
from opverdict_app.base.config import ProjectOptions
from opverdict_app.base.service import Service
from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.checks.rules.check import Check, CheckState
from opverdict_app.checks.rules.findings import Breakage, Findings
from opverdict_app.checks.store import ancestry_of, end_check, lock_intake, open_checks, update_open_check
from opverdict_app.gate.confirmation import Examined, examine
from opverdict_app.gate.probes import Pending, Prober
from opverdict_app.gate.rules.baseline import CheckPosition
from opverdict_app.gate.slowdowns import examine_speed
from opverdict_app.gate.store.history import tested_like
from opverdict_app.gate.store.regressions import track_flaky
from opverdict_app.gate.tracking import Tracker
from opverdict_app.runs import lifecycle
from opverdict_app.runs.results import mark_flaky
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.store import probes_of, runs_of_checks

_log = logging.getLogger(__name__)


def conclude_checks(service: Service) -> None:
    with service.database.read() as connection:
        waiting = [check for check in open_checks(connection) if check.is_planned]
        runs = runs_of_checks(connection, [check.id for check in waiting])
    for check in waiting:
        try:
            _advance(service, check, runs[check.id])
        except (OperationalError, InterfaceError, PoolTimeout):
            raise
        except Exception:  # or it would stay open for ever, and hold up those that it is the baseline of
            _log.exception("cannot conclude check %d", check.id)
            with suppress(Exception):
                _conclude_broken(
                    service, check, "the service could not judge its runs; see the service's log"
                )


def _conclude_broken(service: Service, check: Check, reason: str) -> None:
    _conclude(service, check, Findings(broken=[Breakage(reason=reason)]), [], Ancestry({}))


def _advance(service: Service, check: Check, runs: Sequence[Run]) -> None:
    if not runs:
        _conclude_broken(service, check, check.reason or "it has no runs")
        return
    if check.state is CheckState.QUEUED and any(run.started_at for run in runs):
        with service.database.write() as connection:
            update_open_check(connection, check.id, state=CheckState.RUNNING)
    if any(run.is_active for run in runs):
        return
    project = _project_of(service, check)
    ended = max(run.finished_at or run.created_at for run in runs)
    is_overdue = datetime.now(UTC) - ended > timedelta(minutes=project.patience_minutes)
    with service.database.read() as connection:
        if not is_overdue and any(probe.is_active for probe in probes_of(connection, check.id).values()):
            return
        ancestry = ancestry_of(connection, check.project)
    examined, is_pending = [], False
    for run in runs:
        try:
            if run.state is RunState.FINISHED:
                examined.append(_examine(Prober(service, check, run, is_overdue), project, ancestry))
        except Pending:
            is_pending = True  # the other runs' probes can go ahead meanwhile
    if not is_pending:
        broken = [
            Breakage(backend=run.backend, suite=run.suite, run=run.id, reason=run.reason or run.state)
            for run in runs
            if run.state is not RunState.FINISHED
        ]
        _conclude(
            service, check, Findings(broken=broken, fail_on_new=project.fail_on_new), examined, ancestry
        )


def _examine(prober: Prober, project: ProjectOptions, ancestry: Ancestry) -> Examined:
    with prober.service.database.read() as connection:
        tested = tested_like(connection, prober.check.project, prober.run)
    if prober.is_overdue:
        tested = [each for each in tested if not each.is_pending]
    baseline = CheckPosition(prober.check, tested, ancestry).baseline(project.main_branches)
    if baseline and baseline.tested.is_pending:
        raise Pending
    examined = examine(prober, baseline, ancestry, project.fail_on_new)
    examined.speed = examine_speed(prober, baseline, ancestry, project.main_branches)
    examined.comparison.level_runs = examined.speed.level_runs
    return examined


def _conclude(
    service: Service, check: Check, findings: Findings, examined: Sequence[Examined], ancestry: Ancestry
) -> None:
    """The conclusion, what is tracked and the alerts are one transaction: none is lost, and none doubled."""
    with service.database.write() as connection:
        lock_intake(connection)  # two checks must not both take one regression for news
        if not update_open_check(connection, check.id, is_planned=True):
            return
        tracker = Tracker(connection, check, ancestry, _project_of(service, check).main_branches)
        tracker.mark_repeated(findings.broken)
        for each in examined:
            successor = CheckPosition(
                check, tested_like(connection, check.project, each.run), ancestry
            ).successor()
            failures = each.regressions + (each.new_failures if findings.fail_on_new else [])
            findings.recovered += tracker.close(each, successor)
            tracker.open(each, failures + each.environmental, successor)
            findings.recovered_speed += tracker.close_slowdowns(each, successor)
            findings.slowdowns += tracker.open_slowdowns(each, successor)
            mark_flaky(connection, each.run.id, each.flaky)
            findings.baselines.append(each.comparison)
            findings.regressions += each.regressions
            findings.environmental += each.environmental
            findings.new_failures += each.new_failures
            findings.flaky += each.flaky.values()
        track_flaky(connection, check, findings.flaky)
        for probe in probes_of(connection, check.id).values():
            lifecycle.end_run(connection, probe.id, RunState.CANCELLED, "its check could wait no longer")
        reasons = [
            f"{each.backend}: {each.reason}" if each.backend else each.reason for each in findings.broken
        ]
        end_check(
            connection,
            check.id,
            findings.conclude(),
            reason="\n".join(reasons) or None,
            findings=findings.model_dump(mode="json"),
        )
        announce(service, connection, check.id)
    _log.info("check %d concluded: %s", check.id, findings.conclude())
    service.wake()


def _project_of(service: Service, check: Check) -> ProjectOptions:
    return service.config.projects.get(check.project, ProjectOptions())
