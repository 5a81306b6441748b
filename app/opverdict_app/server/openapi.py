"""The OpenAPI document, with each route's scopes, and its page. FastAPI's own page needs a CDN."""

import json
import re
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import iter_route_contexts
from markupsafe import Markup, escape

from opverdict_app.access.callers import scopes_of
from opverdict_app.web.rendering import render

_BEARER = {"type": "http", "scheme": "bearer", "description": "Made by `opverdict token create`."}
_PROBLEM = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}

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


def describe_access(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["components"]["securitySchemes"] = {"bearer": _BEARER}
        for route in iter_route_contexts(app.routes):
            for method, operation in document["paths"].get(route.path_format, {}).items():
                if method.upper() in (route.methods or ()) and (scopes := scopes_of(route, method.upper())):
                    _describe(operation, sorted(map(str, scopes)))
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _describe(operation: dict[str, Any], scopes: list[str]) -> None:
    operation["security"] = [{"bearer": scopes}]
    refusals = {"401": "The token is missing, unknown or revoked"}
    refusals["403"] = "The token is for another scope or project"
    refusals["429"] = "Too many requests; `Retry-After`, where it is sent, says how many seconds to wait"
    if "requestBody" in operation:
        refusals["413"] = "The body is too large"
    for status, description in refusals.items():
        operation["responses"].setdefault(status, {"description": description, "content": _PROBLEM})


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
        request, "server/docs.html", tab="API", groups=groups, schemas=schemas, prose=_prose, bounds=_bounds
    )
