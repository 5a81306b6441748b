"""What a developer's machine needs to repeat a check: its backends, packs and wheels."""

from contextlib import suppress

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, StreamingResponse

from opverdict.backends.catalog import find_backend
from opverdict.core.errors import OpverdictError
from opverdict.fleet.portable import PortableBackend
from opverdict.fleet.requests import Digest
from opverdict_app.access.callers import caller_of, require_token
from opverdict_app.checks.api import require_check
from opverdict_app.diagnose.replay.documents import CheckBackends, lists_of_cases
from opverdict_app.fleet.store import reported_definitions
from opverdict_app.fleet.worker_api import (
    Coordinator,
    PackResponse,
    WheelResponse,
    download_pack,
    download_wheel,
)
from opverdict_app.runs.store import runs_of_checks
from opverdict_app.web.parameters import Store, TheService

router = APIRouter(prefix="/checks/{check_id}", tags=["checks"])


@router.get("/backends")
def read_check_backends(request: Request, service: TheService, check_id: int) -> CheckBackends:
    """Each without its secrets and files. A worker's definition comes before the service's."""
    with service.database.read() as connection:
        check = require_check(connection, check_id)
        reported = reported_definitions(connection) if service.settings.broker_url else {}
    found = {}
    for name in check.backends if caller_of(request).token and not check.is_submitted else ():
        with suppress(OpverdictError):
            found[name] = reported.get(name) or PortableBackend.of(
                find_backend(name, service.config.backends)
            )
    return CheckBackends(is_submitted=check.is_submitted, backends=found)


@router.get("/packs/{digest}", response_class=PackResponse)
def download_check_pack(
    request: Request, database: Store, coordinator: Coordinator, check_id: int, digest: Digest
) -> StreamingResponse:
    """The cases of one of its runs, as an uncompressed tar."""
    with database.read() as connection:
        require_check(connection, check_id)
        runs = runs_of_checks(connection, [check_id])[check_id]
    if all(run.pack_digest != digest for run in runs):
        raise HTTPException(404, f"Check {check_id} has no such pack.")
    require_token(request, "A suite may be private")
    return download_pack(coordinator, digest)


@router.get("/wheels/{digest}", response_class=WheelResponse)
def download_check_wheel(
    request: Request, database: Store, coordinator: Coordinator, check_id: int, digest: Digest
) -> FileResponse:
    """A wheel of its build, or of a build that one of its slowdowns was compared with."""
    with database.read() as connection:
        check = require_check(connection, check_id)
    bases = [
        each.get("base_build") or {} for items in lists_of_cases(check.findings).values() for each in items
    ]
    if all(digest not in build.get("wheels", ()) for build in (check.build, *bases)):
        raise HTTPException(404, f"Check {check_id} has no such wheel.")
    require_token(request, "A build may be private")
    return download_wheel(coordinator, digest)
