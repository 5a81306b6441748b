"""One attempt at one case on one executor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.core import wire
from opverdict.core.case import Case, ModelFile
from opverdict.core.compare import Mismatch, compare_outputs
from opverdict.core.errors import BrokenBackend
from opverdict.core.result import FAILURES, Outcome, Result
from opverdict.core.text import printable, shorten
from opverdict.runner.connection import Connection, Died

_STAGE_WORDS = {"load": "while loading", "run": "while running"}


@dataclass
class _Progress:
    """What the executor has reported so far."""

    case: Case
    load_ms: float | None = None
    run_ms: float | None = None
    mismatch: Mismatch | None = None

    def note_outputs(self, reply: dict[str, Any], body: memoryview) -> None:
        self.run_ms = (self.run_ms or 0.0) + reply["ms"]
        if self.mismatch:
            return
        case, number = self.case, reply["data_set"]
        actual = [wire.read_value(value, body) for value in reply["values"]]
        found = compare_outputs(case.output_names, actual, case.data_sets[number].outputs, case.tolerance)
        if found and len(case.data_sets) > 1:
            found = found._replace(message=f"data set {number}: {found.message}")
        self.mismatch = found

    def finished(self, log: str) -> Result:
        if self.mismatch is None:
            return Result(Outcome.PASS, "", self.load_ms, self.run_ms)
        message, max_error = self.mismatch
        details = {"log": log} if log else None
        return Result(
            Outcome.WRONG, printable(message), self.load_ms, self.run_ms, max_error, details=details
        )

    def stopped(self, outcome: Outcome, message: str, log: str) -> Result:
        stage = "load" if self.load_ms is None else "run"
        details = {"stage": stage}
        if outcome in FAILURES:
            message = f"{_STAGE_WORDS[stage]}: {message}"
            details.update({"log": log} if log else {})
        return Result(outcome, printable(shorten(message)), self.load_ms, self.run_ms, details=details)


def attempt(connection: Connection, backend: Backend, case: Case, should_stop: Callable[[], bool]) -> Result:
    progress = _Progress(case)
    connection.request(_encode_request(case), backend.timeout)
    try:
        while True:
            reply, body = connection.receive(should_stop)
            if reply["event"] == "loaded":
                progress.load_ms = reply["ms"]
            elif reply["event"] == "outputs":
                progress.note_outputs(reply, body)
            elif reply["event"] == "done":
                return progress.finished(connection.take_log())
            elif reply["outcome"] == "broken":
                raise BrokenBackend(f"{reply['message']}\n{connection.take_log()}".strip())
            else:
                return progress.stopped(Outcome(reply["outcome"]), reply["message"], connection.take_log())
    except Died as death:
        return progress.stopped(death.outcome, str(death), connection.take_log())


def _encode_request(case: Case) -> bytes:
    body = wire.Body()
    model = str(case.model.path) if isinstance(case.model, ModelFile) else body.add_bytes(case.model)
    data_sets = [
        [[name, body.add_value(value)] for name, value in data.inputs.items()] for data in case.data_sets
    ]
    return wire.encode({"model": model, "outputs": case.output_names, "data_sets": data_sets}, body)
