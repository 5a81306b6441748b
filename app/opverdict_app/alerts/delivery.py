"""Empties the outbox. Each destination has a thread of its own, so that a slow one holds up no other."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy.exc import DBAPIError

from opverdict_app.alerts import outbox
from opverdict_app.alerts.destinations import GITHUB, destinations_of
from opverdict_app.alerts.outbox import DeliveryAttempt, Waiting
from opverdict_app.alerts.senders.common import Sender, Undelivered
from opverdict_app.alerts.senders.github import GitHub
from opverdict_app.alerts.senders.webhook import Webhook
from opverdict_app.base.config import AlertOptions
from opverdict_app.base.faults import describe_failure
from opverdict_app.base.service import Service
from opverdict_app.fleet.coordinator import lease_of

_log = logging.getLogger(__name__)
_LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 300, 3600  # seconds
_PATIENCE = 3 * 86_400  # seconds: longer than a weekend


class DeliveryJob:
    """A job. Making one raises OpverdictError if a destination cannot be used."""

    def __init__(self, options: AlertOptions) -> None:
        self._senders = _senders_of(options)
        self._threads: dict[str, threading.Thread] = {}
        self._held: dict[int, DeliveryAttempt] = {}

    def __call__(self, service: Service) -> None:
        for attempt in self._held.copy().values():
            with service.database.write() as connection:
                outbox.renew(connection, attempt, lease_of(service))
        self._threads = {key: thread for key, thread in self._threads.items() if thread.is_alive()}
        queues = defaultdict(list)
        with service.database.read() as connection:
            for each in outbox.waiting(connection):
                queues[each.destination].append(each)
        for key, queue in queues.items():
            if key not in self._threads and any(each.is_due for each in queue):
                self._threads[key] = threading.Thread(target=self._drain, args=(service, queue), daemon=True)
                self._threads[key].start()

    def _drain(self, service: Service, queue: Sequence[Waiting]) -> None:
        """In order while the destination takes them. One that it keeps refusing does not block the rest."""
        is_up = True
        try:
            for each in queue:
                if service.stopping.is_set():
                    return
                if is_up or each.is_due:
                    with service.database.write() as connection:
                        attempt = outbox.claim(connection, each, lease_of(service))
                    if attempt is None:
                        return  # another process is at this queue, or it has changed
                    fault = self._attempt(service, each.destination, attempt)
                    if fault and fault.pause:
                        return
                    is_up = fault is None
        except DBAPIError as error:
            _log.warning("%s", describe_failure(error))

    def _attempt(self, service: Service, destination: str, attempt: DeliveryAttempt) -> Undelivered | None:
        self._held[attempt.id] = attempt
        try:
            fault = self._send(service, destination, attempt)
        finally:
            del self._held[attempt.id]
        with service.database.write() as connection:
            if fault is None:
                outbox.settle(connection, attempt, "delivered", None)
            elif fault.is_final or attempt.age > _PATIENCE:
                outbox.settle(connection, attempt, "failed", str(fault))
            else:
                pause = min(2 ** min(attempt.attempts - 1, 16), _LONGEST_PAUSE)
                asked = min(fault.pause, _LONGEST_ASKED_PAUSE)
                outbox.settle(connection, attempt, "pending", str(fault), max(pause, asked), asked)
        level = logging.WARNING if fault else logging.INFO
        _log.log(level, "check %d, to %s: %s", attempt.check_id, attempt.label, fault or "delivered")
        return fault

    def _send(self, service: Service, destination: str, attempt: DeliveryAttempt) -> Undelivered | None:
        if destination not in self._senders:
            return Undelivered("it is no longer in the configuration", is_final=True)
        try:
            self._senders[destination](attempt, service.config.service.url or service.address)
        except Undelivered as fault:
            return fault
        except Exception as error:  # its text and traceback may hold the address
            return Undelivered(f"sending failed with {type(error).__name__}")
        return None


def _senders_of(options: AlertOptions) -> dict[str, Sender]:
    senders: dict[str, Sender] = {GITHUB: GitHub(options.github)} if options.github else {}
    for destination in destinations_of(options):
        if destination.channel == "webhooks":
            senders.setdefault(destination.key, Webhook(destination))
        else:
            from opverdict_app.alerts.senders.chat import Chat  # Apprise is slow to import

            senders.setdefault(destination.key, Chat(destination))
    return senders
