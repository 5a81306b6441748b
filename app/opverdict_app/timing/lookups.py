"""The timings that a request asks about, for pages and the API alike."""

import shlex
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException
from sqlalchemy import Connection

from opverdict_app.base.spelling import nearest_operator
from opverdict_app.runs.api import Focused, require_runs
from opverdict_app.runs.rules.run import Run, RunState, column_order
from opverdict_app.timing.rules.comparison import SpeedMatrix, speed_matrix
from opverdict_app.timing.service import CaseHistory, case_history
from opverdict_app.timing.store import latest_timed_runs, timed_runs
from opverdict_app.web.parameters import ColumnIds, Text

TIMED_SUITE = "timing"


@dataclass(frozen=True)
class SpeedView:
    suite: str | None  # None while nothing has been timed
    suites: list[str]
    reference: Run | None
    matrix: SpeedMatrix
    guess: str = ""  # the operators that were meant, if `q` names none
    patterns: str = ""  # of the rows that `q` leaves, whose names may not fit in an address


class Untimed(HTTPException):
    def __init__(self, suite: str, place: str, suites: list[str]) -> None:
        self.suites, self.command = suites, f"opverdict run {shlex.quote(suite)} --time -e cpu"
        self.heading = f"The suite {suite} has no timed runs{place}"
        known = f" These have: {', '.join(suites)}." if suites else ""
        super().__init__(404, f"{self.heading}.{known} To time it: {self.command}")


@dataclass
class SpeedRequest:
    focus: Focused
    suite: Text = ""
    ids: ColumnIds = ()
    relative_to: Text = ""  # a column's backend or run
    q: Text = ""

    def resolve(self, connection: Connection) -> SpeedView:
        latest = latest_timed_runs(connection, self.focus)
        suites = sorted({run.suite for run in latest})
        ids = list(dict.fromkeys(self.ids))
        runs = require_runs(connection, ids) if ids else self._defaults(latest, suites)
        if not runs:
            return SpeedView(None, suites, None, SpeedMatrix([], [], []))
        timed = timed_runs(connection, runs)
        reference = timed[runs.index(self._reference(runs))]
        words = self.q.casefold().replace(",", " ").split()
        matrix = speed_matrix(timed, reference, words)
        meant = [] if matrix.rows else [nearest_operator(word, matrix.operators) for word in words[:20]]
        met = [f"*{word}*" for word in words if any(word in row.operator.casefold() for row in matrix.rows)]
        return SpeedView(
            runs[0].suite, suites, reference.run, matrix, " ".join(filter(None, meant)), ",".join(met)
        )

    def _defaults(self, latest: list[Run], suites: list[str]) -> list[Run]:
        if self.suite and self.suite not in suites:
            raise Untimed(self.suite, f" {self.focus.place}" if self.focus.is_named else "", suites)
        suite = self.suite or (TIMED_SUITE if TIMED_SUITE in suites else next(iter(suites), None))
        return sorted((run for run in latest if run.suite == suite), key=column_order)

    def _reference(self, runs: list[Run]) -> Run:
        for run in runs:
            if (self.relative_to or "cpu") in (run.backend, str(run.id)):
                return run
        if self.relative_to:
            known = ", ".join(run.backend for run in runs)
            raise HTTPException(404, f"No column is of {self.relative_to}. They are of: {known}.")
        return runs[0]


Speeds = Annotated[SpeedRequest, Depends()]


def require_history(connection: Connection, run_id: int, case: str) -> tuple[Run, CaseHistory]:
    [run] = require_runs(connection, [run_id])
    if run.probe or run.state is not RunState.FINISHED:
        state = "a follow-up run" if run.probe else run.state
        raise HTTPException(409, f"Run {run.id} is {state}, and so no part of a history.")
    history = case_history(connection, run, case)
    if all(source.run != run.id for source, _ in history.points):
        raise HTTPException(404, f"Run {run.id} has no time for {case}. Only a case that passed is timed.")
    return run, history
