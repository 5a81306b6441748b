"""One backend over all its suites: what fails, what it declines, what is open, and where it is heading."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict_app.gate.store.records import (
    IS_ACCEPTED,
    IS_OPEN,
    IS_SUSPENDED,
    RegressionFilter,
    by_cause,
    count_records,
    list_records,
)
from opverdict_app.publish.api import USUAL_RUNS
from opverdict_app.publish.briefing import Briefed
from opverdict_app.publish.store import score_history
from opverdict_app.publish.trends import trend_charts
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.store import latest_runs
from opverdict_app.web.paging import PageNumber, paginate
from opverdict_app.web.parameters import Store
from opverdict_app.web.rendering import render

router = APIRouter()

_CAUSES_PER_PAGE = 10
_MOST_GROUPED = 5000  # the newest regressions; grouping reads each one's finding


@router.get("/backend")
def backend_page(request: Request, database: Store, asked: Briefed, page: PageNumber = 1) -> HTMLResponse:
    name, focus = asked.name, asked.focus
    wanted = RegressionFilter(focus.project, focus.branch, name)
    with database.read() as connection:
        found = asked.resolve(connection)
        runs = {each.run.id: each.run for each in found.standings}
        histories = {
            run.suite: score_history(connection, focus, run.suite, [name], USUAL_RUNS).get(name, [])
            for run in runs.values()
        }
        suites = [asked.suite] if asked.suite else found.choices.suites
        latest = [
            run for suite in suites for run in latest_runs(connection, focus, suite) if run.backend == name
        ]
        regressions = list_records(connection, wanted, IS_OPEN & ~IS_ACCEPTED, limit=_MOST_GROUPED)
        is_cut = len(regressions) == _MOST_GROUPED
        open_count = count_records(connection, wanted, IS_OPEN & ~IS_ACCEPTED) if is_cut else len(regressions)
        accepted = count_records(connection, wanted, IS_OPEN & IS_ACCEPTED)
        suspended = count_records(connection, wanted, IS_SUSPENDED)
    return render(
        request,
        "publish/backend.html",
        name=name,
        focus=focus,
        suite=asked.suite,
        found=found,
        runs=runs,
        failures=paginate(found.troubles.failures, page, _CAUSES_PER_PAGE),
        broken=[run for run in latest if run.state is RunState.BROKEN and run.is_whole],
        upcoming=[run for run in latest if run.is_active and run.id not in runs],
        regressions=by_cause(regressions),
        open_count=open_count,
        accepted=accepted,
        suspended=suspended,
        charts={
            suite: trend_charts(f"{name} on {suite}", each) for suite, each in histories.items() if each[1:]
        },
    )
