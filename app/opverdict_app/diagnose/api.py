"""One case in one run: its evidence, and its reproducer."""

import tempfile
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import PlainTextResponse, Response, StreamingResponse
from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict.core.text import printable
from opverdict_app.access.callers import is_insider, require_token
from opverdict_app.diagnose.case_view import AskedCase
from opverdict_app.diagnose.evidence import CaseEvidence
from opverdict_app.diagnose.reproducer.assembly import reproducer_of, stem_of
from opverdict_app.diagnose.reproducer.subject import Subject, find_subject
from opverdict_app.runs.api import CaseResult, RunFields
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.rules.run import Verdict
from opverdict_app.runs.weights import is_withheld
from opverdict_app.web.parameters import TheService

router = APIRouter(tags=["runs"])

reproducer_router = APIRouter(tags=["runs"])

_CHUNK_BYTES = 1 << 18
_LONGEST_NAME = 4000


class CaseSighting(BaseModel):
    run: int
    backend: str
    check: int | None
    commit: str | None
    at: datetime
    digest: str
    flaky: bool
    outcome: Outcome
    message: str


class CaseReport(BaseModel):
    run: RunFields
    result: CaseResult
    evidence: CaseEvidence
    specifications: dict[str, str] = Field(description="The address of each operator's definition.")
    elsewhere: list[CaseSighting] = Field(description="On the other backends.")
    history: list[CaseSighting] = Field(description="In the nearest runs of this backend, the oldest first.")
    last_change: list[int] | None = Field(description="The runs before and after its outcome last changed.")


@router.get("/case")
def read_case(view: AskedCase) -> CaseReport:
    """The result, the graph, expected and actual values, other backends' results, and its history."""
    return CaseReport.model_validate(
        {
            "run": view.run.to_json(),
            "result": Verdict(view.case, view.result).to_json(),
            "evidence": view.evidence,
            "specifications": view.specifications,
            "elsewhere": [each._asdict() for each in view.elsewhere],
            "history": [each._asdict() for each in view.history],
            "last_change": view.last_change and [each.run for each in view.last_change],
        }
    )


class ZipResponse(StreamingResponse):
    media_type = "application/zip"


def _subject(
    request: Request, service: TheService, run: int, name: Annotated[str, Query(max_length=_LONGEST_NAME)]
) -> Subject:
    with service.database.read() as connection:
        subject = find_subject(connection, service.config.backends, run, printable(name))
        infos = cases_of(connection, subject.run.pack_digest)
    if is_withheld(request, service, subject.run, infos, subject.position):
        require_token(request, "This case may hold a model's weights")
    return subject


Asked = Annotated[Subject, Depends(_subject)]


class BytesResponse(Response):
    media_type = "application/octet-stream"


@router.get("/case/file", response_class=BytesResponse)
def get_kept_file(subject: Asked, file: Annotated[str, Query(max_length=_LONGEST_NAME)]) -> BytesResponse:
    """One of the `files` in the result's details. It is sent as a download, whatever it holds."""
    for each in subject.files:
        if each.name == file and each.content is not None:
            return BytesResponse(
                each.content, headers={"Content-Disposition": f'attachment; filename="{file}"'}
            )
    raise HTTPException(404, f"No file named {printable(file)} is stored with this result.")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


@reproducer_router.get("/reproducer", response_class=ZipResponse, status_code=200)
def get_reproducer(request: Request, service: TheService, subject: Asked) -> ZipResponse:
    """A zip archive: the case as `onnx_test_runner` reads it, the actual outputs, pins and a script."""
    with reproducer_of(service.settings.home, subject, gives_source=is_insider(request)) as made:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        made.write_archive(file)
    headers = {"Content-Disposition": f'attachment; filename="{stem_of(subject)}.zip"'}
    return ZipResponse(_chunks(file), headers=headers)


@reproducer_router.get("/reproducer.md", response_class=PlainTextResponse)
def get_bug_report(request: Request, service: TheService, subject: Asked) -> str:
    """Markdown to paste into a bug report. It is sent as plain text, which every browser shows."""
    with reproducer_of(service.settings.home, subject, gives_source=is_insider(request)) as made:
        return made.markdown
