"""One run's results, narrowed by a search."""

from fastapi import APIRouter, Request

from opverdict.core.result import is_counted
from opverdict_app.explore.searching import Filter, Hint
from opverdict_app.runs.api import CASE_COLUMNS, ResultList, case_fields, require_runs
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.results import verdicts_by_position
from opverdict_app.runs.weights import as_shown
from opverdict_app.web.paging import Paging
from opverdict_app.web.parameters import Store, TheService
from opverdict_app.web.spreadsheets import CsvResponse, csv_download

router = APIRouter(tags=["runs"])


class FoundResults(ResultList):
    hint: Hint


@router.get("/runs/{run_id}/results")
def read_results(
    request: Request, service: TheService, run_id: int, wanted: Filter, window: Paging
) -> FoundResults:
    """The results so far, in the suite's order."""
    with service.database.read() as connection:
        [run] = require_runs(connection, [run_id])
        positions = wanted.positions(connection, run)
        verdicts = verdicts_by_position(connection, run, window.cut(positions), with_details=True)
        cases = cases_of(connection, run.pack_digest)
    results = [verdict.to_json() for verdict in as_shown(request, service, run, cases, verdicts).values()]
    fields = {"results": results, "hint": wanted.search.advice(len(positions))}
    return FoundResults.model_validate({**window.describe(len(positions)), **fields})


@router.get("/runs/{run_id}/results.csv", response_class=CsvResponse)
def download_results(database: Store, run_id: int, wanted: Filter) -> CsvResponse:
    with database.read() as connection:
        [run] = require_runs(connection, [run_id])
        verdicts = verdicts_by_position(connection, run, wanted.positions(connection, run))
    header = (*CASE_COLUMNS, "outcome", "flaky", "load_ms", "run_ms", "max_error", "message")
    rows = (
        (
            *(*case_fields(case), r.outcome.value, int(r.flaky), r.load_ms, r.run_ms, r.max_error, r.message),
            *(r.error_share, r.error_steps, int(is_counted(case, r.outcome))),
        )
        for case, r in verdicts.values()
    )
    return csv_download(f"run-{run.id}.csv", (*header, "error_share", "error_steps", "scored"), rows)
