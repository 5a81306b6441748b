"""Finds what is damaged in the database and the data folder, and says how each fault is mended."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.exc import DatabaseError

from opverdict.backends.seals import READY, Seal
from opverdict.core.errors import NO_VERDICTS, Damaged
from opverdict.fleet.wheels import stored_wheel
from opverdict.process.locks import locked
from opverdict.process.scratch import discard
from opverdict.suites.catalog import Catalog
from opverdict.suites.pack_cache import DIGEST, PackCache
from opverdict_app.base.database import Database
from opverdict_app.base.faults import DAMAGED, storage_fault
from opverdict_app.checks.tables import pushed_suites
from opverdict_app.runs.lifecycle import void_run
from opverdict_app.runs.results import store_summary
from opverdict_app.runs.store import get_runs
from opverdict_app.runs.tables import packs, runs
from opverdict_app.upkeep import consistency

RESTORE = "restore the database from a backup"


class Fault(NamedTuple):
    what: str
    advice: str = ""  # where only the user can mend it
    repair: Callable[[], str] | None = None  # says what it did


@dataclass
class Verifier:
    """Every byte is hashed, whatever its timestamps say. A worker's host has no `database`."""

    catalog: Catalog
    database: Database | None
    counts: dict[str, int] = field(default_factory=dict)  # of what was looked at, by kind
    _suites: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by pack
    _pushed: dict[str, str] = field(default_factory=dict)  # a name of each pushed pack

    def faults(self) -> Iterator[Fault]:
        home = self.catalog.home
        if self.database:
            try:
                yield from self._in_database(self.database)
            except DatabaseError as error:
                if storage_fault(error) != DAMAGED:
                    raise
                yield Fault(f"the database is damaged ({error.orig})", RESTORE)
        for digest in self._counted("pack", sorted({*_digests_in(home / "packs"), *self._pushed})):
            yield from self._in_pack(digest)
        for digest in self._counted("wheel", _digests_in(home / "wheels")):
            try:
                stored_wheel(home, digest, time.time())
            except Damaged as error:
                then = "it is fetched, or must be uploaded, when it is next needed"
                yield Fault(str(error), repair=partial(_remove, home / "wheels" / digest, then))
        for name in self._counted(
            "environment", [each.parent.name for each in home.glob(f"environments/*/{READY}")]
        ):
            try:
                Seal(home / "environments" / name).verify(time.time())
            except Damaged as error:
                yield Fault(str(error), repair=partial(_remove_environment, home / "environments" / name))

    def _counted(self, kind: str, names: Sequence[str]) -> list[str]:
        self.counts[kind] = len(names)
        return sorted(names)

    def _in_database(self, database: Database) -> Iterator[Fault]:
        with database.read() as connection:
            # Rows that are read from broken pages prove nothing, and must not be mended.
            if broken := consistency.broken_pages(connection):
                yield Fault(f"the database is damaged ({broken})", RESTORE)
            else:
                yield from (Fault(each, RESTORE) for each in consistency.dangling_rows(connection))
            incomplete = {} if broken else consistency.incomplete_runs(connection)
            unsummarised = [] if broken else consistency.runs_without_summary(connection)
            pushed = select(packs.c.digest, pushed_suites.c.name).join_from(pushed_suites, packs)
            self._pushed = {row.digest: row.name for row in connection.execute(pushed)}
            for row in connection.execute(
                select(packs.c.digest, runs.c.suite).join_from(runs, packs).distinct()
            ):
                self._suites[row.digest].add(row.suite)
        for run_id, lack in incomplete.items():
            yield Fault(
                f"run {run_id} is finished, but {lack}", repair=partial(_void, database, run_id, lack)
            )
        for run_id in unsummarised:
            yield Fault(f"run {run_id} has no summary", repair=partial(_summarise, database, run_id))

    def _in_pack(self, digest: str) -> Iterator[Fault]:
        try:
            if PackCache(self.catalog.home).get(digest, time.time()):
                return
            what = f"the pack {digest} is missing"
        except Damaged as error:
            what = str(error)
        if name := self._pushed.get(digest):  # it may be the only copy, and most of its cases are whole
            yield Fault(what, f"push the suite {name} again")
        else:
            yield Fault(what, repair=partial(self._repair_pack, digest))

    def _repair_pack(self, digest: str) -> str:
        if self.catalog.restore(sorted(self._suites[digest]), digest):
            return "built again"
        return _remove(
            PackCache(self.catalog.home).folder / digest, "it is built or fetched when it is next needed"
        )


def _digests_in(folder: Path) -> list[str]:
    return [each.name for each in folder.glob("*") if DIGEST.fullmatch(each.name)]


def _remove(folder: Path, then: str) -> str:
    discard(folder)
    return f"removed; {then}"


def _remove_environment(folder: Path) -> str:
    with locked(folder.with_suffix(".lock")):  # its builder's
        return _remove(folder, "it is installed when it is next needed")


def _void(database: Database, run_id: int, lack: str) -> str:
    with database.write() as connection:
        void_run(connection, run_id, f"{NO_VERDICTS}: {lack}")
    return "it is now broken, and so is no baseline"


def _summarise(database: Database, run_id: int) -> str:
    with database.write() as connection:
        store_summary(connection, get_runs(connection, [run_id])[run_id])
    return "counted again from its results"
