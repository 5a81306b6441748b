"""Locks on files. The kernel lets go of them when their holder dies, however it dies."""

from __future__ import annotations

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from opverdict.process.child import TICK_MS, Stopped, never


@contextmanager
def locked(path: Path, should_stop: Callable[[], bool] = never, *, is_shared: bool = False) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        while not _try_lock(file, fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX):
            if should_stop():
                raise Stopped
            time.sleep(TICK_MS / 1000)
        yield


def is_held(path: Path) -> bool | None:
    """None if there is no such lock on this host."""
    try:
        with path.open() as file:
            return not _try_lock(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return None


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
