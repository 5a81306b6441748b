"""One case in one run, with its evidence."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.rules.records import Verdict
from opverdict_app.services.case_evidence import Evidence
from opverdict_app.web.api.runs import CaseResult, RunFields
from opverdict_app.web.case import AskedCase

router = APIRouter(tags=["runs"])


class CaseSighting(BaseModel):
    run: int
    backend: str
    check: int | None
    commit: str | None
    at: datetime
    digest: str
    flaky: bool
    outcome: Outcome
    message: str


class CaseReport(BaseModel):
    run: RunFields
    result: CaseResult
    evidence: Evidence
    specifications: dict[str, str] = Field(description="The address of each operator's definition.")
    elsewhere: list[CaseSighting] = Field(description="On the other backends.")
    history: list[CaseSighting] = Field(description="In the nearest runs of this backend, the oldest first.")
    last_change: list[int] | None = Field(description="The runs before and after its outcome last changed.")


@router.get("/case")
def read_case(view: AskedCase) -> CaseReport:
    """The result, the graph, expected and actual values, other backends' results, and its history."""
    return CaseReport.model_validate(
        {
            "run": view.run.to_json(),
            "result": Verdict(view.case, view.result).to_json(),
            "evidence": view.evidence,
            "specifications": view.specifications,
            "elsewhere": [each._asdict() for each in view.elsewhere],
            "history": [each._asdict() for each in view.history],
            "last_change": view.last_change and [each.run for each in view.last_change],
        }
    )
