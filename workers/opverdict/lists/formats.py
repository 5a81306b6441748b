"""Tells the formats of lists apart, by suffix and then by content."""

from pathlib import Path
from typing import Any

from opverdict.backends.definition import Backend, ListFile
from opverdict.core.errors import OpverdictError
from opverdict.lists import mxnet, names, ort_filters, ort_overrides
from opverdict.lists.comments import annotate
from opverdict.lists.entries import CaseList
from opverdict.suites import jsonc
from opverdict.suites.jsonc import FieldError

LARGEST_LIST_MB = 2


def read_list(file: ListFile, backend: Backend) -> CaseList:
    path = Path(file.path)
    suffix = path.suffix.lower()
    is_plain = suffix not in (".toml", ".py", ".jsonc", ".json", ".json5")
    if is_plain and not file.action:
        raise OpverdictError(
            f"{path}: a list is a .toml, .jsonc, .json or .py file, or else plain names, for which you must "
            f'say what becomes of them: write {{ path = "{path.name}", action = "skip" }}, or "include"'
        )
    if file.action and not is_plain:
        raise OpverdictError(
            f"{path}: is not a plain list of names; a {suffix} list says itself what it includes and skips, "
            "so name it in a backend's `lists`, without an action"
        )
    text = jsonc.read_text(path, LARGEST_LIST_MB)
    try:
        if suffix.startswith(".json"):
            return _read_jsonc(path, text, file.sections, backend)
        _refuse_sections(file.sections)
        if file.action:
            return names.read(path, text, file.action)
        if suffix == ".py":
            return mxnet.read(path, text, backend.direction)
        from opverdict.lists import native

        return native.read(path, text, backend.direction)
    except FieldError as error:
        raise OpverdictError(f"{path}: {error}") from error


def _read_jsonc(path: Path, text: str, sections: tuple[str, ...], backend: Backend) -> CaseList:
    content: dict[str, Any] = jsonc.expect(jsonc.parse(text, path), dict, "top level")
    if any(key.lower() in ort_overrides.FIELDS for key in content):
        _refuse_sections(sections)
        return ort_overrides.read(path, content)
    if any(isinstance(value, list) for value in content.values()):
        return ort_filters.read(path, content, annotate(text), sections, backend)
    if any(isinstance(value, dict) for value in content.values()):
        from opverdict.lists import ort_web

        return ort_web.read(path, content, annotate(text), sections, backend)
    raise FieldError("top level", "these are not ONNX Runtime's filters, overrides or suite test list")


def _refuse_sections(sections: tuple[str, ...]) -> None:
    if sections:
        raise FieldError("sections", "this kind of list has none; remove them from the configuration")
