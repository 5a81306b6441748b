"""Words for a full disk and a damaged database. They name no path, since anyone may read them."""

import sqlite3
from pathlib import Path

from opverdict.core.errors import Damaged, NoRoom, OpverdictError
from opverdict.process.room import complaint_in

DAMAGED = "the database is damaged; restore it from a backup"
_FULL = "the database's disk is full"
_MEANINGS = {
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "the database's disk is full, or is failing",
    "XX001": DAMAGED,  # PostgreSQL's codes
    "XX002": DAMAGED,
    "53100": _FULL,
}


def storage_fault(error: BaseException) -> str | None:
    """None if it is of another kind."""
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF or getattr(cause, "sqlstate", None)
    if code in _MEANINGS:
        return _MEANINGS[code]
    if isinstance(error, NoRoom) or (isinstance(error, OSError) and complaint_in(error.strerror or "")):
        return "a disk of the service is full"
    return None


def describe_failure(error: Exception) -> str:
    """Of the database or a disk, for the log and the terminal."""
    if isinstance(error, OpverdictError | OSError):
        return str(error)
    cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
    return f"{fault} ({cause})" if (fault := storage_fault(error)) else f"the database failed: {cause}"


def damage_mark(file: Path) -> Path:
    """It exists while an SQLite file is known to be damaged, so that every process knows."""
    return file.with_name(f"{file.name}-damaged")


def damaged_suite(suite: str, is_pushed: bool) -> Damaged:
    """Only the log has the file, which is of no use to whoever reads a check."""
    remedy = f"push the suite {suite} again" if is_pushed else "run the check again"
    return Damaged(f"the service's copy of the suite {suite} is damaged; {remedy}")
