"""The service's background jobs, and the threads that repeat them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy.exc import DBAPIError

from opverdict.fleet.caches import TIDY_SECONDS
from opverdict_app.alerts.announcing import announce_checks
from opverdict_app.alerts.delivery import DeliveryJob
from opverdict_app.base.faults import describe_failure, storage_fault
from opverdict_app.base.service import Service
from opverdict_app.checks.service import Planner
from opverdict_app.fleet.coordinator import lease_of
from opverdict_app.fleet.dispatch import Dispatcher
from opverdict_app.fleet.embedded import work_embedded
from opverdict_app.fleet.recovery import LeaseSweep, StrandedSweep
from opverdict_app.gate.conclusion import conclude_checks
from opverdict_app.gate.probes import ProbeSweep
from opverdict_app.models.orders import fill_orders
from opverdict_app.runs.ownership import cancel_abandoned_runs
from opverdict_app.upkeep.data_folder import RENEW_SECONDS, FolderRenewal
from opverdict_app.upkeep.health import SCAN_SECONDS, DamageScan
from opverdict_app.upkeep.retention import prune_in_background, tidy_in_background

_log = logging.getLogger(__name__)
_STOP_SECONDS = 10  # for the jobs to finish what they are doing


class BackgroundJob(NamedTuple):
    """Safe to repeat and to run in several processes at once: the database holds all state."""

    work: Callable[[Service], object]
    every_seconds: float
    is_woken: bool = False  # also runs on `Service.wake`


def jobs_of(service: Service) -> list[BackgroundJob]:
    lease, broker_url = lease_of(service), service.settings.broker_url
    if broker_url:
        hand_out_work = BackgroundJob(Dispatcher(broker_url), 1, is_woken=True)
    else:
        hand_out_work = BackgroundJob(work_embedded, 1)
    return [
        BackgroundJob(lambda service: cancel_abandoned_runs(service.database, service.settings.home), 2),
        BackgroundJob(FolderRenewal(service.settings.home), RENEW_SECONDS),
        BackgroundJob(LeaseSweep(), lease / 15),
        BackgroundJob(StrandedSweep(), lease / 3),
        BackgroundJob(ProbeSweep(), lease / 3),
        hand_out_work,
        BackgroundJob(Planner(), 2, is_woken=True),
        BackgroundJob(fill_orders, 2, is_woken=True),
        BackgroundJob(announce_checks, 2, is_woken=True),
        BackgroundJob(conclude_checks, 2, is_woken=True),
        BackgroundJob(DeliveryJob(service.config.alerts), min(1, lease / 3), is_woken=True),
        BackgroundJob(prune_in_background, 6 * 3600),
        BackgroundJob(DamageScan(), SCAN_SECONDS),
        BackgroundJob(tidy_in_background, TIDY_SECONDS),
    ]


@contextmanager
def running_jobs(service: Service, jobs: Sequence[BackgroundJob]) -> Iterator[None]:
    """Each in a thread of its own, so that a slow one holds up no other."""
    threads = [threading.Thread(target=_repeat, args=(service, job), daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        service.stopping.set()
        service.wake()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


def _repeat(service: Service, job: BackgroundJob) -> None:
    alarm = service.new_alarm() if job.is_woken else None
    while not service.stopping.is_set():
        if alarm:
            alarm.clear()
        try:
            job.work(service)
        except Exception as error:
            if isinstance(error, DBAPIError) or storage_fault(error):
                _log.warning("%s", describe_failure(error))
            elif not service.stopping.is_set():
                _log.exception("a background job failed")
        (alarm or service.stopping).wait(job.every_seconds)
