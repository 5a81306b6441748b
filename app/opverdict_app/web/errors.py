"""Errors as a page for people and as JSON for programs."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException

from opverdict.core.errors import OpverdictError
from opverdict_app.services.trigger import Refused
from opverdict_app.web.rendering import render

logger = logging.getLogger(__name__)


class Problem(BaseModel):
    detail: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {404: {"model": Problem}, 503: {"model": Problem}}


def _wants_json(request: Request) -> bool:
    return bool(request.scope["path"].startswith(("/api/", "/healthz")))


def _answer(request: Request, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    if _wants_json(request):
        return JSONResponse({"detail": detail}, status, headers)
    title = "That address is not valid" if status == 422 else HTTPStatus(status).phrase.capitalize()
    if detail == HTTPStatus.NOT_FOUND.phrase:
        detail = "There is no page at this address."
    response = render(request, "error.html", status_code=status, status=status, title=title, detail=detail)
    response.headers.update(headers or {})
    return response


def install(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        return _answer(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(OpverdictError)
    def impossible(request: Request, error: OpverdictError) -> Response:
        return _answer(request, error.status if isinstance(error, Refused) else 400, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if _wants_json(request):
            return await request_validation_exception_handler(request, error)
        faults = {f"{fault['loc'][:2][-1]}: {fault['msg']}.": None for fault in error.errors()}
        return _answer(request, 422, " ".join(faults))

    @app.exception_handler(DBAPIError)
    def unavailable(request: Request, error: DBAPIError) -> Response:
        logger.error("the database failed: %s", error.orig)
        return _answer(request, 503, "The database cannot answer. The server's log has the cause.")
