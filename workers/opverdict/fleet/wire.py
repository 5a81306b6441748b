"""The bodies of a worker's requests. Both ends clean them, so that no result is refused for its text."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, Field

from opverdict.core.evidence import Evidence
from opverdict.core.kept_files import MOST_FILES, digest_of, unpack
from opverdict.core.result import Outcome, Result
from opverdict.core.text import printable, shorten
from opverdict.fleet.requests import Label, Message

MAX_DETAILS = 32_000  # characters of JSON for one result
MAX_SHARD = 1000  # results in one request
_MAX_DEPTH = 16
_FILES_ROOM = 1 << 24  # characters of packed files in one request
_MOST_SENT = MAX_SHARD * MOST_FILES

Count = Annotated[int, Field(ge=1, lt=2**31)]
_Figure = float | None
_Details = dict[str, Any] | None
_Made = TypeVar("_Made")
# A position in the pack, then the fields of a SentResult.
Row = tuple[int, Outcome, str, _Figure, _Figure, _Figure, _Figure, _Figure, bool, _Details]


def _sound(packed: str) -> str:
    unpack(packed)
    return packed


PackedFiles = Annotated[
    list[Annotated[str, AfterValidator(_sound)]],
    Field(
        max_length=_MOST_SENT,
        fail_fast=True,
        description="The contents of the `files` in the results' details, each as base64 of zlib's format.",
    ),
]


class ClaimRequest(Message):
    ticket: Label = Field(description="Random. A repeated request gets the same shard.")
    host: Label
    environment: dict[str, str] = Field(max_length=100)
    most: int | None = Field(None, ge=1, description="Cases. A larger shard is divided, if it can be.")


class Attempt(Message):
    attempt: Count


class Completion(Attempt):
    results: list[Row] = Field(
        max_length=MAX_SHARD,
        description="Position, outcome, message, load_ms, run_ms, max_error, error_share, error_steps, flaky "
        "and details of each case.",
    )
    files: PackedFiles = []


class BrokenRun(Message):
    reason: str


def storable(value: Any, depth: int = _MAX_DEPTH) -> Any:
    """JSON without what a database or a strict parser refuses: NUL, lone surrogates, NaN, deep nesting."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {printable(key): storable(item, depth - 1) for key, item in value.items()} if depth else None
    if isinstance(value, list | tuple):
        return [storable(item, depth - 1) for item in value] if depth else None
    return value


class SentResult(NamedTuple):
    """A Result as it travels, with its evidence as JSON."""

    outcome: Outcome
    message: str
    load_ms: _Figure
    run_ms: _Figure
    max_error: _Figure
    error_share: _Figure
    error_steps: _Figure
    flaky: bool
    details: _Details

    @classmethod
    def of(cls, result: Result) -> "SentResult":
        return cls._make(rows_of({0: result})[0][1:])

    def to_result(self) -> Result:
        return Result._make((*_cleaned(self[:-1]), _evidence_of(self.details)))


def _cleaned(fields: Sequence[Any]) -> tuple[Any, ...]:
    """All of a result but its evidence."""
    outcome, message, *figures, flaky = fields
    finite = [each if each is None or math.isfinite(each) else None for each in figures]
    return outcome, message and shorten(printable(message)), *finite, flaky


def _cleaned_details(details: _Details) -> _Details:
    return _fitted(storable(details)) if details else None


def _evidence_of(details: _Details) -> Evidence:
    return Evidence.from_json(_cleaned_details(details))


def _once_each(convert: Callable[[_Details], _Made]) -> Callable[[_Details], _Made]:
    """Most results of a shard have the same details, which cost more than all the rest of a result."""
    made: dict[str, _Made] = {}

    def converted(details: _Details) -> _Made:
        if (key := repr(details)) not in made:
            made[key] = convert(details)
        return made[key]

    return converted


def rows_of(results: Mapping[int, Result]) -> list[tuple[Any, ...]]:
    """Each is a `Row`."""
    clean = _once_each(_cleaned_details)
    return [(at, *_cleaned(each[:-1]), clean(each.evidence.to_json())) for at, each in results.items()]


def results_in(rows: Iterable[Row]) -> dict[int, Result]:
    read = _once_each(_evidence_of)
    return {row[0]: Result._make((*_cleaned(row[1:-1]), read(row[-1]))) for row in rows}


def files_to_send(packed: Iterable[str]) -> list[str]:
    """As many as one request has room for."""
    chosen, room = dict[str, None](), _FILES_ROOM
    for each in packed:
        if each not in chosen and len(each) <= room and len(chosen) < _MOST_SENT:
            chosen[each], room = None, room - len(each)
    return list(chosen)


def by_digest(files: Iterable[str]) -> dict[str, str]:
    return {digest_of(unpack(each)): each for each in files}


def with_contents(results: Mapping[int, Result], sent: Mapping[str, str]) -> dict[int, Result]:
    """Gives each result the files that it names, out of those `by_digest`."""
    joined = dict(results)
    for at, result in results.items() if sent else ():
        named = (note.sha256 for note in result.evidence.files or ())
        if contents := {digest: sent[digest] for digest in named if digest in sent}:
            joined[at] = result.with_evidence(contents=contents)
    return joined


def _fitted(details: dict[str, Any]) -> dict[str, Any]:
    """Cuts long text, and then drops the largest entries, until the rest fits."""
    if len(json.dumps(details)) <= MAX_DETAILS:
        return details
    cut = {name: shorten(item) if isinstance(item, str) else item for name, item in details.items()}
    kept, room = {}, MAX_DETAILS
    for size, name in sorted((len(json.dumps({name: item})), name) for name, item in cut.items()):
        room -= size
        if room >= 0:
            kept[name] = cut[name]
    return kept
