"""A branch's commits, and how each backend stood at each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse

from opverdict_app.base.config import ProjectOptions
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.rules.findings import Findings
from opverdict_app.checks.store import ancestry_of
from opverdict_app.gate.rules.timeline import stops_of
from opverdict_app.gate.store.history import (
    Branch,
    branches_with_checks,
    checked_commits,
    checks_of_commits,
    spans_of,
)
from opverdict_app.web.paging import PageNumber, Pager
from opverdict_app.web.parameters import Text, TheService
from opverdict_app.web.rendering import render

router = APIRouter()

_COMMITS_PER_PAGE = 50
_MOST_LINES = 200


@dataclass(frozen=True)
class TimelineCell:
    """One backend at one commit, by the newest check that has it."""

    check: Check
    is_broken: bool
    has_baseline: bool
    regressions: int
    new_failures: int
    flaky: int
    accepted: int
    inherited: int
    environmental: int
    still_slow: int
    slowed: list[str]  # cases
    quick_again: list[str]


def _cells(checks: Sequence[Check]) -> Mapping[tuple[str, str], TimelineCell]:
    cells = {}
    for check in reversed(checks):
        found = Findings.model_validate(check.findings)
        for backend in check.backends:
            cells[check.commit, backend] = TimelineCell(
                check,
                is_broken=any(each.backend in (None, backend) for each in found.broken),
                has_baseline=any(each.base_run and each.backend == backend for each in found.baselines),
                regressions=sum(each.backend == backend for each in found.regressions),
                new_failures=sum(each.backend == backend for each in found.new_failures),
                flaky=sum(each.backend == backend for each in found.flaky),
                accepted=sum(
                    each.backend == backend for each in (*found.accepted, *found.accepted_slowdowns)
                ),
                inherited=sum(
                    each.backend == backend for each in (*found.inherited, *found.inherited_slowdowns)
                ),
                environmental=sum(each.backend == backend for each in found.environmental),
                still_slow=sum(each.backend == backend and each.is_lasting for each in found.slowdowns),
                slowed=[
                    each.case for each in found.slowdowns if each.backend == backend and not each.is_lasting
                ],
                quick_again=[each.case for each in found.recovered_speed if each.backend == backend],
            )
    return cells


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
        # A culprit that was found by bisecting has no check of its own.
        known = [*checked_commits(connection, line), *(span.commit for span in spans)]
        commits = ancestry_of(connection, line.project).in_order(known)[::-1]
        pager = Pager.at(page, _COMMITS_PER_PAGE, len(commits))
        shown = slice(pager.start, pager.stop)
        checks = checks_of_commits(connection, line, commits[shown])
    return render(
        request,
        "gate/timeline.html",
        line=line,
        projects=list(dict.fromkeys(each.project for each in lines)),
        branches=[each.branch for each in own if each.project == line.project],
        stops=stops_of(commits, spans, shown),
        latest={check.commit: check for check in reversed(checks)},
        backends=sorted({backend for check in checks for backend in check.backends}),
        cells=_cells(checks),
        pager=pager,
        live=any(check.is_open for check in checks),
    )
