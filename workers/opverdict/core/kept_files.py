"""Files that an adapter keeps with a failure, such as generated code or a compiler's log."""

from __future__ import annotations

import io
import re
from typing import IO, NamedTuple

MOST_FILES = 8  # of one case
LARGEST = 1 << 18  # bytes of one file
_LONGEST_NAME = 64
_CUT = "\n… {:,} bytes are left out here …\n"


class KeptFile(NamedTuple):
    content: bytes  # of a longer text its start and end, and of a longer binary file nothing
    size: int  # of the whole file


def safe_name(name: str) -> str:
    """Fit for any file system, address and header. Lower and upper case stay, and so does the suffix."""
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-_LONGEST_NAME:].lstrip(".-").rstrip(".") or "file"


def is_text(content: bytes) -> bool:
    return b"\0" not in content


def within_limit(file: IO[bytes]) -> KeptFile:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if size <= LARGEST:
        content = file.read(size)
        return KeptFile(content, len(content))
    half = (LARGEST - 100) // 2
    head = file.read(half)
    file.seek(size - half)
    tail = file.read(half)
    if not is_text(head + tail):  # a part of it would be of no use
        return KeptFile(b"", size)
    return KeptFile(head + _CUT.format(size - 2 * half).encode() + tail, size)
