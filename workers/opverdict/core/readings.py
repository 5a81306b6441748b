"""The answers to a disputed case, other than its expected one, that some reading of the spec allows."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from opverdict.core import dtypes
from opverdict.core.case import Case, Reading, Tolerance
from opverdict.core.compare import compare_outputs, compare_values
from opverdict.core.values import Tensor, Value, dtypes_in

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NO_READING = "no reading of the spec allows this"
_WHOLE = 1 << 62  # stands for the faults of an output whose shape or kind is wrong


def release_of(version: str) -> tuple[int, ...]:
    """Its first three numbers, so that a nightly build counts as the release that it leads to."""
    return (*map(int, re.findall(r"\d+", version)), 0, 0)[:3]


def as_judged(case: Case, data_set: int, actual: Sequence[Value]) -> Sequence[Value]:
    """The answer, with the expected values wherever the spec specifies none."""
    data = case.data_sets[data_set]
    if not data.readings or not data.readings.unspecified or len(actual) != len(case.output_names):
        return actual
    by_name, names = dict(zip(case.output_names, actual)), list(data.outputs)
    for at, mask in data.readings.unspecified.items():
        by_name[names[at]] = with_expected(by_name[names[at]], data.outputs[names[at]], mask.numpy())
    return [by_name[name] for name in case.output_names]


def with_expected(got: Value, wanted: Value, mask: NDArray[Any]) -> Value:
    """With the wanted elements where the mask is set, if it has their dtype and shape."""
    if not (isinstance(got, Tensor) and isinstance(wanted, Tensor) and got[:2] == wanted[:2]):
        return got
    items, where = _items(got).copy(), mask.reshape(-1)
    items[where] = _items(wanted)[where]
    return got._replace(data=items.view("u1").data)


def may_refuse(case: Case) -> bool:
    """Whether an exception is an acceptable answer to a disputed case."""
    return any(data.readings is None or data.readings.may_refuse for data in case.data_sets)


def objection(
    case: Case, data_set: int, actual: Sequence[Value], tolerance: Tolerance | None = None
) -> str | None:
    """Why no reading allows this answer, by the one that comes closest. None if one does."""
    data, tolerance = case.data_sets[data_set], tolerance or case.tolerance
    if len(actual) != len(case.output_names):
        found = compare_outputs(case.output_names, actual, data.outputs, tolerance)
        return found.message if found else None
    by_name = dict(zip(case.output_names, actual))
    names, given = list(data.outputs), [by_name[name] for name in data.outputs]
    expected = tuple(data.outputs.values())
    if data.readings is None or data.readings.allows_any:
        return next(filter(None, map(_wrong_type, names, given, expected)), None)
    for at in data.readings.unknown:
        if fault := _wrong_type(names[at], given[at], expected[at]):
            return fault
        given[at] = expected[at]
    readings = (Reading((expected,)), *data.readings.each)
    faults, closest = min(
        ((_faults(each, given, tolerance), each) for each in readings), key=lambda pair: pair[0]
    )
    if not faults:
        return None
    nearest = _nearest(closest, given, tolerance)
    found = compare_outputs(names, given, dict(zip(names, nearest)), tolerance)
    return f"{found.message}; {_NO_READING}" if found else None


def _wrong_type(name: str, actual: Value, expected: Value) -> str | None:
    if actual is None or expected is None:  # an optional may be empty or not
        return None
    if type(actual) is not type(expected):
        found = compare_values(actual, expected, Tolerance())
        return f"output {name!r}: {found.message}" if found else None
    got, wanted = dtypes_in(actual), dtypes_in(expected)
    if wanted and got - wanted:
        return f"output {name!r}: got dtype {min(got - wanted)}, expected {min(wanted)}"
    return None


def _faults(reading: Reading, actual: Sequence[Value], tolerance: Tolerance) -> int:
    """How many elements the reading does not allow."""
    groups = _by_shape(reading, actual)
    others = (at for at in range(len(actual)) if not any(at in group for group in groups))
    faults = sum(_WHOLE for at in others if compare_values(actual[at], reading.choices[0][at], tolerance))
    parts = (each for group in groups for each in _judged(reading, group, tolerance))
    return faults + sum(int((~is_allowed).sum()) for _, is_allowed, _ in parts)


def _nearest(reading: Reading, actual: Sequence[Value], tolerance: Tolerance) -> list[Value]:
    """The reading's answer that differs from this one only in the elements that it does not allow."""
    nearest = list(reading.choices[0])
    if len(reading.choices) == 1 and not reading.bounds and not reading.open:
        return nearest
    for group in _by_shape(reading, actual):
        mended = {at: _items(nearest[at]).copy() for at in group}
        given = {at: _items(got) for at, got in group.items()}
        for part, is_allowed, fits_first in _judged(reading, group, tolerance):
            for at, is_first in zip(group, fits_first):
                keeps = is_allowed | is_first
                mended[at][part][keeps] = given[at][part][keeps]
        for at, got in group.items():
            is_text = got.dtype == "string"
            data = json.dumps(mended[at].tolist()).encode() if is_text else mended[at].view("u1").data
            nearest[at] = got._replace(data=data)
    return nearest


def _items(value: Value) -> NDArray[Any]:
    """Flat, and bit for bit."""
    import numpy as np

    assert isinstance(value, Tensor)
    if value.dtype == "string":
        return value.numpy().reshape(-1)
    return np.frombuffer(value.data, f"V{dtypes.BY_NAME[value.dtype].itemsize}")


def _by_shape(reading: Reading, actual: Sequence[Value]) -> list[dict[int, Tensor]]:
    """By their positions, the tensors that have the reading's dtypes and shapes."""
    groups: dict[tuple[int, ...], dict[int, Tensor]] = {}
    for at, (got, wanted) in enumerate(zip(actual, reading.choices[0])):
        if isinstance(got, Tensor) and isinstance(wanted, Tensor) and got[:2] == wanted[:2]:
            groups.setdefault(got.shape, {})[at] = got
    return list(groups.values())


def _judged(
    reading: Reading, group: Mapping[int, Tensor], tolerance: Tolerance
) -> Iterator[tuple[slice, NDArray[Any], list[NDArray[Any]]]]:
    """A chunk at a time: where one choice suits all these tensors, and where each has the first choice."""
    import numpy as np

    from opverdict.core.elements import CHUNK

    size = math.prod(next(iter(group.values())).shape)
    parts = [slice(start, start + CHUNK) for start in range(0, size, CHUNK)]
    for part, *fits in zip(parts, *(_fits(reading, at, got, parts, tolerance) for at, got in group.items())):
        yield part, np.all(fits, axis=0).any(axis=0), [each[0] for each in fits]


def _fits(
    reading: Reading, at: int, actual: Tensor, parts: Sequence[slice], tolerance: Tolerance
) -> Iterator[NDArray[Any]]:
    """[choice, element], for each part."""
    import numpy as np

    from opverdict.core.elements import Elements, measure

    def near(got: NDArray[Any], wanted: NDArray[Any]) -> NDArray[Any]:
        return ~measure(got, wanted, dtypes.BY_NAME[actual.dtype], tolerance).differs

    given = Elements(actual, tolerance.clamp)
    choices = [Elements(cast(Tensor, choice[at])) for choice in reading.choices]
    ends = [Elements(end) for end in reading.bounds.get(at, ())]
    for part in parts:
        got = given[part]
        fits = np.array([near(got, choice[part]) for choice in choices])
        if ends:
            fits |= near(got, np.clip(got, ends[0][part], ends[1][part])) & (got == got)
        if at in reading.open:
            fits |= Elements(reading.open[at])[part]
        yield fits
