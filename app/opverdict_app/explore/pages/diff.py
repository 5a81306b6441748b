"""Two runs compared."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.checks.rules.findings import Slowdown, group_slowdowns
from opverdict_app.explore.lookups import diff_of, why_not_comparable
from opverdict_app.explore.rules.diff import KINDS, diff_environments, why_apart
from opverdict_app.explore.rules.matrix import suggest_diff
from opverdict_app.explore.searching import Listed, Searched, diff_list, search_diff
from opverdict_app.runs.api import Focused, require_runs
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.store import list_runs
from opverdict_app.timing.rules.comparison import Mean, SpeedDiff
from opverdict_app.timing.service import confirmed_against, slowdowns_of, speed_diff_of
from opverdict_app.web.charts import RatioAxis
from opverdict_app.web.paging import PageNumber, paginate
from opverdict_app.web.parameters import OptionalId, Store, Text
from opverdict_app.web.rendering import render

router = APIRouter()

_CHOICES = 100  # older runs are chosen on the list of runs
_PREVIEW_SIZE = 25  # of each kind, until one kind is opened
_PAGE_SIZE = 200


@router.get("/diff")
def diff_page(
    request: Request,
    database: Store,
    focus: Focused,
    search: Searched,
    base: OptionalId = None,
    head: OptionalId = None,
    kind: Listed = None,
    page: PageNumber = 1,
    operator: Text = "",
) -> HTMLResponse:
    with database.read() as connection:
        named = require_runs(connection, [run_id for run_id in (base, head) if run_id is not None])
        listed = list_runs(connection, limit=_CHOICES, offset=0, **focus.parameters)
    recent = [run for run in listed if run.state is RunState.FINISHED]
    if not named and (pair := _suggestion(recent, focus)):
        base, head = (run.id for run in pair)
    choices = sorted({run.id: run for run in (*recent, *named)}.values(), key=lambda run: -run.id)
    chooser: dict[str, Any] = {"choices": choices, "base_id": base, "head_id": head, "focus": focus}
    refusal = why_not_comparable(named)
    if refusal or len(named) < 2:
        # A page that waits for a run polls, and becomes the diff when the run finishes.
        live = any(run.is_active for run in named)
        status = 409 if refusal else 200
        return render(
            request, "explore/diff_chooser.html", status_code=status, refusal=refusal, live=live, **chooser
        )
    with database.read() as connection:
        whole = diff_of(connection, *named)
        diff = search_diff(connection, named, whole, search)
        speeds, slowdowns = speed_diff_of(connection, *named), slowdowns_of(connection, named[1])
        number, size = (page, _PAGE_SIZE) if kind else (1, _PREVIEW_SIZE)
        sections = {
            name: diff_list(connection, named, diff, search, name, number, size)
            for name in ([kind] if kind else KINDS)
        }
    confirmed = confirmed_against(named[0], slowdowns)
    return render(
        request,
        "explore/diff.html",
        status_code=search.status,
        searched=search,
        base=named[0],
        head=named[1],
        diff=diff,
        kind=kind,
        sections=sections,
        conclusion=whole.conclusion(is_slower=bool(confirmed)),
        confirmed=confirmed,
        why_apart=why_apart(*named),
        environment=diff_environments(named[0].environment, named[1].environment),
        **chooser,
        **_pictures(speeds, slowdowns, operator, 1 if kind else page),
    )


def _suggestion(recent: list[Run], focus: Focus) -> tuple[Run, Run] | None:
    """Among the whole runs in focus: those of the latest suite, and of one project at most."""
    whole = [run for run in recent if run.is_whole and not run.pull_request]
    whole = [run for run in whole if focus.includes(run.project, run.branch)]
    alike = [run for run in whole if run.suite == whole[0].suite]
    project = next((run.project for run in alike if run.project), None)
    return suggest_diff([run for run in alike if run.project in (None, project)])


def _pictures(
    speeds: SpeedDiff | None, slowdowns: list[Slowdown], operator: str, page: int
) -> dict[str, Any]:
    rows = speeds.of_operators(operator) if speeds else []
    return {
        "speeds": speeds,
        "operator": operator,
        "mean": Mean.of([pair for _, pair in rows]),
        "ratios": paginate(rows, page, _PAGE_SIZE),
        "ratio_scale": RatioAxis.holding(pair.ratio for _, pair in rows),
        "slowdowns": slowdowns,
        "slowdown_groups": group_slowdowns(slowdowns),
        "slowdown_scale": RatioAxis.holding(each.ratio for each in slowdowns),
    }
