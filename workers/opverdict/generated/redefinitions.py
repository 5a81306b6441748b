"""onnxruntime changes its own operators without a new version. Oracles follow the current definition, and
ask `is_before` where an earlier one differed. A graph is then answered once more for each such release.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from opverdict.core.case import Former, Readings
from opverdict.core.readings import release_of
from opverdict.generated.numbers import Undefined

Changes = dict[str, str]  # what changed, by the release that changed it
Found = TypeVar("Found")

_ASKED: ContextVar[tuple[str | None, Changes] | None] = ContextVar("asked", default=None)


def is_before(release: str, change: str) -> bool:
    """Whether to answer as onnxruntime defined it before that release. `change` says how that was."""
    if (asked := _ASKED.get()) is None:
        return False
    before, changes = asked
    changes.setdefault(release, change)
    return before is not None and release_of(before) <= release_of(release)


@contextmanager
def _defined(before: str | None) -> Iterator[Changes]:
    changes: Changes = {}
    token = _ASKED.set((before, changes))
    try:
        yield changes
    finally:
        _ASKED.reset(token)


def with_changes(answer: Callable[[], Found]) -> tuple[Found, Changes]:
    """The answer by the current definitions, and the changes that its oracles asked about."""
    with _defined(None) as changes:
        return answer(), changes


def formers_of(changes: Changes, allowed: Callable[[], Readings]) -> tuple[Former, ...]:
    """The newest first. `allowed` asks the oracles again, and says what they allow beside today's answer."""
    found = []
    for release in sorted(changes, key=release_of, reverse=True):
        try:
            with _defined(release):
                readings = allowed()
        except Undefined:
            readings = Readings(may_refuse=True, allows_any=True)
        found.append(Former(release, changes[release], readings))
    return tuple(found)
