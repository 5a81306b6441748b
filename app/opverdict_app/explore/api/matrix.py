"""Operators by backends."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.explore.lookups import Sliced, choose_columns
from opverdict_app.explore.rules.matrix import Show
from opverdict_app.explore.searching import Hint, Searched, search_matrix
from opverdict_app.runs.api import Focused, RunFields
from opverdict_app.runs.rules.scores import Cell, Status
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import ColumnIds, Store, Text
from opverdict_app.web.spreadsheets import CsvResponse, csv_download

router = APIRouter(tags=["matrix"])

# Programs may read a CSV by position, so later outcomes are at the end of each line.
LAST_COLUMNS = ("inexact", "acceptable")
_OUTCOMES = [outcome.value for outcome in Outcome if outcome not in LAST_COLUMNS]
SCORE_COLUMNS = ("cases", *_OUTCOMES, "not_run", "disputed")

Disputed = Annotated[int, Field(description="Disputed cases that are in no score: all but their failures.")]
Acceptable = Annotated[int, Field(description="Those of them with another answer that the spec allows.")]


class MatrixScore(BaseModel):
    passed: int
    inexact: int = Field(description="Off by rounding only. These neither pass nor fail.")
    total: int = Field(description="Every case that was to run, whatever became of it.")
    counts: dict[Outcome, int]


class MatrixCell(BaseModel):
    status: Status = Field(description="Of the direct cases.")
    direct: MatrixScore
    expanded: MatrixScore
    disputed: Disputed
    acceptable: Acceptable


class MatrixTotal(BaseModel):
    scored: MatrixScore = Field(description="Direct and expanded cases together.")
    direct: MatrixScore
    expanded: MatrixScore
    disputed: Disputed
    acceptable: Acceptable


class MatrixColumn(BaseModel):
    run: RunFields
    total: MatrixTotal


class MatrixRow(BaseModel):
    operator: str
    cells: list[MatrixCell] = Field(description="In the order of `columns`.")


class OperatorMatrix(Paged):
    suite: str | None
    columns: list[MatrixColumn]
    rows: list[MatrixRow]
    cases: int | None = Field(description="How many the search chose; null if it only named operators.")
    hint: Hint


@router.get("/matrix")
def read_matrix(
    database: Store,
    focus: Focused,
    window: Paging,
    asked: Sliced,
    search: Searched,
    suite: Text = "",
    ids: ColumnIds = (),
    show: Show = "all",
) -> OperatorMatrix:
    with database.read() as connection:
        columns = choose_columns(connection, focus, suite, ids)
        matrix, rows, cases, _ = search_matrix(connection, columns.runs, search, asked, show)
    fields = {"suite": columns.suite, "columns": matrix.columns, "rows": window.cut(rows), "cases": cases}
    fields["hint"] = search.advice(len(rows) or cases or 0)
    return OperatorMatrix.model_validate({**window.describe(len(rows)), **fields}, from_attributes=True)


@router.get("/matrix.csv", response_class=CsvResponse)
def download_matrix(
    database: Store,
    focus: Focused,
    asked: Sliced,
    search: Searched,
    suite: Text = "",
    ids: ColumnIds = (),
    show: Show = "all",
) -> CsvResponse:
    with database.read() as connection:
        runs = choose_columns(connection, focus, suite, ids).runs
        shown = search_matrix(connection, runs, search, asked, show).rows
    header = ("operator", "backend", "suite", "run", "dtype", "opset", "status", *SCORE_COLUMNS)
    rows = (
        (
            *(row.operator, run.backend, run.suite, run.id, asked.dtype, asked.opset, cell.status.value),
            *(*score_fields(cell), cell.expanded.total, cell.expanded.passed, cell.expanded.failures),
            *(*last_fields(cell), cell.expanded.inexact),
        )
        for row in shown
        for run, cell in zip(runs, row.cells, strict=True)
    )
    expanded = ("expanded_cases", "expanded_pass", "expanded_failing")
    return csv_download("matrix.csv", (*header, *expanded, *LAST_COLUMNS, "expanded_inexact"), rows)


def score_fields(cell: Cell) -> tuple[int, ...]:
    """Under SCORE_COLUMNS."""
    score = cell.direct
    return score.total, *(score.counts[outcome] for outcome in _OUTCOMES), score.outstanding, cell.disputed


def last_fields(cell: Cell) -> tuple[int, int]:
    """Under LAST_COLUMNS."""
    return cell.direct.inexact, cell.acceptable
