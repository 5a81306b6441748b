"""Adds what the gate enforces to the OpenAPI document, from the same declarations."""

from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from opverdict_app.web.access import scopes_of

_BEARER = {"type": "http", "scheme": "bearer", "description": "Made by `opverdict token create`."}
_PROBLEM = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}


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
    refusals = {"401": "The token is missing, unknown or revoked", "403": "The token has another scope"}
    if "requestBody" in operation:
        refusals["413"] = "The body is too large"
    for status, description in refusals.items():
        operation["responses"].setdefault(status, {"description": description, "content": _PROBLEM})
