"""Tells a full disk from other faults, so that nothing under test is blamed for one."""

from __future__ import annotations

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opverdict.core.buffers import reserved_file
from opverdict.core.errors import NoRoom, OpverdictError
from opverdict.core.text import printable, shorten
from opverdict.process.keeper import temporary_folder

# A program that fills a disk often removes its file before anyone looks, so nearly full counts as full.
RESERVE = 32 << 20
_PROBE = 1 << 13  # bytes
_QUOTED = 300  # characters
_COMPLAINT = re.compile(
    "no space left on device|dis[ck] quota exceeded|database or disk is full", re.IGNORECASE
)


def complaint_in(text: str) -> str | None:
    """The words in which the system or SQLite says that a disk is full."""
    found = _COMPLAINT.search(text)
    return found[0].lower() if found else None


def shortage(folder: Path, needed: int = 0) -> str | None:
    """Why the folder has no room, if it has none. Only writing shows a quota, or a lack of inodes."""
    try:
        reserved_file(_PROBE, folder).close()
        free = shutil.disk_usage(folder).free
    except OSError as error:  # one that is absent or read-only is not full
        return os.strerror(error.errno).lower() if error.errno in (errno.ENOSPC, errno.EDQUOT) else None
    return f"less than {(RESERVE + needed) >> 20:,} MB are free" if free < RESERVE + needed else None


def require_room(*folders: Path, said: str = "") -> None:
    """In these folders and the temporary one. `said` is the text of a failure, which may tell of another."""
    for folder in (*folders, Path(temporary_folder())):
        if cause := shortage(folder):
            raise NoRoom(f"the disk of {folder} is full ({cause})")
    if complaint_in(said):  # in full, since only the line tells which disk, or that it was none
        line = next(filter(complaint_in, said.splitlines()))
        raise NoRoom(f"a disk ran out of room ({shorten(printable(line.strip()), _QUOTED)})")


@contextmanager
def blaming_full_disks(*folders: Path) -> Iterator[None]:
    """A failure inside becomes NoRoom if a full disk can explain it."""
    try:
        yield
    except NoRoom:
        raise
    except (OpverdictError, OSError) as error:
        require_room(*folders, said=str(error))
        raise
