"""Tracked regressions, slowdowns and flaky cases, and acknowledging them."""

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
from opverdict_app.gate.store.regressions import (
    Regression,
    RegressionFilter,
    Resolution,
    State,
    clear_acknowledgement,
    count_flaky,
    count_regressions,
    get_regression,
    list_flaky,
    list_regressions,
    sharing_cause,
    store_acknowledgement,
)
from opverdict_app.gate.store.slowdowns import (
    SlowdownResolution,
    close_slowdowns,
    count_slowdowns,
    find_slowdowns,
)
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


def require_open(connection: Connection, regression_id: int, whole_cause: bool) -> list[Regression]:
    regression = get_regression(connection, regression_id)
    if regression is None:
        raise HTTPException(404, f"There is no regression {regression_id}.")
    if regression.resolution:
        ending = f"{regression.resolution} at {regression.closed_by}"
        raise HTTPException(409, f"Regression {regression_id} is no longer open: it was {ending}.")
    return sharing_cause(connection, regression) if whole_cause else [regression]


def acknowledge_as_caller(
    request: Request, connection: Connection, found: list[Regression], note: str, ticket: str
) -> None:
    if not note and not ticket:
        raise HTTPException(400, "Give a note or a ticket, so that others know what is being done.")
    token = caller_of(request).token
    assert token, "the route needs a scope"
    store_acknowledgement(connection, [each.id for each in found], token.name, note, ticket)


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
    acknowledged_by: str | None = Field(description="A token's name.")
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
    whole_cause: bool = Field(False, description="Also the other open regressions with its cause and commit.")


def _documents(found: list[Regression]) -> dict[str, object]:
    return {"regressions": [vars(each) for each in found]}


@router.get("/regressions")
def find_regressions(
    database: Store, window: Paging, wanted: Narrowed, state: State = "open"
) -> RegressionList:
    """The newest first."""
    with database.read() as connection:
        total = count_regressions(connection, wanted, state)
        found = list_regressions(connection, wanted, state, window.limit, window.offset)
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
    """Replaces any earlier acknowledgement. Answers with the regressions that it applies to."""
    with database.write() as connection:
        found = require_open(connection, regression_id, body.whole_cause)
        acknowledge_as_caller(request, connection, found, body.note, body.ticket)
        return Regressions.model_validate(
            _documents(require_open(connection, regression_id, body.whole_cause))
        )


@router.delete("/regressions/{regression_id}/acknowledgement", dependencies=[needs("trigger")])
def withdraw(database: Store, regression_id: int, whole_cause: bool = False) -> Regressions:
    with database.write() as connection:
        clear_acknowledgement(
            connection, [each.id for each in require_open(connection, regression_id, whole_cause)]
        )
        return Regressions.model_validate(_documents(require_open(connection, regression_id, whole_cause)))


class SlowdownDocument(BaseModel):
    id: int
    project: str
    branch: str | None
    pull_request: int | None
    commit: str
    check_id: int
    hardware: str
    finding: Slowdown
    resolution: SlowdownResolution | None = Field(description="Null while it is open.")
    closed_by: str | None = Field(description="A commit, or the name of the token that accepted it.")
    closed_at: datetime | None


class Slowdowns(BaseModel):
    slowdowns: list[SlowdownDocument]


class SlowdownList(Slowdowns, Paged):
    pass


class Acceptance(Message):
    whole_group: bool = Field(False, description="Also its check's other slowdowns of the same operators.")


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
    given = {"project": project, "branch": branch, "backend": backend}
    wanted = {name: value for name, value in given.items() if value}
    resolution = None if state == "open" else state
    with database.read() as connection:
        total = count_slowdowns(connection, resolution=resolution, **wanted)
        found = find_slowdowns(connection, window.limit, window.offset, resolution=resolution, **wanted)
    return SlowdownList.model_validate({**window.describe(total), "slowdowns": list(map(vars, found))})


@slowdowns_router.put("/slowdowns/{slowdown_id}/acceptance", dependencies=[needs("trigger")])
def accept(request: Request, database: Store, slowdown_id: int, body: Acceptance | None = None) -> Slowdowns:
    """Makes the slower time the case's level. Answers with the slowdowns that it applies to."""
    token = caller_of(request).token
    assert token, "the route needs a scope"
    with database.write() as connection:
        group = find_slowdowns(connection, id=slowdown_id) if 0 < slowdown_id <= MAX_ID else []
        if not group:
            raise HTTPException(404, f"There is no slowdown {slowdown_id}.")
        [named] = group
        if named.resolution not in (None, "accepted"):
            ending = f"{named.resolution} at {named.closed_by}"
            raise HTTPException(409, f"Slowdown {slowdown_id} is no longer open: {ending}.")
        if body and body.whole_group:
            group = find_slowdowns(connection, check_id=named.check_id)
        ids = [each.id for each in group if each.finding.group == named.finding.group]
        close_slowdowns(connection, ids, "accepted", token.name)
        accepted = find_slowdowns(connection, check_id=named.check_id, resolution="accepted")
    return Slowdowns.model_validate({"slowdowns": [vars(each) for each in accepted if each.id in ids]})
