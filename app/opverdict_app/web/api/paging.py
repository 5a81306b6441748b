"""How the API pages its lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

from opverdict_app.store.tables import MAX_ID

DEFAULT_LIMIT = 1000
MAX_LIMIT = 10_000

Item = TypeVar("Item")


class Paged(BaseModel):
    total: int = Field(description="Items in the whole list.")
    limit: int
    offset: int
    next_offset: int | None = Field(description="Where the next page starts; null on the last.")


@dataclass
class Window:
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = DEFAULT_LIMIT
    offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0

    def cut(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.offset : self.offset + self.limit]

    def describe(self, total: int) -> dict[str, int | None]:
        """The fields of `Paged`."""
        stop = self.offset + self.limit
        return {"total": total, **vars(self), "next_offset": stop if stop < total else None}


Paging = Annotated[Window, Depends()]
