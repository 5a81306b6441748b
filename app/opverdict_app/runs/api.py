"""Runs. The routes for their results, which take a search, are in `explore/api/results.py`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.results import totals_of
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.store import (
    count_runs,
    get_runs,
    list_runs,
)
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import Store, Text, TheService

router = APIRouter(tags=["runs"])

CASE_COLUMNS = ("case", "operators", "opset", "dtypes", "disputed")


async def _focus(service: TheService, project: Text = "", branch: Text = "") -> Focus:
    return Focus(service.config.projects, project, branch)


Focused = Annotated[Focus, Depends(_focus)]


class RunFields(BaseModel):
    id: int
    backend: str
    suite: str
    pack_digest: str
    state: RunState
    reason: str | None = Field(description="Why it is broken or cancelled.")
    environment: dict[str, str]
    selection: dict[str, Any] = Field(description="How the suite was narrowed.")
    options: dict[str, Any] = Field(description="What the command line overrode.")
    is_whole: bool = Field(description="Neither narrowed nor run with other options.")
    is_timed: bool = Field(description="Its passing cases have a `timing` in their details.")
    total: int = Field(description="Cases to run.")
    done: int = Field(description="Cases recorded so far.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    check_id: int | None
    project: str | None = Field(description="Its check's, like `branch` and `pull_request`. Null by hand.")
    branch: str | None
    pull_request: int | None
    build: dict[str, list[str]] = Field(description="The packages and wheels that its check named.")
    probe: str | None = Field(description="Set on the small runs that a check makes to settle a doubt.")
    problems: list[str] = Field(description="Malformed input, whose cases the run lacks; at most 20.")


class CountedRun(RunFields):
    counts: dict[Outcome, int] = Field(description="All results so far, disputed ones included.")
    scored: dict[Outcome, int] = Field(
        description="The same without disputed cases, unless they fail under every reading."
    )


class RunList(Paged):
    runs: list[CountedRun]


MaxError = Annotated[
    float | None,
    Field(description="The largest distance of an output value from its expected one. Passes have it too."),
]
ErrorShare = Annotated[
    float | None,
    Field(
        description="The largest error as a share of what the tolerance allows: above 1 is outside it, and "
        "1e12 stands for that or more, and for any error where none is allowed. Null if the answer has no "
        "distance from the expected one, as with a wrong shape or a misplaced NaN, and in results of the "
        "first verdict rules."
    ),
]
ErrorSteps = Annotated[
    float | None,
    Field(
        description="The largest error in steps from one value of the float type to the next, at the size "
        "of the output's largest value. Null if `error_share` is, and for integers."
    ),
]


class ErrorSize(BaseModel):
    max_error: MaxError
    error_share: ErrorShare
    error_steps: ErrorSteps


class CaseResult(BaseModel):
    case: str
    digest: str
    operators: list[str]
    opset: int | None
    dtypes: list[str]
    expanded: bool
    disputed: str | None = Field(description="Why the spec allows more than one answer.")
    scored: bool = Field(description="False for a disputed case, unless it fails under every reading.")
    origin: str | None = Field(
        description="Of computed expected values: `spec`, `reference` or `onnxruntime`."
    )
    outcome: Outcome
    message: str
    flaky: bool
    load_ms: float | None
    run_ms: float | None
    max_error: MaxError
    error_share: ErrorShare
    error_steps: ErrorSteps
    details: dict[str, Any] | None = Field(description="Evidence, such as `stage` and `log`.")


class ResultList(Paged):
    results: list[CaseResult]


def counted(connection: Connection, runs: Sequence[Run]) -> list[CountedRun]:
    totals = totals_of(connection, runs)
    return [
        CountedRun.model_validate(
            {**run.to_json(), "counts": totals[run.id].everything, "scored": totals[run.id].scored}
        )
        for run in runs
    ]


@router.get("/runs")
def find_runs(
    database: Store,
    window: Paging,
    backend: Text = "",
    suite: Text = "",
    project: Text = "",
    branch: Text = "",
) -> RunList:
    """The newest first."""
    wanted = {"backend": backend, "suite": suite, "project": project, "branch": branch}
    with database.read() as connection:
        total = count_runs(connection, **wanted)
        runs = list_runs(connection, limit=window.limit, offset=window.offset, **wanted)
        return RunList.model_validate({**window.describe(total), "runs": counted(connection, runs)})


@router.get("/runs/{run_id}")
def read_run(database: Store, run_id: int) -> CountedRun:
    with database.read() as connection:
        return counted(connection, require_runs(connection, [run_id]))[0]


def case_fields(case: CaseInfo) -> tuple[object, ...]:
    """Under CASE_COLUMNS."""
    return case.name, " ".join(case.operators), case.opset, " ".join(case.dtypes), case.disputed


def require_runs(connection: Connection, ids: Sequence[int]) -> list[Run]:
    found = get_runs(connection, ids)
    for run_id in ids:
        if run_id not in found:
            raise HTTPException(404, f"There is no run {run_id}.")
    return [found[run_id] for run_id in ids]
