"""Arrays of ONNX's dtypes, and the one rounding that an expected value goes through."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from opverdict.core import dtypes
from opverdict.core.values import numpy_dtype

Array = NDArray[Any]


class Undefined(Exception):
    """The spec promises no answer for these inputs, so the case is left out."""


class NearTie(Undefined):
    """The rounding of the arithmetic decides between two answers."""


_SIDE: ContextVar[int | None] = ContextVar("side", default=None)


@contextlib.contextmanager
def leaning(side: int) -> Iterator[None]:
    """Near a tie, oracles answer as if the arithmetic fell short (-1), was exact (0) or overshot (1)."""
    token = _SIDE.set(side)
    try:
        yield
    finally:
        _SIDE.reset(token)


def side_of_tie(reason: str) -> int:
    if (side := _SIDE.get()) is None:
        raise NearTie(reason)
    return side


def kind_of(dtype: str) -> str:
    return dtypes.BY_NAME[dtype].kind


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.kind in "OU" else dtype.name


def dtype_of(array: Array) -> str:
    return _name_of(array.dtype)


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and kind_of(dtype_of(value)) == "float"


@functools.cache
def limits(dtype: str) -> tuple[Any, Any]:
    """The lowest and the highest finite value, as Python numbers."""
    if dtype == "bool":
        return 0, 1
    if kind_of(dtype) == "int":
        whole = ml_dtypes.iinfo(numpy_dtype(dtype))
        return int(whole.min), int(whole.max)
    real = ml_dtypes.finfo(numpy_dtype(dtype))
    return float(real.min), float(real.max)


def widened(array: Array) -> Array:
    """Floats as float64. Integers stay as they are; see `exact`."""
    kind = kind_of(dtype_of(array))
    return (
        array.astype(np.float64 if kind == "float" else np.complex128)
        if kind in ("float", "complex")
        else array
    )


def exact(array: Array) -> Array:
    """Integers as Python's, which neither overflow nor round. Floats as float64."""
    if array.dtype == object or kind_of(dtype_of(array)) != "int":
        return widened(array)
    return np.array(array.tolist(), dtype=object).reshape(array.shape)


def rounded(values: ArrayLike, dtype: str) -> Array:
    """To the nearest value of the dtype, ties to even. An integer that does not fit is Undefined."""
    target, kind = numpy_dtype(dtype), kind_of(dtype)
    is_array = isinstance(values, np.ndarray | np.generic)
    array: Array = np.asarray(values, dtype=None if is_array or kind != "int" else object)
    if array.dtype == target or kind in ("bool", "string"):
        return array.astype(target, copy=False)
    if kind == "int":
        return _fitted(array, dtype)
    if kind == "complex" or dtypes.BY_NAME[dtype].in_numpy:
        return array.astype(np.float64 if array.dtype == object else array.dtype).astype(target)
    return _odd_float32(array.astype(np.float64)).astype(target)


def _fitted(array: Array, dtype: str) -> Array:
    lowest, highest = limits(dtype)
    if (
        array.dtype.kind in "iuf" and (np.abs(array.astype(np.float64)) < 1 << 53).all()
    ):  # so float64 is exact
        wide = array.astype(np.float64)
        if ((wide >= lowest) & (wide <= highest) & (wide == np.trunc(wide))).all():
            return wide.astype(np.int64).astype(numpy_dtype(dtype))
    items = array.reshape(-1).tolist()
    if not all(lowest <= item <= highest and item == int(item) for item in items):
        raise Undefined(f"the answer is not a whole number that fits {dtype}")
    wide = np.array([int(item) for item in items], dtype=np.int64 if lowest else np.uint64)
    return wide.astype(numpy_dtype(dtype)).reshape(array.shape)


def _odd_float32(wide: Array) -> Array:
    """ml_dtypes goes through float32. Rounding to odd on the way keeps that from rounding twice."""
    near = wide.astype(np.float32)
    other = np.nextafter(near, np.where(wide > near, np.inf, -np.inf).astype(np.float32))
    is_even_and_inexact = (near.view(np.uint32) & 1 == 0) & (near != wide) & np.isfinite(near)
    return np.where(is_even_and_inexact, other, near)
