"""Noting, accepting and withdrawing, as the API and the forms both do it."""

from collections.abc import Sequence

from sqlalchemy import Connection

from opverdict_app.base.service import Refused
from opverdict_app.checks.store import lock_intake
from opverdict_app.gate.rules.standing import Kind, Record
from opverdict_app.gate.store.acknowledgements import Answer, histories_of, record_answer
from opverdict_app.gate.store.records import get_record, sharing_cause


def require_record(connection: Connection, number: int, kind: Kind | None = None) -> Record:
    record = get_record(connection, number, kind)
    if record is None:
        raise Refused(404, f"There is no {kind or 'regression'} {number}.")
    return record


def take(
    connection: Connection, number: int, kind: Kind | None, answer: Answer, *, whole: bool, seen: int | None
) -> list[Record]:
    """The records that the answer is for. `seen` is the last entry of any history that its giver knows."""
    lock_intake(connection)  # against another answer, and a check that is carrying this acceptance over
    record = require_record(connection, number, kind)
    # The acceptance of a merged pull request lives on in its target, and can be withdrawn by either id.
    lives_on = answer.action == "withdrawn" and record.accepted_by and record.resolution == "replaced"
    if record.resolution and not lives_on:
        ending = f"{record.resolution} at {record.closed_by}" if record.closed_by else record.resolution
        raise Refused(409, f"{record.kind.capitalize()} {number} is no longer open: it was {ending}.")
    found = sharing_cause(connection, record) if whole and record.is_open else [record]
    if seen is not None:
        for history in histories_of(connection, found).values():
            for entry in reversed(history):
                if entry.id > seen and not entry.repeats(answer):  # a double click is no conflict
                    raise Refused(
                        409, f"Nothing was changed: {entry.by} has {entry.action} this since you looked."
                    )
    return found


def require_reason(answer: Answer) -> None:
    if not answer.note and not answer.ticket:
        raise Refused(400, "Give a note or a ticket, so that others know what is being done.")


def give(connection: Connection, records: Sequence[Record], answer: Answer) -> None:
    """A request that is sent again adds nothing."""
    histories = histories_of(connection, records)

    def has_it(record: Record) -> bool:
        stands = record.accepted_by if answer.action == "accepted" else answer.action == "noted"
        return bool(stands) and any(entry.repeats(answer) for entry in histories[record.id][-1:])

    record_answer(connection, [each for each in records if not has_it(each)], answer)
