"""Where a model will run correctly. The page shares the handling of uploads."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.access.callers import needs
from opverdict_app.base.service import Service
from opverdict_app.checks.uploads_api import BYTES, received
from opverdict_app.models.checking import check_model, speaking_runs
from opverdict_app.models.files import MAX_MODEL_MB, find_inventory, keep_inventory
from opverdict_app.models.rules.check import ModelCheck
from opverdict_app.models.rules.verdict import NodeAnswer
from opverdict_app.runs.api import Focused
from opverdict_app.runs.focus import Focus
from opverdict_app.web.parameters import MAX_COLUMNS, Text, TheService
from opverdict_app.web.rendering import link

_AT_ONCE = 2  # uploads in one web process; each may take a child's memory and a model's size on disk
_places = threading.BoundedSemaphore(_AT_ONCE)

Backends = Annotated[
    tuple[str, ...],
    Query(alias="backend", max_length=MAX_COLUMNS, description="Default: every backend that has results."),
]

router = APIRouter(prefix="/models", tags=["models"])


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


def checked(service: Service, focus: Focus, model_id: str, backends: Sequence[str]) -> Checked:
    if (found := find_inventory(service.settings.home, model_id)) is None:
        raise HTTPException(404, "No such model is kept here. Upload it again.")
    name, inventory = found
    with service.database.read() as connection:
        runs = speaking_runs(connection, focus)
        for backend in backends:
            if backend not in runs:
                known = f" These have: {', '.join(runs)}." if runs else ""
                raise HTTPException(404, f"The backend {backend[:100]} has no results {focus.place}.{known}")
        chosen = {backend: runs[backend] for backend in backends or runs}
        return Checked(name, check_model(connection, inventory, chosen), list(runs))


class ModelEvidence(BaseModel):
    case: str
    run: int
    outcome: Outcome
    message: str
    differences: list[str] = Field(description="Its attribute values that the model's nodes lack.")
    decides: bool


class ModelUsage(BaseModel):
    operator: str
    opset: int | None
    version: int | None
    dtype: str | None
    dtypes: list[str] = Field(description="Its own first, then those of its other inputs and outputs.")
    count: int


class ModelNode(ModelUsage):
    verdict: NodeAnswer
    reason: str
    cautions: list[str]
    evidence: list[ModelEvidence]


class ModelBackend(BaseModel):
    backend: str
    verdict: NodeAnswer
    warnings: list[str]
    runs: list[int]
    nodes: list[ModelNode]


class ModelChange(ModelUsage):
    kind: Literal["regressed", "fixed", "changed"]
    base: NodeAnswer
    head: NodeAnswer
    cases: list[str]


class ModelReport(BaseModel):
    id: str
    name: str
    url: str
    opset: int | None
    ir_version: int
    fault: str | None = Field(description="Of the first node that is not valid ONNX.")
    backends: list[ModelBackend]
    changes: list[ModelChange] | None = Field(
        description="From the first to the second of just two backends."
    )


@router.post("", dependencies=[needs("read")], openapi_extra=BYTES)
async def check_a_model(
    request: Request, service: TheService, focus: Focused, name: Text = "", backends: Backends = ()
) -> ModelReport:
    """The body is an ONNX file. Only its inventory is kept, and nothing is run."""
    with upload_place():
        async with received(request, service, limit_mb(service)) as upload:
            home = service.settings.home
            model_id = await run_in_threadpool(keep_inventory, home, upload, name or "model.onnx")
    return await run_in_threadpool(get_model, request, service, focus, model_id, backends)


@router.get("/{model_id}")
def get_model(
    request: Request, service: TheService, focus: Focused, model_id: str, backends: Backends = ()
) -> ModelReport:
    """An uploaded model, judged by today's results."""
    name, check, _ = checked(service, focus, model_id, backends)
    base = (service.config.service.url or str(request.base_url)).rstrip("/")
    url = link(f"{base}/model/{model_id}", **focus.parameters)
    return ModelReport(id=model_id, name=name, url=url, **check.to_json())
