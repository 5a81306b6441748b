"""How large and how deep a request's body may be."""

import re
from array import array
from itertools import accumulate

from fastapi import HTTPException, Request
from fastapi.routing import RouteContext

from opverdict_app.access.callers import is_question, scopes_of
from opverdict_app.access.rules import Scope
from opverdict_app.web.parameters import is_api

MB = 2**20
MAX_BODY = 1 * MB  # a check with its longest history takes a tenth
MAX_RESULTS_BODY = 64 * MB  # a run of 25,000 cases, each with a long message
MAX_NESTING = 32

_STRING = re.compile(rb'"[^"]*"?')
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def body_limit(request: Request, route: RouteContext) -> int | None:
    """None for API routes that declare no body: they ignore it, or stream it and count for themselves."""
    if request.method in ("GET", "HEAD") or (is_api(request) and not getattr(route, "body_field", None)):
        return None
    if is_question(route):
        return None
    own: int | None = getattr(route, "max_body_size", None)
    return own or (MAX_RESULTS_BODY if scopes_of(route, request.method) == {Scope.WORKER} else MAX_BODY)


def is_too_deep(document: bytes) -> bool:
    """Counts the brackets outside strings, which takes a fraction of the time of parsing."""
    unescaped = document.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = _STRING.sub(b"", unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b""))
    return MAX_NESTING + 1 in accumulate(array("b", brackets.translate(_STEPS)))


async def read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The request's body is larger than {limit / MB:g} MB.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > limit:
        raise too_large
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise too_large
    body = b"".join(chunks)
    if "json" in request.headers.get("content-type", "json").lower() and is_too_deep(body):
        raise HTTPException(422, f"The JSON is nested more than {MAX_NESTING} levels deep.")
    return body
