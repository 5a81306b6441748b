"""Finds what a request names, for pages and the API alike, or refuses it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Query
from sqlalchemy import Connection

from opverdict.core.result import FAILURES, Outcome
from opverdict_app.rules.checks import Check
from opverdict_app.rules.diff import Diff, diff_verdicts
from opverdict_app.rules.matrix import Matrix, build_matrix, column_order
from opverdict_app.rules.records import Run, RunState, Verdict
from opverdict_app.store.checks import get_check
from opverdict_app.store.overview import plans_of
from opverdict_app.store.results import summaries_of, verdicts_of
from opverdict_app.store.runs import default_columns, get_runs, suites_with_runs
from opverdict_app.web.parameters import BlankIsNone, Text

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
    return diff_verdicts(verdicts_of(connection, base), verdicts_of(connection, head))


@dataclass
class ResultFilter:
    outcome: Annotated[Outcome | Literal["failing", "disputed"] | None, Query(), BlankIsNone] = None
    operator: Text = ""
    q: Text = ""

    def admits(self, verdict: Verdict) -> bool:
        case, result = verdict
        if self.operator and self.operator.casefold() not in map(str.casefold, case.operators):
            return False
        if self.q and self.q.casefold() not in f"{case.name}\n{result.message}".casefold():
            return False
        if self.outcome == "failing":
            return result.outcome in FAILURES and not case.disputed
        if self.outcome == "disputed":
            return bool(case.disputed)
        return self.outcome in (None, result.outcome)


Filter = Annotated[ResultFilter, Depends()]
