"""Each backend's score from run to run."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opverdict_app.web.parameters import Store
from opverdict_app.web.trends import Trends

router = APIRouter(tags=["matrix"])


class TrendPoint(BaseModel):
    run: int
    finished_at: datetime
    commit: str | None = Field(description="If the run was part of a check.")
    passed: int
    failures: int
    total: int = Field(description="Undisputed cases.")


class Trend(BaseModel):
    backend: str
    points: list[TrendPoint] = Field(description="Finished whole runs, the oldest first.")


class SuiteTrends(BaseModel):
    suite: str | None
    backends: list[Trend]


@router.get("/trends")
def get_trends(database: Store, asked: Trends) -> SuiteTrends:
    """Each backend's passes and failures in its latest runs of one suite."""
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
                    failures=each.score.failures,
                    total=each.score.total,
                )
                for each in standings
            ],
        )
        for backend, standings in found.items()
    ]
    return SuiteTrends(suite=columns.suite, backends=backends)
