"""Operators by backends."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.rules.matrix import Show, Status
from opverdict_app.web.api.paging import Paged, Paging
from opverdict_app.web.api.runs import RunFields
from opverdict_app.web.lookups import choose_columns, matrix_of
from opverdict_app.web.parameters import ColumnIds, Store, Text

router = APIRouter(tags=["matrix"])


class MatrixScore(BaseModel):
    passed: int
    total: int = Field(description="Every case that was to run, whatever became of it.")
    counts: dict[Outcome, int]


class MatrixCell(BaseModel):
    status: Status = Field(description="Of the direct cases.")
    direct: MatrixScore
    expanded: MatrixScore
    disputed: int


class MatrixTotal(BaseModel):
    scored: MatrixScore = Field(description="Direct and expanded cases together.")
    direct: MatrixScore
    expanded: MatrixScore
    disputed: int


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


@router.get("/matrix")
def read_matrix(
    database: Store, window: Paging, suite: Text = "", ids: ColumnIds = (), q: Text = "", show: Show = "all"
) -> OperatorMatrix:
    with database.read() as connection:
        columns = choose_columns(connection, suite, ids)
        matrix = matrix_of(connection, columns.runs)
    rows = matrix.select(q, show)
    fields = {"suite": columns.suite, "columns": matrix.columns, "rows": window.cut(rows)}
    return OperatorMatrix.model_validate({**window.describe(len(rows)), **fields}, from_attributes=True)
