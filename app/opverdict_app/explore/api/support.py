"""Each operator's support by dtype and version, from the results of all suites."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.explore.api.matrix import (
    LAST_COLUMNS,
    SCORE_COLUMNS,
    Acceptable,
    Disputed,
    MatrixScore,
    last_fields,
    score_fields,
)
from opverdict_app.explore.lookups import Dtype, Opset, Sliced, choose_support_runs, require_operator
from opverdict_app.explore.operator_cases import WantedCases, read_results
from opverdict_app.explore.rules.accuracy import errors_by_dtype
from opverdict_app.explore.rules.support import BackendSupport, SupportCell, support_table
from opverdict_app.explore.specification import specification
from opverdict_app.explore.store import error_sizes, verdicts_at
from opverdict_app.runs.api import CASE_COLUMNS, CaseResult, ErrorSize, Focused, case_fields
from opverdict_app.runs.rules.outcome_index import VersionDtype
from opverdict_app.runs.rules.scores import Status, operator_order
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import ColumnIds, Store, Text
from opverdict_app.web.spreadsheets import CsvResponse, csv_download

router = APIRouter(tags=["support"])


class SupportEntry(BaseModel):
    operator: str
    backend: str
    dtype: str
    version: int = Field(
        description="The operator's version, which is the first opset that it is in force for."
    )
    last_opset: int = Field(description="The last opset that the version is in force for.")
    status: Status = Field(
        description="`untested` if ONNX allows it and no case ran; `not_allowed` if it does not."
    )
    score: MatrixScore = Field(description="Of the single-node cases that count.")
    disputed: Disputed
    acceptable: Acceptable
    runs: list[int] = Field(description="The runs that speak for the backend.")


class SupportList(Paged):
    cells: list[SupportEntry]


class SupportCase(CaseResult):
    backend: str
    suite: str
    run: int
    attributes: str | None = Field(description="Those that the node sets, as JSON.")


class SupportCases(Paged):
    version: int | None = Field(description="Null if no version of the operator is in force at that opset.")
    results: list[SupportCase]


class MeasuredCase(ErrorSize):
    run: int
    case: str
    outcome: Outcome


class DtypeErrors(BaseModel):
    dtype: str
    backend: str
    errors: list[MeasuredCase] = Field(description="Those with no distance first, then the largest share.")


class OperatorErrors(Paged):
    operator: str
    groups: list[DtypeErrors]


_Found = Iterator[tuple[str, BackendSupport, SupportCell]]


def _find(
    database: Store,
    focus: Focused,
    asked: Sliced,
    operator: Text = "",
    backend: Text = "",
    ids: ColumnIds = (),
) -> _Found:
    wanted = asked.resolve()
    with database.read() as connection:
        evidence = choose_support_runs(connection, focus, backend, ids)
    if operator:
        names = {require_operator(operator, evidence)}
    else:
        names = wanted.specification.beside(each.index.groups for each in evidence.indexed)
    # One table at a time: those of all operators would take as much memory as the rest of the process.
    return (
        (name, support, cell)
        for name in sorted(names, key=operator_order)
        for support in support_table(name, evidence.backends, wanted).backends
        for cell in support.cells(wanted)
    )


Found = Annotated[_Found, Depends(_find)]


@router.get("/support")
def read_support(found: Found, window: Paging) -> SupportList:
    total, shown = 0, []
    for total, item in enumerate(found, 1):
        if window.offset < total <= window.offset + window.limit:
            shown.append(item)
    cells = [
        SupportEntry(
            operator=operator,
            backend=support.backend,
            dtype=cell.dtype,
            version=cell.version.since,
            last_opset=cell.version.until,
            status=cell.status,
            score=MatrixScore.model_validate(cell.cases.direct, from_attributes=True),
            disputed=cell.cases.disputed,
            acceptable=cell.cases.acceptable,
            runs=[run.id for run in support.runs],
        )
        for operator, support, cell in shown
    ]
    return SupportList.model_validate({**window.describe(total), "cells": cells})


@router.get("/support.csv", response_class=CsvResponse)
def download_support(found: Found) -> CsvResponse:
    def rows() -> Iterator[tuple[object, ...]]:
        for operator, support, cell in found:
            place = (operator, support.backend, cell.dtype, cell.version.since, cell.version.until)
            runs = " ".join(str(run.id) for run in support.runs)
            yield *place, cell.status.value, *score_fields(cell.cases), runs, *last_fields(cell.cases)

    header = ("operator", "backend", "dtype", "version", "last_opset", "status", *SCORE_COLUMNS, "runs")
    return csv_download("support.csv", (*header, *LAST_COLUMNS), rows())


@router.get("/operator.csv", response_class=CsvResponse)
def download_cases_of_an_operator(database: Store, operator: Text, chosen: WantedCases) -> CsvResponse:
    """A line for each case that the operator's page lists, with its outcome and message on each backend."""
    with database.read() as connection:
        found = chosen.find(connection, operator)
        read_results(connection, found.rows)
    runs = [each[0].run for each in found.evidence.backends]
    names = [run.backend if found.evidence.is_default else f"{run.backend} #{run.id}" for run in runs]
    rows = (
        (
            *(*case_fields(row.case), row.suite, row.kind, row.settings),
            *((entry := row.entries.get(column)) and entry.outcome for column in range(len(runs))),
            *((e := row.entries.get(at)) and e.result and e.result.message for at in range(len(runs))),
        )
        for row in found.rows
    )
    header = (*CASE_COLUMNS, "suite", "kind", "attributes", *names, *(f"{name} message" for name in names))
    return csv_download("operator.csv", header, rows)


