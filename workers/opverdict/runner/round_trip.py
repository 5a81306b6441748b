"""Cases in which a backend hands a model back: the export direction, and both directions of a function.

runtime, export     import and export -> checker -> independent runtime -> import again and run
function, import    apply -> independent runtime
function, export    apply -> checker -> independent runtime -> apply again -> independent runtime
"""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from opverdict.backends.definition import Backend
from opverdict.core import wire
from opverdict.core.buffers import Buffer
from opverdict.core.case import Case, CaseInfo, DataSet, ModelFile
from opverdict.core.diagnostics import with_diagnostic_first
from opverdict.core.errors import BrokenBackend
from opverdict.core.evidence import Evidence
from opverdict.core.result import ANSWERED, FAILURES, Outcome, Result
from opverdict.core.text import plural, printable, shorten
from opverdict.core.values import Tensor, Value
from opverdict.runner.attempt import attempt
from opverdict.runner.connection import Connection, Died
from opverdict.runner.cross_check import CrossCheckers


class _Decided(Exception):
    """A step has settled the case, and the later ones are not needed."""

    def __init__(self, result: Result) -> None:
        self.result = result


@dataclasses.dataclass
class RoundTrip:
    """One attempt at one case."""

    backend: Backend
    executor: Callable[[], Connection]
    cross_checkers: CrossCheckers
    should_stop: Callable[[], bool]
    info: CaseInfo | None
    _doubt: Result | None = None  # the first step that nobody could judge
    _near: Result | None = None  # the first whose answer was sound, but no pass
    _convert_ms: float | None = None

    def attempt(self, case: Case) -> Result:
        self.cross_checkers.watch(self.should_stop)
        try:
            if self.backend.adapter == "converter":
                result = self._apply_repeatedly(case)
            else:
                results = [self._export(part) for part in _by_input_shapes(case)]
                result = min(results, key=lambda each: each.outcome is Outcome.PASS)
        except _Decided as decided:
            result = decided.result
        else:
            result = self._doubt or self._near or result
        return result._replace(message=printable(shorten(result.message)), load_ms=self._convert_ms)

    def _export(self, case: Case) -> Result:
        exported = self._convert(case, ("while importing", "while exporting"))
        self._stop_if_failed(self.cross_checkers.check(case, exported))
        confirmed = self._cross_check(case, exported, "the exported model")
        again = attempt(self.executor(), self.backend, exported, self.should_stop, self.info)
        if again.outcome not in ANSWERED:
            raise _Decided(again._replace(message=f"the exported model, imported again: {again.message}"))
        return again._replace(message=again.message or confirmed.message)

    def _apply_repeatedly(self, case: Case) -> Result:
        result = self._apply(case)
        try:
            for _ in range(self.backend.repeats - 1):
                self._apply(case)
        except _Decided as later:
            raise _Decided(later.result._replace(flaky=True)) from None
        return result

    def _apply(self, case: Case) -> Result:
        converted = self._convert(case, ("while reading the model", "while converting"))
        if self.backend.direction == "import":
            return self._cross_check(case, converted, "the converted model")
        self._stop_if_failed(self.cross_checkers.check(case, converted))
        confirmed = self._cross_check(case, converted, "the exported model")
        twice = self._convert(converted, ("while reading the exported model", "while converting again"))
        if twice.model == converted.model:
            return confirmed
        return self._cross_check(case, twice, "the model converted twice")

    def _cross_check(self, original: Case, converted: Case, noun: str) -> Result:
        return self._stop_if_failed(self.cross_checkers.run(original, converted, noun, self.info))

    def _stop_if_failed(self, opinion: Result) -> Result:
        if opinion.outcome in FAILURES:
            raise _Decided(opinion)
        if opinion.outcome is Outcome.SKIPPED:  # a later step may yet find a fault
            self._doubt = self._doubt or opinion
        elif opinion.outcome is not Outcome.PASS:
            self._near = self._near or opinion
        return opinion

    def _convert(self, case: Case, steps: tuple[str, str]) -> Case:
        """`steps` name what the executor does before and after it has loaded the model."""
        connection, step = self.executor(), steps[0]
        started = time.perf_counter()
        connection.request(_encode_request(case), self.backend.timeout, self.backend.compile_timeout)
        try:
            reply, body = connection.receive(self.should_stop)
            if reply["event"] == "loaded":
                step = steps[1]
                reply, body = connection.receive(self.should_stop)
            if reply["event"] == "exported":
                model = bytes(body[: reply["size"]])
                reply, _ = connection.receive(self.should_stop)
        except Died as death:
            reply = {"event": "failed", "outcome": death.outcome.value, "message": str(death)}
        log = connection.take_log()
        if reply["event"] != "done":
            raise _stopped(reply, step, log)
        self._convert_ms = self._convert_ms or round((time.perf_counter() - started) * 1000, 4)
        try:
            return rebind(case, model)
        except Unbindable as error:
            raise _Decided(Result(Outcome.ERROR, f"{step}: the result cannot be used: {error}")) from None


