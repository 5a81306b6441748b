"""Gathers the frames that arrive from a child.

A large one goes to a temporary file, or the answers that all slots hold at once would add up in memory.
"""

from typing import IO

from opverdict.core import wire
from opverdict.core.buffers import mapped, reserved_file

_LARGEST_HELD = 1 << 25  # bytes


class Inbox:
    def __init__(self, largest: int) -> None:
        self._largest = largest
        self._held = bytearray()
        self._spool: IO[bytes] | None = None
        self._missing = 0  # bytes of the frame in the spool
        self._has_room = True

    def add(self, data: bytes) -> None:
        if self._spool and self._missing:
            written = self._spool.write(data[: self._missing])
            data, self._missing = data[written:], self._missing - written
        self._held += data

    def take(self) -> memoryview | None:
        """The next frame, once it is whole. Raises ValueError if it claims to be too large."""
        if self._spool:
            if self._missing:
                return None
            with self._spool as spool:
                self._spool = None
                spool.flush()
                return mapped(spool)
        size = wire.frame_size(self._held)
        if size is None:
            return None
        if len(self._held) >= size:
            frame, self._held = self._held, self._held[size:]
            return memoryview(frame)[:size]
        if size > self._largest:
            raise ValueError("the frame is too large")
        if size > _LARGEST_HELD and self._has_room:
            self._start_spool(size)
        return None

    def _start_spool(self, size: int) -> None:
        try:
            self._spool = reserved_file(size)
        except OSError:  # then frames are held in memory after all
            self._has_room = False
            return
        start, self._held, self._missing = bytes(self._held), bytearray(), size
        self.add(start)

    def clear(self) -> None:
        if self._spool:
            self._spool.close()
        self._held, self._spool, self._missing = bytearray(), None, 0
