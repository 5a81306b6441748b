"""Empties the outbox. Each destination has a thread of its own, so that a slow one holds up no other."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy.exc import DBAPIError

from opverdict_app.config.alerts import AlertOptions
from opverdict_app.services.coordinator import lease_of
from opverdict_app.services.notify.destinations import GITHUB, destinations_of
from opverdict_app.services.notify.github import GitHub
from opverdict_app.services.notify.sending import Sender, Undelivered
from opverdict_app.services.notify.webhook import Webhook
from opverdict_app.services.service import Service
from opverdict_app.store import outbox
from opverdict_app.store.outbox import Parcel, Waiting

_log = logging.getLogger(__name__)
_LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 300, 3600  # seconds
_PATIENCE = 3 * 86_400  # seconds: longer than a weekend


class Courier:
    """A chore. Making one raises OpverdictError if a destination cannot be used."""

    def __init__(self, options: AlertOptions) -> None:
        self._senders = _senders_of(options)
        self._threads: dict[str, threading.Thread] = {}
        self._held: dict[int, Parcel] = {}

    def __call__(self, service: Service) -> None:
        for parcel in self._held.copy().values():
            with service.database.write() as connection:
                outbox.renew(connection, parcel, lease_of(service))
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
                        parcel = outbox.claim(connection, each, lease_of(service))
                    if parcel is None:
                        return  # another process is at this queue, or it has changed
                    is_up = self._attempt(service, each.destination, parcel)
        except DBAPIError as error:
            _log.warning("cannot reach the database: %s", error.orig)

    def _attempt(self, service: Service, destination: str, parcel: Parcel) -> bool:
        self._held[parcel.id] = parcel
        try:
            fault = self._send(service, destination, parcel)
        finally:
            del self._held[parcel.id]
        with service.database.write() as connection:
            if fault is None:
                outbox.settle(connection, parcel, "delivered", None)
            elif fault.is_final or parcel.age > _PATIENCE:
                outbox.settle(connection, parcel, "failed", str(fault))
            else:
                pause = min(2 ** min(parcel.attempts - 1, 16), _LONGEST_PAUSE)
                asked = min(fault.pause, _LONGEST_ASKED_PAUSE)
                outbox.settle(connection, parcel, "pending", str(fault), max(pause, asked))
        level = logging.WARNING if fault else logging.INFO
        _log.log(level, "check %d, to %s: %s", parcel.check_id, parcel.label, fault or "delivered")
        return fault is None

    def _send(self, service: Service, destination: str, parcel: Parcel) -> Undelivered | None:
        if destination not in self._senders:
            return Undelivered("it is no longer in the configuration", is_final=True)
        try:
            self._senders[destination](parcel, service.config.service.url or service.address)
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
            from opverdict_app.services.notify.chat import Chat  # Apprise is slow to import

            senders.setdefault(destination.key, Chat(destination))
    return senders
