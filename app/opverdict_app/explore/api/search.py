"""The cases that a search chooses, across runs."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.explore.lookups import Sliced, choose_columns
from opverdict_app.explore.searching import Hint, Part, Searched
from opverdict_app.runs.api import CASE_COLUMNS, ErrorSize, Focused, RunFields, case_fields
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import ColumnIds, Store, Text
from opverdict_app.web.spreadsheets import CsvResponse, csv_download

router = APIRouter(tags=["search"])


class FoundResult(ErrorSize):
    outcome: Outcome
    message: str
    flaky: bool


class FoundCase(BaseModel):
    case: str
    operators: list[str]
    opset: int | None
    dtypes: list[str]
    disputed: str | None
    results: list[FoundResult | None] = Field(description="In the order of `columns`; null without a result.")


class FoundCases(Paged):
    suite: str | None
    columns: list[RunFields]
    cases: list[FoundCase]
    hint: Hint


@router.get("/search")
def search_cases(
    database: Store,
    focus: Focused,
    search: Searched,
    part: Part,
    asked: Sliced,
    window: Paging,
    suite: Text = "",
    ids: ColumnIds = (),
    operator: Text = "",
) -> FoundCases:
    """`q` is a search such as `op:Conv dtype:float16 cuda:wrong cpu:pass`."""
    with database.read() as connection:
        columns = choose_columns(connection, focus, suite, ids)
        found = part.find(connection, columns.runs, search, asked, operator)
        lines = found.lines
        shown = found.read(connection, window.cut(lines))
    cases = [{**case._asdict(), "case": case.name, "results": results} for case, results in shown]
    fields = {
        "suite": columns.suite,
        "columns": columns.runs,
        "cases": cases,
        "hint": search.advice(len(lines)),
    }
    return FoundCases.model_validate({**window.describe(len(lines)), **fields}, from_attributes=True)


@router.get("/search.csv", response_class=CsvResponse)
def download_search(
    database: Store,
    focus: Focused,
    search: Searched,
    part: Part,
    asked: Sliced,
    suite: Text = "",
    ids: ColumnIds = (),
    operator: Text = "",
) -> CsvResponse:
    """A line for each case, with its outcome and message in each run."""
    with database.read() as connection:
        runs = choose_columns(connection, focus, suite, ids).runs
        found = part.find(connection, runs, search, asked, operator)
        lines = found.read(connection, found.lines)
    names = [f"{run.backend} #{run.id}" for run in runs]
    rows = (
        (*case_fields(case), *(r and r.outcome for r in results), *(r and r.message for r in results))
        for case, results in lines
    )
    return csv_download("search.csv", (*CASE_COLUMNS, *names, *(f"{name} message" for name in names)), rows)
