"""What a result carries beside its outcome and message. Its JSON is called `details`.

To add a kind of evidence, declare a field of `Evidence` with `_field`. It then reaches the database,
the API and reports.
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from opverdict.core.kept_files import MOST_FILES, FileNote, safe_name
from opverdict.core.timing import VERDICTS, Ratio, Timing

_Kind = TypeVar("_Kind")
_LARGEST = 2**31  # of a measured number, so that it fits any column


class Optimization(NamedTuple):
    """The graph optimisation that is behind a failure."""

    level: int  # the lowest at which the case fails
    optimizers: list[str]  # each of which, disabled alone, lets it pass there


class CaseAttempt(NamedTuple):
    """One more try at a case, in a fresh process."""

    outcome: str
    share: float = 1  # of its calls, those that had this outcome. The others were right.
    calls: int = 1
    error: float | None = None  # see `result.how_wrong`


def _only(kind: type[_Kind]) -> Callable[[Any], _Kind]:
    def read(value: Any) -> _Kind:
        if type(value) is not kind:
            raise TypeError(f"not of the type {kind.__name__}")
        return value

    return read


def _measured(number: Any) -> Any:
    if type(number) not in (int, float) or not 0 <= number < _LARGEST:
        raise ValueError("not a measured number")
    return number


def _read_placement(rows: Any) -> list[tuple[str, str, str]]:
    text, items = _only(str), _only(list)
    return [(text(node), text(operator), text(where)) for node, operator, where in map(items, items(rows))]


def _read_optimization(given: Any) -> Optimization:
    names = [_only(str)(name) for name in _only(list)(given["optimizers"])]
    return Optimization(_only(int)(given["level"]), names)


def _read_share(share: Any) -> float:
    if not 0 < _measured(share) <= 1:
        raise ValueError("not a share")
    return float(share)


def _read_count(count: Any) -> int:
    return max(1, int(_measured(count)))


def _read_attempts(rows: Any) -> list[CaseAttempt]:
    return [
        CaseAttempt(_only(str)(outcome), _read_share(share), _read_count(calls), *map(_read_error, error))
        for outcome, share, calls, *error in _only(list)(rows)
    ]


def _read_error(error: Any) -> float:
    if type(error) not in (int, float) or not 0 < error <= sys.float_info.max:
        raise ValueError("not an error")
    return float(error)


def _read_spans(rows: Any) -> list[list[int]]:
    return [[_measured(_only(int)(start)), _measured(_only(int)(stop))] for start, stop in _only(list)(rows)]


def _read_timing(given: Any) -> Timing:
    numbers = {name: _measured(given[name]) for name in Timing._fields if name != "peak_mb"}
    numbers["processes"] = int(numbers["processes"])
    peak_mb = given.get("peak_mb")
    return Timing(**numbers, peak_mb=None if peak_mb is None else _measured(peak_mb))


def _read_ratio(given: Any) -> Ratio:
    verdict, *figures, rounds = Ratio(**given)
    if verdict not in VERDICTS:
        raise ValueError("not a verdict")
    return Ratio._make([verdict, *(float(_measured(each)) for each in figures), int(_measured(rounds))])


def _read_files(rows: Any) -> list[FileNote]:
    notes = [FileNote(**row) for row in _only(list)(rows)[:MOST_FILES]]
    if any(safe_name(name) != name or _only(int)(size) < 0 for name, size, _ in notes):
        raise ValueError("not a file's name and size")
    return [note._replace(sha256=_only(str)(note.sha256)) for note in notes]


def _field(read: Callable[[Any], _Kind]) -> _Kind | None:
    """`read` takes the field's JSON. If that is odd, it raises LookupError, TypeError or ValueError."""
    return dataclasses.field(default=None, metadata={"read": read})


@dataclasses.dataclass(frozen=True, eq=False)
class Evidence:
    """A field is None where there is nothing to say, and where a worker or a CI job sent something odd."""

    stage: str | None = _field(_only(str))  # "load" or "run": where the case stopped
    placement: Sequence[tuple[str, str, str]] | None = _field(_read_placement)  # node, operator, provider
    provider_idle: bool | None = _field(_only(bool))  # the provider that was asked ran no node at all
    log: str | None = _field(_only(str))  # the end of what the runtime printed
    answer: Mapping[str, Any] | None = _field(_only(dict))  # the wrong outputs; see `kept_answer`
    attempts: int | None = _field(_only(int))  # how many were made, each in a fresh process
    attempt_log: Sequence[CaseAttempt] | None = _field(_read_attempts)
    base_attempt_log: Sequence[CaseAttempt] | None = _field(_read_attempts)  # on the baseline's build
    replay_log: Sequence[CaseAttempt] | None = _field(_read_attempts)  # each after the cases of `ran_after`
    calls: int | None = _field(_read_count)  # made in one session
    failing_share: float | None = _field(_read_share)  # of its calls, if some were right
    ran_after: list[list[int]] | None = _field(_read_spans)  # the positions that its process had run
    harmed: str | None = _field(_only(str))  # the case that fails after this one, which is charged for it
    optimization: Optimization | None = _field(_read_optimization)  # also the message's last line
    fits_precision: str | None = _field(_only(str))  # an undeclared one that would explain a wrong answer
    redefinition: str | None = _field(_only(str))  # how this release defined one of the case's nodes
    timing: Timing | None = _field(_read_timing)
    ratio: Ratio | None = _field(_read_ratio)
    files: Sequence[FileNote] | None = _field(_read_files)  # that the adapter kept

    # Those files, packed, by digest. They are in no JSON, and here only until the result is stored.
    contents: Mapping[str, str] = dataclasses.field(default_factory=dict, repr=False)

    # The JSON that it was read from. It is written back as it came, with its odd values and unknown keys.
    received: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)

    @classmethod
    def from_json(cls, details: Mapping[str, Any] | None) -> Evidence:
        if not details:
            return NO_EVIDENCE
        sound = {}
        for name in _READERS.keys() & details.keys():
            try:
                sound[name] = _READERS[name](details[name])
            except (LookupError, TypeError, ValueError):
                continue
        return cls(**sound, received=details)

    def to_json(self) -> dict[str, Any] | None:
        """None if there is no evidence."""
        if self is NO_EVIDENCE:
            return None
        details = dict(self.received)
        for name in _READERS:
            value = getattr(self, name)
            if value is not None and name not in details:
                details[name] = _plain(value)
        return details or None

    def mentions(self, name: str) -> bool:
        """Whether the field was given at all, however oddly."""
        return getattr(self, name) is not None or name in self.received

    def updated(self, **fields: Any) -> Evidence:
        others = {name: value for name, value in self.received.items() if name not in fields}
        return dataclasses.replace(self, **fields, received=others)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Evidence) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(frozenset(self.to_json() or ()))


def _plain(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], CaseAttempt):
        return [[part for part in each if part is not None] for each in value]
    if isinstance(value, list) and value and isinstance(value[0], FileNote):
        return [each._asdict() for each in value]
    return value._asdict() if hasattr(value, "_asdict") else value


_READERS = {each.name: each.metadata["read"] for each in dataclasses.fields(Evidence) if each.metadata}
NO_EVIDENCE = Evidence()
