"""Finds the line of each string in a JSONC list, and the comment that explains it."""

import re
import textwrap
from typing import NamedTuple

from opverdict.suites import jsonc

_LONGEST_COMMENT = 300
_DISABLED_ENTRY = re.compile(r"""[\[/\s]*(["']).*\1\s*\]?\s*(,|$|//)""")


class Note(NamedTuple):
    line: int
    own: str  # the comment after it on its line, or right above it
    heading: str  # the last comment further up, which may or may not be meant for it


Notes = dict[tuple[str, str], Note]  # by top-level key and string; the first, where one repeats


def annotate(text: str) -> Notes:
    notes: Notes = {}
    on_line: list[tuple[str, str]] = []
    above: list[str] = []
    section = heading = ""
    depth = last_line = 0
    for line, token in jsonc.tokens(text):
        if token.startswith("/") and line == last_line and on_line:
            notes.update({key: notes[key]._replace(own=_shorten([_words(token)])) for key in on_line})
            on_line, heading = [], ""
        elif token.startswith("/"):
            above = [*(above if line <= last_line + 1 else ()), _words(token)][-20:]
        elif token in "[]{}":
            depth += 1 if token in "[{" else -1
            above = above if depth > 1 else []
        elif depth == 1:
            section, heading, above, on_line = _unquote(token), _shorten(above), [], []
        else:
            own, above = _shorten(above), []
            heading = own or heading
            on_line = on_line if line == last_line else []
            if (key := (section, _unquote(token))) not in notes:
                notes[key] = Note(line, own, heading)
                on_line.append(key)
        if token.startswith("/") and line != last_line:
            on_line = []
        last_line = line + token.count("\n")
    return notes


def _unquote(token: str) -> str:
    return jsonc.unquote(token) if token[0] in "\"'" else token


def _words(comment: str) -> str:
    words = comment[2:].removesuffix("*/").strip(" *\t\n")
    return "" if _DISABLED_ENTRY.match(words) else words


def _shorten(lines: list[str]) -> str:
    text = re.sub(r"[\x00-\x1f]", " ", " ".join(lines)[: 2 * _LONGEST_COMMENT])
    return textwrap.shorten(text, _LONGEST_COMMENT, placeholder=" ...") if text else ""
