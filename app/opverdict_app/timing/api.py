"""A case's time from run to run, and the speed of backends relative to one."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from opverdict_app.runs.api import RunFields
from opverdict_app.timing.lookups import Speeds, require_history
from opverdict_app.timing.rules.slowdown import hardware_of
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import Store, Text

router = APIRouter(tags=["timings"])


class TimedPoint(BaseModel):
    run: int
    check: int | None
    commit: str | None
    branch: str | None
    pull_request: int | None
    at: datetime
    steady_ms: float = Field(description="One call after the warm-up. Times are medians over `processes`.")
    low_ms: float = Field(description="The quickest process's steady time.")
    high_ms: float = Field(description="The slowest one's.")
    spread: float = Field(description="The robust deviation between processes, as a share of `steady_ms`.")
    first_ms: float
    load_ms: float
    processes: int
    peak_mb: float | None


class TimeLevel(BaseModel):
    """Each level but the first begins at a change point."""

    first_run: int
    last_run: int
    level_ms: float = Field(description="The median of its runs.")
    low_ms: float = Field(description="The noise band is from here to `high_ms`.")
    high_ms: float
    ratio: float | None = Field(description="To the level before, by stored times. It is not confirmed.")


class TimeHistory(BaseModel):
    case: str
    backend: str
    suite: str
    hardware: str
    points: list[TimedPoint] = Field(description="The oldest first.")
    levels: list[TimeLevel]


class MeanRatio(BaseModel):
    ratio: float = Field(description="The geometric mean of the stored time over the reference's.")
    cases: int = Field(description="Those that both passed, with equal digests.")


class RelativeColumn(BaseModel):
    run: RunFields
    hardware: str
    mean: MeanRatio | None


class RelativeRow(BaseModel):
    operator: str
    cells: list[MeanRatio | None] = Field(description="In the order of `columns`. Null: no case in common.")


class RelativeSpeeds(Paged):
    suite: str | None
    reference: int | None = Field(description="The run that the others are relative to.")
    columns: list[RelativeColumn]
    rows: list[RelativeRow]
    hint: str | None = Field(description="Why `q` finds nothing, if it does.")


@router.get("/timings")
def read_timings(database: Store, run: int, case: Text) -> TimeHistory:
    with database.read() as connection:
        chosen, history = require_history(connection, run, case)
    ids = [source.run for source, _ in history.points]
    return TimeHistory(
        case=case,
        backend=chosen.backend,
        suite=chosen.suite,
        hardware=hardware_of(chosen.environment),
        points=[TimedPoint(**source._asdict(), **timing._asdict()) for source, timing in history.points],
        levels=[
            TimeLevel(
                first_run=ids[start],
                last_run=ids[stop - 1],
                level_ms=level,
                low_ms=low,
                high_ms=high,
                ratio=ratio,
            )
            for start, stop, (low, level, high), ratio in history.spans
        ],
    )


@router.get("/speed")
def read_speed(database: Store, asked: Speeds, window: Paging) -> RelativeSpeeds:
    with database.read() as connection:
        view = asked.resolve(connection)
    rows, guess = view.matrix.rows, f" Did you mean {view.guess}?" if view.guess else ""
    fields = {
        "suite": view.suite,
        "reference": view.reference and view.reference.id,
        "columns": view.matrix.columns,
        "rows": window.cut(rows),
        "hint": f"No timed operator has that in its name.{guess}" if asked.q and not rows else None,
    }
    return RelativeSpeeds.model_validate({**window.describe(len(rows)), **fields}, from_attributes=True)