def _stopped(reply: dict[str, Any], step: str, log: str) -> Exception:
    if reply["outcome"] == "broken":
        return BrokenBackend(f"{reply['message']}\n{log}".strip())
    outcome = Outcome(reply["outcome"])
    evidence = Evidence(stage="load", log=log if log and outcome in FAILURES else None)
    message = with_diagnostic_first(reply["message"], log)
    return _Decided(Result(outcome, f"{step}: {message}", evidence=evidence))


def _encode_request(case: Case) -> Iterator[Buffer]:
    body = wire.Body()
    examples = case.data_sets[0].inputs if case.data_sets else {}
    header = {
        "model": str(case.model.path) if isinstance(case.model, ModelFile) else body.add_bytes(case.model),
        "outputs": case.output_names,
        "subjects": (),
        "is_expanded": False,
        "export_for": [[name, body.add_value(value)] for name, value in examples.items()],
    }
    return wire.stream(header, body)


def _by_input_shapes(case: Case) -> list[Case]:
    """An exporter may fix the shapes that it is shown, so data sets of other shapes get their own export."""
    groups: dict[object, list[DataSet]] = {}
    for data in case.data_sets:
        shapes = tuple(
            (name, value.shape) for name, value in data.inputs.items() if isinstance(value, Tensor)
        )
        groups.setdefault(shapes, []).append(data)
    return [dataclasses.replace(case, data_sets=tuple(group)) for group in groups.values()] or [case]


class Unbindable(Exception):
    """The converted model cannot stand in for the original."""


def rebind(case: Case, model: bytes) -> Case:
    """Puts a case's data to a converted model, whose inputs and outputs may have other names.

    They are matched by name where a name was kept, in whatever order, and the rest by position.
    """
    try:
        graph = onnx.ModelProto.FromString(model).graph
    except DecodeError:
        raise Unbindable("it is not an ONNX model") from None
    weights = {tensor.name for tensor in graph.initializer}
    weights.update(sparse.values.name for sparse in graph.sparse_initializer)
    accepted = [value.name for value in graph.input]
    required = [name for name in accepted if name not in weights]
    output_names = tuple(value.name for value in graph.output)
    new_name = _match_outputs(case.output_names, output_names)
    data_sets = []
    for data in case.data_sets:
        outputs = {new_name[name]: value for name, value in data.outputs.items()}
        data_sets.append(DataSet(_bind_inputs(data.inputs, accepted, required), outputs, data.readings))
    return dataclasses.replace(case, model=model, output_names=output_names, data_sets=tuple(data_sets))


def _bind_inputs(given: dict[str, Value], accepted: list[str], required: list[str]) -> dict[str, Value]:
    if given.keys() >= set(required):  # an input that nothing used may be gone
        return {name: given[name] for name in accepted if name in given}
    for names in (required, accepted):
        if len(names) == len(given):
            return {new: given[old] for new, old in _pair(names, list(given)).items()}
    raise Unbindable(f"it needs {plural(len(required), 'input')}, and the case has {len(given)}")


def _match_outputs(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    if len(new) != len(old):
        raise Unbindable(f"it has {plural(len(new), 'output')}, and the original has {len(old)}")
    return _pair(old, new)


def _pair(names: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    renamed = (other for other in others if other not in names)
    return {name: name if name in others else next(renamed, others[at]) for at, name in enumerate(names)}
