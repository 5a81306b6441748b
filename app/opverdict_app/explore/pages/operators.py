"""One operator on each backend: its support table, its errors and its cases."""

from collections import Counter

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.explore.operator_cases import WantedCases, read_results
from opverdict_app.explore.rules.support import support_table
from opverdict_app.explore.searching import words_of
from opverdict_app.runs.store import choices_of
from opverdict_app.web.charts import ShareAxis
from opverdict_app.web.paging import PageNumber, paginate
from opverdict_app.web.parameters import Store
from opverdict_app.web.rendering import render

router = APIRouter()

_PAGE_SIZE = 100


@router.get("/operators/{name:path}")
def operator_page(
    request: Request, database: Store, name: str, chosen: WantedCases, page: PageNumber = 1
) -> HTMLResponse:
    with database.read() as connection:
        name, evidence, every, rows, totals, errors = chosen.find(connection, name)
        shown = paginate(rows, page, _PAGE_SIZE)
        read_results(connection, shown.items)
        choices = choices_of(connection, chosen.focus)
    runs, wanted = [indexed.run for indexed in evidence.indexed], chosen.asked.resolve()
    return render(
        request,
        "explore/operator.html",
        status_code=chosen.search.status,
        name=name,
        chosen=chosen,
        focus=chosen.focus,
        choices=choices,
        rivals=choices.rivals(runs, by_suite=False) if evidence.is_default else {},
        table=support_table(name, evidence.backends, wanted),
        errors=errors,
        error_axis=ShareAxis.holding(each.error_share for group in errors for each in group.errors),
        wanted=wanted,
        is_default=evidence.is_default,
        suites=sorted({row.suite for row in every}),
        parts=words_of(chosen.only),
        backends={run.id: run.backend for run in runs},
        case_count=len(every),
        totals=totals,
        kinds=Counter(row.kind for row in rows),
        page=shown,
        live=any(run.is_active for run in runs),
    )
