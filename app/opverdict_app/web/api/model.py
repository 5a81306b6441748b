"""Where a model will run correctly."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict_app.rules.model_verdict import Answer
from opverdict_app.services.model_files import keep_inventory
from opverdict_app.web.access import needs
from opverdict_app.web.api.uploads import BYTES, received
from opverdict_app.web.models import Backends, checked, limit_mb, upload_place
from opverdict_app.web.parameters import Text, TheService

router = APIRouter(prefix="/models", tags=["models"])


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
    verdict: Answer
    reason: str
    cautions: list[str]
    evidence: list[ModelEvidence]


class ModelBackend(BaseModel):
    backend: str
    verdict: Answer
    warnings: list[str]
    runs: list[int]
    nodes: list[ModelNode]


class ModelChange(ModelUsage):
    kind: Literal["regressed", "fixed", "changed"]
    base: Answer
    head: Answer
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
    request: Request, service: TheService, name: Text = "", backends: Backends = ()
) -> ModelReport:
    """The body is an ONNX file. Only its inventory is kept, and nothing is run."""
    with upload_place():
        async with received(request, service, limit_mb(service)) as upload:
            home = service.settings.home
            model_id = await run_in_threadpool(keep_inventory, home, upload, name or "model.onnx")
    return await run_in_threadpool(get_model, request, service, model_id, backends)


@router.get("/{model_id}")
def get_model(request: Request, service: TheService, model_id: str, backends: Backends = ()) -> ModelReport:
    """An uploaded model, judged by today's results."""
    name, check, _ = checked(service, model_id, backends)
    base = (service.config.service.url or str(request.base_url)).rstrip("/")
    return ModelReport(id=model_id, name=name, url=f"{base}/model/{model_id}", **check.to_json())
