"""How backends stand, and their scores from run to run. The pages share the requests."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from opverdict.core.result import Outcome
from opverdict_app.explore.api.matrix import MatrixTotal
from opverdict_app.explore.lookups import Columns, choose_columns
from opverdict_app.explore.rules.diff import Kind
from opverdict_app.explore.rules.standings import Standing
from opverdict_app.explore.standings import standings_of
from opverdict_app.publish.briefing import Briefed
from opverdict_app.publish.rules import Spread
from opverdict_app.publish.store import RunScore, score_history
from opverdict_app.runs.api import CaseResult, Focused, RunFields
from opverdict_app.runs.rules.environments import device_in, runtime_in
from opverdict_app.web.parameters import MAX_COLUMNS, Store, Text, TheService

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


class RunChange(BaseModel):
    since: int = Field(description="The run before it, of the same suite, project and branch.")
    kinds: dict[Kind, int] = Field(description="How many cases their diff has of each kind.")
    compared: int = Field(description="Cases that both ran. If 0, nothing is known of a change.")
    skipped: int = Field(description="Of the changed cases, those that are now skipped.")
    skipped_failures: int = Field(description="Of those, the ones that had failed.")


class BackendStanding(BaseModel):
    run: RunFields
    description: str
    runtime: str = Field(description="Its name and version, or empty if its adapter gave none.")
    device: str
    is_ranked: bool = Field(description="False for a run that is under way or lacks part of its suite.")
    total: MatrixTotal | None = Field(description="Null until the run has finished, like `causes`.")
    causes: int | None = Field(description="Distinct causes of failure.")
    change: RunChange | None = Field(description="Null if there is no earlier run to compare with.")


class Standings(BaseModel):
    suite: str | None
    backends: list[BackendStanding] = Field(description="The best first.")


class RankedCause(BaseModel):
    outcome: Outcome
    operators: list[str]
    message: str = Field(description="Of its gravest case.")
    cases: dict[int, list[str]] = Field(description="Their names, by run.")


class WorstError(CaseResult):
    run: int


class BackendBriefing(BaseModel):
    suites: list[BackendStanding]
    failures: list[RankedCause] = Field(description="The cause with the most cases first.")
    errors: list[WorstError] = Field(description="The largest of each cause, the worst first.")
    declined: list[RankedCause] = Field(description="Why cases are `unsupported` or fell back.")
    skipped: list[RankedCause] = Field(description="Why cases were skipped.")


def _standing(each: Standing) -> BackendStanding:
    setting = {"runtime": runtime_in(each.run.environment), "device": device_in(each.run.environment)}
    fields = {**vars(each), **setting, "is_ranked": each.is_ranked}
    return BackendStanding.model_validate(fields, from_attributes=True)


def _cause(spread: Spread) -> RankedCause:
    cause, cases = spread.cause, {at: [case.name for case, _ in each] for at, each in spread.by_run.items()}
    return RankedCause(outcome=cause.outcome, operators=cause.operators, message=cause.message, cases=cases)


@router.get("/standings")
def get_standings(service: TheService, focus: Focused, suite: Text = "") -> Standings:
    """The cards of the front page: how each backend stands on one suite."""
    with service.database.read() as connection:
        columns = choose_columns(connection, focus, suite, ())
        found = standings_of(connection, columns.runs, service.config.backends)
    return Standings(suite=columns.suite, backends=list(map(_standing, found)))


@router.get("/backend")
def get_backend(database: Store, asked: Briefed) -> BackendBriefing:
    """One backend over all its suites, or one. `/regressions` and `/trends` have the rest of its page."""
    with database.read() as connection:
        found = asked.resolve(connection)
    return BackendBriefing(
        suites=list(map(_standing, found.standings)),
        failures=list(map(_cause, found.troubles.failures)),
        errors=[WorstError(run=run_id, **verdict.to_json()) for run_id, verdict in found.troubles.errors],
        declined=list(map(_cause, found.troubles.refusals)),
        skipped=list(map(_cause, found.troubles.skips)),
    )
