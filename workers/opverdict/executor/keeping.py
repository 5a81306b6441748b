"""What is behind `Model.keep`. A file goes to the supervisor at once, so that it outlives the executor."""

from __future__ import annotations

import io
import os
import stat
import sys
from typing import Any

from opverdict.core import wire
from opverdict.core.kept_files import KeptFile, safe_name, within_limit
from opverdict.executor.channel import Channel


class Keeping:
    """For one case."""

    def __init__(self, channel: Channel) -> None:
        self.is_open = True
        self._channel, self._owner = channel, os.getpid()

    def __call__(self, name: str, content: bytes | str | os.PathLike[Any]) -> None:
        if not self.is_open:  # the case is over, or only being timed
            return
        try:
            if os.getpid() != self._owner:
                raise OSError("only the adapter's own process can keep a file")
            kept = _read(content)
        except OSError as error:  # it must not take the place of the runtime's own fault
            print(f"opverdict: {name} was not kept: {error}", file=sys.stderr)
            return
        body = wire.Body()
        span = body.add_bytes(kept.content)
        self._channel.send({"event": "kept", "name": safe_name(name), "size": kept.size, "span": span}, body)


def _read(content: bytes | str | os.PathLike[Any]) -> KeptFile:
    if isinstance(content, str):
        content = content.encode(errors="backslashreplace")
    if not isinstance(content, os.PathLike):
        return within_limit(io.BytesIO(content))
    if not stat.S_ISREG(os.stat(content).st_mode):  # a pipe would hang
        raise OSError(f"{os.fspath(content)} is not a file")
    with open(content, "rb") as file:
        return within_limit(file)
