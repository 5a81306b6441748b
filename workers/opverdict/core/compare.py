"""Decides whether outputs are right, and says where and by how much they are not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from opverdict.core import dtypes
from opverdict.core.buffers import are_equal
from opverdict.core.case import Tolerance
from opverdict.core.text import plural
from opverdict.core.values import Tensor, Value

MOST_SHARE = 1e12  # stands for any error where none is allowed, since JSON has no infinity
MOST_STEPS = 1e18


class Difference(NamedTuple):
    """Between an answer and the expected one. Integers that agree leave it without figures."""

    message: str = ""  # empty within the tolerance
    max_error: float | None = None  # the largest finite distance of a value from its expected one
    # The next two are None where something has no distance: a shape, a dtype, a NaN or a truth value.
    share: float | None = None  # the largest error, as a share of what is allowed for that value
    steps: float | None = None  # the largest, in steps of the dtype at the size of its tensor's largest value


def compare_outputs(
    names: Sequence[str], actual: Sequence[Value], expected: Mapping[str, Value], tolerance: Tolerance
) -> Difference | None:
    """None within the tolerance."""
    found = measure_outputs(names, actual, expected, tolerance)
    return found if found.message else None


def compare_values(actual: Value, expected: Value, tolerance: Tolerance) -> Difference | None:
    found = _measure(actual, expected, tolerance)
    return found if found.message else None


def measure_outputs(
    names: Sequence[str], actual: Sequence[Value], expected: Mapping[str, Value], tolerance: Tolerance
) -> Difference:
    """`actual` follows `names`, the graph's outputs."""
    if len(actual) != len(names):
        return Difference(f"got {plural(len(actual), 'output')}, expected {len(names)}")
    by_name = dict(zip(names, actual))
    pairs = ((f"output {name!r}", by_name[name], value) for name, value in expected.items())
    return _measure_all(pairs, tolerance)


def worst_of(parts: Sequence[Difference]) -> Difference:
    """The message of the gravest, and the largest of each figure."""
    if len(parts) == 1:
        return parts[0]
    failing = [part for part in parts if part.message]
    max_error, share, steps = (
        max((figure for figure in figures if figure is not None), default=None)
        for figures in zip(*(part[1:] for part in (Difference(), *parts)))
    )
    if unmeasured := next((part for part in failing if part.share is None), None):
        return Difference(unmeasured.message, max_error)
    message = max(failing, key=lambda part: part.share or 0).message if failing else ""
    return Difference(message, max_error, share, steps)


def _measure(actual: Value, expected: Value, tolerance: Tolerance) -> Difference:
    if isinstance(expected, Tensor) and isinstance(actual, Tensor):
        return _measure_tensors(actual, expected, tolerance)
    if isinstance(expected, list) and isinstance(actual, list):
        if len(actual) != len(expected):
            return Difference(f"got a sequence of {len(actual)}, expected {len(expected)}")
        return _measure_all(((f"item {i}", actual[i], item) for i, item in enumerate(expected)), tolerance)
    if isinstance(expected, dict) and isinstance(actual, dict):
        if actual.keys() != expected.keys():
            odd = sorted(actual.keys() ^ expected.keys(), key=str)[0]
            return Difference(f"the map {'lacks' if odd in expected else 'has an extra'} key {odd!r}")
        return _measure_all(((f"key {k!r}", actual[k], v) for k, v in expected.items()), tolerance)
    if expected is None and actual is None:
        return Difference()
    return Difference(f"got {_kind(actual)}, expected {_kind(expected)}")


def _measure_all(pairs: Iterable[tuple[str, Value, Value]], tolerance: Tolerance) -> Difference:
    parts = []
    for place, actual, expected in pairs:
        part = _measure(actual, expected, tolerance)
        parts.append(part._replace(message=f"{place}: {part.message}") if part.message else part)
    return worst_of(parts)


def _measure_tensors(actual: Tensor, expected: Tensor, tolerance: Tolerance) -> Difference:
    if actual.dtype != expected.dtype:
        return Difference(f"got dtype {actual.dtype}, expected {expected.dtype}")
    if actual.shape != expected.shape:
        return Difference(f"got shape {list(actual.shape)}, expected {list(expected.shape)}")
    if not tolerance.clamp and are_equal(actual.data, expected.data):
        return Difference("", 0.0, 0.0, 0.0) if expected.dtype in dtypes.STEPS else Difference()
    from opverdict.core.elements import describe_differences  # loads NumPy

    message, max_error, share, steps = describe_differences(actual, expected, tolerance)
    return Difference(message, max_error, share and min(share, MOST_SHARE), steps and min(steps, MOST_STEPS))


def _kind(value: Value) -> str:
    if isinstance(value, Tensor):
        return "a tensor"
    if value is None:
        return "an empty optional"
    return "a sequence" if isinstance(value, list) else "a map"
