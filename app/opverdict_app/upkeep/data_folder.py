"""Binds a database to one data folder, which holds the packs and wheels that its rows name."""

import logging
import os
import secrets
import socket
import time
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from opverdict.core.errors import OpverdictError
from opverdict.core.text import printable
from opverdict.process.locks import locked
from opverdict_app.base.database import Database, clock, insert_missing
from opverdict_app.base.service import Service
from opverdict_app.upkeep.tables import data_folder

_log = logging.getLogger(__name__)

RENEW_SECONDS = 2
_SILENT_SECONDS = 10  # after which a service counts as gone
_FILE = "identity"


class _Folder(NamedTuple):
    identity: str
    inode: str
    place: str


def claim_folder(database: Database, home: Path, *, adopts: bool = False) -> None:
    """Refuses another folder, unless it `adopts`, and even a copy while the original is being served."""
    with locked(home / f"{_FILE}.lock"):
        if not _read(home).identity:
            with (home / _FILE).open("wb", buffering=0) as file:
                file.write(f"{secrets.token_hex(16)}\n".encode())
                os.fsync(file.fileno())  # or a power cut could leave only the database knowing it
        own, first_seen = _read(home), None
    holds_database = _holds(home, database)  # then there is no other folder that it could belong to
    if holds_database:
        with database.read() as connection:
            if connection.scalar(select(data_folder.c.identity)) == own.identity:
                return  # without a write, which a full disk would refuse
    while True:
        with database.write() as connection:
            now = clock(connection)
            insert_missing(connection, data_folder, [{"id": 1, "served_at": 0, **own._asdict()}])
            known = connection.execute(select(data_folder).with_for_update()).one()
            if known.identity != own.identity and not (adopts or holds_database):
                raise OpverdictError(
                    f"this database belongs to the data folder {known.place}, which holds its packs and "
                    f"wheels, and not to {home}. Point OPVERDICT_HOME at that folder, or restore it here. "
                    "If it is lost, run `opverdict database adopt`"
                )
            is_same = (known.identity, known.inode) == (own.identity, own.inode)
            if holds_database or is_same or not is_served(connection):
                connection.execute(update(data_folder).values(served_at=now, **own._asdict()))
                return
        if first_seen not in (None, known.served_at):
            raise OpverdictError(
                f"a service is running on this database with the data folder {known.place}, so {home} "
                "would miss its packs and wheels. Stop that service, or use the very same folder"
            )
        first_seen = known.served_at
        time.sleep(0.2)


def is_served(connection: Connection) -> bool:
    lately = func.abs(clock(connection) - data_folder.c.served_at) <= _SILENT_SECONDS
    return bool(connection.scalar(select(lately)))


class FolderRenewal:
    """Shows that the folder is being served, and ends a service whose database has gone to another."""

    def __init__(self, home: Path) -> None:
        self._own = _read(home)

    def __call__(self, service: Service) -> None:
        if _holds(service.settings.home, service.database):
            return
        with service.database.write() as connection:
            now = clock(connection)
            is_own = (data_folder.c.identity == self._own.identity) & (data_folder.c.inode == self._own.inode)
            if connection.execute(update(data_folder).where(is_own).values(served_at=now)).rowcount:
                return
            place = connection.scalar(select(data_folder.c.place))
        _log.error("stopping, because the database now belongs to the data folder %s", place or "of a backup")
        service.stopping.set()


def _read(home: Path) -> _Folder:
    file, place = home / _FILE, printable(f"{home} on {socket.gethostname()}")
    if not file.exists():
        return _Folder("", "", place)
    identity = file.read_text(encoding="utf-8-sig", errors="replace").strip().lower()
    return _Folder(printable(identity[:100]), str(file.stat().st_ino), place)


def _holds(home: Path, database: Database) -> bool:
    return database.file is not None and database.file.parent.resolve() == home.resolve()
