"""SVG badges for a README, and the page with their Markdown."""

import unicodedata
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from opverdict_app.base.markdown import flat
from opverdict_app.checks.rules.check import Conclusion
from opverdict_app.explore.lookups import DEFAULT_SUITE, choose_columns
from opverdict_app.gate.store.history import branches_with_checks
from opverdict_app.publish.store import branch_standing, score_history
from opverdict_app.runs.api import Focused
from opverdict_app.runs.display import percent
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.results import summaries_of
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.rules.scores import Score, Status, Tally, cell_of
from opverdict_app.runs.store import get_run, latest_runs
from opverdict_app.web.parameters import Store, Text, TheService, is_https
from opverdict_app.web.rendering import environment, link, operator_path, render

router = APIRouter()

Name = Annotated[Text, Query(min_length=1)]

_GREEN, _AMBER, _RED, _GREY = "#11734d", "#8a5d00", "#b3261e", "#5b6575"  # white is legible on each
_TEAL = "#08657f"
_BY_STATUS = {
    Status.PASS: _GREEN,
    Status.INEXACT: _TEAL,
    Status.PARTIAL: _AMBER,
    Status.FALLBACK: _AMBER,
    Status.FAILING: _RED,
}
_BY_STANDING: dict[str, str] = {Conclusion.SUCCESS: _GREEN, Conclusion.FAILURE: _RED}
_LONGEST_LABEL = 60
_MOST_BRANCHES = 10


class BadgeLink(NamedTuple):
    label: str
    image: str
    target: str


def _width(text: str) -> int:
    """In pixels, roughly. The text is then stretched to fit, whatever the font."""
    thin = sum(letter in " ,./:;I!'()1fijlrt-" for letter in text)
    broad = sum(letter in "%@MWmw" or unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return round(6.8 * len(text) - 2.6 * thin + 4 * broad)


def _badge(label: str, value: str, colour: str = _GREY) -> Response:
    label = flat(label, _LONGEST_LABEL)
    image = environment.get_template("publish/badge.svg").render(
        label=label, value=value, colour=colour, left=_width(label), right=_width(value)
    )
    return Response(image, media_type="image/svg+xml")


def _label(subject: str, backend: str, focus: Focus) -> str:
    """A side branch's badge must not pass for the main one's."""
    return f"{subject} on {backend} ({focus.branch})" if focus.branch else f"{subject} on {backend}"


def _is_broken(connection: Connection, focus: Focus, suite: str, backend: str) -> bool:
    own = (run for run in latest_runs(connection, focus, suite) if run.backend == backend)
    return any(run.is_whole and run.state is RunState.BROKEN for run in own)


def _scored(label: str, value: str, score: Score) -> Response:
    failing = f", {score.failures:,} failing" if score.failures else ""
    inexact = f", {score.inexact:,} inexact" if score.inexact else ""
    return _badge(label, value + inexact + failing, _BY_STATUS.get(score.status, _GREY))


@router.get("/badges/score.svg")
def score_badge(database: Store, focus: Focused, backend: Name, suite: Text = DEFAULT_SUITE) -> Response:
    with database.read() as connection:
        found = score_history(connection, focus, suite, [backend], 1)
        is_broken = _is_broken(connection, focus, suite, backend)
    label = _label(suite, backend, focus)
    if is_broken:
        return _badge(label, "broken", _AMBER)
    if not found:
        return _badge(label, "untested")
    score = found[backend][0].score
    return _scored(label, f"{percent(score)} pass", score) if score.total else _badge(label, "disputed")


@router.get("/badges/operator.svg")
def operator_badge(
    database: Store, focus: Focused, operator: Name, backend: Name, suite: Text = DEFAULT_SUITE
) -> Response:
    with database.read() as connection:
        found = score_history(connection, focus, suite, [backend], 1)
        run = get_run(connection, found[backend][0].run) if found else None
        tallies = summaries_of(connection, [run])[run.id].operators if run else {}
        is_broken = _is_broken(connection, focus, suite, backend)
    name = next(
        (name for name in (operator, *tallies) if name in tallies and name.lower() == operator.lower()),
        operator,
    )
    tally = tallies.get(name, Tally())
    cell, label = cell_of(tally, tally), _label(name, backend, focus)
    if is_broken:
        return _badge(label, "broken", _AMBER)
    if cell.status not in (Status.PASS, Status.INEXACT, Status.PARTIAL, Status.FAILING):
        return _badge(label, cell.status, _BY_STATUS.get(cell.status, _GREY))
    return _scored(label, f"{cell.direct.passed:,}/{cell.direct.total:,} pass", cell.direct)


@router.get("/badges/branch.svg")
def branch_badge(database: Store, project: Name, branch: Name) -> Response:
    with database.read() as connection:
        standing = branch_standing(connection, project, branch)
    label = f"{project} {branch}"
    if not standing:
        return _badge(label, "unchecked")
    return _badge(label, standing, _BY_STANDING.get(standing, _AMBER))


@router.get("/badges")
def badges_page(
    request: Request, service: TheService, focus: Focused, suite: Text = "", operator: Text = ""
) -> HTMLResponse:
    with service.database.read() as connection:
        columns = choose_columns(connection, focus, suite, ())
        lines = branches_with_checks(connection, _MOST_BRANCHES, focus.project)
    names, scope = [run.backend for run in columns.runs], {"suite": columns.suite, **focus.parameters}
    scores = [
        BadgeLink(
            name, link("/badges/score.svg", backend=name, **scope), link("/trends", backend=name, **scope)
        )
        for name in names
    ]
    operators = [
        BadgeLink(
            name,
            link("/badges/operator.svg", operator=operator, backend=name, **scope),
            link(operator_path(operator), backend=name, **scope),
        )
        for name in names
        if operator
    ]
    branches = [
        BadgeLink(
            f"{line.project} {line.branch}",
            *(link(path, **line._asdict()) for path in ("/badges/branch.svg", "/timeline")),
        )
        for line in lines
        if line.branch
    ]
    reached = request.base_url.replace(scheme="https" if is_https(request) else "http")
    return render(
        request,
        "publish/badges.html",
        columns=columns,
        focus=focus,
        operator=operator,
        scores=scores,
        operators=operators,
        branches=branches,
        site=(service.config.service.url or str(reached)).rstrip("/"),
    )
