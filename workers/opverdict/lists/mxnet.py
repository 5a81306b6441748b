"""MXNet's `test_cases.py`: regexes of the cases to run in each direction. It is parsed, never executed."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from opverdict.lists.entries import CaseList, Entry, backend_test_name, needle_of, searching
from opverdict.suites.jsonc import FieldError
from opverdict.suites.platform_condition import compile_pattern

_VARIABLES = ("IMPLEMENTED_OPERATORS_TEST", "BASIC_MODEL_TESTS", "STANDARD_MODEL")
_DIRECTIONS = ("both", "import", "export")
_BCAST = Entry(
    "skip",
    "built in",
    "bcast",
    lambda name, info: True,
    needle="bcast",
    reason="MXNet's harness skips every name that holds bcast",
    implied=True,
)


def read(path: Path, text: str, direction: str) -> CaseList:
    values = _assignments(_parse(text))
    if not values:
        raise FieldError("top level", f"assigns none of {', '.join(_VARIABLES)}")
    entries: dict[str, Entry] = {}
    for value in values.values():
        for listed, item in _items(value):
            entry = _read_entry(item)
            if listed in ("both", direction):
                entries.setdefault(entry.text, entry)
    return CaseList(
        path,
        [*entries.values(), _BCAST],
        lambda info: backend_test_name(info, "_cpu"),
        allow_list=f"{path.name} ({direction})",
    )


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # '\d' without an r in front
            return ast.parse(text)
    except SyntaxError as error:
        raise FieldError(f"line {error.lineno or 1}", error.msg) from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise FieldError("top level", f"cannot be parsed: {error or 'nested too deeply'}") from error


def _assignments(module: ast.Module) -> dict[str, ast.expr]:
    values = {}
    for statement in module.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ) if name in _VARIABLES:
                values[name] = value
            case _:
                _refuse_changes(statement)
    return values


def _refuse_changes(statement: ast.stmt) -> None:
    """Reading a list is harmless, but to overlook `+=` or `.append` would run the wrong cases."""
    for node in ast.walk(statement):
        changed: ast.expr
        match node:
            case ast.Name(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                changed = node
            case ast.Attribute(attr="append" | "extend" | "insert" | "remove" | "pop" | "update" | "clear"):
                changed = node.value
            case _:
                continue
        while isinstance(changed, ast.Subscript):
            changed = changed.value
        if isinstance(changed, ast.Name) and changed.id in _VARIABLES:
            raise FieldError(f"line {changed.lineno}", f"{changed.id} is changed by code, which is never run")


def _items(value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    """Each element with its direction. A flat list, as in older revisions, is for both."""
    pairs = zip(value.keys, value.values, strict=True) if isinstance(value, ast.Dict) else None
    for key, items in pairs or [(ast.Constant("both"), value)]:
        direction = str(key.value).lower() if isinstance(key, ast.Constant) else ""
        if direction not in _DIRECTIONS:
            raise FieldError(f"line {(key or items).lineno}", "expected the key 'both', 'import' or 'export'")
        if not isinstance(items, ast.List | ast.Tuple | ast.Set):
            raise FieldError(f"line {items.lineno}", "expected a list of strings; code is never run")
        yield from ((direction, item) for item in items.elts)


def _read_entry(item: ast.expr) -> Entry:
    place = f"line {item.lineno}"
    if not isinstance(item, ast.Constant) or not isinstance(item.value, str):
        raise FieldError(place, "expected a string; code is never run")
    test = searching(compile_pattern(item.value, place))
    hint = "; is a comma missing?" if item.end_lineno != item.lineno or item.value.count("test_") > 1 else ""
    return Entry("include", place, item.value, test, needle_of(item.value), hint=hint)
