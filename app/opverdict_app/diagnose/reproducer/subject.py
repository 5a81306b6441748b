"""Finds a result, and what is known of the backend that gave it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from opverdict.backends.catalog import RUNTIMES, find_backend
from opverdict.backends.definition import Backend
from opverdict.core.case import CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.core.result import Result
from opverdict.fleet.run_options import allowed_options
from opverdict_app.base.service import Refused
from opverdict_app.runs.kept_files import StoredFile, files_of
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.results import results_of
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.store import get_run


@dataclass(frozen=True)
class Subject:
    run: Run
    position: int
    case: CaseInfo
    result: Result
    backend: Backend
    is_defined: bool  # if not, the backend is as its environment suggests, with default options
    files: Sequence[StoredFile] = ()
    ignored: Sequence[str] = ()  # those of the run's options that `backend` lacks


def find_subject(connection: Connection, backends: Mapping[str, Backend], run_id: int, name: str) -> Subject:
    run = get_run(connection, run_id)
    if run is None:
        raise Refused(404, f"There is no run {run_id}.")
    cases = cases_of(connection, run.pack_digest)
    position = next((at for at, case in enumerate(cases) if case.name == name), None)
    if position is None:
        raise Refused(404, f"Run {run_id} has no case named {name!r}. Give its whole name.")
    result = results_of(connection, run_id, [position], with_details=True).get(position)
    if result is None:
        raise Refused(404, f"Run {run_id} has no result for {name!r}.")
    try:
        backend, is_defined = find_backend(run.backend, backends), True
    except OpverdictError:  # only a worker or a CI job has its definition
        fitting = (each for each in RUNTIMES.values() if each.environment_key in run.environment)
        adapter = next((each.adapter for each in fitting), "")
        options = {"provider": run.environment["provider"]} if adapter == "onnxruntime" else {}
        backend, is_defined = Backend(run.backend, adapter, options), False
    try:  # a check's run may have been submitted, and then its options are whatever its sender wrote
        options, ignored = allowed_options(run.options) if run.check_id else (run.options, [])
    except OpverdictError as error:
        raise Refused(422, f"Run {run_id} cannot be repeated, because of {error}.") from None
    ignored = [] if run.probe else ignored  # the gate's own questions
    files = files_of(connection, run_id, result)
    return Subject(
        run, position, cases[position], result, backend.for_run(options), is_defined, files, ignored
    )
