"""One result, to be had again without opverdict."""

import tempfile
from collections.abc import Iterator
from typing import IO, Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import PlainTextResponse, StreamingResponse

from opverdict.core.text import printable
from opverdict_app.services.reproducer.assembly import reproducer_of, stem_of
from opverdict_app.services.reproducer.subject import Subject, find_subject
from opverdict_app.web.parameters import TheService

router = APIRouter(tags=["runs"])

_CHUNK_BYTES = 1 << 18
_LONGEST_NAME = 4000


class ZipResponse(StreamingResponse):
    media_type = "application/zip"


def _subject(service: TheService, run: int, name: Annotated[str, Query(max_length=_LONGEST_NAME)]) -> Subject:
    with service.database.read() as connection:
        return find_subject(connection, service.config.backends, run, printable(name))


Asked = Annotated[Subject, Depends(_subject)]


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


@router.get("/reproducer", response_class=ZipResponse, status_code=200)
def get_reproducer(service: TheService, subject: Asked) -> ZipResponse:
    """A zip archive: the case as `onnx_test_runner` reads it, the actual outputs, pins and a script."""
    with reproducer_of(service.settings.home, subject) as made:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        made.write_archive(file)
    headers = {"Content-Disposition": f'attachment; filename="{stem_of(subject)}.zip"'}
    return ZipResponse(_chunks(file), headers=headers)


@router.get("/reproducer.md", response_class=PlainTextResponse)
def get_bug_report(service: TheService, subject: Asked) -> str:
    """Markdown to paste into a bug report. It is sent as plain text, which every browser shows."""
    with reproducer_of(service.settings.home, subject) as made:
        return made.markdown
