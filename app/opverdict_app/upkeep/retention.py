"""Removes old history, and the files that nothing needs any more."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from opverdict.core.errors import OpverdictError
from opverdict.fleet.caches import Removal, carry_out, log_removed, remove_unused, tidy
from opverdict.process.locks import is_held
from opverdict.suites.catalog import BUILT_IN, recipe_for
from opverdict.suites.pack import Pack
from opverdict.suites.pack_cache import DIGEST, PackCache
from opverdict_app.base.database import Database
from opverdict_app.base.service import Service
from opverdict_app.models.comparing.store import delete_comparison, old_comparisons
from opverdict_app.runs.store import get_runs
from opverdict_app.upkeep.store import (
    close_idle_finding,
    delete_build,
    delete_check,
    delete_run,
    delete_texts,
    delete_upload,
    delete_worker,
    departed_workers,
    ended_runs,
    expired_history,
    idle_findings,
    needed_wheels,
    old_builds,
    old_uploads,
    orphaned_texts,
    packs_by_need,
    release_pack,
)

_TEXTS_AT_ONCE = 5000


def cutoff_of(keep_days: int) -> datetime:
    return datetime.now(UTC) - timedelta(days=keep_days)


def prune_in_background(service: Service) -> None:
    if not (days := service.config.service.keep_days):
        return
    expired = removals(service.settings.home, service.database, cutoff_of(days))
    removed = carry_out(expired, service.stopping.is_set)
    if not service.stopping.is_set():
        log_removed(removed + Counter(message=sweep_texts(service.database)))


def tidy_in_background(service: Service) -> None:
    options = service.config.service
    tidy(service.settings.home, options.max_cache_mb, options.keep_days)


def removals(home: Path, database: Database | None, cutoff: datetime) -> Iterable[Removal]:
    """Without a database, as on a worker's host, most packs stay: nothing there tells which are in use."""
    if database:
        stored: Iterable[Removal] = _stored(home, database, cutoff)
    else:
        stored = chain(_packs_of_seeds(home, cutoff), _wheels(home, cutoff, needed=set()))
    return chain(stored, _owner_locks(home, cutoff))


def sweep_texts(database: Database) -> int:
    with database.read() as connection:
        ended, orphans = ended_runs(connection), orphaned_texts(connection)
    removed = 0
    for start in range(0, len(orphans), _TEXTS_AT_ONCE):
        with database.write() as connection:
            removed += delete_texts(connection, orphans[start : start + _TEXTS_AT_ONCE], ended)
    return removed


def delete_runs(database: Database, run_ids: Sequence[int]) -> None:
    """All of them or, if one is refused, none."""
    with database.write() as connection:
        found = get_runs(connection, run_ids)
        for run_id in run_ids:
            if (run := found.get(run_id)) is None:
                raise OpverdictError(f"there is no run {run_id}; nothing was deleted")
            if run.is_active:
                raise OpverdictError(f"run {run_id} is still {run.state}; nothing was deleted")
            if run.check_id:
                raise OpverdictError(f"run {run_id} belongs to check {run.check_id}; nothing was deleted")
        for run_id in found:
            delete_run(connection, run_id)


def _stored(home: Path, database: Database, cutoff: datetime) -> Iterator[Removal]:
    def write(change: Callable[..., object], key: Any) -> None:
        with database.write() as connection:
            change(connection, key)

    with database.read() as connection:
        expired = expired_history(connection, cutoff)
        needed_packs, spare_packs = packs_by_need(connection, set(expired.runs))
        wheels = needed_wheels(connection, set(expired.checks), cutoff)
        builds = old_builds(connection, cutoff)
        sent = old_uploads(connection, cutoff)
        idle = idle_findings(connection, cutoff)
        departed = departed_workers(connection, cutoff)
        compared = old_comparisons(connection, cutoff)
    for kind, keys, change in (
        ("idle finding", idle, close_idle_finding),
        ("run", expired.runs, delete_run),
        ("check", expired.checks, delete_check),
        ("comparison", compared, delete_comparison),
        ("worker", departed, delete_worker),
    ):
        yield from (Removal(kind, str(key), partial(write, change, key)) for key in keys)
    yield from (Removal("build", key[1][:12], partial(write, delete_build, key)) for key in builds)
    yield from (Removal("upload record", key[1][:12], partial(write, delete_upload, key)) for key in sent)
    yield from _packs(home, database, cutoff, needed_packs, spare_packs)
    yield from _wheels(home, cutoff, wheels)


def _packs(
    home: Path, database: Database, cutoff: datetime, needed: set[str], spare: set[str]
) -> Iterator[Removal]:
    pack_cache = PackCache(home)

    def remove(digest: str) -> None:
        with database.write() as connection:
            is_released = release_pack(connection, digest)
        if is_released:
            remove_unused(pack_cache.folder / digest)

    old = {folder.name for folder in _old_by_digest(pack_cache.folder, cutoff)}
    uncached = {digest for digest in spare if not (pack_cache.folder / digest).exists()}
    if unwanted := (old | uncached) - needed:
        unwanted -= {pack.digest for name in BUILT_IN if (pack := pack_cache.find(recipe_for(name)))}
    yield from (Removal("pack", digest[:12], partial(remove, digest)) for digest in sorted(unwanted))


def _packs_of_seeds(home: Path, cutoff: datetime) -> Iterator[Removal]:
    """Each night brings another, and a worker fetches again what it lacks."""
    for folder in _old_by_digest(PackCache(home).folder, cutoff):
        try:
            pack = Pack(folder)
        except OpverdictError:
            continue
        if pack.built_with.get("seed", "0") != "0" and all(info.is_graph for info in pack.infos):
            yield Removal("pack", folder.name[:12], partial(remove_unused, folder))


def _wheels(home: Path, cutoff: datetime, needed: set[str]) -> Iterator[Removal]:
    for folder in _old_by_digest(home / "wheels", cutoff):
        if folder.name not in needed:
            yield Removal("wheel", folder.name[:12], partial(remove_unused, folder))


def _owner_locks(home: Path, cutoff: datetime) -> Iterator[Removal]:
    for lock in sorted(home.glob("owners/*")):
        if _is_older(lock, cutoff) and is_held(lock) is False:
            yield Removal("lock", lock.name, partial(lock.unlink, missing_ok=True))


def _old_by_digest(parent: Path, cutoff: datetime) -> list[Path]:
    return sorted(
        path for path in parent.glob("*") if DIGEST.fullmatch(path.name) and _is_older(path, cutoff)
    )


def _is_older(path: Path, cutoff: datetime) -> bool:
    try:
        return path.stat().st_mtime < cutoff.timestamp()
    except FileNotFoundError:
        return False
