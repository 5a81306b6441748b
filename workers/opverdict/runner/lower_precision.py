"""Holds an answer to the bounds of a lower precision, element by element."""

import dataclasses
import enum
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.core import dtypes
from opverdict.core.case import Case, Tolerance
from opverdict.core.elements import Elements, measure
from opverdict.core.kept_answer import tensors_in
from opverdict.core.values import Tensor, Value


class Fit(enum.IntEnum):
    """From the best to the worst."""

    WITHIN = enum.auto()
    LOST = enum.auto()  # it differs only where rounding leaves no usable answer
    OVERFLOWS = enum.auto()  # or where a value is too large for the precision
    BEYOND = enum.auto()


def fit_of(case: Case, data_set: int, actual: Sequence[Value], bounds: Any) -> Fit:
    """`bounds` are `OracleProcess.bounds`."""
    if not len(actual) == len(bounds) == len(case.output_names):
        return Fit.BEYOND
    return max(_fits(case, data_set, actual, bounds), default=Fit.WITHIN)


def has_overflow(bounds: Any) -> bool:
    return any(overflows.numpy().any() for output in bounds for _, _, overflows, *_ in output)


def widened(tolerance: Tolerance, precision: str, bounds: Any) -> Tolerance:
    """For the other readings of a disputed case, whose elements have no bounds of their own."""
    radii = [
        np.where(overflows.numpy() | is_open.numpy(), 0, radius.numpy())
        for output in bounds
        for radius, _, overflows, is_open, _ in output
    ]
    most = max((float(each[np.isfinite(each)].max(initial=0)) for each in radii), default=0.0)
    step = dtypes.STEPS["float16" if precision == "tf32" else precision]  # their fractions are as long
    return dataclasses.replace(tolerance, rtol=tolerance.rtol + step, atol=tolerance.atol + most)


def _fits(case: Case, data_set: int, actual: Sequence[Value], bounds: Any) -> Iterator[Fit]:
    expected = case.data_sets[data_set].outputs
    for name, value, of_output in zip(case.output_names, actual, bounds, strict=True):
        if name not in expected:
            continue
        got, wanted = dict(tensors_in(name, value)), dict(tensors_in(name, expected[name]))
        if (
            got.keys() != wanted.keys()
            or len(wanted) != len(of_output)
            or type(value) is not type(expected[name])
        ):
            yield Fit.BEYOND
            return
        for (place, tensor), bound in zip(wanted.items(), of_output, strict=True):
            yield _fit(got[place], tensor, case, bound)


def _fit(actual: Tensor, expected: Tensor, case: Case, bound: Sequence[Tensor]) -> Fit:
    radius, reach, overflows, is_open, sums_overflow = (each.numpy() for each in bound)
    if actual.dtype != expected.dtype or radius.shape != expected.shape:
        return Fit.BEYOND
    if actual.shape != expected.shape:  # only a mask of no dimensions says that the shape may change
        if not expected.shape or not any(mask.ndim == 0 and mask for mask in (overflows, is_open)):
            return Fit.BEYOND
        return Fit.OVERFLOWS if overflows.any() else Fit.LOST
    dtype, tolerance = dtypes.BY_NAME[expected.dtype], case.tolerance
    got, wanted = Elements(actual, tolerance.clamp)[:], Elements(expected)[:]
    differs, distance = measure(got, wanted, dtype, tolerance)
    overflows, is_lost = (np.broadcast_to(mask, expected.shape).reshape(-1) for mask in (overflows, is_open))
    if dtype.name in dtypes.STEPS:
        with np.errstate(all="ignore"):
            excess = distance - tolerance.atol - tolerance.rtol * np.abs(wanted).astype(np.float64)
        excess[~np.isfinite(distance)] = np.inf
        differs &= excess > radius.reshape(-1)
        is_lost = is_lost | (excess <= reach.reshape(-1))
        overflows = overflows | (sums_overflow & np.isinf(got))
    if (differs & ~overflows & ~is_lost).any():
        return Fit.BEYOND
    if (differs & overflows).any():
        return Fit.OVERFLOWS
    return Fit.LOST if differs.any() else Fit.WITHIN
