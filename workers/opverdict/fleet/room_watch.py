"""What a worker does about a full disk: it frees what it can, and takes no work until there is room."""

import time
from collections import Counter
from pathlib import Path

from opverdict.core.errors import NoRoom
from opverdict.fleet.caches import tidy
from opverdict.process.room import require_room

TRIES = 3
_PAUSE_SECONDS = 3  # after each, so that a disk that is full for a moment costs only one


class RoomWatch:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._failures: Counter[int] = Counter()  # by run
        self._failed_at = -float("inf")

    def lack(self) -> str | None:
        try:
            require_room(self._home)
        except NoRoom as error:
            return f"{error}; it takes work again once there is room"
        return None

    def require(self) -> None:
        is_pausing = time.monotonic() < self._failed_at + _PAUSE_SECONDS
        if lack := self.lack() or (is_pausing and "it waits for room on a disk"):
            raise NoRoom(lack)

    def is_hopeless(self, run_id: int, began: float) -> bool:
        """Call when a try that `began` with room has failed for want of it.

        A run that needs more than there is must not loop, even if it is its own cache that fills the disk.
        """
        if began > self._failed_at:  # or the same shortage has ended another try already
            self._failures[run_id] += 1
            self._failed_at = time.monotonic()
        tidy(self._home, most_mb=0, keep_days=0)
        return self._failures[run_id] >= TRIES
