"""How a route says what it needs, and whether the caller has it. The server's middleware applies it."""

import hmac
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from fastapi import HTTPException, Request, params
from fastapi.routing import RouteContext
from starlette.routing import Mount

from opverdict_app.access.rates import rates_of
from opverdict_app.access.rules import Scope
from opverdict_app.access.store import Token, find_token, token_of_session
from opverdict_app.web.parameters import is_api

SESSION_COOKIE = "opverdict_session"
CSRF_FIELD = "csrf"
READING = ("GET", "HEAD")


@dataclass(frozen=True)
class Caller:
    token: Token | None = None
    session: str | None = None  # the cookie's secret, if the token came by one
    reads_freely: bool = False

    def can(self, scope: str) -> bool:
        if self.token is None:
            return self.reads_freely and Scope(scope) is Scope.READ
        return self.token.scope.allows(Scope(scope))

    @property
    def csrf(self) -> str:
        """Only a page that was served to this session can know it."""
        return hmac.new(self.session.encode(), b"csrf", "sha256").hexdigest() if self.session else ""


def caller_of(request: Request) -> Caller:
    caller: Caller = getattr(request.state, "caller", Caller())
    return caller


def is_insider(request: Request) -> bool:
    """Not a mere visitor of a public service."""
    return bool(request.state.is_from_owner or caller_of(request).token)


@dataclass(frozen=True)
class Need:
    scope: Scope | None  # None lets anyone in

    async def __call__(self, request: Request) -> None:
        """The gate has refused most callers by now, but it does not read forms."""
        if self.scope is not None:
            require(request, self.scope)
            await require_own_form(request)


def needs(scope: str) -> params.Depends:
    """For a route's or a router's `dependencies`. Without it, GET needs `read` and the rest is refused."""
    return params.Depends(Need(Scope(scope)))


OPEN = params.Depends(Need(None))


class _Question(Need):
    async def __call__(self, request: Request) -> None:
        require(request, Scope.READ)
        require_own_origin(request)


# For a form that only asks something and changes no result, so that a visitor on loopback may send it too.
# Its route limits the body itself, and then calls `require_own_form`.
QUESTION = params.Depends(_Question(Scope.READ))


def is_question(route: RouteContext) -> bool:
    return QUESTION in getattr(route, "dependencies", [])


def scopes_of(route: RouteContext, method: str) -> set[Scope] | None:
    """All that a caller needs; None where nobody is let in."""
    if isinstance(route.original_route, Mount) and route.path == "/static":
        return set()
    declared = [d.dependency for d in getattr(route, "dependencies", []) if isinstance(d.dependency, Need)]
    if not declared:
        return {Scope.READ} if method in READING else None
    return {need.scope for need in declared if need.scope}


def bearer_of(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def identify(request: Request, reads_freely: bool) -> Caller:
    """Asks the database every time, so that revoking takes effect at once in every process."""
    secret, session = bearer_of(request), request.cookies.get(SESSION_COOKIE)
    with request.app.state.database.glance() as connection:
        if secret is not None:
            return Caller(find_token(connection, secret))
        # The API takes a cookie only for reading, or a stolen one could upload a wheel and so run code.
        if session and (request.method in READING or not is_api(request)):
            token = token_of_session(connection, session)
            return Caller(token, session if token else None, reads_freely)
    return Caller(reads_freely=reads_freely)


def require(request: Request, scope: Scope) -> None:
    caller = caller_of(request)
    if caller.can(scope):
        return
    if caller.token is not None:
        raise HTTPException(403, f"This needs a token with the scope {scope}, not {caller.token.scope}.")
    if bearer_of(request) is not None:
        detail = "The token is unknown or has been revoked."
        rates_of(request).count_failure(request, detail)
    else:
        detail = f"This needs a token with the scope {scope}."
        if is_api(request) and request.method not in READING and SESSION_COOKIE in request.cookies:
            detail += " A sign-in only reads the API: send a bearer token, as Authorize on /docs does."
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def require_token(request: Request, what: str) -> None:
    """For what open reading does not give away."""
    if caller_of(request).token is None:
        detail = f"{what}, so this needs a token with the scope read. Browsers can sign in at /sign-in."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def require_own_origin(request: Request) -> None:
    """Guards sign-in too, where there is no session yet. Programs send neither header."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    own = (request.headers.get("host"), urlsplit(request.app.state.service.config.service.url or "").netloc)
    if site is not None:
        is_foreign = site not in ("same-origin", "none")
    else:  # browsers leave that header out over plain HTTP
        is_foreign = origin is not None and origin.partition("://")[2] not in filter(None, own)
    if is_foreign:
        raise HTTPException(403, "This form was sent from another site.")


async def require_own_form(request: Request) -> None:
    caller = caller_of(request)
    if caller.session is None or request.method in READING:
        return
    require_own_origin(request)
    form = await request.form()
    sent = str(form.get(CSRF_FIELD, ""))
    if not hmac.compare_digest(sent.encode(errors="replace"), caller.csrf.encode()):
        fields = form.multi_items()
        if all(isinstance(value, str) for _, value in fields):
            request.state.unsent = urlencode(fields)
        raise HTTPException(403, "This form is out of date. Go back, reload the page and try again.")
