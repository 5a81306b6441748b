"""Sees a call change its inputs, or repeat its last outputs.

What it returned before is not looked at again: a sound runtime may reuse or free those buffers.
"""

from __future__ import annotations

from typing import Any

from opverdict.executor.adapter import Session


class Watch:
    """Of one session's calls, made one after another. It compares bytes, so NaN is no special case."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inputs: list[tuple[str, Any, object]] = []
        self._answer: object = None

    def before(self, feed: dict[str, Any]) -> None:
        snapshot = self._session.snapshot
        self._inputs = [(name, fed, snapshot(fed)) for name, fed in feed.items()]

    def repeats(self, answer: object) -> bool:
        """Whether the call before had the same fingerprint of its outputs."""
        earlier, self._answer = self._answer, answer
        return earlier == answer

    def fault(self) -> str | None:
        inputs, self._inputs = self._inputs, []
        for name, fed, snapshot in inputs:
            if snapshot is not None and self._session.snapshot(fed) not in (snapshot, None):
                return f"the runtime overwrote its input {name!r}"
        return None
