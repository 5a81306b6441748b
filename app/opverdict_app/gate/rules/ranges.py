"""A set of numbers, written short enough for an address: `1-4.9`, or the first, `~` and a packed bitmap."""

import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable, Sequence
from itertools import groupby

MOST_NUMBERS = 500_000
ROOM = 3900  # characters; proxies commonly refuse a request line of 4 or 8 KiB
_READABLE = 100  # characters
_LARGEST_BITMAP = 1 << 20  # bytes
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_BITMAP = re.compile(r"([0-9]{1,9})~([A-Za-z0-9_-]+)")
_MALFORMED, _TOO_MANY = "Write numbers and ranges like 1-4.9.", f"Ask for at most {MOST_NUMBERS:,} cases."


def write_ranges(numbers: Iterable[int], room: int = ROOM) -> tuple[str, int]:
    """The text, and how many of the lowest it holds: all, unless over 20,000 lie scattered at random."""
    kept = sorted(set(numbers))[:MOST_NUMBERS]
    while True:
        text = _as_ranges(kept)
        if len(text) > _READABLE and kept[-1] - kept[0] < 8 * _LARGEST_BITMAP:
            text = min(text, _as_bitmap(kept), key=len)
        if len(text) <= room:
            return text, len(kept)
        del kept[len(kept) // 2 :]


def _as_ranges(rising: Sequence[int]) -> str:
    groups = groupby(enumerate(rising), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in pairs] for _, pairs in groups)
    return ".".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _as_bitmap(rising: Sequence[int]) -> str:
    bitmap = bytearray((rising[-1] - rising[0]) // 8 + 1)
    for number in rising:
        byte, bit = divmod(number - rising[0], 8)
        bitmap[byte] |= 1 << bit
    return f"{rising[0]}~{urlsafe_b64encode(zlib.compress(bitmap)).decode().rstrip('=')}"


def read_ranges(text: str) -> set[int]:
    if found := _BITMAP.fullmatch(text):
        return _read_bitmap(int(found[1]), found[2])
    ranges = []
    for part in text.split(".") if text else ():
        if not (found := _RANGE.fullmatch(part)):
            raise ValueError(_MALFORMED)
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1))
    if sum(map(len, ranges)) > MOST_NUMBERS:
        raise ValueError(_TOO_MANY)
    return set().union(*ranges)


def _read_bitmap(first: int, packed: str) -> set[int]:
    reader = zlib.decompressobj()
    try:
        bitmap = reader.decompress(urlsafe_b64decode(f"{packed}=="), _LARGEST_BITMAP + 1)
    except (ValueError, zlib.error):
        raise ValueError(_MALFORMED) from None
    if not reader.eof:  # cut short, or too large
        raise ValueError(_MALFORMED)
    if int.from_bytes(bitmap).bit_count() > MOST_NUMBERS:
        raise ValueError(_TOO_MANY)
    return {
        first + 8 * at + bit for at, byte in enumerate(bitmap) if byte for bit in range(8) if byte >> bit & 1
    }
