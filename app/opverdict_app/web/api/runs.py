"""Runs and their results."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome
from opverdict_app.rules.records import Run, RunState
from opverdict_app.store.results import placed_verdicts, totals_of
from opverdict_app.store.runs import count_runs, list_runs
from opverdict_app.web.api.paging import Paged, Paging
from opverdict_app.web.lookups import require_runs
from opverdict_app.web.parameters import Store, Text
from opverdict_app.web.searching import Filter
from opverdict_app.web.spreadsheets import CsvResponse, csv_download

router = APIRouter(tags=["runs"])

CASE_COLUMNS = ("case", "operators", "opset", "dtypes", "disputed")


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
    build: dict[str, list[str]] = Field(description="The packages and wheels that its check named.")
    probe: str | None = Field(description="Set on the small runs that a check makes to settle a doubt.")
    problems: list[str] = Field(description="Malformed input, whose cases the run lacks; at most 20.")


class CountedRun(RunFields):
    counts: dict[Outcome, int] = Field(description="All results so far, disputed ones included.")
    scored: dict[Outcome, int] = Field(description="The same without disputed cases.")


class RunList(Paged):
    runs: list[CountedRun]


class CaseResult(BaseModel):
    case: str
    digest: str
    operators: list[str]
    opset: int | None
    dtypes: list[str]
    expanded: bool
    disputed: str | None = Field(description="Why no answer can be called wrong.")
    origin: str | None = Field(
        description="Of computed expected values: `spec`, `reference` or `onnxruntime`."
    )
    outcome: Outcome
    message: str
    flaky: bool
    load_ms: float | None
    run_ms: float | None
    max_error: float | None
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
def find_runs(database: Store, window: Paging, backend: Text = "", suite: Text = "") -> RunList:
    """The newest first."""
    with database.read() as connection:
        total = count_runs(connection, backend=backend or None, suite=suite or None)
        runs = list_runs(connection, backend=backend or None, suite=suite or None, **vars(window))
        return RunList.model_validate({**window.describe(total), "runs": counted(connection, runs)})


@router.get("/runs/{run_id}")
def read_run(database: Store, run_id: int) -> CountedRun:
    with database.read() as connection:
        return counted(connection, require_runs(connection, [run_id]))[0]


@router.get("/runs/{run_id}/results")
def read_results(database: Store, run_id: int, wanted: Filter, window: Paging) -> ResultList:
    """The results so far, in the suite's order."""
    with database.read() as connection:
        [run] = require_runs(connection, [run_id])
        positions = wanted.positions(connection, run)
        verdicts = placed_verdicts(connection, run, window.cut(positions), with_details=True)
    results = [verdict.to_json() for verdict in verdicts.values()]
    return ResultList.model_validate({**window.describe(len(positions)), "results": results})


@router.get("/runs/{run_id}/results.csv", response_class=CsvResponse)
def download_results(database: Store, run_id: int, wanted: Filter) -> CsvResponse:
    with database.read() as connection:
        [run] = require_runs(connection, [run_id])
        verdicts = placed_verdicts(connection, run, wanted.positions(connection, run))
    header = (*CASE_COLUMNS, "outcome", "flaky", "load_ms", "run_ms", "max_error", "message")
    rows = (
        (*case_fields(case), r.outcome.value, int(r.flaky), r.load_ms, r.run_ms, r.max_error, r.message)
        for case, r in verdicts.values()
    )
    return csv_download(f"run-{run.id}.csv", header, rows)


def case_fields(case: CaseInfo) -> tuple[object, ...]:
    """Under CASE_COLUMNS."""
    return case.name, " ".join(case.operators), case.opset, " ".join(case.dtypes), case.disputed
