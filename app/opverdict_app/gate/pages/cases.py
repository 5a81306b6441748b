"""The lists to which the gate's numbers lead: some of a check's findings, or some records."""

from collections.abc import Callable, Iterable, Sequence

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse

from opverdict_app.checks.api import require_check
from opverdict_app.checks.rules.findings import Finding, Findings, Slowdown
from opverdict_app.gate.rules.ranges import read_ranges, write_ranges
from opverdict_app.gate.store.records import get_records
from opverdict_app.runs.counts import Count
from opverdict_app.web.paging import PageNumber, paginate
from opverdict_app.web.parameters import Store
from opverdict_app.web.rendering import link, render

router = APIRouter()

_PER_PAGE = 100
_WHOLE_IN_A_SECTION = 40  # a check's page cuts no list that is this short
_KINDS = {
    "regressions": "regressed",
    "new_failures": "new failure",
    "inherited": "inherited",
    "accepted": "accepted",
    "environmental": "environmental",
    "recovered": "recovered",
    "flaky": "flaky",
    "less_accurate": "less accurate",
    "slowdowns": "slower",
    "inherited_slowdowns": "inherited",
    "accepted_slowdowns": "accepted",
    "recovered_speed": "quick again",
}


def counter_of(check_id: int, findings: Findings) -> Callable[[Sequence[Finding | Slowdown]], Count]:
    """Counts any of those very objects. Stored findings never change, so their positions name them."""
    places = {id(each): (kind, at) for kind in _KINDS for at, each in enumerate(getattr(findings, kind))}

    def among(items: Sequence[Finding | Slowdown]) -> Count:
        chosen: dict[str, list[int]] = {}
        for kind, at in (places[id(each)] for each in items):
            chosen.setdefault(kind, []).append(at)
        if len(chosen) == 1 and len(items) == len(getattr(findings, kind := next(iter(chosen)))):
            return all_findings(check_id, kind, len(items))
        ranges = {kind: write_ranges(positions) for kind, positions in chosen.items()}
        return Count(len(items), link(f"/checks/{check_id}/cases", **ranges))

    return among


def all_findings(check_id: int, kind: str, size: int) -> Count:
    if size <= _WHOLE_IN_A_SECTION:
        return Count(size, f"/checks/{check_id}#{kind.replace('_', '-')}")
    return Count(size, f"/checks/{check_id}/cases?{kind}=0-{size - 1}")


def tracked(ids: Iterable[int]) -> Count:
    ids = list(ids)
    return Count(len(ids), link("/regressions/cases", ids=write_ranges(ids)))


def _numbers(text: str) -> set[int]:
    try:
        return read_ranges(text)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None


@router.get("/checks/{check_id}/cases")
def findings_page(request: Request, database: Store, check_id: int, page: PageNumber = 1) -> HTMLResponse:
    """Each list of the findings is a parameter, with positions in it or `new`. Without any, all are shown."""
    with database.read() as connection:
        check = require_check(connection, check_id)
    findings = Findings.model_validate(check.findings)
    asked = {
        kind: {at for at, each in enumerate(getattr(findings, kind)) if each.is_new}
        if text == "new"
        else _numbers(text)
        for kind, text in request.query_params.items()
        if kind in _KINDS
    }
    rows = [
        (each, word, check_id)
        for kind, word in _KINDS.items()
        for at, each in enumerate(getattr(findings, kind))
        if not asked or at in asked.get(kind, ())
    ]
    return render(request, "gate/cases.html", check=check, page=paginate(rows, page, _PER_PAGE))


@router.get("/regressions/cases")
def records_page(request: Request, database: Store, ids: str = "", page: PageNumber = 1) -> HTMLResponse:
    with database.read() as connection:
        records = get_records(connection, _numbers(ids))
    rows = [
        (
            each.finding,
            each.resolution or ("accepted" if each.accepted_by or each.is_expected else "open"),
            each.check_id,
        )
        for each in records
    ]
    return render(request, "gate/cases.html", check=None, page=paginate(rows, page, _PER_PAGE))


TEMPLATE_GLOBALS = {"all_findings": all_findings, "tracked": tracked}
