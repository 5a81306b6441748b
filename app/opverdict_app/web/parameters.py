"""Request parameters that pages and the API share, bounded before they reach a query."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query, Request
from pydantic import AfterValidator, BeforeValidator

from opverdict.core.text import printable
from opverdict_app.services.service import Service
from opverdict_app.store.database import Database

MAX_COLUMNS = 40
MAX_TEXT = 1000  # characters; a suite's name may be a path
MAX_PAGE = 1_000_000

Item = TypeVar("Item")


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


# A form sends the fields that were left empty too.
BlankIsNone = BeforeValidator(lambda value: None if value == "" else value)

Store = Annotated[Database, Depends(_database)]
TheService = Annotated[Service, Depends(_service)]
# PostgreSQL refuses NUL, so unprintable characters are escaped, as they are in what is stored.
Text = Annotated[str, Query(max_length=MAX_TEXT), AfterValidator(lambda text: printable(text).strip())]
OptionalId = Annotated[int | None, Query(), BlankIsNone]
ColumnIds = Annotated[
    tuple[int, ...], Query(alias="run", max_length=MAX_COLUMNS, description="Runs to show as columns.")
]
PageNumber = Annotated[int, Query(ge=1, le=MAX_PAGE)]


@dataclass(frozen=True)
class Pager:
    number: int
    size: int
    total: int

    @classmethod
    def at(cls, number: int, size: int, total: int) -> "Pager":
        """A page past the end gives the last one, since lists shrink under people's links."""
        return cls(min(number, cls(1, size, total).last), size, total)

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def stop(self) -> int:
        return min(self.start + self.size, self.total)


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    pager: Pager


def paginate(items: Sequence[Item], number: int, size: int) -> Page[Item]:
    pager = Pager.at(number, size, len(items))
    return Page(items[pager.start : pager.stop], pager)
