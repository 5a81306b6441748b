"""The lists to which the gate's numbers lead: some of a check's findings, or some records."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse

from opverdict_app.checks.api import require_check
from opverdict_app.checks.rules.findings import Comparison, Finding, Findings, Slowdown
from opverdict_app.gate.rules.ranges import ROOM, read_ranges, write_ranges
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
        return _count(f"/checks/{check_id}/cases", chosen)

    return among


def all_findings(check_id: int, kind: str, size: int) -> Count:
    if size <= _WHOLE_IN_A_SECTION:
        return Count(size, f"/checks/{check_id}#{kind.replace('_', '-')}")
    return Count(size, f"/checks/{check_id}/cases?{kind}=0-{size - 1}")


def share_of(narrowed: Comparison) -> tuple[str, Count]:
    """How much of its suite a run had: the words, and the count that goes into them."""
    return f"{{}} of {narrowed.suite_size:,} cases", Count(narrowed.size, f"/search?run={narrowed.run}")


def tracked(ids: Iterable[int]) -> Count:
    return _count("/regressions/cases", {"ids": set(ids)})


def _count(path: str, chosen: Mapping[str, Collection[int]]) -> Count:
    """If the address has no room for them all, `of` lets the list say so."""
    written = {name: write_ranges(numbers, ROOM // len(chosen)) for name, numbers in chosen.items()}
    size, held = sum(map(len, chosen.values())), sum(count for _, count in written.values())
    texts = {name: text for name, (text, _) in written.items()}
    return Count(size, link(path, **texts, of=size if held < size else None))


def _numbers(text: str) -> set[int]:
    try:
        return read_ranges(text)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None


@router.get("/checks/{check_id}/cases")
def findings_page(
    request: Request, database: Store, check_id: int, of: int = 0, page: PageNumber = 1
) -> HTMLResponse:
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
    return render(request, "gate/cases.html", check=check, of=of, page=paginate(rows, page, _PER_PAGE))


@router.get("/regressions/cases")
def records_page(
    request: Request, database: Store, ids: str = "", of: int = 0, page: PageNumber = 1
) -> HTMLResponse:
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
    return render(request, "gate/cases.html", check=None, of=of, page=paginate(rows, page, _PER_PAGE))


TEMPLATE_GLOBALS = {
    "all_findings": all_findings,
    "tracked": tracked,
    "share_of": share_of,
    "Comparison": Comparison,
}
