"""Reads the files that adapters kept with a run's failures."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, select

from opverdict.core.kept_files import is_text, unpack
from opverdict.core.result import Result
from opverdict.core.text import printable
from opverdict_app.runs.tables import kept_files, texts

_STORED = select(kept_files.c.sha256, texts.c.text).join_from(
    kept_files, texts, texts.c.id == kept_files.c.text_id
)


class StoredFile(NamedTuple):
    name: str
    size: int  # before it was cut
    content: bytes | None  # None if there was no room for it

    @property
    def text(self) -> str | None:
        if self.content is None or not is_text(self.content):
            return None
        return printable(self.content.decode("utf-8-sig", "replace"))


def files_of(connection: Connection, run_id: int, result: Result) -> list[StoredFile]:
    if not (notes := result.evidence.files):
        return []
    wanted = kept_files.c.run_id == run_id, kept_files.c.sha256.in_([note.sha256 for note in notes])
    found = {digest: unpack(packed) for digest, packed in connection.execute(_STORED.where(*wanted))}
    return [StoredFile(note.name, note.size, found.get(note.sha256)) for note in notes]


def packed_files(connection: Connection, run_ids: Iterable[int]) -> Iterator[str]:
    """One at a time, for a caller that has room only for some."""
    own = select(kept_files.c.text_id).where(kept_files.c.run_id.in_(list(run_ids))).distinct()
    for text_id in connection.scalars(own).all():
        yield connection.scalars(select(texts.c.text).where(texts.c.id == text_id)).one()
