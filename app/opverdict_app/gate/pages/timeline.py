"""A branch's commits, and how each backend stood at each."""

from collections.abc import Sequence

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse

from opverdict_app.base.config import ProjectOptions
from opverdict_app.gate.pages.timeline_rows import row_of
from opverdict_app.gate.rules.timeline import stops_of
from opverdict_app.gate.store.history import (
    Branch,
    branches_with_checks,
    checks_of_commits,
    commits_of,
    spans_of,
)
from opverdict_app.web.paging import PageNumber, Pager
from opverdict_app.web.parameters import Text, TheService
from opverdict_app.web.rendering import render

router = APIRouter()

_COMMITS_PER_PAGE = 50
_MOST_LINES = 200


def _usual_line(service: TheService, lines: Sequence[Branch]) -> Branch:
    """The main branch of the project that was checked last or, without one, its latest branch."""
    project = lines[0].project
    mains = service.config.projects.get(project, ProjectOptions()).main_branches
    return next((line for line in lines if line.project == project and line.branch in mains), lines[0])


@router.get("/timeline")
def timeline_page(
    request: Request,
    service: TheService,
    project: Text = "",
    branch: Text = "",
    unnamed: bool = False,
    page: PageNumber = 1,
) -> HTMLResponse:
    """`unnamed` asks for the checks that came without a branch."""
    with service.database.read() as connection:
        lines = branches_with_checks(connection, _MOST_LINES)
        own = branches_with_checks(connection, _MOST_LINES, project)
        if not own:
            if project:
                raise HTTPException(404, f"No branch of {project} has been checked.")
            return render(request, "gate/timeline.html", line=None)
        line = Branch(own[0].project, branch or None) if branch or unnamed else _usual_line(service, own)
        spans = spans_of(connection, line)
        commits = commits_of(connection, line, spans)
        pager = Pager.at(page, _COMMITS_PER_PAGE, len(commits))
        shown = slice(pager.start, pager.stop)
        checks = checks_of_commits(connection, line, commits[shown])
    backends = sorted({backend for check in checks for backend in check.backends})
    return render(
        request,
        "gate/timeline.html",
        line=line,
        projects=list(dict.fromkeys(each.project for each in lines)),
        branches=[each.branch for each in own if each.project == line.project],
        rows=[row_of(stop, checks, backends) for stop in stops_of(commits, spans, shown)],
        backends=backends,
        names_suites=len({tuple(check.suites) for check in checks}) > 1,
        pager=pager,
        live=any(check.is_open for check in checks),
    )
