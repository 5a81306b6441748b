"""Errors as a page for people and as JSON for programs."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.exceptions import HTTPException

from opverdict.core.errors import NoRoom, OpverdictError
from opverdict.core.text import printable, shorten
from opverdict_app.base.faults import DAMAGED, describe_failure, storage_fault
from opverdict_app.base.projects import describe_limit, own_projects
from opverdict_app.base.service import Refused
from opverdict_app.web.parameters import is_api
from opverdict_app.web.rendering import own_address, render

logger = logging.getLogger(__name__)


_MAX_FAULTS = 50
_MAX_FAULT_TEXT = 500  # characters


class Problem(BaseModel):
    detail: str


class Fault(BaseModel):
    loc: list[int | str]
    msg: str
    type: str


class Invalid(BaseModel):
    detail: list[Fault] | str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem},
    422: {"model": Invalid},
    503: {"model": Problem},
}


def _answer(request: Request, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    projects = own_projects()
    if projects and status == 404 and request.path_params and request.method not in ("GET", "HEAD"):
        # Alike for another project's id and for an unused one, so that it tells nothing.
        status, detail = 403, f"{describe_limit(projects)}. {detail}"
    detail = printable(detail)  # a lone surrogate cannot be encoded
    if is_api(request):
        return JSONResponse({"detail": detail}, status, headers)
    unsent = getattr(request.state, "unsent", "")  # a form whose session has ended
    if status == 401:
        target = own_address(request) if request.method == "GET" or unsent else "/"
        response = render(request, "access/sign_in.html", status_code=status, target=target, unsent=unsent)
    elif unsent:
        form: dict[str, Any] = {
            "target": own_address(request),
            "fields": parse_qsl(unsent, keep_blank_values=True),
        }
        response = render(request, "access/resend.html", status_code=status, **form)
    else:
        title = "That address is not valid" if status == 422 else HTTPStatus(status).phrase.capitalize()
        if detail == HTTPStatus.NOT_FOUND.phrase:
            detail = "There is no page at this address."
        response = render(
            request, "web/error.html", status_code=status, status=status, title=title, detail=detail
        )
    response.headers.update(headers or {})
    return response


def refused(request: Request, error: HTTPException) -> Response:
    return _answer(request, error.status_code, str(error.detail), error.headers)


def impossible(request: Request, error: OpverdictError) -> Response:
    return _answer(request, error.status if isinstance(error, Refused) else 400, str(error))


def invalid(request: Request, error: RequestValidationError) -> Response:
    """The input is never echoed: it may be huge, hold a secret, or be something that JSON cannot carry."""
    faults = [
        Fault(
            loc=[part if isinstance(part, int) else _brief(part) for part in fault["loc"]],
            msg=_brief(fault["msg"]),
            type=fault["type"],
        )
        for fault in error.errors()[:_MAX_FAULTS]
    ]
    if is_api(request):
        return JSONResponse(Invalid(detail=faults).model_dump(), 422)
    return _answer(request, 422, " ".join({f"{fault.loc[:2][-1]}: {fault.msg}.": None for fault in faults}))


def _brief(text: object) -> str:
    return shorten(printable(str(text)), _MAX_FAULT_TEXT)


def unavailable(request: Request, error: Exception) -> Response:
    """Raises what neither the database nor a disk explains."""
    fault = storage_fault(error) or (DAMAGED if request.app.state.database.is_damaged else None)
    if not (fault or isinstance(error, DBAPIError | PoolTimeout)):
        raise error
    logger.error("%s", describe_failure(error))
    if not fault:
        return _answer(request, 503, "The database cannot answer. The server's log has the cause.")
    # A worker keeps its results and tries again only after a 503.
    is_refused = isinstance(error, NoRoom | OSError) and not request.scope["path"].startswith(
        "/api/v1/worker/"
    )
    return _answer(request, 507 if is_refused else 503, f"{fault[0].upper()}{fault[1:]}.")


def install(app: FastAPI) -> None:
    app.exception_handler(HTTPException)(refused)
    app.exception_handler(OpverdictError)(impossible)
    app.exception_handler(RequestValidationError)(invalid)
    for kind in (DBAPIError, PoolTimeout, NoRoom, OSError, ValueError):  # a damaged row may be any nonsense
        app.exception_handler(kind)(unavailable)
