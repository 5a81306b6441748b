"""Request parameters that pages and the API share, bounded before they reach a query."""

from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import AfterValidator, BeforeValidator

from opverdict.core.text import printable
from opverdict_app.base.database import Database
from opverdict_app.base.service import Service

MAX_COLUMNS = 40
MAX_TEXT = 1000  # characters; a suite's name may be a path

# A form sends the fields that were left empty too.
BlankIsNone = BeforeValidator(lambda value: None if value == "" else value)
# PostgreSQL refuses NUL, so unprintable characters are escaped, as they are in what is stored.
Text = Annotated[str, Query(max_length=MAX_TEXT), AfterValidator(lambda text: printable(text).strip())]
OptionalId = Annotated[int | None, Query(), BlankIsNone]
ColumnIds = Annotated[
    tuple[int, ...], Query(alias="run", max_length=MAX_COLUMNS, description="Runs to show as columns.")
]


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Store = Annotated[Database, Depends(_database)]
TheService = Annotated[Service, Depends(_service)]


def is_https(request: Request) -> bool:
    """For the browser, which may reach a proxy on any host. uvicorn believes only one on loopback."""
    return "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith(("/api/", "/healthz", "/metrics")))
