"""The matrix of speeds, and one case's time from run to run."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.runs.store import choices_of
from opverdict_app.timing.lookups import Speeds, SpeedView, Untimed, require_history
from opverdict_app.timing.rules.comparison import SHADES, SpeedMatrix, lean_of, milliseconds, shade_of, times
from opverdict_app.timing.rules.slowdown import FEWEST_FOR_A_CHANGE, hardware_of
from opverdict_app.timing.service import CaseHistory
from opverdict_app.timing.store import TimedRun
from opverdict_app.web.charts import Break, ChartBand, ChartPoint, LineChart
from opverdict_app.web.parameters import Store, Text
from opverdict_app.web.rendering import render

router = APIRouter()

_FEWEST_FOR_A_BAND = 3  # runs; fewer say nothing of the noise


@router.get("/timings")
def timings_page(request: Request, database: Store, run: int, case: Text) -> HTMLResponse:
    with database.read() as connection:
        chosen, history = require_history(connection, run, case)
    return render(
        request,
        "timing/timings.html",
        run=chosen,
        case=case,
        hardware=hardware_of(chosen.environment),
        history=history,
        fewest=FEWEST_FOR_A_CHANGE,
        changes={span.start: span for span in history.spans[1:]},
        chart=history_chart(history, case, chosen.id),
    )


def history_chart(history: CaseHistory, case: str, chosen_run: int) -> LineChart:
    points = [
        ChartPoint(
            timing.steady_ms,
            timing.low_ms,
            timing.high_ms,
            label=source.commit[:7] if source.commit else f"#{source.run}",
            title=f"{_name(source)}: {milliseconds(timing.steady_ms)}",
            href=f"/runs/{source.run}",
            classes="chosen" if source.run == chosen_run else "",
        )
        for source, timing in history.points
    ]
    bands = [
        ChartBand(start, stop, *band, f"Noise band: {milliseconds(band.low)} to {milliseconds(band.high)}")
        for start, stop, band, _ in history.spans
        if stop - start >= _FEWEST_FOR_A_BAND
    ]
    breaks = [
        Break(
            start,
            times(ratio),
            f"{times(ratio)} the stored time from {_name(history.points[start].source)} on",
            lean_of(ratio),
        )
        for start, _, _, ratio in history.spans
        if ratio
    ]
    return LineChart(f"The steady time of {case}, the oldest run first", "ms", points, bands, breaks)


def _name(source: TimedRun) -> str:
    return source.commit or f"run {source.run}"


@router.get("/speed")
def speed_page(request: Request, database: Store, asked: Speeds) -> HTMLResponse:
    with database.read() as connection:
        try:
            view, untimed = asked.resolve(connection), None
        except Untimed as error:
            view, untimed = SpeedView(None, error.suites, None, SpeedMatrix([], [], [])), error
        choices = choices_of(connection, asked.focus)
    return render(
        request,
        "timing/speed.html",
        status_code=404 if untimed else 200,
        view=view,
        untimed=untimed,
        asked=asked,
        choices=choices,
    )


TEMPLATE_GLOBALS = {"SHADES": SHADES}
TEMPLATE_FILTERS = {"lean": lean_of, "milliseconds": milliseconds, "shade": shade_of, "times": times}
