"""ONNX Runtime's `onnx_backend_test_series_filters.jsonc`: regexes of cases to skip, in sections."""

import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.core.case import CaseInfo
from opverdict.core.providers import provider_name
from opverdict.lists.comments import Note, Notes
from opverdict.lists.entries import CaseList, Entry, backend_test_name, needle_of, opset_label
from opverdict.suites.jsonc import FieldError, expect, show
from opverdict.suites.platform_condition import compile_pattern

_CONDITIONAL = ("current_failing_tests_", "failing_permanently_")  # a key's ending then names its section
_CUDA_PROVIDERS = (provider_name("cuda"), provider_name("tensorrt"))
_FLOAT16 = Entry(
    "skip",
    "built in",
    "FLOAT16",
    lambda name, info: True,
    needle="FLOAT16",
    reason="ONNX Runtime's script skips every name that holds FLOAT16",
    implied=True,
)


def read(
    path: Path, content: dict[str, Any], notes: Notes, sections: Sequence[str], backend: Backend
) -> CaseList:
    known = [section for section in map(_section_of, content) if section]
    chosen = [_section_of(section) or section.upper() for section in sections]
    for section, written in zip(chosen, sections, strict=True):
        if section not in known and written not in content:
            listed = ", ".join(known) or "none"
            raise FieldError("sections", f"there is no section {show(written)}; the file has {listed}")
    wanted = {"", *(chosen or _sections_for(backend))}
    entries: list[Entry] = []
    for key, values in content.items():
        found = [
            _read_entry(value, key, index, notes) for index, value in enumerate(expect(values, list, key))
        ]
        if _section_of(key) in wanted:
            entries += {entry.text: entry for entry in found}.values()
    suffix = f"_{_device_of(backend)}"
    return CaseList(path, [*entries, _FLOAT16], lambda info: backend_test_name(info, suffix))


def _section_of(key: str) -> str:
    """Empty for a list that always applies."""
    return next((key[len(start) :].upper() for start in _CONDITIONAL if key.lower().startswith(start)), "")


def _device_of(backend: Backend) -> str:
    """Upstream's tests have two devices. WebGPU, DirectML and the rest run the `_cpu` ones."""
    on_cuda = provider_name(backend.options.get("provider", "")) in _CUDA_PROVIDERS
    return "cuda" if on_cuda or str(backend.options.get("device")).lower().startswith("cuda") else "cpu"


def _sections_for(backend: Backend) -> list[str]:
    provider = provider_name(backend.options.get("provider", "")).removesuffix("ExecutionProvider").upper()
    sections = [provider, "PURE_DML"] if provider == "DML" else [provider]
    if provider == "OPENVINO":
        device = str(backend.options.get("provider_options", {}).get("device_type", "CPU")).upper()
        kinds = [kind for kind in ("GPU", "NPU") if kind in device] or ["CPU_FP32", "CPU_FP16"]
        sections += [f"OPENVINO_{kind}" for kind in (*kinds, "OPSET18")]
    if re.fullmatch(r"i[3-6]86|x86", platform.machine()):
        sections.append("X86")
    return sections


def _read_entry(value: Any, key: str, index: int, notes: Notes) -> Entry:
    field = f"{key}[{index}]"
    opset, text = value if isinstance(value, list) and len(value) == 2 else ("", value)
    if not isinstance(text, str) or not text:
        raise FieldError(field, f"expected a regex or [opset regex, name regex], but found {show(value)}")
    note = notes.get((key, expect(text, str, field)), Note(0, "", ""))
    # A pair's comment is found on its first string.
    comment = notes.get((key, expect(opset, str, field)), note)
    note = comment if comment.line == note.line else note
    place = f"line {note.line}" if note.line else field
    in_opset, in_name = compile_pattern(opset, place), compile_pattern(text, place)

    def test(name: str, info: CaseInfo) -> object:
        return name and in_name.search(name) and in_opset.match(opset_label(info))

    reason = note.own or f"listed in {key}" + (f', below "{note.heading}"' if note.heading else "")
    return Entry("skip", place, f"{opset} {text}".lstrip(), test, needle_of(text), reason=reason)
