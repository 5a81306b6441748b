"""What happens around every request: access control and security headers."""

from contextlib import suppress

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import RouteContext, iter_route_contexts
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette import types
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.websockets import WebSocketClose

from opverdict_app.access import limits
from opverdict_app.access.callers import (
    READING,
    SESSION_COOKIE,
    Caller,
    bearer_of,
    caller_of,
    identify,
    is_question,
    require,
    require_own_origin,
    scopes_of,
)
from opverdict_app.access.exposure import Exposure
from opverdict_app.access.rates import rates_of
from opverdict_app.access.rules import Scope
from opverdict_app.base.projects import limited_to
from opverdict_app.web import errors
from opverdict_app.web.parameters import is_api

_LONGEST_FORM = 32 << 10  # bytes; a note and a ticket in any script
CONTENT_POLICY = (
    "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"
)
_HEADERS = {
    "Content-Security-Policy": CONTENT_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Nothing outlives a sign-in in a cache. For a badge, GitHub's image proxy looks for `no-cache`.
    "Cache-Control": "no-cache, no-store",
}
# Static files are revalidated by ETag, so an upgrade never shows new pages with old styles.
_STATIC_HEADERS = _HEADERS | {"Cache-Control": "no-cache"}


class AccessControl:
    def __init__(self, app: types.ASGIApp, exposure: Exposure) -> None:
        self.app = app
        self.exposure = exposure

    async def __call__(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        handler, token = self.app, None
        if scope["type"] == "websocket":
            handler = WebSocketClose()
        elif scope["type"] == "http":
            request = Request(scope, receive)
            try:
                route = await self._admit(request)
                token = caller_of(request).token
                if route and (limit := limits.body_limit(request, route)):
                    receive = _replay(await limits.read_body(request, limit), receive)
            except HTTPException as error:
                if error.status_code == 401:
                    await _keep_form(request)
                handler = errors.refused(request, error)
            except (DBAPIError, PoolTimeout) as error:
                handler = errors.unavailable(request, error)
            except ClientDisconnect:
                return
        with limited_to(token.projects if token else None):
            await handler(scope, receive, send)

    async def _admit(self, request: Request) -> RouteContext | None:
        self.exposure.require_known_host(request)
        routes = iter_route_contexts(request.app.routes)
        route = next((route for route in routes if route.matches(request.scope)[0] is Match.FULL), None)
        needed = scopes_of(route, request.method) if route else {Scope.READ}
        if needed == set() and (is_api(request) or request.scope["path"].startswith("/static/")):
            return route
        await run_in_threadpool(self._identify, request, route)
        if needed is None:
            raise HTTPException(403, "This route declares no scope, so nobody may use it.")
        for scope in sorted(needed):
            require(request, scope)
        # A worker's results are never refused, and signing in is counted once it is known whose it is.
        if route and request.method not in READING and needed - {Scope.WORKER}:
            rates_of(request).count_write(request, request.state.caller.token)
        return route

    def _identify(self, request: Request, route: RouteContext | None) -> None:
        has_bearer = bearer_of(request) is not None
        is_from_owner = request.state.is_from_owner = not has_bearer and self.exposure.is_from_owner(request)
        # A declared `read` on a POST still needs a token.
        is_reading = request.method in READING or route is None
        reads_freely = is_reading and (is_from_owner or self.exposure.options.public)
        if route and is_question(route):
            reads_freely = is_from_owner
        if has_bearer or SESSION_COOKIE in request.cookies:
            request.state.caller = identify(request, reads_freely)
        else:
            request.state.caller = Caller(reads_freely=reads_freely)


async def _keep_form(request: Request) -> None:
    """For the sign-in page to carry along, if one of our pages sent it."""
    is_form = request.headers.get("content-type") == "application/x-www-form-urlencoded"
    if is_form and request.method == "POST" and not is_api(request):
        with suppress(HTTPException, ClientDisconnect):
            require_own_origin(request)
            request.state.unsent = (await limits.read_body(request, _LONGEST_FORM)).decode(errors="replace")


def _replay(body: bytes, receive: types.Receive) -> types.Receive:
    pending = [{"type": "http.request", "body": body}]

    async def replayed() -> types.Message:
        return pending.pop() if pending else await receive()

    return replayed


class SecurityHeaders:
    def __init__(self, app: types.ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        async def send_with_headers(message: types.Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                is_static = scope["path"].startswith("/static/")
                for name, value in (_STATIC_HEADERS if is_static else _HEADERS).items():
                    headers.setdefault(name, value)
            await send(message)

        await self.app(scope, receive, send_with_headers)
