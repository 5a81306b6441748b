"""Answers that no reading of any dispute should allow."""

import numpy as np

from opverdict.core import dtypes
from opverdict.core.readings import objection
from opverdict.core.values import Tensor, from_numpy


def _garbage(array):
    if array.dtype == object:
        return np.full(array.shape, "garbage", object)
    if array.dtype == bool:
        return ~array
    if dtypes.BY_NAME[array.dtype.name].kind == "int":
        return (array.astype(np.int64) ^ 0b101011).astype(array.dtype)
    return np.where(array.astype(np.float64) < 0, np.inf, -np.inf).astype(array.dtype)


def _nan(array):
    is_float = array.dtype != object and dtypes.BY_NAME[array.dtype.name].kind == "float"
    return np.full(array.shape, np.nan, array.dtype) if is_float else array


FAULTS = {
    "garbage": _garbage,
    "nan": _nan,
    "shape": lambda array: array[None, None],
    "dtype": lambda array: np.zeros(array.shape, np.complex64),
}


def spoilt(value, fault):
    if isinstance(value, list):
        return [spoilt(item, fault) for item in value]
    return from_numpy(FAULTS[fault](value.numpy()))


def excused_faults(case):
    """Faults that pass though they touch an element on which all readings agree."""
    data = case.data_sets[0]
    expected = list(data.outputs.values())
    for fault in FAULTS:
        answer = [spoilt(value, fault) for value in expected]
        is_plain_fault = fault in ("shape", "dtype") or any(
            _touches_settled(got, wanted, at, data.readings)
            for at, (got, wanted) in enumerate(zip(answer, expected, strict=True))
        )
        if is_plain_fault and objection(case, 0, answer) is None:
            yield fault


def _differs(one, other):
    a, b = one.numpy(), other.numpy()
    return (a != b) & ((a == a) | (b == b))


def _touches_settled(got, wanted, at, readings):
    if not isinstance(wanted, Tensor):
        return got != wanted
    touched = _differs(got, wanted)
    for reading in readings.each:
        if at in reading.open:
            touched &= ~reading.open[at].numpy()
        for other in (*(choice[at] for choice in reading.choices), *reading.bounds.get(at, ())):
            if other.shape == got.shape:
                touched &= _differs(got, other)
    return touched.any()
