"""Triggering checks, and following them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from opverdict.fleet.requests import MAX_EXPECTATIONS, BuildRequest, CheckRequest, Priority
from opverdict_app.access.limits import MAX_BODY
from opverdict_app.checks.rules.check import Check, CheckState, Conclusion
from opverdict_app.checks.rules.findings import Findings
from opverdict_app.checks.rules.waits import Wait
from opverdict_app.checks.service import cancel_check_and_runs, rerun, store_build, trigger
from opverdict_app.checks.store import get_check
from opverdict_app.checks.waiting import waits_of_checks
from opverdict_app.runs.api import CountedRun, counted
from opverdict_app.runs.store import runs_of_checks
from opverdict_app.web.parameters import Store, TheService

router = APIRouter(tags=["checks"])
actions = APIRouter(tags=["checks"])

IdempotencyKey = Annotated[
    str | None,
    Header(max_length=200, description="A repeated request with the same key makes no second check."),
]


class Accepted(BaseModel):
    id: int
    url: str = Field(description="The check's page.")


class CheckDocument(Findings, Accepted):
    project: str
    commit: str
    branch: str | None
    pull_request: int | None
    target: str | None
    is_submitted: bool = Field(description="Its runs were made elsewhere, so it cannot be run again here.")
    backends: list[str]
    suites: list[str]
    build: dict[str, list[str]]
    state: CheckState
    conclusion: Conclusion | None = Field(
        description="Null until it is final. A cancelled check is `broken`."
    )
    superseded_by: Accepted | None = Field(description="The check of a newer push, which cancelled this one.")
    priority: Priority
    reason: str | None = Field(description="Why it is broken.")
    created_at: datetime
    finished_at: datetime | None
    runs: list[CountedRun]
    waiting_for: list[Wait] = Field(description="Empty once it has ended.")


class KnownBuild(BaseModel):
    project: str
    commit: str
    build: dict[str, list[str]]


def accepted(request: Request, check_id: int) -> Accepted:
    base = request.app.state.service.config.service.url or str(request.base_url)
    return Accepted(id=check_id, url=f"{base.rstrip('/')}/checks/{check_id}")


def check_documents(request: Request, connection: Connection, checks: Sequence[Check]) -> list[CheckDocument]:
    runs = runs_of_checks(connection, [check.id for check in checks])
    by_id = {run.id: run for run in counted(connection, [run for found in runs.values() for run in found])}
    waits = waits_of_checks(request.app.state.service, connection, checks)
    return [
        CheckDocument.model_validate(
            {
                **vars(check),
                "url": accepted(request, check.id).url,
                "superseded_by": check.superseded_by and accepted(request, check.superseded_by),
                "waiting_for": waits.get(check.id, []),
                "runs": [by_id[run.id] for run in runs[check.id]],
                **check.findings,
            }
        )
        for check in checks
    ]


@actions.post("/checks", status_code=202, max_body_size=MAX_BODY + 2 * MAX_EXPECTATIONS)
def create_check(
    request: Request, service: TheService, body: CheckRequest, idempotency_key: IdempotencyKey = None
) -> Accepted:
    """Queues the tests of a commit. With `packages` or `wheels`, workers install that build for them."""
    return accepted(request, trigger(service, body, idempotency_key))


@actions.post("/builds", status_code=201)
def register_build(service: TheService, body: BuildRequest) -> KnownBuild:
    """Give `packages` or `wheels`. Nothing is tested, until a later commit's regressions are tried on it."""
    return KnownBuild(project=body.project, commit=body.commit, build=store_build(service, body))


@actions.post("/checks/{check_id}/rerun", status_code=202)
def rerun_check(
    request: Request, service: TheService, check_id: int, idempotency_key: IdempotencyKey = None
) -> Accepted:
    """Makes a new check of the same commit, build and expectations. A submitted check is refused."""
    with service.database.read() as connection:
        check = require_check(connection, check_id)
    return accepted(request, rerun(service, check, idempotency_key))


@actions.post("/checks/{check_id}/cancel")
def cancel_check(request: Request, service: TheService, check_id: int) -> CheckDocument:
    read_check(request, service.database, check_id)
    cancel_check_and_runs(service, check_id)
    document = read_check(request, service.database, check_id)
    if document.superseded_by:
        raise HTTPException(
            409, f"Check {check_id} has been superseded by check {document.superseded_by.id}."
        )
    if document.state is not CheckState.CANCELLED:
        raise HTTPException(409, f"Check {check_id} has finished already.")
    return document


@router.get("/checks/{check_id}")
def read_check(request: Request, database: Store, check_id: int) -> CheckDocument:
    with database.read() as connection:
        return check_documents(request, connection, [require_check(connection, check_id)])[0]


def require_check(connection: Connection, check_id: int) -> Check:
    check = get_check(connection, check_id)
    if check is None:
        raise HTTPException(404, f"There is no check {check_id}.")
    return check
