"""Sees a call change memory that is its caller's: its inputs, or the outputs of the call before."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opverdict.core.values import Value, from_numpy
from opverdict.executor.adapter import Session


class Watch:
    """Of one session's calls, made one after another. It compares bytes, so NaN is no special case."""

    def __init__(self, session: Session, output_names: Sequence[str]) -> None:
        self._session, self._output_names = session, output_names
        self._inputs: list[tuple[str, Any, object]] = []
        self._returned: list[tuple[str, Any, Value]] = []

    def before(self, feed: dict[str, Any]) -> None:
        snapshot = self._session.snapshot
        self._inputs = [(name, fed, snapshot(fed)) for name, fed in feed.items()]

    def repeats(self, frozen: Sequence[Value]) -> bool:
        """Whether these are the outputs of the call before. Asked ahead of `after`."""
        return bool(frozen) and [value for *_, value in self._returned] == frozen

    def after(self, outputs: Sequence[Any], frozen: Sequence[Value]) -> str | None:
        """The call's fault, if any."""
        inputs, self._inputs = self._inputs, []
        earlier, self._returned = self._returned, list(zip(self._output_names, outputs, frozen))
        for name, fed, snapshot in inputs:
            if snapshot is not None and self._session.snapshot(fed) not in (snapshot, None):
                return f"the runtime overwrote its input {name!r}"
        for name, output, value in earlier:
            if from_numpy(output) != value:
                return f"the runtime overwrote the output {name!r} that it had returned from the call before"
        return None
