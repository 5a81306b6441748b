"""Connections and transactions, and what little differs between SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Table,
    create_engine,
    event,
    literal_column,
    make_url,
)
from sqlalchemy.exc import ArgumentError

from opverdict.core.errors import OpverdictError

_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON")
_SQLITE_BUSY_SECONDS = 30
_CONNECT_SECONDS = 10
_CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "extract(epoch from clock_timestamp())::float8",
}


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url.replace("postgres://", "postgresql://", 1))
        except (ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.drivername not in ("sqlite", "postgresql", "postgresql+psycopg"):
            raise OpverdictError(
                "OPVERDICT_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH"
            )
        self.is_sqlite = parsed.drivername == "sqlite"
        if self.is_sqlite:
            arguments = {"isolation_level": None, "timeout": _SQLITE_BUSY_SECONDS}
            self.engine = create_engine(parsed, connect_args=arguments, max_overflow=-1)
            event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            arguments = {"connect_timeout": _CONNECT_SECONDS}
            self.engine = create_engine(parsed, connect_args=arguments, pool_pre_ping=True)
        # SQLite's own wait for a writer sleeps and polls; threads of one process queue here instead.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._writer, self.engine.begin() as connection:
            if self.is_sqlite:
                # A plain BEGIN fails as locked when a read turns into a write.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def _prepare_sqlite(connection: Any, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def clock(connection: Connection) -> ColumnElement[float]:
    """The database's time in seconds. Leases use it, so that hosts' clocks need not agree."""
    return literal_column(_CLOCKS[connection.dialect.name], Double)


def insert_missing(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows whose key is not there yet."""
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        connection.execute(sqlite.insert(table).on_conflict_do_nothing(), rows)
    else:
        from sqlalchemy.dialects import postgresql

        connection.execute(postgresql.insert(table).on_conflict_do_nothing(), rows)
