"""Text from runtimes and users, made safe to store and to print."""

from __future__ import annotations

import re

# Control characters but for tab and newline, lone surrogates and non-characters. PostgreSQL, XML or
# UTF-8 refuse these, and terminals obey them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

MESSAGE_LIMIT = 2000  # characters


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, limit: int = MESSAGE_LIMIT) -> str:
    """Cut from the middle: runtimes put the cause at either end."""
    if len(text) <= limit:
        return text
    kept = (limit - 3) // 2
    return f"{text[:kept]} … {text[-kept:]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
