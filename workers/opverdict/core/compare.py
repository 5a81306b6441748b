"""Decides whether outputs are right, and says where they are not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from opverdict.core.case import Tolerance
from opverdict.core.text import plural
from opverdict.core.values import Tensor, Value


class Mismatch(NamedTuple):
    message: str
    max_error: float | None = None


def compare_outputs(
    names: Sequence[str], actual: Sequence[Value], expected: Mapping[str, Value], tolerance: Tolerance
) -> Mismatch | None:
    """`actual` follows `names`, the graph's outputs. Returns the first difference, or None."""
    if len(actual) != len(names):
        return Mismatch(f"got {plural(len(actual), 'output')}, expected {len(names)}")
    by_name = dict(zip(names, actual))
    pairs = ((f"output {name!r}", by_name[name], value) for name, value in expected.items())
    return _first_mismatch(pairs, tolerance)


def compare_values(actual: Value, expected: Value, tolerance: Tolerance) -> Mismatch | None:
    if isinstance(expected, Tensor) and isinstance(actual, Tensor):
        return _compare_tensors(actual, expected, tolerance)
    if isinstance(expected, list) and isinstance(actual, list):
        if len(actual) != len(expected):
            return Mismatch(f"got a sequence of {len(actual)}, expected {len(expected)}")
        return _first_mismatch(((f"item {i}", actual[i], item) for i, item in enumerate(expected)), tolerance)
    if isinstance(expected, dict) and isinstance(actual, dict):
        if actual.keys() != expected.keys():
            odd = sorted(actual.keys() ^ expected.keys(), key=str)[0]
            return Mismatch(f"the map {'lacks' if odd in expected else 'has an extra'} key {odd!r}")
        return _first_mismatch(((f"key {k!r}", actual[k], v) for k, v in expected.items()), tolerance)
    if expected is None and actual is None:
        return None
    return Mismatch(f"got {_kind(actual)}, expected {_kind(expected)}")


def _first_mismatch(pairs: Iterable[tuple[str, Value, Value]], tolerance: Tolerance) -> Mismatch | None:
    for place, actual, expected in pairs:
        if mismatch := compare_values(actual, expected, tolerance):
            return mismatch._replace(message=f"{place}: {mismatch.message}")
    return None


def _compare_tensors(actual: Tensor, expected: Tensor, tolerance: Tolerance) -> Mismatch | None:
    if actual.dtype != expected.dtype:
        return Mismatch(f"got dtype {actual.dtype}, expected {expected.dtype}")
    if actual.shape != expected.shape:
        return Mismatch(f"got shape {list(actual.shape)}, expected {list(expected.shape)}")
    if actual.data == expected.data and not tolerance.clamp:
        return None
    from opverdict.core.elements import describe_differences  # loads NumPy

    found = describe_differences(actual, expected, tolerance)
    return Mismatch(*found) if found else None


def _kind(value: Value) -> str:
    if isinstance(value, Tensor):
        return "a tensor"
    if value is None:
        return "an empty optional"
    return "a sequence" if isinstance(value, list) else "a map"
