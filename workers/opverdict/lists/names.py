"""Plain text with a case's name on each line, as onnx-mlir and tract keep."""

import fnmatch
import re
from pathlib import Path

from opverdict.backends.definition import ListAction
from opverdict.core.case import CaseInfo
from opverdict.core.text import shorten
from opverdict.lists.entries import CaseList, Entry, folders_of, with_prefix
from opverdict.suites.jsonc import FieldError

_LONGEST_LINE = 4000
# In a name with slashes, " #2" numbers a repeated name, and only a # after a space starts a comment.
_COMMENT = re.compile(r"#")
_COMMENT_AFTER_PATH = re.compile(r"\s#(?!\d+\s*(?:#|$))")
_REMARK = re.compile(r"\w+[:-]\S*")  # such as tract's input:x and not-nnef
_DEVICE = re.compile(r"_(?:cpu|cuda)$")  # which ONNX's Python runner appends


def read(path: Path, text: str, action: ListAction) -> CaseList:
    if "\0" in text:
        raise FieldError("line 1", "not UTF-8 text; save it as UTF-8")
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        place = f"line {number}"
        name, comment = _split(line.lstrip("\ufeff"), place)
        if name:
            entries.append(_entry(action, place, name, shorten(comment, 300) or "listed"))
    if action == "include" and not entries:
        raise FieldError("top level", "names no case, so none would run")
    return CaseList(path, entries, _key, path.name if action == "include" else None)


def _split(line: str, place: str) -> tuple[str, str]:
    if len(line) > _LONGEST_LINE:
        raise FieldError(place, f"longer than the limit of {_LONGEST_LINE:,} characters")
    mark = _COMMENT_AFTER_PATH if "/" in line.partition("#")[0] else _COMMENT
    written, *comment = mark.split(line, maxsplit=1)
    name = written.strip().removesuffix(",").strip()
    if len(name) > 1 and name[0] == name[-1] and name[0] in "\"'":
        name = name[1:-1]
    first, *rest = re.split(r"[\s,;]+", name)
    if first.startswith("test_") and "/" not in name:
        if any(word.startswith("test_") for word in rest):
            raise FieldError(place, "holds several names; give each a line of its own")
        if all(map(_REMARK.fullmatch, rest)):
            name = first
    return name, "".join(comment).strip()


def _entry(action: ListAction, place: str, name: str, reason: str) -> Entry:
    spellings = {with_prefix(name), with_prefix(_DEVICE.sub("", name))}
    if "*" in name and " " not in name:
        globs = (re.sub(r"[\[?]", r"[\g<0>]", each).replace(".*", "*") for each in spellings)
        pattern = re.compile("|".join(map(fnmatch.translate, globs)))
        return Entry(
            action, place, name, lambda _, info: any(map(pattern.match, _names_of(info))), reason=reason
        )
    key = _key(CaseInfo(name, (), None, ()))
    return Entry(action, place, name, lambda _, info: spellings & _names_of(info), key, True, reason)


def _names_of(info: CaseInfo) -> set[str]:
    return set(map(with_prefix, (info.name, *folders_of(info)[-1:])))


def _key(info: CaseInfo) -> str:
    """What every spelling of a case's name has in common."""
    return re.sub(r"(?:_cpu|_cuda)+$", "", with_prefix((folders_of(info) or [info.name])[-1]))
