"""The forms that note, accept and withdraw."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from opverdict_app.access.callers import needs
from opverdict_app.base.database import Database
from opverdict_app.base.service import Refused
from opverdict_app.gate.answering import give, require_reason, require_record, take
from opverdict_app.gate.api import Note, Ticket, answer_of
from opverdict_app.gate.rules.standing import Record
from opverdict_app.gate.store.acknowledgements import Answer, HistoryEntry, histories_of, last_entry
from opverdict_app.gate.store.records import sharing_cause
from opverdict_app.web.parameters import BlankIsNone, Store
from opverdict_app.web.rendering import link, render

router = APIRouter(dependencies=[needs("trigger")])

Number = Annotated[int | None, Form(), BlankIsNone]


def _back(request: Request, record_id: int, show: str | None = None) -> str:
    """To the check's page, or to the list with the filters that the form has carried along."""
    query = {**request.query_params, **({"show": show, "page": ""} if show is not None else {})}
    check = query.pop("check", "")
    page = f"/checks/{check}" if check.isdecimal() else link("/regressions", **query)
    return f"{page}#regression-{record_id}"


def _refusal(
    request: Request, database: Database, record_id: int, error: Refused, answer: Answer, only: int | None
) -> Response:
    """A page of its own, since the cause may have left the one that the form was on."""
    with database.read() as connection:
        seen, record = last_entry(connection), require_record(connection, record_id)
        members = sharing_cause(connection, record) if record.is_open else [record]
        histories = histories_of(connection, members)
    return render(
        request,
        "gate/answer.html",
        status_code=error.status,
        members=members,
        histories=histories,
        seen=seen,
        refused={"fault": str(error), "answer": answer, "only": only},
        back=_back(request, record_id),
    )


@router.post("/regressions/{regression_id}/accept")
def accept_button(
    request: Request,
    database: Store,
    regression_id: int,
    note: Annotated[Note, Form()] = "",
    ticket: Annotated[Ticket, Form()] = "",
    only: Number = None,
    note_only: Annotated[bool, Form()] = False,
    seen: Number = None,
) -> Response:
    answer = answer_of(request, "noted" if note_only else "accepted", note, ticket)
    record_id = only or regression_id
    try:
        with database.write() as connection:
            found = take(connection, record_id, None, answer, whole=only is None, seen=seen)
            require_reason(answer)
            give(connection, [each for each in found if not each.accepted_by], answer)
    except Refused as error:
        return _refusal(request, database, record_id, error, answer, only)
    return RedirectResponse(_back(request, record_id, None if note_only else "accepted"), 303)


@router.post("/regressions/{regression_id}/withdraw")
def withdraw_button(request: Request, database: Store, regression_id: int, seen: Number = None) -> Response:
    """Takes back one acceptance or note, from all the records that it was given for."""
    answer = answer_of(request, "withdrawn")
    try:
        with database.write() as connection:
            cause = take(connection, regression_id, None, answer, whole=True, seen=seen)
            shown = require_record(connection, regression_id)
            give(connection, [each for each in cause if each.answered_at == shown.answered_at], answer)
    except Refused as error:
        return _refusal(request, database, regression_id, error, answer, None)
    return RedirectResponse(_back(request, regression_id, ""), 303)


class _Said(NamedTuple):
    entry: HistoryEntry
    records: list[Record]


def joint_history(records: Sequence[Record], histories: Mapping[int, list[HistoryEntry]]) -> list[_Said]:
    """The newest first. What was said of several records at once is one entry."""
    joint: dict[object, _Said] = {}
    for record in records:
        for entry in histories[record.id]:
            joint.setdefault((entry.at, entry.by), _Said(entry, [])).records.append(record)
    return sorted(joint.values(), key=lambda each: each.entry.at, reverse=True)


TEMPLATE_GLOBALS = {"joint_history": joint_history}
