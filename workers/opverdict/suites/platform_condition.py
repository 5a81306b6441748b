"""ONNX Runtime Web's `platformCondition`: a JavaScript regex, searched in a description of the platform."""

from __future__ import annotations

import re
import warnings
from typing import Any

from opverdict.suites.jsonc import FieldError, expect, show

_ESCAPE = r"\\(?:c[A-Za-z]|x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|k<\w+>|.)"
_PIECE = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]?|\(\?<(?![=!])|\{{,", re.DOTALL)
_SPELLINGS = {"(?<": "(?P<", "[^]": r"[\s\S]", "[]": "(?!)", "{,": r"\{,"}


def read_condition(value: Any, field: str) -> str | None:
    """The condition as Python's `re` spells it, or None where there is none."""
    if value is None or value == "":
        return None
    pattern = _PIECE.sub(_translate, expect(value, str, field))
    compile_pattern(pattern, field)
    return pattern


def compile_pattern(pattern: str, field: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise FieldError(field, f"{show(pattern)} is not a regular expression: {error}") from error


def _translate(match: re.Match[str]) -> str:
    piece = match[0]
    if piece in _SPELLINGS:
        return _SPELLINGS[piece]
    if piece[0] == "[":
        return re.sub(_ESCAPE, _translate, piece)
    if piece.startswith("\\k<"):
        return f"(?P={piece[3:-1]})"
    if piece[1] == "c" and len(piece) == 3:
        return f"\\x{ord(piece[2]) % 32:02x}"
    # To JavaScript, an escaped letter with no meaning of its own is that letter.
    return piece[1] if len(piece) == 2 and piece[1].isalpha() and piece[1] not in "bBdDfnrsStvwW" else piece
