"""Signing a browser in with a token or a link, and out again."""

import re
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from markupsafe import Markup

from opverdict_app.access.callers import (
    CSRF_FIELD,
    OPEN,
    SESSION_COOKIE,
    Caller,
    caller_of,
    require_own_form,
    require_own_origin,
)
from opverdict_app.access.rates import rates_of
from opverdict_app.access.rules import Scope
from opverdict_app.access.store import SESSION_LIFE, close_session, find_token, open_session, use_link
from opverdict_app.web.parameters import Store, TheService, is_https
from opverdict_app.web.rendering import current_request, render

router = APIRouter(dependencies=[OPEN])

# Browsers read `//x` and `/\x` as another host, and drop tabs and line ends first.
_OWN_PATH = re.compile(r"/(?![/\\]|sign-(in|out))[!-~]{0,4000}")
_LINK = re.compile(r"#([0-9a-f]{64})$")  # see `links`


def _own(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"


@router.get("/sign-in")
def sign_in_page(request: Request, target: Annotated[str, Query(alias="next")] = "/") -> Response:
    return render(request, "access/sign_in.html", target=_own(target), unsent="")


@router.post("/sign-in", dependencies=[Depends(require_own_origin)])
def sign_in(
    request: Request,
    service: TheService,
    secret: Annotated[str, Form(alias="token")] = "",
    target: Annotated[str, Form(alias="next")] = "/",
    unsent: Annotated[str, Form()] = "",
) -> Response:
    """`unsent` is a form for `target`, which was refused for want of a session."""
    secret, target = secret.strip(), _own(target)
    if link := _LINK.search(secret):
        with service.database.write() as connection:
            token, fault = use_link(connection, link[1]), "That link has expired or has been used."
    else:
        with service.database.read() as connection:
            token, fault = find_token(connection, secret), "That token is unknown or has been revoked."
    if token is None or not token.scope.allows(Scope.TRIGGER if unsent else Scope.READ):
        if token:
            fault = "Your form needs a trigger token." if unsent else "A worker's token cannot sign in."
        rates_of(request).count_failure(request, fault)
        status = 403 if token else 401
        return render(
            request, "access/sign_in.html", status_code=status, target=target, unsent=unsent, fault=fault
        )
    rates_of(request).count_write(request, token)
    with service.database.write() as connection:
        if previous := caller_of(request).session:
            close_session(connection, previous)
        session = open_session(connection, token)
    response: Response = RedirectResponse(target, 303)
    if unsent:
        request.state.caller = Caller(token, session)
        fields = parse_qsl(unsent, keep_blank_values=True)
        response = render(request, "access/resend.html", target=target, fields=fields)
    response.set_cookie(
        SESSION_COOKIE,
        session,
        max_age=int(SESSION_LIFE.total_seconds()),
        httponly=True,
        samesite="lax",  # so that a link from a chat or a CI log opens signed in
        secure=is_https(request) or (service.config.service.url or "").startswith("https:"),
    )
    return response


@router.post("/sign-out", dependencies=[Depends(require_own_origin), Depends(require_own_form)])
def sign_out(request: Request, database: Store) -> Response:
    if session := caller_of(request).session:
        with database.write() as connection:
            close_session(connection, session)
    response = RedirectResponse("/", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response


def _caller() -> Caller:
    return caller_of(current_request.get())


def _csrf_field() -> Markup:
    return Markup('<input type="hidden" name="{}" value="{}">').format(CSRF_FIELD, _caller().csrf)


TEMPLATE_GLOBALS = {
    "can": lambda scope: _caller().can(scope),
    "csrf_field": _csrf_field,
    "signed_in_as": lambda: _caller().session and _caller().token,
}
