"""Notes, acceptances and withdrawals. A record holds what stands, and its history all that was said."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, exists, func, insert, literal, select

from opverdict_app.base.database import is_among
from opverdict_app.gate.rules.standing import Record
from opverdict_app.gate.store.records import update_records
from opverdict_app.gate.tables import acknowledgements, regressions

Action = Literal["noted", "accepted", "withdrawn"]
_STANDING = ("note", "ticket", "noted_by", "noted_at", "accepted_by", "accepted_at")
_c = acknowledgements.c


class Answer(BaseModel):
    action: Action
    by: str = Field(description="A token's name.")
    note: str | None = None
    ticket: str | None = None

    def repeats(self, other: "Answer") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in Answer.model_fields)


class HistoryEntry(Answer):
    id: int
    at: datetime


def histories_of(connection: Connection, records: Sequence[Record]) -> dict[int, list[HistoryEntry]]:
    """By record, the oldest first."""
    found: dict[int, list[HistoryEntry]] = {each.id: [] for each in records}
    query = select(acknowledgements).where(is_among(connection, _c.record_id, found.keys()))
    for row in connection.execute(query.order_by(_c.at, _c.id)):
        found[row.record_id].append(HistoryEntry.model_validate(row, from_attributes=True))
    return found


def last_entry(connection: Connection) -> int:
    """Of any record. A page that reads this before its records has seen all up to here."""
    return connection.scalar(select(func.max(_c.id))) or 0


def record_answer(connection: Connection, records: Sequence[Record], answer: Answer) -> None:
    ids, now = [each.id for each in records], datetime.now(UTC)
    if answer.action == "withdrawn":
        ids = sorted({copy for each in records if each.answered_at for copy in _copies(connection, each)})
        update_records(connection, ids, **dict.fromkeys(_STANDING))
    if answer.note or answer.ticket:
        said = {"note": answer.note, "ticket": answer.ticket}
        update_records(connection, ids, **said, noted_by=answer.by, noted_at=now)
    if answer.action == "accepted":
        update_records(connection, ids, accepted_by=answer.by, accepted_at=now)
    if ids:
        rows = [{**answer.model_dump(), "record_id": each, "at": now} for each in ids]
        connection.execute(insert(acknowledgements), rows)


def _copies(connection: Connection, record: Record) -> Collection[int]:
    """Itself, and those that its acceptance was carried to or from, which would bring it back."""
    same = {name: getattr(record, name) for name in ("project", "backend", "suite", "case", "kind")}
    # By the stored number, which a round trip through a datetime could change.
    given = select(regressions.c.accepted_at).filter_by(id=record.id).scalar_subquery()
    copies = select(regressions.c.id).filter_by(**same).where(regressions.c.accepted_at == given)
    return {record.id, *connection.scalars(copies)}


def carry_acceptance(connection: Connection, source: Record, record_id: int) -> None:
    """With its history, which must outlast the pruning of `source`."""
    update_records(connection, [record_id], **{name: getattr(source, name) for name in _STANDING})
    own, said = acknowledgements.alias(), ("action", "by", "at", "note", "ticket")
    is_known = exists().where(own.c.record_id == record_id, own.c.at == _c.at)
    entries = select(literal(record_id), *_c[said]).where(_c.record_id == source.id, ~is_known)
    connection.execute(insert(acknowledgements).from_select(["record_id", *said], entries.order_by(_c.id)))
