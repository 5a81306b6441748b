"""Without a broker, the service is its own worker."""

import logging
import time

from sqlalchemy.exc import DBAPIError

from opverdict.backends.catalog import find_backend
from opverdict.core.errors import OpverdictError
from opverdict_app.base.faults import describe_failure
from opverdict_app.base.service import Service
from opverdict_app.fleet.store import backends_with_work

_log = logging.getLogger(__name__)
_LOOK_SECONDS = 1  # for leases that have run out, which wake nobody


def work_embedded(service: Service) -> None:
    """Until the service stops. Nothing is started before the first check."""
    alarm = service.new_alarm()
    embedded: _Embedded | None = None
    try:
        while not service.stopping.is_set():
            alarm.clear()
            try:
                with service.database.read() as connection:
                    names = backends_with_work(connection)
                if names or embedded:
                    embedded = embedded or _Embedded(service)
                    embedded.attend(names)
            except (DBAPIError, OpverdictError) as error:
                _log.warning("the embedded worker waits: %s", describe_failure(error))
            alarm.wait(_LOOK_SECONDS)
    finally:
        if embedded:
            embedded.close()


class _Embedded:
    def __init__(self, service: Service) -> None:
        from opverdict.backends.environments import Environments
        from opverdict.backends.host import available_cores
        from opverdict.fleet.drains import Drains
        from opverdict.fleet.worker import Worker
        from opverdict_app.fleet.coordinator import DatabaseCoordinator

        self._service = service
        self._coordinator = DatabaseCoordinator(service)
        self._worker = Worker(
            self._coordinator,
            Environments(service.settings.home),
            available_cores(),
            is_alone=True,
            stopping=service.stopping,
        )
        self._drains = Drains(self._worker)
        self._report_at = 0.0

    def attend(self, names: list[str]) -> None:
        from opverdict.fleet.worker import REPORT_SECONDS

        self._drains.start([name for name in names if self._serve(name)])
        if time.monotonic() > self._report_at:
            self._report_at = time.monotonic() + REPORT_SECONDS
            self._worker.close_idle()
            self._worker.report()

    def close(self) -> None:
        self._drains.close()
        self._worker.close()
        self._worker.report(is_leaving=True)

    def _serve(self, name: str) -> bool:
        try:
            if name not in self._worker.backends:
                self._worker.add(find_backend(name, self._service.config.backends))
        except OpverdictError as error:  # the configuration has changed since the check was accepted
            for offer in self._coordinator.offers(name):
                self._coordinator.break_run(offer.run_id, str(error))
        return name in self._worker.backends
