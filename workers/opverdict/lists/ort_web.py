"""ONNX Runtime Web's `suite-test-list.jsonc`: for each backend, the tests that it is allowed to run."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from wcmatch import glob

from opverdict.backends.definition import Backend
from opverdict.backends.host import unmet_condition
from opverdict.core.case import CaseInfo
from opverdict.core.providers import provider_name
from opverdict.lists.comments import Notes
from opverdict.lists.entries import CaseList, Entry, Test, folders_of, opset_label
from opverdict.suites.jsonc import FieldError, expect, show
from opverdict.suites.platform_condition import read_condition

_KINDS = ("node", "ops", "onnx")  # upstream does not use the last
_GLOB_FLAGS = glob.BRACE | glob.EXTGLOB | glob.GLOBSTAR | glob.CASE | glob.FORCEUNIX
_LONGEST_GLOB = 300


def read(
    path: Path, content: dict[str, Any], notes: Notes, sections: Sequence[str], backend: Backend
) -> CaseList:
    keys = {key.lower(): key for key in content}
    advice = f"name one of {', '.join(content)} in this list's `sections`"
    chosen = [section.lower() for section in sections] or [_section_for(backend)]
    entries: list[Entry] = []
    for section in chosen:
        if section not in keys:
            raise FieldError("sections", f"there is no section {show(section)}; {advice}")
        entries += _read_section(content[keys[section]], keys[section], notes)
    if not entries:
        raise FieldError(", ".join(chosen), f"lists no tests, so every case would be skipped; {advice}")
    return CaseList(path, entries, allow_list=f"{path.name} ({', '.join(chosen)})")


def _section_for(backend: Backend) -> str:
    if provider_name(backend.options.get("provider", "")) == provider_name("webgpu"):
        return "webgpu"
    return "wasm" if backend.adapter == "ort-web" else "cpu"


def _read_section(lists: Any, section: str, notes: Notes) -> Iterator[Entry]:
    for kind, values in expect(lists, dict, section).items():
        if kind.lower() not in _KINDS:
            raise FieldError(f"{section}.{kind}", f"there is no such list; there are {', '.join(_KINDS)}")
        if kind.lower() != "onnx":
            for index, value in enumerate(expect(values, list, f"{section}.{kind}")):
                yield _read_entry(value, kind.lower(), section, f"{section}.{kind}[{index}]", notes)


def _read_entry(value: Any, kind: str, section: str, field: str, notes: Notes) -> Entry:
    condition = None
    if isinstance(value, dict):
        condition = read_condition(value.get("platformCondition"), f"{field}.platformCondition")
        value = expect(value.get("name"), str, f"{field}.name")
    text: str = expect(value, str, field)
    place = f"line {notes[section, text].line}" if (section, text) in notes else field
    needle, test = _file_test(text) if kind == "ops" else _glob_test(text, place)
    if reason := unmet_condition(condition):
        return Entry("skip", place, text, test, needle, reason=reason)
    return Entry("include", place, text, test, needle)


def _file_test(file_name: str) -> tuple[str, Test]:
    start = f"{PurePosixPath(file_name).stem}/"
    return start, lambda name, info: name.startswith(start) and name.count("/") >= 2


def _glob_test(text: str, place: str) -> tuple[str, Test]:
    """Upstream's folders are `opset<N>/<case>`."""
    if len(text) > _LONGEST_GLOB:
        raise FieldError(place, f"a glob may not be longer than {_LONGEST_GLOB} characters")
    try:
        matcher = glob.compile(text if "/" in text else f"*/{text}", flags=_GLOB_FLAGS, limit=1000)
    except Exception as error:  # wcmatch does not export the class of its errors
        raise FieldError(place, f"{show(text)} cannot be used as a glob: {error}") from error
    # The last part's leading word, unless that part may be one of several alternatives.
    word = re.fullmatch(r"(?:.*/)?(\w*)[^/{}()]*", text) if not re.search(r"[\[\\]", text) else None

    def test(name: str, info: CaseInfo) -> object:
        folders = folders_of(info)
        return folders and matcher.match(f"{opset_label(info)}/{folders[-1]}")

    return word[1] if word else "", test
