"""ONNX Runtime's `onnx_backend_test_series_overrides.jsonc`: default tolerances, and some by name."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opverdict.core.case import CaseInfo, Tolerance
from opverdict.lists.entries import CaseList, Entry, backend_test_name, with_prefix
from opverdict.suites.jsonc import FieldError, expect, show

FIELDS = ("rtol_default", "atol_default", "rtol_overrides", "atol_overrides")


def read(path: Path, content: dict[str, Any]) -> CaseList:
    entries = []
    for key in sorted(content, key=lambda key: key.lower().endswith("overrides")):  # defaults first
        if key.lower() not in FIELDS:
            raise FieldError(show(key), f"there is no such field; there are {', '.join(FIELDS)}")
        bound = key[:4].lower()
        if key.lower().endswith("default"):
            adjust = _setting(bound, content[key], key)
            entries.append(Entry("tolerance", key, key, _has_name, adjust=adjust, implied=True))
            continue
        for name, value in expect(content[key], dict, key).items():
            adjust = _setting(bound, value, f"{key}.{name}")
            needle = with_prefix(name)
            entries.append(Entry("tolerance", key, name, _has_name, needle, exact=True, adjust=adjust))
    return CaseList(path, entries, lambda info: backend_test_name(info, ""))


def _has_name(name: str, info: CaseInfo) -> bool:
    return bool(name)


def _setting(bound: str, value: Any, field: str) -> Callable[[Tolerance], Tolerance]:
    change: dict[str, Any] = {bound: read_bound(value, field)}
    return lambda own: own if own.basis == "web" else dataclasses.replace(own, **change)


def read_bound(value: Any, field: str) -> float:
    if type(value) not in (int, float) or not 0 <= value < 1e308:
        raise FieldError(field, f"expected a finite number that is not negative, but found {show(value)}")
    return float(value)
