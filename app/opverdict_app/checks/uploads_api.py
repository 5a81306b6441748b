"""Wheels, packs and finished runs, sent by CI jobs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from opverdict.fleet.requests import Digest, Label, faults_of
from opverdict.fleet.uploads import PushedSuite, Submission, WheelName
from opverdict_app.access.callers import needs
from opverdict_app.base.projects import owner_for
from opverdict_app.base.service import Service
from opverdict_app.checks import uploads
from opverdict_app.checks.api import Accepted, IdempotencyKey, accepted
from opverdict_app.checks.ownership import is_own, record_upload
from opverdict_app.web.parameters import TheService

MAX_SUBMISSION_MB = 64  # unlike the other uploads, it is held in memory

router = APIRouter(prefix="/uploads", tags=["uploads"], dependencies=[needs("trigger")])


class Presence(BaseModel):
    is_stored: bool


async def _owner(
    project: Annotated[Label | None, Query(description="Needed with a token that has several.")] = None,
) -> str | None:
    return owner_for(project)


Owner = Annotated[str | None, Depends(_owner)]


def _body(media_type: str, **schema: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


BYTES = _body("application/octet-stream", type="string", format="binary")


@asynccontextmanager
async def received(request: Request, service: Service, limit_mb: int) -> AsyncIterator[Path]:
    too_large = HTTPException(413, f"This upload may have at most {limit_mb:,} MB.")
    if (size := int(request.headers.get("content-length", 0))) > limit_mb << 20:
        raise too_large
    uploads.require_room_for(service, size)

    def write(file: IO[bytes], chunk: bytes) -> None:
        if file.tell() >> 22 != (file.tell() + len(chunk)) >> 22:  # every 4 MB, since it may have no length
            uploads.require_room_for(service, 0)
        file.write(chunk)

    with uploads.scratch_folder(service) as folder:
        path = Path(folder) / "upload"
        with path.open("wb") as file:
            try:
                async for chunk in request.stream():
                    if file.tell() + len(chunk) > limit_mb << 20:
                        raise too_large
                    await run_in_threadpool(write, file, chunk)
            except ClientDisconnect:
                raise HTTPException(400, "The upload was cut short.") from None
        yield path


@router.get("/wheels/{digest}", dependencies=[Depends(_owner)])
def find_wheel(service: TheService, digest: Digest) -> Presence:
    return Presence(is_stored=is_own(service.database, digest) and uploads.has_wheel(service, digest))


@router.put("/wheels/{digest}", openapi_extra=BYTES)
async def upload_wheel(
    request: Request, service: TheService, digest: Digest, name: Annotated[WheelName, Query()], owner: Owner
) -> Presence:
    """`digest` is the SHA-256 of the body, and `name` the wheel's file name."""
    async with received(request, service, service.config.service.max_upload_mb) as upload:
        await run_in_threadpool(uploads.keep_wheel, service, upload, digest, name)
    await run_in_threadpool(record_upload, service.database, digest, owner)
    return Presence(is_stored=True)


@router.get("/packs/{digest}", dependencies=[Depends(_owner)])
def find_pack(service: TheService, digest: Digest) -> Presence:
    return Presence(is_stored=is_own(service.database, digest) and uploads.has_pack(service, digest))


@router.put("/packs/{digest}", openapi_extra=BYTES)
async def upload_pack(request: Request, service: TheService, digest: Digest, owner: Owner) -> Presence:
    """The body is the pack's folder as an uncompressed tar of plain files."""
    async with received(request, service, service.config.service.max_upload_mb) as upload:
        await run_in_threadpool(uploads.keep_pack, service, upload, digest)
    await run_in_threadpool(record_upload, service.database, digest, owner)
    return Presence(is_stored=True)


@router.post("/suites", response_model_exclude_none=True)
def push_suite(service: TheService, body: PushedSuite) -> PushedSuite:
    """Gives an uploaded pack a name that checks can use, or moves the name to it."""
    uploads.push_suite(service, body)
    return body


@router.post("/runs", status_code=202, openapi_extra=_body("application/json", type="object"))
async def submit_runs(
    request: Request, service: TheService, idempotency_key: IdempotencyKey = None
) -> Accepted:
    """Makes a check of runs that have ended. The body is written by `opverdict run --submit`."""

    def submit(upload: Path) -> int:
        try:
            submission = Submission.model_validate_json(upload.read_bytes())
        except ValidationError as error:
            raise HTTPException(422, faults_of(error)) from None
        return uploads.submit(service, submission, idempotency_key)

    limit_mb = min(MAX_SUBMISSION_MB, service.config.service.max_upload_mb)
    async with received(request, service, limit_mb) as upload:
        return accepted(request, await run_in_threadpool(submit, upload))
