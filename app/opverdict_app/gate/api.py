"""Tracked regressions, slowdowns and flaky cases, and accepting them."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import Connection

from opverdict.core.text import printable
from opverdict.fleet.requests import Message
from opverdict_app.access.callers import caller_of, needs
from opverdict_app.base.database import MAX_ID, Database
from opverdict_app.checks.rules.findings import Finding, Slowdown
from opverdict_app.gate.answering import give, require_reason, take
from opverdict_app.gate.rules.standing import Kind, Record, Resolution
from opverdict_app.gate.store.acknowledgements import Action, Answer, HistoryEntry, histories_of
from opverdict_app.gate.store.flaky import count_flaky, list_flaky
from opverdict_app.gate.store.records import (
    IS_OPEN,
    RegressionFilter,
    count_records,
    get_records,
    list_records,
)
from opverdict_app.gate.tables import regressions
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import BlankIsNone, Store, Text

_Tidied = AfterValidator(lambda text: printable(text).strip())
Note = Annotated[str, Field(max_length=1000), _Tidied]
Ticket = Annotated[str, Field(max_length=500), _Tidied]
_SEEN = "The highest `id` in `history` that you know, or 0 for none. If there is a later entry, you get 409."
Seen = Annotated[int | None, Query(ge=0, description=_SEEN)]
History = Annotated[list[HistoryEntry], Field(description="All that was said of it, the oldest first.")]

router = APIRouter(tags=["regressions"])

slowdowns_router = APIRouter(tags=["slowdowns"])


async def _wanted(
    project: Text = "",
    branch: Text = "",
    backend: Text = "",
    q: Text = "",
    pull_request: Annotated[Annotated[int, Field(ge=1, le=MAX_ID)] | None, Query(), BlankIsNone] = None,
    pull_requests: Annotated[bool, Query(description="Include those of pull requests.")] = False,
) -> RegressionFilter:
    return RegressionFilter(project, branch, backend, q, pull_request, pull_requests)


Narrowed = Annotated[RegressionFilter, Depends(_wanted)]


def answer_of(request: Request, action: Action, note: str = "", ticket: str = "") -> Answer:
    token = caller_of(request).token
    assert token, "the route needs a scope"
    return Answer(action=action, by=token.name, note=note or None, ticket=ticket or None)


def _answered(
    database: Database, number: int, kind: Kind, answer: Answer, whole: bool, seen: int | None
) -> dict[str, object]:
    with database.write() as connection:
        found = take(connection, number, kind, answer, whole=whole, seen=seen)
        if kind == "regression" and answer.action != "withdrawn":
            require_reason(answer)
        give(connection, found, answer)
        describe = _documents if kind == "regression" else _slowdowns
        return describe(connection, get_records(connection, [each.id for each in found]))


class RegressionDocument(BaseModel):
    id: int
    project: str
    branch: str | None
    pull_request: int | None
    backend: str
    suite: str
    case: str
    commit: str = Field(description="The first that is known to be bad.")
    check_id: int
    finding: Finding
    opened_at: datetime
    resolution: Resolution | None = Field(description="Null while it is open.")
    closed_by: str | None = Field(description="A commit.")
    closed_at: datetime | None
    note: str | None
    ticket: str | None
    noted_by: str | None = Field(description="A token's name.")
    is_expected: bool = Field(description="The expectations file listed it at the latest check.")
    acknowledged_by: str | None = Field(description="The name of the token that accepted it.")
    acknowledged_at: datetime | None
    history: History


class Regressions(BaseModel):
    regressions: list[RegressionDocument]


class RegressionList(Regressions, Paged):
    pass


class FlakyDocument(BaseModel):
    project: str
    backend: str
    suite: str
    case: str
    flaky_checks: int = Field(description="Checks in which it failed and then passed.")
    checks: int = Field(description="Checks that ran this backend and suite.")
    last_check: int
    last_seen: datetime


class FlakyList(Paged):
    cases: list[FlakyDocument]


class Acknowledgement(Message):
    note: Note = ""
    ticket: Ticket = ""
    accept: bool = Field(True, description="False leaves only the note, and checks go on failing.")
    whole_cause: bool = Field(False, description="Also the other open regressions with its cause and commit.")
    seen: int | None = Field(None, ge=0, description=_SEEN)


def _documents(connection: Connection, found: list[Record]) -> dict[str, object]:
    documents, histories = [], histories_of(connection, found)
    for each in found:
        accepted = {"acknowledged_by": each.accepted_by, "acknowledged_at": each.accepted_at}
        documents.append({**vars(each), **accepted, "history": histories[each.id]})
    return {"regressions": documents}


@router.get("/regressions")
def find_regressions(
    database: Store,
    window: Paging,
    wanted: Narrowed,
    state: Literal["open", "fixed", "regraded", "removed", "replaced", "dropped", "suspended"] = "open",
) -> RegressionList:
    """The newest first. Those that are accepted stay open until they are fixed."""
    chosen = (
        regressions.c.kind == "regression",
        IS_OPEN if state == "open" else regressions.c.resolution == state,
    )
    with database.read() as connection:
        total = count_records(connection, wanted, *chosen)
        found = list_records(connection, wanted, *chosen, limit=window.limit, offset=window.offset)
        return RegressionList.model_validate({**window.describe(total), **_documents(connection, found)})


@router.get("/flaky")
def find_flaky_cases(database: Store, window: Paging, wanted: Narrowed) -> FlakyList:
    """The most frequent first."""
    with database.read() as connection:
        total = count_flaky(connection, wanted)
        found = list_flaky(connection, wanted, window.limit, window.offset)
    return FlakyList.model_validate({**window.describe(total), "cases": [each._asdict() for each in found]})


@router.put("/regressions/{regression_id}/acknowledgement", dependencies=[needs("trigger")])
def acknowledge(request: Request, database: Store, regression_id: int, body: Acknowledgement) -> Regressions:
    """Accepts it, so that later checks pass. Answers with the regressions that it applies to."""
    answer = answer_of(request, "accepted" if body.accept else "noted", body.note, body.ticket)
    found = _answered(database, regression_id, "regression", answer, body.whole_cause, body.seen)
    return Regressions.model_validate(found)


@router.delete("/regressions/{regression_id}/acknowledgement", dependencies=[needs("trigger")])
def withdraw_acknowledgement(
    request: Request, database: Store, regression_id: int, whole_cause: bool = False, seen: Seen = None
) -> Regressions:
    answer = answer_of(request, "withdrawn")
    found = _answered(database, regression_id, "regression", answer, whole_cause, seen)
    return Regressions.model_validate(found)


class SlowdownDocument(BaseModel):
    id: int
    project: str
    branch: str | None
    pull_request: int | None
    commit: str
    check_id: int
    hardware: str
    finding: Slowdown
    note: str | None
    ticket: str | None
    resolution: Literal["recovered", "accepted", "removed"] | None = Field(
        description="Null while it is open."
    )
    closed_by: str | None = Field(description="A commit, or the name of the token that accepted it.")
    closed_at: datetime | None
    history: History


class Slowdowns(BaseModel):
    slowdowns: list[SlowdownDocument]


class SlowdownList(Slowdowns, Paged):
    pass


class SlowdownAcceptance(Message):
    note: Note = ""
    ticket: Ticket = ""
    whole_group: bool = Field(
        default=False, description="Also its commit's other slowdowns of the same operators."
    )
    seen: int | None = Field(default=None, ge=0, description=_SEEN)


_IS_ACCEPTED = regressions.c.accepted_by.is_not(None)
_SLOWDOWN_STATES = {
    "open": IS_OPEN & ~_IS_ACCEPTED,
    "accepted": IS_OPEN & _IS_ACCEPTED,
    "recovered": regressions.c.resolution == "fixed",
    "removed": regressions.c.resolution.in_(["removed", "replaced", "dropped"]),
}


def _slowdowns(connection: Connection, found: list[Record]) -> dict[str, object]:
    documents, histories = [], histories_of(connection, found)
    for each in found:
        ending: dict[str, object] = {}
        if each.resolution:
            ending = {"resolution": "recovered" if each.resolution == "fixed" else "removed"}
        elif each.accepted_by:
            ending = {"resolution": "accepted", "closed_by": each.accepted_by, "closed_at": each.accepted_at}
        documents.append({**vars(each), "id": each.number, "history": histories[each.id], **ending})
    return {"slowdowns": documents}


@slowdowns_router.get("/slowdowns")
def list_slowdowns(
    database: Store,
    window: Paging,
    state: Literal["open", "recovered", "accepted", "removed"] = "open",
    project: Text = "",
    branch: Text = "",
    backend: Text = "",
) -> SlowdownList:
    """The newest first."""
    wanted = RegressionFilter(project, branch, backend, pull_requests=True)
    chosen = regressions.c.kind == "slowdown", _SLOWDOWN_STATES[state]
    with database.read() as connection:
        total = count_records(connection, wanted, *chosen)
        found = list_records(connection, wanted, *chosen, limit=window.limit, offset=window.offset)
        return SlowdownList.model_validate({**window.describe(total), **_slowdowns(connection, found)})


@slowdowns_router.put("/slowdowns/{slowdown_id}/acceptance", dependencies=[needs("trigger")])
def accept(
    request: Request, database: Store, slowdown_id: int, body: SlowdownAcceptance | None = None
) -> Slowdowns:
    """Accepts it, so that later checks pass. Answers with the slowdowns that it applies to."""
    body = body or SlowdownAcceptance()
    answer = answer_of(request, "accepted", body.note, body.ticket)
    found = _answered(database, slowdown_id, "slowdown", answer, body.whole_group, body.seen)
    return Slowdowns.model_validate(found)


@slowdowns_router.delete("/slowdowns/{slowdown_id}/acceptance", dependencies=[needs("trigger")])
def withdraw_acceptance(
    request: Request, database: Store, slowdown_id: int, whole_group: bool = False, seen: Seen = None
) -> Slowdowns:
    answer = answer_of(request, "withdrawn")
    found = _answered(database, slowdown_id, "slowdown", answer, whole_group, seen)
    return Slowdowns.model_validate(found)
