"""The cases of each pack, which results refer to by position."""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, select

from opverdict.core.case import CaseInfo, infos_from_rows
from opverdict.suites.pack import Pack
from opverdict_app.base.database import insert_missing
from opverdict_app.runs.rules.outcome_index import PackIndex
from opverdict_app.runs.tables import cases, packs

_PROBLEMS_KEPT = 20  # they travel with every run of the pack
_ROWS_AT_ONCE = 1000
_CACHED_CASES = 150_000  # per database; a pack never changes, so its cases need no expiry
_cache: WeakKeyDictionary[Engine, dict[str, PackIndex]] = WeakKeyDictionary()


def register_pack(
    connection: Connection,
    digest: str,
    built_with: Mapping[str, str],
    infos: Sequence[CaseInfo],
    problems: Sequence[str] = (),
) -> int:
    find = select(packs.c.id).where(packs.c.digest == digest)
    pack_id: int | None = connection.scalar(find)
    if pack_id is None:
        row = {
            "digest": digest,
            "case_count": len(infos),
            "built_with": dict(built_with),
            "problems": list(problems[:_PROBLEMS_KEPT]),
        }
        insert_missing(connection, packs, [row])
        pack_id = int(connection.execute(find).scalar_one())
        for start in range(0, len(infos), _ROWS_AT_ONCE):
            part = enumerate(infos[start : start + _ROWS_AT_ONCE], start)
            rows = [{"pack_id": pack_id, "position": at, **info._asdict()} for at, info in part]
            insert_missing(connection, cases, rows)
    if digest not in _cache.get(connection.engine, {}):
        _remember(connection, digest, infos)
    return pack_id


def store_pack(connection: Connection, pack: Pack) -> int:
    return register_pack(connection, pack.digest, pack.built_with, pack.infos, pack.problems)


def cases_of(connection: Connection, digest: str) -> Sequence[CaseInfo]:
    """A pack's cases, by position."""
    return index_of(connection, digest).cases


def index_of(connection: Connection, digest: str) -> PackIndex:
    if index := _cache.get(connection.engine, {}).get(digest):
        return index
    query = (
        select(*(cases.c[name] for name in CaseInfo._fields))
        .join(packs)
        .where(packs.c.digest == digest)
        .order_by(cases.c.position)
    )
    return _remember(connection, digest, infos_from_rows(connection.execute(query)))


def _remember(connection: Connection, digest: str, infos: Sequence[CaseInfo]) -> PackIndex:
    index = PackIndex(infos)
    if index.cases:
        # Replaced whole, never changed in place, so that threads can share it without a lock.
        kept = list(_cache.get(connection.engine, {}).items())
        while kept and len(index.cases) + sum(len(each.cases) for _, each in kept) > _CACHED_CASES:
            del kept[0]
        _cache[connection.engine] = {**dict(kept), digest: index}
    return index
