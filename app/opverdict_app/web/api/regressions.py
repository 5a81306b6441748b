"""Tracked regressions and flaky cases, and acknowledging."""

from datetime import datetime

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from opverdict.fleet.requests import Message
from opverdict_app.rules.findings import Finding
from opverdict_app.store import triage
from opverdict_app.store.regressions import Regression, Resolution
from opverdict_app.web.access import needs
from opverdict_app.web.api.paging import Paged, Paging
from opverdict_app.web.parameters import Store
from opverdict_app.web.triage import Narrowed, Note, Ticket, acknowledge_as_caller, require_open

router = APIRouter(tags=["regressions"])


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
    database: Store, window: Paging, wanted: Narrowed, state: triage.State = "open"
) -> RegressionList:
    """The newest first."""
    with database.read() as connection:
        total = triage.count_regressions(connection, wanted, state)
        found = triage.list_regressions(connection, wanted, state, window.limit, window.offset)
    return RegressionList.model_validate({**window.describe(total), **_documents(found)})


@router.get("/flaky")
def find_flaky_cases(database: Store, window: Paging, wanted: Narrowed) -> FlakyList:
    """The most frequent first."""
    with database.read() as connection:
        total = triage.count_flaky(connection, wanted)
        found = triage.list_flaky(connection, wanted, window.limit, window.offset)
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
        triage.withdraw(
            connection, [each.id for each in require_open(connection, regression_id, whole_cause)]
        )
        return Regressions.model_validate(_documents(require_open(connection, regression_id, whole_cause)))