@router.get("/support/cases")
def read_cases_of_a_cell(
    database: Store,
    focus: Focused,
    window: Paging,
    operator: Text,
    dtype: Dtype,
    opset: Opset,
    backend: Text = "",
    ids: ColumnIds = (),
) -> SupportCases:
    if not (operator and dtype and opset):
        raise HTTPException(422, "Name one cell, with `operator`, `dtype` and `opset`.")
    with database.read() as connection:
        evidence = choose_support_runs(connection, focus, backend, ids)
        operator = require_operator(operator, evidence)
        measured = (p.version for each in evidence.indexed for p in each.index.groups.get(operator, ()) if p)
        versions = specification().versions(operator, measured)
        version = next((each.since for each in versions if each.covers(opset)), None)
        runs = [indexed.run for indexed in evidence.indexed]
        found = verdicts_at(connection, runs, operator, VersionDtype(version, dtype)) if version else {}
    pairs = [pair for pairs in found.values() for pair in pairs]
    results = [
        SupportCase(
            **verdict.to_json(),
            backend=run.backend,
            suite=run.suite,
            run=run.id,
            attributes=verdict.case.attributes,
        )
        for run, verdict in window.cut(pairs)
    ]
    return SupportCases.model_validate(
        {**window.describe(len(pairs)), "version": version, "results": results}
    )


@router.get("/support/errors")
def read_errors_of_an_operator(
    database: Store,
    focus: Focused,
    window: Paging,
    asked: Sliced,
    operator: Text,
    backend: Text = "",
    ids: ColumnIds = (),
) -> OperatorErrors:
    """What its page plots: the error of each float answer that counts, by dtype and backend."""
    with database.read() as connection:
        evidence = choose_support_runs(connection, focus, backend, ids)
        operator = require_operator(operator, evidence)
        sizes = error_sizes(connection, evidence.indexed, operator)
    groups = errors_by_dtype(operator, evidence.backends, sizes, asked.resolve())
    fields = {**window.describe(len(groups)), "operator": operator, "groups": window.cut(groups)}
    return OperatorErrors.model_validate(fields, from_attributes=True)
