"""The answers to a disputed case, other than its expected one, that some reading of the spec allows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opverdict.core import dtypes
from opverdict.core.case import Case, Reading, Tolerance
from opverdict.core.compare import compare_outputs, compare_values
from opverdict.core.values import Tensor, Value, dtypes_in

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NO_READING = "no reading of the spec allows this"
_WHOLE = 1 << 62  # stands for the faults of an output whose shape or kind is wrong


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
    if data.readings is None or data.readings.allows_any:
        return next(filter(None, map(_wrong_type, names, given, data.outputs.values())), None)
    readings = (Reading((tuple(data.outputs.values()),)), *data.readings.each)
    faults, nearest = min((_nearest(each, given, tolerance) for each in readings), key=lambda pair: pair[0])
    found = compare_outputs(names, given, dict(zip(names, nearest)), tolerance) if faults else None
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


def _nearest(reading: Reading, actual: Sequence[Value], tolerance: Tolerance) -> tuple[int, list[Value]]:
    """How many elements the reading does not allow, and its answer that differs in those alone."""
    nearest, faults = list(reading.choices[0]), 0
    by_shape: dict[tuple[int, ...], dict[int, Tensor]] = {}
    for at, (got, wanted) in enumerate(zip(actual, nearest)):
        if isinstance(got, Tensor) and isinstance(wanted, Tensor) and got[:2] == wanted[:2]:
            by_shape.setdefault(got.shape, {})[at] = got
        elif compare_values(got, wanted, tolerance):
            faults += _WHOLE
    for tensors in by_shape.values():
        fits = [_fits(reading, at, got, tolerance) for at, got in tensors.items()]
        is_allowed = fits[0]
        for more in fits[1:]:
            is_allowed = is_allowed & more
        is_allowed = is_allowed.max(axis=0)
        faults += int((~is_allowed).sum())
        for (at, got), own in zip(tensors.items(), fits):
            nearest[at] = _mended(got, nearest[at], is_allowed | own[0])
    return faults, nearest


def _fits(reading: Reading, at: int, actual: Tensor, tolerance: Tolerance) -> NDArray[Any]:
    """[choice, element]."""
    import numpy as np

    from opverdict.core.elements import comparable, measure

    def flat(value: Value) -> NDArray[Any]:
        assert isinstance(value, Tensor)
        return comparable(value, value, Tolerance())[0]

    def near(wanted: NDArray[Any]) -> NDArray[Any]:
        return ~measure(got, wanted, dtypes.BY_NAME[actual.dtype], tolerance).differs

    got = comparable(actual, actual, tolerance)[0]
    fits = np.array([near(flat(choice[at])) for choice in reading.choices])
    if at in reading.bounds:
        low, high = map(flat, reading.bounds[at])
        fits |= near(np.clip(got, low, high)) & (got == got)
    if at in reading.open:
        fits |= flat(reading.open[at])
    return fits


def _mended(actual: Tensor, wanted: Value, keeps: NDArray[Any]) -> Value:
    import numpy as np

    from opverdict.core.values import from_numpy

    assert isinstance(wanted, Tensor)
    if actual.dtype == "string":
        return from_numpy(np.where(keeps.reshape(actual.shape), actual.numpy(), wanted.numpy()))
    if not keeps.size:
        return actual
    got, other = (np.frombuffer(each.data, np.uint8).reshape(keeps.size, -1) for each in (actual, wanted))
    return actual._replace(data=np.where(keeps[:, None], got, other).tobytes())
