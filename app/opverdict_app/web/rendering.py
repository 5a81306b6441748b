"""The template environment, and the filters and links that templates share."""

import json
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from opverdict.core.result import FAILURES, Outcome
from opverdict.core.text import plural
from opverdict_app.resources import TEMPLATES
from opverdict_app.rules.matrix import Cell, Column, Score, Status
from opverdict_app.rules.specification import DTYPES
from opverdict_app.rules.speed import SHADES, lean_of, milliseconds, shade_of, times
from opverdict_app.web.access import CSRF_FIELD, Caller, caller_of

# Every state has a shape of its own, so that colour is never the only sign.
GLYPHS = {
    Status.PASS: "✓",
    Status.PARTIAL: "◐",
    Status.FAILING: "✕",
    Status.FALLBACK: "↓",
    Status.UNSUPPORTED: "⊘",
    Status.SKIPPED: "»",
    Status.PENDING: "…",
    Status.DISPUTED: "?",
    Status.UNTESTED: "–",
    Status.NOT_ALLOWED: "·",
}


def link(path: str, **parameters: object) -> str:
    """Empty parameters are left out, and a list repeats its name."""
    query = urlencode({name: value for name, value in parameters.items() if value}, doseq=True)
    return f"{path}?{query}" if query else path


def operator_path(name: str) -> str:
    return f"/operators/{quote(name, safe='')}"


def status_of(outcome: Outcome) -> Status:
    return Status.FAILING if outcome in FAILURES else Status(outcome.value)


def percent(score: Score) -> str:
    """Rounded down, so that 100% means all. Without results there is no score, rather than one of 0%."""
    if not score.counts:
        return "–"
    digits = 0 if score.passed in (0, score.total) else 1
    return f"{score.passed * 1000 // score.total / 10:.{digits}f}%"


def shortfall(score: Score, failures_only: bool = False) -> str:
    """What did not pass, failures first: `2 wrong, 5 unsupported`."""
    outcomes = [outcome for outcome in Outcome if outcome in FAILURES]
    if not failures_only:
        outcomes += [Outcome.FALLBACK, Outcome.UNSUPPORTED, Outcome.SKIPPED]
    parts = [f"{score.counts[o]:,} {o}" for o in outcomes if score.counts[o]]
    return ", ".join([*parts, f"{score.outstanding:,} not run"] if score.outstanding else parts)


def segments(score: Score) -> list[tuple[Status, int, int]]:
    """The status, start and length of each part of a stacked bar."""
    declined = (Status.FALLBACK, Status.UNSUPPORTED, Status.SKIPPED)
    sizes = {Status.PASS: score.passed, Status.FAILING: score.failures}
    sizes |= {status: score.counts[status] for status in declined}
    parts, start = [], 0
    for status, size in sizes.items():
        if size:
            parts.append((status, start, size))
            start += size
    return parts


def cell_drawer(
    macro: Callable[[Cell, bool, str], str], columns: Sequence[Column], narrowing: str
) -> Callable[..., Markup]:
    """Draws a row of the matrix. Most cells differ only in their link, so the macro sees each kind once."""
    ends = [(column.run.is_active, str(escape(f"?run={column.run.id}{narrowing}"))) for column in columns]
    around_link: dict[Hashable, list[str]] = {}

    def draw(cells: Sequence[Cell], path: str, *, is_whole_address: bool = False) -> Markup:
        path, drawn = str(escape(path)), []
        for cell, (is_active, query) in zip(cells, ends, strict=True):
            if (halves := around_link.get(key := (cell.key, is_active))) is None:
                halves = around_link[key] = str(macro(cell, is_active, "\0")).split("\0")
            drawn.append((path if is_whole_address else path + query).join(halves))
        return Markup("".join(drawn))

    return draw


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{2 if seconds < 0.01 else 0}f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    return f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def ago(moment: datetime) -> str:
    seconds = int((datetime.now(UTC) - moment).total_seconds())
    if seconds >= 14 * 86400:
        return f"{moment:%Y-%m-%d}"
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{plural(seconds // length, unit)} ago"
    return "just now"


def setting(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(setting, value))
    return value if isinstance(value, str) else json.dumps(value)


# Not in the context of a page, which imported macros cannot see.
_caller: ContextVar[Caller] = ContextVar("caller")

environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.globals |= {
    "link": link,
    "cell_drawer": cell_drawer,
    "GLYPHS": GLYPHS,
    "Outcome": Outcome,
    "DTYPES": DTYPES,
    "SHADES": SHADES,
}
environment.globals |= {
    "can": lambda scope: _caller.get().can(scope),
    "csrf_field": lambda: Markup('<input type="hidden" name="{}" value="{}">').format(
        CSRF_FIELD, _caller.get().csrf
    ),
    "signed_in_as": lambda: _caller.get().session and _caller.get().token,
}
environment.filters |= {
    "ago": ago,
    "duration": duration,
    "lean": lean_of,
    "milliseconds": milliseconds,
    "number": "{:,}".format,
    "operator_path": operator_path,
    "percent": percent,
    "plural": plural,
    "segments": segments,
    "setting": setting,
    "shade": shade_of,
    "shortfall": shortfall,
    "status_of": status_of,
    "times": times,
}


def own_address(request: Request, /, **changes: object) -> str:
    """This page's address, with some parameters replaced."""
    # A leading `//` would make it point at another host.
    path = "/" + quote(request.scope["path"].lstrip("/"))
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes and pair[1]]
    query = urlencode([*kept, *(pair for pair in changes.items() if pair[1])], doseq=True)
    return f"{path}?{query}" if query else path


def render(request: Request, template: str, *, status_code: int = 200, **context: Any) -> HTMLResponse:
    here = partial(own_address, request)
    rendering = _caller.set(caller_of(request))
    try:
        page = environment.get_template(template).render(request=request, here=here, **context)
    finally:
        _caller.reset(rendering)
    return HTMLResponse(page, status_code)
