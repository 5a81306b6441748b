"""What the routes and the background jobs share."""

import threading
from dataclasses import dataclass, field

from opverdict.core.errors import OpverdictError
from opverdict_app.base.config import Config
from opverdict_app.base.database import Database
from opverdict_app.base.settings import Settings


@dataclass(frozen=True)
class Service:
    settings: Settings
    config: Config
    database: Database
    stopping: threading.Event = field(default_factory=threading.Event)
    address: str = ""  # where it listens, for links when the configuration gives no url
    _alarms: list[threading.Event] = field(default_factory=list)

    def wake(self) -> None:
        """Call after committing something that a job should act on. Jobs also look by themselves."""
        for alarm in self._alarms:
            alarm.set()

    def new_alarm(self) -> threading.Event:
        """An event that `wake` sets."""
        alarm = threading.Event()
        self._alarms.append(alarm)
        return alarm


class Refused(OpverdictError):
    """A request that the service will not take. `status` is the HTTP status that says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
