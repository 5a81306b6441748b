"""Each backend's score from run to run. The page shares the request."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from opverdict_app.explore.lookups import Columns, choose_columns
from opverdict_app.publish.store import RunScore, score_history
from opverdict_app.runs.api import Focused
from opverdict_app.web.parameters import MAX_COLUMNS, Store, Text

USUAL_RUNS, MOST_RUNS = 50, 200

router = APIRouter(tags=["matrix"])


@dataclass
class TrendRequest:
    focus: Focused
    suite: Text = ""
    backend: Text = ""
    last: Annotated[int, Query(ge=2, le=MOST_RUNS, description="Runs for each backend.")] = USUAL_RUNS

    def resolve(self, connection: Connection) -> tuple[Columns, dict[str, list[RunScore]]]:
        columns = choose_columns(connection, self.focus, self.suite, ())
        names = [run.backend for run in columns.runs if self.backend in ("", run.backend)][:MAX_COLUMNS]
        return columns, score_history(connection, self.focus, columns.suite or "", names, self.last)


Trends = Annotated[TrendRequest, Depends()]


class TrendPoint(BaseModel):
    run: int
    finished_at: datetime
    commit: str | None = Field(description="If the run was part of a check.")
    passed: int
    inexact: int = Field(description="Off by rounding only. These neither pass nor fail.")
    failures: int
    total: int = Field(description="Cases that count.")


class Trend(BaseModel):
    backend: str
    points: list[TrendPoint] = Field(description="Finished whole runs, the oldest first.")


class SuiteTrends(BaseModel):
    suite: str | None
    backends: list[Trend]


@router.get("/trends")
def get_trends(database: Store, asked: Trends) -> SuiteTrends:
    """Each backend's passes, inexact results and failures in its latest runs of one suite."""
    with database.read() as connection:
        columns, found = asked.resolve(connection)
    backends = [
        Trend(
            backend=backend,
            points=[
                TrendPoint(
                    run=each.run,
                    finished_at=each.finished_at,
                    commit=each.commit,
                    passed=each.score.passed,
                    inexact=each.score.inexact,
                    failures=each.score.failures,
                    total=each.score.total,
                )
                for each in standings
            ],
        )
        for backend, standings in found.items()
    ]
    return SuiteTrends(suite=columns.suite, backends=backends)
