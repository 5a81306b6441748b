"""Finds what a request names, for pages and the API alike, or refuses it."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastapi import HTTPException
from sqlalchemy import Connection

from opverdict_app.rules.checks import Check
from opverdict_app.rules.diff import Diff, diff_verdicts, unlike_positions
from opverdict_app.rules.matrix import Matrix, build_matrix, column_order
from opverdict_app.rules.records import Run, RunState
from opverdict_app.store.checks import get_check
from opverdict_app.store.overview import plans_of
from opverdict_app.store.results import placed_verdicts, summaries_of
from opverdict_app.store.runs import default_columns, get_runs, suites_with_runs
from opverdict_app.store.support import marked_runs

DEFAULT_SUITE = "onnx"


def require_runs(connection: Connection, ids: Sequence[int]) -> list[Run]:
    found = get_runs(connection, ids)
    for run_id in ids:
        if run_id not in found:
            raise HTTPException(404, f"There is no run {run_id}.")
    return [found[run_id] for run_id in ids]


def require_check(connection: Connection, check_id: int) -> Check:
    check = get_check(connection, check_id)
    if check is None:
        raise HTTPException(404, f"There is no check {check_id}.")
    return check


@dataclass(frozen=True)
class Columns:
    suite: str | None  # None while nothing has been run
    suites: list[str]
    runs: list[Run]


def choose_columns(connection: Connection, suite: str, ids: Sequence[int]) -> Columns:
    suites = suites_with_runs(connection)
    if ids:
        runs = require_runs(connection, list(dict.fromkeys(ids)))
        return Columns(runs[0].suite, suites, runs)
    if suite and suite not in suites:
        known = f" These have runs: {', '.join(sorted(suites))}." if suites else ""
        raise HTTPException(404, f"The suite {suite} has no runs.{known}")
    if not suites:
        return Columns(None, [], [])
    suite = suite or (DEFAULT_SUITE if DEFAULT_SUITE in suites else suites[0])
    return Columns(suite, suites, sorted(default_columns(connection, suite), key=column_order))


def matrix_of(connection: Connection, runs: Sequence[Run]) -> Matrix:
    return build_matrix(runs, summaries_of(connection, runs), plans_of(connection, runs))


def why_not_comparable(runs: Sequence[Run]) -> str | None:
    for run in runs:
        if run.state is not RunState.FINISHED:
            state = f"{run.state} ({run.reason})" if run.reason else run.state
            return f"Run {run.id} on {run.backend} is {state}. Only finished runs can be compared."
    return None


def diff_of(connection: Connection, base: Run, head: Run) -> Diff:
    """Of two finished runs. Reads only the results that differ."""
    in_base, in_head = unlike_positions(*marked_runs(connection, [base, head]))
    before, after = placed_verdicts(connection, base, in_base), placed_verdicts(connection, head, in_head)
    return diff_verdicts(before.values(), after.values(), unchanged=head.done - len(after))
