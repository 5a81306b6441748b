"""What the web app and its background chores share."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy.exc import DBAPIError

from opverdict_app.config import Config
from opverdict_app.settings import Settings
from opverdict_app.store.database import Database

_log = logging.getLogger(__name__)
_STOP_SECONDS = 10  # for each chore to finish what it is doing


@dataclass(frozen=True)
class Service:
    settings: Settings
    config: Config
    database: Database
    stopping: threading.Event = field(default_factory=threading.Event)
    address: str = ""  # where it listens, for links when the configuration gives no url
    _alarms: list[threading.Event] = field(default_factory=list)

    def wake(self) -> None:
        """Call after committing something that a chore should act on. Chores also look by themselves."""
        for alarm in self._alarms:
            alarm.set()

    def new_alarm(self) -> threading.Event:
        """An event that `wake` sets."""
        self._alarms.append(alarm := threading.Event())
        return alarm


class Chore(NamedTuple):
    """Safe to repeat and to run in several processes at once: the database holds all state."""

    work: Callable[[Service], object]
    every_seconds: float
    is_woken: bool = False  # also runs on `Service.wake`


@contextmanager
def doing_chores(service: Service, chores: Sequence[Chore]) -> Iterator[None]:
    """Each in a thread of its own, so that a slow one holds up no other."""
    threads = [threading.Thread(target=_repeat, args=(service, chore), daemon=True) for chore in chores]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        service.stopping.set()
        service.wake()
        for thread in threads:
            thread.join(_STOP_SECONDS)


def _repeat(service: Service, chore: Chore) -> None:
    alarm = service.new_alarm() if chore.is_woken else None
    while not service.stopping.is_set():
        if alarm:
            alarm.clear()
        try:
            chore.work(service)
        except DBAPIError as error:
            _log.warning("cannot reach the database: %s", error.orig)
        except Exception:
            if not service.stopping.is_set():
                _log.exception("a background chore failed")
        (alarm or service.stopping).wait(chore.every_seconds)
