"""The OpenAPI document, completed with what FastAPI cannot see, and the page that shows it."""

from functools import cache
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import RouteContext, iter_route_contexts

from opverdict_app.access.callers import scopes_of
from opverdict_app.server.middleware import CONTENT_POLICY
from opverdict_app.server.openapi_examples import EXAMPLES
from opverdict_app.server.openapi_texts import ERRORS, INTRODUCTION, OWN_ERRORS, PARAMETERS, TAGS
from opverdict_app.web.rendering import render

_BEARER = {"type": "http", "scheme": "bearer", "description": "Made by `opverdict token create`."}

router = APIRouter()


@router.get("/docs")
def api_reference(request: Request) -> Response:
    page = render(request, "server/docs.html", tab="API")
    # The viewer's style sheet holds its icons.
    page.headers["Content-Security-Policy"] = f"{CONTENT_POLICY}; img-src 'self' data:"
    return page


def install(app: FastAPI) -> None:
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        document = generate()
        document["info"]["description"] = INTRODUCTION
        document["tags"] = [{"name": name, "description": text} for name, text in TAGS.items()]
        document["components"]["securitySchemes"] = {"bearer": _BEARER}
        models = document["components"]["schemas"]
        for name, example in EXAMPLES.items():
            models[name]["examples"] = [example]
        for route in iter_route_contexts(app.routes):
            for method, operation in document["paths"].get(route.path_format, {}).items():
                if method.upper() in (route.methods or ()):
                    _complete(operation, route, method.upper())
                    for parameter in operation.get("parameters", ()):
                        _simplify(parameter["schema"], models)
                        _explain(parameter, route.name or "")
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _complete(operation: dict[str, Any], route: RouteContext, method: str) -> None:
    name = route.name or ""
    operation["summary"] = operation["summary"].capitalize().replace(" s ", "'s ")
    statuses = {400}
    if scopes := sorted(map(str, scopes_of(route, method) or ())):
        operation["security"] = [{"bearer": scopes}]
        # Viewers show only the scopes of OAuth.
        need = f"Needs the scope `{'` and `'.join(scopes)}`."
        operation["description"] = f"{operation.get('description', '')}\n\n{need}".strip()
        statuses |= {401, 403, 429}
    if body := operation.get("requestBody"):
        is_upload = "application/octet-stream" in body["content"] or name == "submit_runs"
        statuses |= {413, 507} if is_upload else {413}
    answers = operation["responses"]
    statuses |= {int(status) for status in answers if int(status) >= 400}
    if "parameters" not in operation:
        statuses -= {404} if body else {404, 422}
    errors = {status: ERRORS[status] for status in statuses} | OWN_ERRORS.get(name, {})
    operation["responses"] = {status: answer for status, answer in answers.items() if int(status) < 400}
    for status, description in sorted(errors.items()):
        # An error is JSON, whatever the route's own answer is.
        schema = {"$ref": f"#/components/schemas/{'Invalid' if status == 422 else 'Problem'}"}
        content = {"application/json": {"schema": schema}}
        operation["responses"][str(status)] = {"description": description, "content": content}


def _simplify(schema: dict[str, Any], models: dict[str, Any]) -> None:
    """A parameter is left out rather than null or blank, and its choices are one list."""
    variants = [
        models.get(variant.get("$ref", "").rpartition("/")[2], variant)
        for variant in schema.pop("anyOf", ())
        if variant != {"type": "null"}
    ]
    if variants and all("enum" in variant for variant in variants):
        schema |= {"type": "string", "enum": [choice for variant in variants for choice in variant["enum"]]}
    elif variants:
        schema |= variants[0] if len(variants) == 1 else {"anyOf": variants}
    if schema.get("default") in ("", []):
        del schema["default"]


def _explain(parameter: dict[str, Any], route: str) -> None:
    schema, name = parameter["schema"], parameter["name"]
    text, example = PARAMETERS.get(f"{route}.{name}") or PARAMETERS.get(name) or ("", None)
    text = parameter.get("description") or text
    if example is not None:
        schema["examples"] = [[example] if schema.get("type") == "array" else example]
        # "Try it" fills this one in, which for a filter would leave most services with nothing to show.
        if parameter["required"] or name == "limit":
            parameter["example"] = schema["examples"][0]
        elif f"`{example}`" not in text:
            text += f" Example: `{example}`."
    if text:
        parameter["description"] = text
