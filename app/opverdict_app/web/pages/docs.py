"""The API's reference, drawn from its OpenAPI document. FastAPI's own page needs a CDN."""

import json
import re
from typing import Any

from fastapi import APIRouter, Request, Response
from markupsafe import Markup, escape

from opverdict_app.web.rendering import render

router = APIRouter()

_BOUNDS = {
    "minimum": "at least {:,.0f}",
    "maximum": "at most {:,.0f}",
    "exclusiveMaximum": "below {:,.0f}",
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} items",
    "maxProperties": "up to {:,} entries",
    "pattern": "matches `{}`",
}


def _prose(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


def _bounds(schema: dict[str, Any]) -> str:
    parts = [
        wording.format(variant[key])
        for variant in (schema, *schema.get("anyOf", ()))
        for key, wording in _BOUNDS.items()
        if key in variant
    ]
    if schema.get("default") not in (None, "", [], {}):
        parts.append(f"default `{json.dumps(schema['default'])}`")
    return ", ".join(parts)


@router.get("/docs")
def api_reference(request: Request) -> Response:
    document = request.app.openapi()
    groups: dict[str, list[dict[str, Any]]] = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            tag = operation.get("tags", ["service"])[0]
            groups.setdefault(tag, []).append({**operation, "path": path, "method": method.upper()})
    schemas = document["components"]["schemas"]
    return render(
        request, "docs.html", tab="API", groups=groups, schemas=schemas, prose=_prose, bounds=_bounds
    )
