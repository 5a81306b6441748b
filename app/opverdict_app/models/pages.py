"""Upload a model, and see where it will run correctly."""

import shutil
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from opverdict.core.errors import NoRoom, OpverdictError
from opverdict.core.text import printable
from opverdict.process.room import require_room
from opverdict_app.access.callers import QUESTION, is_insider, needs, require_own_form
from opverdict_app.base.projects import own_projects, owner_for
from opverdict_app.base.service import Service
from opverdict_app.checks.ownership import record_upload
from opverdict_app.checks.uploads import require_room_for, scratch_folder
from opverdict_app.models.api import Backends, checked, limit_mb, order_runs, upload_place
from opverdict_app.models.files import keep_inventory
from opverdict_app.models.rules.check import EVIDENCE_SHOWN
from opverdict_app.models.rules.inventory import sizes_in
from opverdict_app.runs.api import Focused
from opverdict_app.runs.store import choices_of
from opverdict_app.web.parameters import TheService
from opverdict_app.web.rendering import link, render

router = APIRouter()


def _form(request: Request, service: Service, fault: str | None = None, status: int = 200) -> HTMLResponse:
    context = {"fault": fault, "limit_mb": limit_mb(service), "may_upload": is_insider(request)}
    own = own_projects() or ()
    choices = own if len(own) > 1 and request.query_params.get("project") not in own else ()
    return render(request, "models/model_upload.html", status_code=status, projects=choices, **context)


@router.get("/model")
def upload_page(request: Request, service: TheService) -> HTMLResponse:
    return _form(request, service)


def _keep(service: Service, upload: UploadFile, dims: str, owner: str | None) -> str:
    sizes = sizes_in(filter(str.strip, dims.split(",")))
    with scratch_folder(service) as folder:
        path = Path(folder, "model.onnx")
        with path.open("wb") as file:
            shutil.copyfileobj(upload.file, file)
        model_id = keep_inventory(service.settings.home, path, printable(upload.filename or ""), sizes)
    record_upload(service.database, model_id, owner)
    return model_id


@router.post("/model", dependencies=[QUESTION])
async def upload_model(request: Request, service: TheService, focus: Focused) -> Response:
    # The server reads no more than the declared length, and the form's parser spools the file to disk.
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "This form needs a Content-Length.")
    if int(request.headers.get("content-length", 0)) > limit_mb(service) << 20:
        return _form(request, service, f"A model may have at most {limit_mb(service):,} MB.", 413)
    owner = owner_for(focus.project)
    require_room_for(service, int(request.headers.get("content-length", 0)))
    require_room()  # for the form's parser
    try:
        with upload_place():
            async with request.form(max_files=1, max_fields=2) as form:
                await require_own_form(request)
                upload = form.get("file")
                if not isinstance(upload, UploadFile) or not upload.filename:
                    return _form(request, service, "Choose an ONNX file.", 400)
                model_id = await run_in_threadpool(_keep, service, upload, str(form.get("dims", "")), owner)
    except NoRoom:
        raise
    except OpverdictError as error:
        return _form(request, service, f"{error}.", 400)
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut short.") from None
    return RedirectResponse(link(f"/model/{model_id}", **focus.parameters), 303)


@router.get("/model/{model_id}")
def model_page(
    request: Request, service: TheService, focus: Focused, model_id: str, backends: Backends = ()
) -> HTMLResponse:
    found = checked(service, focus, model_id, backends)
    check = found.check
    with service.database.read() as connection:
        choices = choices_of(connection, focus)
    rows = [
        (usage, [each.nodes[at] for each in check.backends]) for at, usage in enumerate(check.inventory.rows)
    ]
    rows.sort(key=lambda row: min(((node.answer.rank, not node.cautions) for node in row[1]), default=()))
    return render(
        request,
        "models/model.html",
        name=found.name,
        check=check,
        known=found.known,
        focus=focus,
        choices=choices,
        rivals=choices.rivals([run for each in check.backends for run in each.runs], by_suite=False),
        rows=rows,
        found=found,
        named=backends,
        lacking=[each for each in check.backends if each.missing],
        model_id=model_id,
        shown=EVIDENCE_SHOWN,
        live=found.is_running,
    )


@router.post("/model/{model_id}/runs", dependencies=[needs("trigger")])
def run_button(service: TheService, focus: Focused, model_id: str, backends: Backends = ()) -> Response:
    shown = checked(service, focus, model_id, backends)
    if shown.runnable and not shown.check.inventory.fault:  # if not, its page says why
        order_runs(service, focus, model_id, shown.served)
    return RedirectResponse(link(f"/model/{model_id}", backend=backends, **focus.parameters), 303)
