"""Two runs compared."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.rules.diff import KINDS, Kind, diff_environments
from opverdict_app.web.api.paging import Paged, Paging
from opverdict_app.web.api.runs import RunFields
from opverdict_app.web.errors import Problem
from opverdict_app.web.lookups import diff_of, require_runs, why_not_comparable
from opverdict_app.web.parameters import Store

router = APIRouter(tags=["diff"])


class ChangedCase(BaseModel):
    case: str
    base: Outcome | None
    head: Outcome | None
    operators: list[str]
    disputed: str | None
    message: str


class ChangedSetting(BaseModel):
    name: str
    base: str | None
    head: str | None


class RunDiff(Paged):
    """`limit` and `offset` apply to each list of cases, and `total` is the length of the longest."""

    base: RunFields
    head: RunFields
    counts: dict[Kind, int] = Field(description="The whole length of each list.")
    unchanged: int
    regressed: list[ChangedCase]
    fixed: list[ChangedCase]
    changed: list[ChangedCase]
    added: list[ChangedCase]
    removed: list[ChangedCase]
    edited: list[ChangedCase]
    environment: list[ChangedSetting]


@router.get("/diff", responses={409: {"model": Problem}})
def read_diff(database: Store, base: int, head: int, window: Paging) -> RunDiff:
    with database.read() as connection:
        before, after = require_runs(connection, [base, head])
        if refusal := why_not_comparable([before, after]):
            raise HTTPException(409, refusal)
        diff = diff_of(connection, before, after)
    counts = {kind: len(diff.changes[kind]) for kind in KINDS}
    settings = diff_environments(before.environment, after.environment)
    return RunDiff.model_validate(
        {
            **window.describe(max(counts.values())),
            **{kind: [change.to_json() for change in window.cut(diff.changes[kind])] for kind in KINDS},
            "base": before.to_json(),
            "head": after.to_json(),
            "counts": counts,
            "unchanged": diff.unchanged,
            "environment": [change._asdict() for change in settings],
        }
    )
