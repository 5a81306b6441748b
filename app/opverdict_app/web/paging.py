"""How pages and the API cut long lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

from opverdict_app.base.database import MAX_ID

DEFAULT_LIMIT = 1000
MAX_LIMIT = 10_000
MAX_PAGE = 1_000_000

Item = TypeVar("Item")
PageNumber = Annotated[int, Query(ge=1, le=MAX_PAGE)]


class Paged(BaseModel):
    total: int = Field(description="Items in the whole list.")
    limit: int
    offset: int
    next_offset: int | None = Field(description="Where the next page starts; null on the last.")


@dataclass
class PageRequest:
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = DEFAULT_LIMIT
    offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0

    def cut(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.offset : self.offset + self.limit]

    def describe(self, total: int) -> dict[str, int | None]:
        """The fields of `Paged`."""
        stop = self.offset + self.limit
        return {"total": total, **vars(self), "next_offset": stop if stop < total else None}


Paging = Annotated[PageRequest, Depends()]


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
