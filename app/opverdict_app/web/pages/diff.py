"""Two runs compared."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.rules.diff import KINDS, Kind, diff_environments
from opverdict_app.rules.matrix import suggest_diff
from opverdict_app.rules.records import RunState
from opverdict_app.store.runs import list_runs
from opverdict_app.web.lookups import diff_of, require_runs, why_not_comparable
from opverdict_app.web.parameters import OptionalId, PageNumber, Store, paginate
from opverdict_app.web.rendering import render

router = APIRouter()

_CHOICES = 200  # older runs are chosen on the list of runs
_PREVIEW_SIZE = 25  # of each kind, until one kind is opened
_PAGE_SIZE = 200


@router.get("/diff")
def diff_page(
    request: Request,
    database: Store,
    base: OptionalId = None,
    head: OptionalId = None,
    kind: Kind | None = None,
    page: PageNumber = 1,
) -> HTMLResponse:
    with database.read() as connection:
        named = require_runs(connection, [run_id for run_id in (base, head) if run_id is not None])
        recent = [run for run in list_runs(connection, limit=_CHOICES) if run.state is RunState.FINISHED]
        refusal = why_not_comparable(named)
        diff = diff_of(connection, *named) if len(named) == 2 and not refusal else None
    whole = [run for run in recent if run.is_whole]
    if not named and (pair := suggest_diff([run for run in whole if run.suite == whole[0].suite])):
        base, head = (run.id for run in pair)
    choices = sorted({run.id: run for run in (*recent, *named)}.values(), key=lambda run: -run.id)
    chooser: dict[str, Any] = {"choices": choices, "base_id": base, "head_id": head}
    if diff is None:
        # A page that waits for a run polls, and becomes the diff when the run finishes.
        live = any(run.is_active for run in named)
        status = 409 if refusal else 200
        return render(request, "diff_chooser.html", status_code=status, refusal=refusal, live=live, **chooser)
    number, size = (page, _PAGE_SIZE) if kind else (1, _PREVIEW_SIZE)
    return render(
        request,
        "diff.html",
        base=named[0],
        head=named[1],
        diff=diff,
        kind=kind,
        sections={name: paginate(diff.changes[name], number, size) for name in ([kind] if kind else KINDS)},
        environment=diff_environments(named[0].environment, named[1].environment),
        **chooser,
    )
