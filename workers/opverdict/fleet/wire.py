"""The bodies of a worker's requests. Both ends clean them, so that no result is refused for its text."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from opverdict.core.result import Outcome, Result
from opverdict.core.text import printable, shorten
from opverdict.fleet.requests import Label, Message

MAX_DETAILS = 32_000  # characters of JSON for one result
MAX_SHARD = 1000  # results in one request
_MAX_DEPTH = 16

Count = Annotated[int, Field(ge=1, lt=2**31)]
_Figure = float | None
# A position in the pack, then the fields of a Result.
Row = tuple[int, Outcome, str, _Figure, _Figure, _Figure, bool, dict[str, Any] | None]


class ClaimRequest(Message):
    ticket: Label = Field(description="Random. A repeated request gets the same shard.")
    host: Label
    environment: dict[str, str] = Field(max_length=100)


class Attempt(Message):
    attempt: Count


class Completion(Attempt):
    results: list[Row] = Field(
        max_length=MAX_SHARD,
        description="Position, outcome, message, load_ms, run_ms, max_error, flaky and details of each case.",
    )


class Breakage(Message):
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


def cleaned(result: Result) -> Result:
    outcome, message, load_ms, run_ms, max_error, flaky, details = result
    message = message and shorten(printable(message))
    details = _fitted(storable(details)) if details else None
    return Result(outcome, message, storable(load_ms), storable(run_ms), storable(max_error), flaky, details)


def rows_of(results: Mapping[int, Result]) -> list[Row]:
    return [(position, *cleaned(result)) for position, result in results.items()]


def _fitted(details: dict[str, Any]) -> dict[str, Any]:
    """Cuts long text, and then drops the largest entries, until the rest fits."""
    if len(json.dumps(details)) <= MAX_DETAILS:
        return details
    cut = {name: shorten(item) if isinstance(item, str) else item for name, item in details.items()}
    kept, room = {}, MAX_DETAILS
    for size, name in sorted((len(json.dumps({name: item})), name) for name, item in cut.items()):
        if (room := room - size) >= 0:
            kept[name] = cut[name]
    return kept
