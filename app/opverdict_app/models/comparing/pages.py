"""The list of comparisons, and the page of each."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.models.comparing.api import read_comparison
from opverdict_app.models.comparing.store import count_comparisons, list_comparisons
from opverdict_app.models.rules import comparison_words as words
from opverdict_app.models.rules.comparison import Comparison, Gap, GraphPoint
from opverdict_app.runs.store import get_runs
from opverdict_app.web.charts import ErrorChart, ErrorMark
from opverdict_app.web.paging import PageNumber, Pager
from opverdict_app.web.parameters import Store
from opverdict_app.web.rendering import render

router = APIRouter(prefix="/comparisons")

_PER_PAGE = 50
_SERIES = {
    "between": "Head against base",
    "base": "Base against the exact answer",
    "head": "Head against the exact answer",
}


@router.get("")
def comparisons_page(request: Request, database: Store, page: PageNumber = 1) -> HTMLResponse:
    with database.read() as connection:
        pager = Pager.at(page, _PER_PAGE, count_comparisons(connection))
        found = list_comparisons(connection, pager.size, pager.start)
    return render(request, "models/comparisons.html", comparisons=found, pager=pager)


@router.get("/{comparison_id}")
def comparison_page(request: Request, database: Store, comparison_id: int) -> HTMLResponse:
    comparison = read_comparison(database, comparison_id)
    with database.read() as connection:
        kept_runs = get_runs(connection, [side.run for side in comparison.sides.values()]).keys()
    return render(
        request,
        "models/comparison.html",
        comparison=comparison,
        kept_runs=kept_runs,
        chart=_chart(comparison),
        legend=_SERIES,
        words=words,
    )


def _chart(comparison: Comparison) -> ErrorChart | None:
    series: dict[str, list[ErrorMark]] = {}
    for point in comparison.points:
        gaps = {"base": point.base_error, "head": point.head_error, "between": point.gap}
        for name, gap in gaps.items():
            if gap or name == "between":
                series.setdefault(name, []).append(_mark(point, _SERIES[name], gap))
    if not series:
        return None
    parting = comparison.parting.position if comparison.parting else None
    return ErrorChart("The error along the graph", comparison.nodes, series, comparison.threshold, parting)


def _mark(point: GraphPoint, label: str, gap: Gap | None) -> ErrorMark:
    said = words.share_in_words(gap) if gap else "only one of them runs"
    title = f"Node {point.position}, {point.operator} {point.name}\n{label}: {said}"
    return ErrorMark(point.position, None if gap is None or gap.mismatch else gap.relative, title)
