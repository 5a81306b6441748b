"""opverdict's own lists, in TOML: `[[include]]`, `[[skip]]` and `[[tolerance]]`."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tomli

from opverdict.core import dtypes
from opverdict.core.case import CaseInfo, Tolerance
from opverdict.lists.entries import Action, CaseList, Entry, Test, needle_of, searching, with_prefix
from opverdict.lists.ort_overrides import read_bound
from opverdict.suites.jsonc import FieldError, expect, show
from opverdict.suites.platform_condition import compile_pattern

_ACTIONS: dict[str, Action] = {"include": "include", "skip": "skip", "tolerance": "tolerance"}
_OPSETS = re.compile(r"(\d{0,9})\s*(?:-|\.\.)\s*(\d{0,9})")


def read(path: Path, text: str, direction: str) -> CaseList:
    try:
        content = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise FieldError(f"line {error.lineno}", error.msg) from error
    except (RecursionError, ValueError) as error:
        raise FieldError("top level", str(error)) from error
    entries: list[Entry] = []
    allow_list = None
    for key, tables in content.items():
        if (action := _ACTIONS.get(key.lower())) is None:
            raise FieldError(show(key), "expected [[include]], [[skip]] or [[tolerance]]")
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
            place = f"{action} {number}"
            settings = _read_settings(table, action, place)
            found = list(_read_entries(settings, action, place))
            if _read_direction(settings, place) in ("both", direction):
                entries += found
            if action == "include":
                allow_list = (
                    f"{path.name} ({direction})" if "direction" in settings else allow_list or path.name
                )
    return CaseList(path, entries, allow_list=allow_list)


def _read_settings(table: Any, action: Action, place: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise FieldError(place, f'expected a table, such as [[{action}]] with name = "test_abs"')
    settings = {key.lower(): value for key, value in table.items()}
    if len(settings) < len(table):
        raise FieldError(place, "a key is given twice, in different letter case")
    known = (*_SELECTORS, "direction", "reason", *(("rtol", "atol") if action == "tolerance" else ()))
    for key in settings:
        if key not in known:
            raise FieldError(place, f"there is no key {show(key)}; there are {', '.join(known)}")
    if not settings.keys() & _SELECTORS:
        raise FieldError(place, f"needs one of {', '.join(_SELECTORS)}")
    if action == "skip" and not settings.get("reason"):
        raise FieldError(place, "needs a reason")
    if action == "tolerance" and not settings.keys() & {"rtol", "atol"}:
        raise FieldError(place, "needs rtol or atol")
    return settings


def _read_direction(settings: dict[str, Any], place: str) -> str:
    direction: str = expect(settings.get("direction", "both"), str, f"{place}: direction").lower()
    if direction not in ("both", "import", "export"):
        raise FieldError(
            f"{place}: direction", f"expected both, import or export, but found {show(direction)}"
        )
    return direction


def _read_entries(settings: dict[str, Any], action: Action, place: str) -> Iterator[Entry]:
    """One for each value of the first selector, so that a stale name among good ones is reported."""
    choices = {
        key: _read_choices(key, settings[key], f"{place}: {key}") for key in _SELECTORS if key in settings
    }
    first, *others = choices
    conditions = [[test for _, test in choices[key]] for key in others]
    reason = expect(settings.get("reason", ""), str, f"{place}: reason")
    adjust = _read_tolerance(settings, place)
    for value, test in choices[first]:
        text = f"{first} {value}" + (f" with this {' and '.join(others)}" if others else "")
        needle = (
            value.removeprefix("test_") if first == "name" else needle_of(value) if first == "pattern" else ""
        )
        test = _both(test, conditions) if conditions else test
        yield Entry(action, place, text, test, needle, first == "name", reason, adjust)


def _read_choices(key: str, values: Any, field: str) -> list[tuple[Any, Test]]:
    if values == [] or values == "":
        raise FieldError(field, "is empty")
    return [
        (value, _SELECTORS[key](value, field)) for value in (values if isinstance(values, list) else [values])
    ]


def _both(test: Test, conditions: list[list[Test]]) -> Test:
    def all_hold(name: str, info: CaseInfo) -> object:
        return test(name, info) and all(any(each(name, info) for each in tests) for tests in conditions)

    return all_hold


def _read_tolerance(settings: dict[str, Any], place: str) -> Callable[[Tolerance], Tolerance]:
    changes: dict[str, Any] = {
        key: read_bound(settings[key], f"{place}: {key}") for key in ("rtol", "atol") if key in settings
    }
    if "rtol" in changes:
        changes["basis"] = "case"  # it has the usual meaning, also for a case from an operator file
    return lambda tolerance: dataclasses.replace(tolerance, **changes)


def _by_name(value: Any, field: str) -> Test:
    expect(value, str, field)
    return lambda name, info: with_prefix(name) == with_prefix(value)


def _by_pattern(value: Any, field: str) -> Test:
    return searching(compile_pattern(expect(value, str, field), field))


def _by_operator(value: Any, field: str) -> Test:
    operator = expect(value, str, field).lower()
    return lambda name, info: operator in map(str.lower, info.implicated)


def _by_dtype(value: Any, field: str) -> Test:
    dtype = expect(value, str, field).lower()
    if dtype not in dtypes.BY_NAME:
        raise FieldError(field, f"{show(value)} is not one of {', '.join(dtypes.BY_NAME)}")
    return lambda name, info: dtype in info.dtypes


def _by_opset(value: Any, field: str) -> Test:
    text = value.strip() if isinstance(value, str) else show(value)
    bounds = _OPSETS.fullmatch(f"{text}-{text}" if text.isdigit() else text)
    opsets = (
        range(int(bounds[1] or 0), int(bounds[2] or 1 << 31) + 1) if bounds and any(bounds.groups()) else ()
    )
    if not opsets or (type(value) is int and value < 0):
        raise FieldError(
            field, f'expected a number or a range such as "13-17" or "18-", but found {show(value)}'
        )
    return lambda name, info: info.opset is not None and info.opset in opsets


_SELECTORS: dict[str, Callable[[Any, str], Test]] = {
    "name": _by_name,
    "pattern": _by_pattern,
    "operator": _by_operator,
    "dtype": _by_dtype,
    "opset": _by_opset,
}
