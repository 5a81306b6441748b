"""Tracked slowdowns, and accepting their levels."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field

from opverdict.fleet.requests import Message
from opverdict_app.rules.findings import Slowdown
from opverdict_app.store.slowdowns import Resolution, close, count_slowdowns, find_slowdowns
from opverdict_app.store.tables import MAX_ID
from opverdict_app.web.access import caller_of, needs
from opverdict_app.web.api.paging import Paged, Paging
from opverdict_app.web.parameters import Store, Text

router = APIRouter(tags=["slowdowns"])


class SlowdownDocument(BaseModel):
    id: int
    project: str
    branch: str | None
    pull_request: int | None
    commit: str
    check_id: int
    hardware: str
    finding: Slowdown
    resolution: Resolution | None = Field(description="Null while it is open.")
    closed_by: str | None = Field(description="A commit, or the name of the token that accepted it.")
    closed_at: datetime | None


class Slowdowns(BaseModel):
    slowdowns: list[SlowdownDocument]


class SlowdownList(Slowdowns, Paged):
    pass


class Acceptance(Message):
    whole_group: bool = Field(False, description="Also its check's other slowdowns of the same operators.")


@router.get("/slowdowns")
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


@router.put("/slowdowns/{slowdown_id}/acceptance", dependencies=[needs("trigger")])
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
        close(connection, ids, "accepted", token.name)
        accepted = find_slowdowns(connection, check_id=named.check_id, resolution="accepted")
    return Slowdowns.model_validate({"slowdowns": [vars(each) for each in accepted if each.id in ids]})
