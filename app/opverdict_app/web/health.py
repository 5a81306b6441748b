"""Tells a load balancer whether this process can serve."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from opverdict_app.store.runs import get_run
from opverdict_app.web.errors import Problem
from opverdict_app.web.parameters import Store

router = APIRouter()


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/healthz", responses={503: {"model": Problem}})
def health(database: Store) -> Health:
    with database.read() as connection:
        get_run(connection, 1)  # any query on our own tables
    return Health(status="ok")
