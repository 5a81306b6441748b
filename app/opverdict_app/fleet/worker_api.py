"""The routes that workers call. Each is safe to repeat after a lost answer."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import FileResponse, StreamingResponse

from opverdict.core.errors import Damaged, OpverdictError
from opverdict.fleet.downloads import DAMAGED_STATUS
from opverdict.fleet.protocol import VERSION_HEADER, Offer, Receipt, WorkerStatus
from opverdict.fleet.requests import Digest, Label
from opverdict.fleet.transfer import pack_to_tar
from opverdict.fleet.wire import (
    Attempt,
    BrokenRun,
    ClaimRequest,
    Completion,
    by_digest,
    results_in,
    with_contents,
)
from opverdict.process.child import Stopped
from opverdict.runner.shards import Claim
from opverdict_app.access.callers import needs
from opverdict_app.base.database import MAX_ID
from opverdict_app.fleet.coordinator import DatabaseCoordinator
from opverdict_app.web.parameters import TheService

router = APIRouter(prefix="/worker", tags=["worker"], dependencies=[needs("worker")])


class PackResponse(StreamingResponse):
    media_type = "application/x-tar"


class WheelResponse(FileResponse):
    media_type = "application/zip"


async def _coordinator(service: TheService) -> DatabaseCoordinator:
    return DatabaseCoordinator(service)


Coordinator = Annotated[DatabaseCoordinator, Depends(_coordinator)]
Id = Annotated[int, Path(ge=1, le=MAX_ID)]


@router.put("/status", status_code=204)
def report_status(coordinator: Coordinator, status: WorkerStatus, response: Response) -> None:
    response.headers[VERSION_HEADER] = coordinator.report(status)


@router.get("/offers")
def list_offers(
    coordinator: Coordinator, backend: Annotated[list[Label], Query(max_length=200)]
) -> list[Offer]:
    """Runs with shards that nobody holds, the oldest first. Of many that are alike, only the first few."""
    return coordinator.offers(*backend)


@router.post("/runs/{run_id}/claim")
def claim_shard(coordinator: Coordinator, run_id: Id, body: ClaimRequest) -> Claim | None:
    """Null if no shard is free, or if the run was started in another environment."""
    return coordinator.claim(run_id, body.environment, body.host, body.ticket, most=body.most)


@router.post("/runs/{run_id}/break", status_code=204)
def break_run(coordinator: Coordinator, run_id: Id, body: BrokenRun) -> None:
    coordinator.break_run(run_id, body.reason)


@router.post("/shards/{shard_id}/extend")
def extend_lease(coordinator: Coordinator, shard_id: Id, body: Attempt) -> Receipt:
    claim = coordinator.find_claim(shard_id, body.attempt)
    return Receipt(accepted=claim is not None and coordinator.extend(claim))


@router.post("/shards/{shard_id}/release", status_code=204)
def release_shard(coordinator: Coordinator, shard_id: Id, body: Attempt) -> None:
    if claim := coordinator.find_claim(shard_id, body.attempt):
        coordinator.release(claim)


@router.post("/shards/{shard_id}/complete")
def complete_shard(
    coordinator: Coordinator,
    shard_id: Id,
    body: Completion,
    ticket: Annotated[Label | None, Query(alias="next")] = None,
) -> Receipt:
    """`next` is a random ticket with which to claim another shard of the run, in the same transaction."""
    claim = coordinator.find_claim(shard_id, body.attempt)
    if claim is None:
        return Receipt(accepted=False)
    if sorted(row[0] for row in body.results) != sorted(claim.positions):
        raise HTTPException(422, "A shard is completed with exactly one result for each of its cases.")
    results = with_contents(results_in(body.results), by_digest(body.files))
    return coordinator.deliver(claim, results, ticket)


@router.get("/packs/{digest}", response_class=PackResponse)
def download_pack(coordinator: Coordinator, digest: Digest) -> StreamingResponse:
    with _refusing_a_loss():
        pack = coordinator.pack(digest, time.time())
    return PackResponse(pack_to_tar(pack))


@router.get("/wheels/{digest}", response_class=WheelResponse)
def download_wheel(coordinator: Coordinator, digest: Digest) -> FileResponse:
    with _refusing_a_loss():
        path = coordinator.wheel(digest, time.time())
    return WheelResponse(path, media_type=WheelResponse.media_type, filename=path.name)


@contextmanager
def _refusing_a_loss() -> Iterator[None]:
    try:
        yield
    except OpverdictError as error:
        raise HTTPException(DAMAGED_STATUS if isinstance(error, Damaged) else 404, str(error)) from error
    except Stopped:
        raise HTTPException(503, "The service is stopping.") from None
