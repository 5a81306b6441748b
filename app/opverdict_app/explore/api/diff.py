"""Two runs compared."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from opverdict.core.result import Outcome
from opverdict_app.base.database import MAX_ID
from opverdict_app.checks.rules.findings import Slowdown
from opverdict_app.explore.lookups import diff_of, why_not_comparable
from opverdict_app.explore.rules.diff import KINDS, CaseChange, Conclusion, Kind, diff_environments, namesakes
from opverdict_app.explore.searching import Hint, Listed, Searched, diff_list, search_diff
from opverdict_app.runs.api import CASE_COLUMNS, ErrorSize, RunFields, case_fields, require_runs
from opverdict_app.runs.results import indexed_runs, verdicts_by_position
from opverdict_app.runs.rules.errors import ERROR_FIELDS
from opverdict_app.runs.rules.run import Run
from opverdict_app.timing.rules.comparison import Lean
from opverdict_app.timing.service import confirmed_against, slowdowns_of, speed_diff_of
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import Store, Text
from opverdict_app.web.spreadsheets import CsvResponse, csv_download

router = APIRouter(tags=["diff"])


class ChangedCase(BaseModel):
    case: str
    base: Outcome | None
    head: Outcome | None
    operators: list[str]
    disputed: str | None
    message: str
    base_error: ErrorSize | None = Field(description="Null where none was measured.")
    head_error: ErrorSize | None


class ChangedSetting(BaseModel):
    name: str
    base: str | None
    head: str | None


class CaseRatio(BaseModel):
    case: str
    operators: list[str]
    ratio: float = Field(description="The head's stored steady time over the base's. It is not confirmed.")
    confirmed_ratio: float | None = Field(
        description="What the gate found when it measured these two runs' builds again, as in `slowdowns`."
    )
    low: float = Field(description="The head's quickest process over the base's slowest.")
    high: float = Field(description="The head's slowest process over the base's quickest.")
    lean: Lean = Field(description="`level` if the ratio or the times are small, or `low` to `high` holds 1.")
    base_ms: float
    head_ms: float


class SpeedRatios(BaseModel):
    """The stored times of the two runs. No difference here is confirmed."""

    ratio: float | None = Field(description="The geometric mean over all compared cases.")
    cases: list[CaseRatio] = Field(description="The greatest ratio first.")
    refusal: str | None = Field(description="Why no times are compared.")
    edited: list[str] = Field(description="Not compared, since the case itself differs.")
    unmatched: int = Field(description="Cases that were timed in one run only.")


class RunDiff(Paged):
    """`limit` and `offset` apply to each list of cases, and `total` is the length of the longest."""

    base: RunFields
    head: RunFields
    conclusion: Conclusion = Field(
        description="Of the whole runs, whatever `q` is. `regressed` includes a slowdown confirmed against "
        "this base. `partly_compared`: none regressed, but some were added, removed, edited or skipped once."
    )
    compared: int = Field(description="The cases that are the same in both runs, and that neither skipped.")
    lost: int = Field(description="The cases that the base ran, and that the head lacks or skipped.")
    coverage: str = Field(description="In words: what was compared, and why the rest was not.")
    hint: Hint
    counts: dict[Kind, int] = Field(description="The whole length of each list.")
    unchanged: int
    regressed: list[ChangedCase]
    less_accurate: list[ChangedCase] = Field(
        description="From `pass` to `inexact`, or an error that grew tenfold. No regression; the worst first."
    )
    fixed: list[ChangedCase]
    changed: list[ChangedCase]
    added: list[ChangedCase]
    removed: list[ChangedCase]
    edited: list[ChangedCase]
    slowdowns: list[Slowdown] = Field(
        description="Confirmed by the gate for the head, each against `base_run`."
    )
    speed: SpeedRatios | None = Field(description="Null if neither run was timed.")
    environment: list[ChangedSetting]
    differing_rules: list[str] = Field(
        description="Those of `verdict_rules` and `precision` in which the runs differ. "
        "An outcome that may differ for that reason alone is under `changed`."
    )


def _finished(connection: Connection, base: int, head: int) -> list[Run]:
    runs = require_runs(connection, [base, head])
    if refusal := why_not_comparable(runs):
        raise HTTPException(409, refusal)
    return runs


_TIMES = ("base_ms", "head_ms", "ratio", "low", "high", "against_run")
_Line = tuple[str, CaseChange, Sequence[float | None]]  # the figures are under `_TIMES`


def _timed_lines(connection: Connection, runs: list[Run], operator: str) -> list[_Line]:
    speeds = speed_diff_of(connection, *runs)
    found = [
        ("slowed", each.case, [each.base_ms, each.head_ms, each.ratio, each.low, each.high, each.base_run])
        for each in slowdowns_of(connection, runs[1])
    ]
    found += [
        ("timed", p.case.name, [p.base.steady_ms, p.head.steady_ms, p.ratio, p.low, p.high, runs[0].id])
        for _, p in (speeds.of_operators(operator) if speeds else ())
    ]
    names = {name for _, name, _ in found}
    before, after = (
        {v.case.name: v for v in verdicts_by_position(connection, each.run, namesakes(each, names)).values()}
        for each in indexed_runs(connection, runs)
    )
    return [
        (
            kind,
            CaseChange(after[name].case, before[name].result if name in before else None, after[name].result),
            figures,
        )
        for kind, name, figures in found
        if name in after
    ]


@router.get("/diff.csv", response_class=CsvResponse)
def download_diff(
    database: Store,
    base: int,
    head: int,
    search: Searched,
    kind: Listed = None,
    times: Annotated[
        bool, Query(description="Adds the `slowed` and `timed` lines, whatever `q` is.")
    ] = False,
    operator: Annotated[Text, Query(description="Narrows the `timed` lines.")] = "",
) -> CsvResponse:
    """A line for each case that changed, or for each of one `kind`, such as `unchanged`."""
    with database.read() as connection:
        runs = _finished(connection, base, head)
        diff = search_diff(connection, runs, diff_of(connection, *runs), search)
        lines: list[_Line] = [
            (name, change, [None] * len(_TIMES))
            for name in ([kind] if kind else KINDS)
            for change in diff_list(connection, runs, diff, search, name, 1, MAX_ID).items
        ]
        lines += _timed_lines(connection, runs, operator) if times else []
    rows = (
        (
            *(name, *case_fields(case)),
            *(result and result.outcome.value for result in (before, after)),
            *(result and result.message for result in (before, after)),
            *(result and getattr(result, field) for result in (before, after) for field in ERROR_FIELDS),
            *figures,
        )
        for name, (case, before, after), figures in lines
    )
    header = ("change", *CASE_COLUMNS, "base", "head", "base_message", "head_message")
    errors = (f"{side}_{field}" for side in ("base", "head") for field in ERROR_FIELDS)
    return csv_download(f"diff-{base}-{head}.csv", (*header, *errors, *_TIMES), rows)


@router.get("/diff")
def read_diff(database: Store, base: int, head: int, search: Searched, window: Paging) -> RunDiff:
    with database.read() as connection:
        before, after = runs = _finished(connection, base, head)
        whole = diff_of(connection, before, after)
        diff = search_diff(connection, runs, whole, search)
        speeds, slowdowns = speed_diff_of(connection, before, after), slowdowns_of(connection, after)
    confirmed = confirmed_against(before, slowdowns)
    speed = speeds.to_json(confirmed) if speeds else {}
    timed = {name: speed[name] for name in ("cases", "edited") if speed}
    counts = {kind: len(diff.changes[kind]) for kind in KINDS}
    settings = diff_environments(before.environment, after.environment)
    return RunDiff.model_validate(
        {
            **window.describe(max(*counts.values(), len(slowdowns), *map(len, timed.values()))),
            **{kind: [change.to_json() for change in window.cut(diff.changes[kind])] for kind in KINDS},
            "base": before.to_json(),
            "head": after.to_json(),
            "conclusion": whole.conclusion(is_slower=bool(confirmed)),
            "compared": whole.compared,
            "lost": len(whole.lost),
            "coverage": whole.coverage(before, after),
            "hint": search.advice(diff.unchanged + sum(counts.values())),
            "counts": counts,
            "unchanged": diff.unchanged,
            "differing_rules": diff.differing_rules,
            "slowdowns": window.cut(slowdowns),
            "speed": speed | {name: window.cut(items) for name, items in timed.items()} or None,
            "environment": [change._asdict() for change in settings],
        }
    )
