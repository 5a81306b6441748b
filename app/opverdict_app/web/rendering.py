"""The template environment, and the filters and links that all templates share."""

import json
import re
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from opverdict.core.result import Outcome, cpu_fault
from opverdict.core.text import plural, visible
from opverdict_app.base.settings import TEMPLATES

STATIC = Path(__file__).parent / "static"


def link(path: str, /, **parameters: object) -> str:
    """Empty parameters are left out, and a list repeats its name."""
    query = urlencode({name: value for name, value in parameters.items() if value}, doseq=True)
    return f"{path}?{query}" if query else path


def operator_path(name: str) -> str:
    return f"/operators/{quote(name, safe='')}"


def backend_path(name: str, **parameters: object) -> str:
    """A proxy may rewrite a path that has a slash or `..` in a name, but leaves a query alone."""
    return link("/backend", name=name, **parameters)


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
current_request: ContextVar[Request] = ContextVar("request")

environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.globals |= {"link": link, "Outcome": Outcome, "cpu_fault": cpu_fault}
environment.filters |= {
    "ago": ago,
    "backend_path": backend_path,
    "duration": duration,
    "number": "{:,}".format,
    "operator_path": operator_path,
    "plural": plural,
    "setting": setting,
}


def add_template_helpers(*modules: ModuleType) -> None:
    """A subject's own: the `TEMPLATE_GLOBALS` and `TEMPLATE_FILTERS` of each module."""
    for module in modules:
        environment.globals |= getattr(module, "TEMPLATE_GLOBALS", {})
        environment.filters |= getattr(module, "TEMPLATE_FILTERS", {})


def published_runs(request: Request) -> frozenset[int] | None:
    """In a static copy, the only runs that a page may show."""
    return getattr(request.state, "published_runs", None)


def own_address(request: Request, /, **changes: object) -> str:
    """This page's address, with some parameters replaced."""
    # A leading `//` would make it point at another host.
    path = "/" + quote(request.scope["path"].lstrip("/"))
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes and pair[1]]
    query = urlencode([*kept, *(pair for pair in changes.items() if pair[1])], doseq=True)
    return f"{path}?{query}" if query else path


def render(request: Request, template: str, *, status_code: int = 200, **context: Any) -> HTMLResponse:
    here = partial(own_address, request)
    rendering = current_request.set(request)
    try:
        page = environment.get_template(template).render(
            request=request, here=here, published=published_runs(request), **context
        )
    finally:
        current_request.reset(rendering)
    return HTMLResponse(_visible_page(page), status_code)


def _visible_page(page: str) -> str:
    """But for the values of forms, which must come back as they are. Users' quotes are escaped by now."""
    if visible(page) is page:
        return page
    parts = re.split('( value="[^"]*")', page)
    return "".join(part if at % 2 else visible(part) for at, part in enumerate(parts))
