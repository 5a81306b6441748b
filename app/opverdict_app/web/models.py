"""Uploads and checks of models, for the page and the API alike."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, NamedTuple

from fastapi import HTTPException, Query

from opverdict_app.rules.model_check import ModelCheck
from opverdict_app.services.model_check import check_model, speaking_runs
from opverdict_app.services.model_files import MAX_MODEL_MB, find_inventory
from opverdict_app.services.service import Service
from opverdict_app.web.parameters import MAX_COLUMNS

_AT_ONCE = 2  # uploads in one web process; each may take a child's memory and a model's size on disk
_places = threading.BoundedSemaphore(_AT_ONCE)

Backends = Annotated[
    tuple[str, ...],
    Query(alias="backend", max_length=MAX_COLUMNS, description="Default: every backend that has results."),
]


class Checked(NamedTuple):
    name: str
    check: ModelCheck
    known: list[str]  # every backend that has results


def limit_mb(service: Service) -> int:
    return min(MAX_MODEL_MB, service.config.service.max_upload_mb)


@contextmanager
def upload_place() -> Iterator[None]:
    if not _places.acquire(blocking=False):
        raise HTTPException(429, "Other models are being read. Try again in a moment.", {"Retry-After": "5"})
    try:
        yield
    finally:
        _places.release()


def checked(service: Service, model_id: str, backends: Sequence[str]) -> Checked:
    if (found := find_inventory(service.settings.home, model_id)) is None:
        raise HTTPException(404, "No such model is kept here. Upload it again.")
    name, inventory = found
    with service.database.read() as connection:
        runs = speaking_runs(connection)
        for backend in backends:
            if backend not in runs:
                known = f" These have: {', '.join(runs)}." if runs else ""
                raise HTTPException(404, f"The backend {backend[:100]} has no results here.{known}")
        chosen = {backend: runs[backend] for backend in backends or runs}
        return Checked(name, check_model(connection, inventory, chosen), list(runs))
