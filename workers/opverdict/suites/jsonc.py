"""Reads JSON with comments and trailing commas, and checks the fields of what was read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyjson5

from opverdict.core.errors import OpverdictError

DEEPEST = 32  # levels of arrays and objects

# Unclosed ones match too, so that scanning a broken file takes one pass.
_STRING = r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?"""
_COMMENT = r"//[^\n\u2028\u2029]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[\w$]+|[\[\]{{}}\n]", re.DOTALL)
# pyjson5 drops the sign of -0 and refuses 1e999. JavaScript reads them as -0.0 and infinity.
_ODD_NUMBER = r"(?<![\w.])(?:-0(?:[eE][+-]?\d+)?|(?:\d+(?:\.\d*)?|\.\d+)[eE]\+?\d{3,})(?![\w.])"
_MAY_HOLD_ODD_NUMBER = re.compile(r"-0(?![\d.])|[eE]\+?\d{3}")
_KINDS: dict[type, str] = {dict: "an object", list: "an array", str: "a string"}


class FieldError(OpverdictError):
    """A fault in one field. Whoever knows the file puts its name in front."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")


def read_text(file: Path, largest_mb: int) -> str:
    try:
        if file.stat().st_size > largest_mb << 20:
            raise OpverdictError(f"{file}: larger than the limit of {largest_mb} MB")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise OpverdictError(f"{file}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise OpverdictError(f"{file}: line {line}: not UTF-8 text; save it as UTF-8") from error


def parse(text: str, file: Path) -> Any:
    if _MAY_HOLD_ODD_NUMBER.search(text):
        text = re.sub(f"{_STRING}|{_COMMENT}|({_ODD_NUMBER})", _respell, text, flags=re.DOTALL)
    try:
        return pyjson5.decode(text, maxdepth=DEEPEST)
    except pyjson5.Json5DecoderException as error:
        message = str(error.message)
        near = re.search(r" (?:starting )?near (\d+)", message)
        line = text.count("\n", 0, max(int(near[1]) - 1, 0) if near else 0) + 1
        cause = _reword(message.replace(near[0], "") if near else message)
        raise OpverdictError(f"{file}: line {line}: {cause}") from error


def _respell(match: re.Match[str]) -> str:
    return repr(float(match[1])).replace("inf", "Infinity") if match[1] else match[0]


def _reword(message: str) -> str:
    if "nesting" in message:
        return f"nested deeper than the limit of {DEEPEST} levels"
    message = message.replace("Unclosed b'NumericLiteral'", "Malformed number").replace("JSON5Value", "value")
    message = re.sub(r"b'([^']*)'", r"\1", message)
    message = re.sub(r"U\+([0-9a-fA-F]+)", lambda code: repr(chr(min(int(code[1], 16), 0x10FFFF))), message)
    return message[:1].lower() + message[1:]


def tokens(text: str) -> Iterator[tuple[int, str]]:
    """Strings, comments, bare words and brackets as they are written, each with its line."""
    line = 1
    for match in _TOKEN.finditer(text):
        if match[0] != "\n":
            yield line, match[0]
        line += match[0].count("\n")


def unquote(token: str) -> str:
    """The text of a string token from a file that has been parsed."""
    return str(pyjson5.decode(token))


def expect(value: Any, kind: type, field: str) -> Any:
    """The value, if it is an object, an array or a string as asked."""
    if not isinstance(value, kind):
        found = "it is missing or null" if value is None else f"found {show(value)}"
        raise FieldError(field, f"expected {_KINDS[kind]}, but {found}")
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise FieldError(field, "holds a NUL or half of a surrogate pair")
    return value


def show(value: Any) -> str:
    """A value for a message: short, whatever its size."""
    if isinstance(value, (dict, list)):
        return _KINDS[type(value)]
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return repr(value) if len(str(value)) <= 60 else f"{str(value)[:60]!r}..."
