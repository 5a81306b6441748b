"""Files that an adapter keeps with a failure, such as generated code or a compiler's log."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import zlib
from typing import IO, NamedTuple

MOST_FILES = 8  # of one case
LARGEST = 1 << 18  # bytes of one file
_LONGEST_NAME = 64
_CUT = "\n… {:,} bytes are left out here …\n"


class KeptFile(NamedTuple):
    content: bytes  # of a longer text its start and end, and of a longer binary file nothing
    size: int  # of the whole file


class FileNote(NamedTuple):
    """What a result's details say of one. The content is stored apart, once for all results."""

    name: str
    size: int  # of the whole file
    sha256: str  # of what is kept of it; empty if nothing is


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pack(content: bytes) -> str:
    """As it travels and is stored."""
    return base64.b64encode(zlib.compress(content)).decode()


def unpack(packed: str) -> bytes:
    """Raises ValueError unless it is whole, and within the limit."""
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(base64.b64decode(packed, validate=True), LARGEST + 1)
    except zlib.error as error:
        raise ValueError("a kept file is not compressed with zlib") from error
    if len(content) > LARGEST or not stream.eof or stream.unused_data:
        raise ValueError(f"a kept file is damaged, or has more than {LARGEST:,} bytes")
    return content


def safe_name(name: str) -> str:
    """Fit for any file system, address and header. A long one keeps its end."""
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
