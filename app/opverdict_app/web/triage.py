"""What the regressions' page and their API share."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request
from pydantic import AfterValidator, Field
from sqlalchemy import Connection

from opverdict.core.text import printable
from opverdict_app.store import triage
from opverdict_app.store.regressions import Regression
from opverdict_app.store.tables import MAX_ID
from opverdict_app.web.access import caller_of
from opverdict_app.web.parameters import BlankIsNone, Text

_Tidied = AfterValidator(lambda text: printable(text).strip())
Note = Annotated[str, Field(max_length=1000), _Tidied]
Ticket = Annotated[str, Field(max_length=500), _Tidied]


async def _wanted(
    project: Text = "",
    branch: Text = "",
    backend: Text = "",
    q: Text = "",
    pull_request: Annotated[Annotated[int, Field(ge=1, le=MAX_ID)] | None, Query(), BlankIsNone] = None,
    pull_requests: Annotated[bool, Query(description="Include those of pull requests.")] = False,
) -> triage.Wanted:
    return triage.Wanted(project, branch, backend, q, pull_request, pull_requests)


Narrowed = Annotated[triage.Wanted, Depends(_wanted)]


def require_open(connection: Connection, regression_id: int, whole_cause: bool) -> list[Regression]:
    regression = triage.get_regression(connection, regression_id)
    if regression is None:
        raise HTTPException(404, f"There is no regression {regression_id}.")
    if regression.resolution:
        ending = f"{regression.resolution} at {regression.closed_by}"
        raise HTTPException(409, f"Regression {regression_id} is no longer open: it was {ending}.")
    return triage.sharing_cause(connection, regression) if whole_cause else [regression]


def acknowledge_as_caller(
    request: Request, connection: Connection, found: list[Regression], note: str, ticket: str
) -> None:
    if not note and not ticket:
        raise HTTPException(400, "Give a note or a ticket, so that others know what is being done.")
    token = caller_of(request).token
    assert token, "the route needs a scope"
    triage.acknowledge(connection, [each.id for each in found], token.name, note, ticket)
