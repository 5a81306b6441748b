"""Where a model will run correctly. The page shares the handling of uploads."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.access.callers import needs
from opverdict_app.base.projects import owner_for
from opverdict_app.base.service import Service
from opverdict_app.checks.ownership import record_upload
from opverdict_app.checks.uploads_api import BYTES, received
from opverdict_app.models.checking import check_model, speaking_runs
from opverdict_app.models.files import MAX_MODEL_MB, find_inventory, keep_inventory
from opverdict_app.models.orders import OrderState, can_be_served, order_state, place_order, usual_backends
from opverdict_app.models.rules.check import BackendRuns, BackendVerdict, ModelCheck
from opverdict_app.models.rules.inventory import sizes_in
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
Dims = Annotated[
    tuple[str, ...], Query(alias="dim", max_length=100, description="A symbolic size, as in `batch_size=2`.")
]

router = APIRouter(prefix="/models", tags=["models"])


class Checked(NamedTuple):
    name: str
    check: ModelCheck
    known: list[str]  # every backend that has results
    served: list[str]  # those of the check's backends that a worker would run
    order: OrderState

    @property
    def is_running(self) -> bool:
        return bool(self.order.backends) or any(each.awaited for each in self.check.backends)

    @property
    def runnable(self) -> list[BackendVerdict]:
        """Those that lack results which nobody has asked for yet."""
        idle = (each for each in self.check.backends if each.backend not in self.order.backends)
        return [each for each in idle if each.backend in self.served and each.missing and not each.awaited]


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
    home = service.settings.home
    name, inventory = find_inventory(service, model_id)
    order = order_state(home, model_id)  # first, since an order is removed only after its runs are made
    with service.database.read() as connection:
        runs = speaking_runs(connection, focus)
        known = list(dict.fromkeys([*runs, *(() if focus.is_named else order.backends)]))
        named = list(backends or known or (() if focus.is_named else usual_backends(service, connection)))
        served = can_be_served(service, connection, named)
        for backend in backends:
            if backend not in known and (focus.is_named or backend not in served):
                others = f" These have: {', '.join(known)}." if known else ""
                raise HTTPException(404, f"The backend {backend[:100]} has no results {focus.place}.{others}")
        check = check_model(
            connection, home, inventory, {each: runs.get(each, BackendRuns()) for each in named}
        )
    return Checked(name, check, known, served, order)


def order_runs(service: Service, focus: Focus, model_id: str, backends: Sequence[str]) -> None:
    found = checked(service, focus, model_id, backends)
    if fault := found.check.inventory.fault:
        raise HTTPException(422, f"The model is not valid ONNX: {fault}.")
    if unserved := [name for name in backends if name not in found.served]:
        raise HTTPException(422, f"No worker serves the backend {unserved[0][:100]}.")
    if not found.served:
        raise HTTPException(422, "No worker serves any of the backends.")
    if found.runnable:
        place_order(service, focus, model_id, [each.backend for each in found.runnable])


class ModelEvidence(BaseModel):
    case: str
    run: int
    outcome: Outcome
    message: str
    differences: list[str] = Field(description="What it has, and the model's nodes lack.")
    decides: bool = Field(description="It is one of the model's own signatures.")


class ModelUsage(BaseModel):
    operator: str
    opset: int | None
    version: int | None
    dtype: str | None
    dtypes: list[str] = Field(description="Its own first, then those of its other inputs and outputs.")
    count: int


class ModelSignature(BaseModel):
    names: list[str] = Field(description="Of its nodes.")
    signature: str
    folded: bool = Field(description="Its nodes follow from constants and sizes alone.")
    shrunk_to: str | None = Field(description="What was tested, if its own sizes are too large.")
    verdict: NodeAnswer
    reason: str
    case: str | None
    run: int | None


class ModelNode(ModelUsage):
    verdict: NodeAnswer
    reason: str
    signatures: list[ModelSignature]
    cautions: list[str]
    evidence: list[ModelEvidence]


class ModelBackend(BaseModel):
    backend: str
    verdict: NodeAnswer
    missing: int = Field(description="How many signatures have a case, and no result yet.")
    reused: int = Field(description="How many results are from earlier runs. Here all are.")
    warnings: list[str]
    runs: list[int]
    nodes: list[ModelNode]


class ModelChange(ModelUsage):
    kind: Literal["regressed", "fixed", "changed"]
    base: NodeAnswer
    head: NodeAnswer
    names: list[str]
    cases: list[str]


class ModelReport(BaseModel):
    id: str
    name: str
    url: str
    opset: int | None
    ir_version: int
    inputs: dict[str, str] = Field(description="The dtype and sizes that each was given.")
    fault: str | None = Field(description="The first thing that makes the model invalid.")
    unloaded: str | None = Field(description="Why the whole graph has no case.")
    is_running: bool = Field(description="Cases that it lacks are being made or run.")
    failure: str | None = Field(description="Why the cases that were last asked for could not be made.")
    backends: list[ModelBackend]
    changes: list[ModelChange] | None = Field(
        description="From the first to the second of just two backends."
    )


@router.post("", dependencies=[needs("read")], openapi_extra=BYTES)
async def check_a_model(
    request: Request,
    service: TheService,
    focus: Focused,
    name: Text = "",
    backends: Backends = (),
    dims: Dims = (),
) -> ModelReport:
    """The body is an ONNX file. Only its inventory is kept, and no backend runs it."""
    sizes, owner = sizes_in(dims), owner_for(focus.project)
    with upload_place():
        async with received(request, service, limit_mb(service)) as upload:
            home = service.settings.home
            model_id = await run_in_threadpool(keep_inventory, home, upload, name or "model.onnx", sizes)
    await run_in_threadpool(record_upload, service.database, model_id, owner)
    return await run_in_threadpool(get_model, request, service, focus, model_id, backends)


@router.get("/{model_id}")
def get_model(
    request: Request, service: TheService, focus: Focused, model_id: str, backends: Backends = ()
) -> ModelReport:
    """An uploaded model, judged by today's results."""
    found = checked(service, focus, model_id, backends)
    base = (service.config.service.url or str(request.base_url)).rstrip("/")
    url = link(f"{base}/model/{model_id}", **focus.parameters)
    state: dict[str, Any] = {"is_running": found.is_running, "failure": found.order.failure}
    return ModelReport(id=model_id, name=found.name, url=url, **state, **found.check.to_json())


@router.post("/{model_id}/runs", dependencies=[needs("trigger")], status_code=202)
def run_a_model_s_cases(
    request: Request, service: TheService, focus: Focused, model_id: str, backends: Backends = ()
) -> ModelReport:
    """Has the workers run the signatures that lack a result. Poll the model while `is_running`."""
    order_runs(service, focus, model_id, backends)
    return get_model(request, service, focus, model_id, backends)
