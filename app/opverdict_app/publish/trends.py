"""Each backend's score and failures from run to run."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.explore.rules.diff import rules_differing
from opverdict_app.publish.api import MOST_RUNS, USUAL_RUNS, Trends
from opverdict_app.publish.store import RunScore
from opverdict_app.runs.display import percent
from opverdict_app.runs.rules.scores import Score
from opverdict_app.web.charts import Break, ChartPoint, LineChart, round_levels
from opverdict_app.web.parameters import Store
from opverdict_app.web.rendering import link, render

router = APIRouter()

_LEAST_SPAN = {"%": 1.0, "": 4.0}  # of an axis, by unit: a level line needs room, and counts whole steps


class _Trend(LineChart):
    """On an axis that spans only the values: these have no noise, and one case in thousands is news."""

    def y(self, value: float) -> float:
        return round(100 * (self._levels[-1] - value) / (self._levels[-1] - self._levels[0]), 3)

    @cached_property
    def _levels(self) -> list[float]:
        values = [point.value for point in self.points]
        span = max(max(values) - min(values), _LEAST_SPAN[self.unit])
        step = round_levels(span)[1]
        low = min(min(values), 100 - span) if self.unit else min(values)
        first, last = math.floor(low / step), math.ceil(round((low + span) / step, 6))
        return [round(index * step, 6) for index in range(first, last + 1)]


def _chart(
    title: str, unit: str, standings: Sequence[RunScore], value: Callable[[Score], float]
) -> LineChart:
    points: list[ChartPoint] = []
    breaks: list[Break] = []
    for before, each in zip([None, *standings], standings, strict=False):
        score, name = each.score, each.commit[:7] if each.commit else f"#{each.run}"
        words = f"{name}, {each.finished_at:%Y-%m-%d}: {percent(score)} pass, {score.failures:,} failing"
        words += f", {score.inexact:,} inexact" if score.inexact else ""
        href = link("/diff", base=before.run, head=each.run) if before else f"/runs/{each.run}"
        if before and before.pack_id != each.pack_id:
            breaks.append(Break(len(points), "", "The suite’s cases changed here", "level"))
        elif before and rules_differing(before.environment, each.environment):
            breaks.append(Break(len(points), "", "Answers were judged by other rules from here", "level"))
        points.append(ChartPoint(value(score), value(score), value(score), name, words, href))
    return _Trend(title, unit, points, breaks=breaks)


def trend_charts(backend: str, standings: Sequence[RunScore]) -> dict[str, LineChart]:
    charts = {
        "Score": _chart(f"Score of {backend}", "%", standings, lambda s: 100 * s.passed / (s.total or 1)),
        "Failures": _chart(f"Failures of {backend}", "", standings, lambda s: s.failures),
    }
    if any(each.score.inexact for each in standings):
        charts["Inexact"] = _chart(f"Inexact results of {backend}", "", standings, lambda s: s.inexact)
    return charts


@router.get("/trends")
def trends_page(request: Request, database: Store, asked: Trends) -> HTMLResponse:
    with database.read() as connection:
        columns, found = asked.resolve(connection)
    return render(
        request,
        "publish/trends.html",
        columns=columns,
        asked=asked,
        trends=found,
        rejudged={
            name for name, each in found.items() if rules_differing(each[0].environment, each[-1].environment)
        },
        charts={backend: trend_charts(backend, each) for backend, each in found.items() if len(each) > 1},
        lengths=sorted({20, USUAL_RUNS, MOST_RUNS, asked.last}),
    )
