"""Tracked regressions, slowdowns and flaky cases, and accepting them."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import Connection

from opverdict.core.text import printable
from opverdict.fleet.requests import Message
from opverdict_app.access.callers import caller_of, needs
from opverdict_app.base.database import MAX_ID
from opverdict_app.checks.rules.findings import Finding, Slowdown
from opverdict_app.gate.rules.standing import Kind, Record, Resolution
from opverdict_app.gate.store.flaky import count_flaky, list_flaky
from opverdict_app.gate.store.records import (
    IS_OPEN,
    RegressionFilter,
    annotate,
    count_records,
    get_record,
    get_records,
    list_records,
    sharing_cause,
    withdraw,
)
from opverdict_app.gate.tables import regressions
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import BlankIsNone, Store, Text

_Tidied = AfterValidator(lambda text: printable(text).strip())
Note = Annotated[str, Field(max_length=1000), _Tidied]
Ticket = Annotated[str, Field(max_length=500), _Tidied]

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


def require_open(
    connection: Connection, number: int, kind: Kind | None, *, whole_cause: bool
) -> list[Record]:
    record = get_record(connection, number, kind)
    if record is None:
        raise HTTPException(404, f"There is no {kind or 'regression'} {number}.")
    if record.resolution:
        ending = f"{record.resolution} at {record.closed_by}" if record.closed_by else record.resolution
        raise HTTPException(409, f"{record.kind.capitalize()} {number} is no longer open: it was {ending}.")
    return sharing_cause(connection, record) if whole_cause else [record]


def require_reason(note: str, ticket: str) -> None:
    if not note and not ticket:
        raise HTTPException(400, "Give a note or a ticket, so that others know what is being done.")


def annotate_as_caller(
    request: Request, connection: Connection, found: list[Record], note: str, ticket: str, *, accepts: bool
) -> list[Record]:
    token = caller_of(request).token
    assert token, "the route needs a scope"
    annotate(connection, found, token.name, note, ticket, accepts=accepts)
    return get_records(connection, [each.id for each in found])


def _require_standing(connection: Connection, number: int, kind: Kind, whole_cause: bool) -> list[Record]:
    """The acceptance of a merged pull request lives on in its target, and can be withdrawn by either id."""
    record = get_record(connection, number, kind)
    if record and record.accepted_by and record.resolution == "replaced":
        return [record]
    return require_open(connection, number, kind, whole_cause=whole_cause)


def _withdrawn(connection: Connection, found: list[Record]) -> list[Record]:
    withdraw(connection, found)
    return get_records(connection, [each.id for each in found])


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


def _documents(found: list[Record]) -> dict[str, object]:
    accepted = ({"acknowledged_by": each.accepted_by, "acknowledged_at": each.accepted_at} for each in found)
    return {"regressions": [vars(each) | more for each, more in zip(found, accepted, strict=True)]}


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
    return RegressionList.model_validate({**window.describe(total), **_documents(found)})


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
    with database.write() as connection:
        found = require_open(connection, regression_id, "regression", whole_cause=body.whole_cause)
        require_reason(body.note, body.ticket)
        found = annotate_as_caller(request, connection, found, body.note, body.ticket, accepts=body.accept)
    return Regressions.model_validate(_documents(found))


@router.delete("/regressions/{regression_id}/acknowledgement", dependencies=[needs("trigger")])
def withdraw_acknowledgement(database: Store, regression_id: int, whole_cause: bool = False) -> Regressions:
    with database.write() as connection:
        found = _require_standing(connection, regression_id, "regression", whole_cause)
        return Regressions.model_validate(_documents(_withdrawn(connection, found)))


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


_IS_ACCEPTED = regressions.c.accepted_by.is_not(None)
_SLOWDOWN_STATES = {
    "open": IS_OPEN & ~_IS_ACCEPTED,
    "accepted": IS_OPEN & _IS_ACCEPTED,
    "recovered": regressions.c.resolution == "fixed",
    "removed": regressions.c.resolution.in_(["removed", "replaced", "dropped"]),
}


def _slowdowns(found: list[Record]) -> dict[str, object]:
    documents = []
    for each in found:
        ending: dict[str, object] = {}
        if each.resolution:
            ending = {"resolution": "recovered" if each.resolution == "fixed" else "removed"}
        elif each.accepted_by:
            ending = {"resolution": "accepted", "closed_by": each.accepted_by, "closed_at": each.accepted_at}
        documents.append({**vars(each), "id": each.number, **ending})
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
    return SlowdownList.model_validate({**window.describe(total), **_slowdowns(found)})


@slowdowns_router.put("/slowdowns/{slowdown_id}/acceptance", dependencies=[needs("trigger")])
def accept(
    request: Request, database: Store, slowdown_id: int, body: SlowdownAcceptance | None = None
) -> Slowdowns:
    """Accepts it, so that later checks pass. Answers with the slowdowns that it applies to."""
    body = body or SlowdownAcceptance()
    with database.write() as connection:
        found = require_open(connection, slowdown_id, "slowdown", whole_cause=body.whole_group)
        found = annotate_as_caller(request, connection, found, body.note, body.ticket, accepts=True)
    return Slowdowns.model_validate(_slowdowns(found))


@slowdowns_router.delete("/slowdowns/{slowdown_id}/acceptance", dependencies=[needs("trigger")])
def withdraw_acceptance(database: Store, slowdown_id: int, whole_group: bool = False) -> Slowdowns:
    with database.write() as connection:
        found = _require_standing(connection, slowdown_id, "slowdown", whole_group)
        return Slowdowns.model_validate(_slowdowns(_withdrawn(connection, found)))
