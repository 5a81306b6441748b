"""Numbers and tensors as operator files spell them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from opverdict.core import dtypes
from opverdict.core.values import Tensor, numpy_dtype
from opverdict.suites.jsonc import FieldError, expect, show

T = TypeVar("T")

HIGHEST_RANK = 32
_LARGEST_EXTENT = 1 << 48  # of an empty tensor's other axes, which no data bounds
_INTEGER = re.compile(r"\s*[+-]?\d{1,40}\s*")
_TYPES = {name: dtype for name, dtype in dtypes.BY_NAME.items() if dtype.kind != "complex"}


def read_tensor(value: Any, field: str) -> Tensor | None:
    """None is a slot that is left out."""
    if value is None or expect(value, dict, field).get("data", ()) is None:
        return None
    data = expect(value.get("data"), list, f"{field}.data")
    dtype = _TYPES.get(expect(value.get("type"), str, f"{field}.type").lower())
    if dtype is None:
        raise FieldError(f"{field}.type", f"{show(value['type'])} is not a type such as float32 or int64")
    shape = _read_shape(value.get("dims"), f"{field}.dims")
    if math.prod(shape) != len(data):
        promise = f"dims {list(shape)} promise {math.prod(shape)} values"
        raise FieldError(field, f"{promise}, but data holds {len(data)}")
    return Tensor(dtype.name, shape, _encode(data, dtype, f"{field}.data"))


def _read_shape(value: Any, field: str) -> tuple[int, ...]:
    if len(expect(value, list, field)) > HIGHEST_RANK:
        raise FieldError(field, f"more than the limit of {HIGHEST_RANK} axes")
    shape = tuple(convert_all(value, to_length, field))
    if 0 in shape and math.prod(filter(None, shape)) > _LARGEST_EXTENT:
        raise FieldError(field, f"{list(shape)} is too large, even for an empty tensor")
    return shape


def _encode(data: list[Any], dtype: dtypes.DType, field: str) -> bytes:
    if dtype.kind == "string":
        return json.dumps(convert_all(data, to_text, field)).encode()
    if dtype.kind == "bool":
        return bytes(convert_all(data, to_bool, field))
    if dtype.kind == "float":
        with np.errstate(all="ignore"):  # what is out of range becomes infinite
            reals = np.array(convert_all(data, to_float, field), np.float64)
            return reals.astype(numpy_dtype(dtype.name)).tobytes()
    mask = (1 << dtype.bits) - 1  # out-of-range values wrap, as in JavaScript's typed arrays
    wrapped = [number & mask for number in convert_all(data, _to_integer, field)]
    return np.array(wrapped, f"u{dtype.itemsize}").tobytes()


def convert(value: Any, to: Callable[[Any], T], field: str) -> T:
    try:
        return to(value)
    except ValueError as error:
        raise FieldError(field, f"expected {error}, but found {show(value)}") from error


def convert_all(values: Any, to: Callable[[Any], T], field: str) -> list[T]:
    try:
        return list(map(to, expect(values, list, field)))
    except ValueError:  # again, slowly, to name the element
        return [convert(value, to, f"{field}[{index}]") for index, value in enumerate(values)]


def to_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
    except (TypeError, ValueError):
        raise ValueError("a number") from None


def _to_integer(value: Any) -> int:
    whole = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
    if whole or (isinstance(value, str) and _INTEGER.fullmatch(value)):
        return int(value)
    raise ValueError("an integer")


def to_int64(value: Any) -> int:
    if -(1 << 63) <= (number := _to_integer(value)) < 1 << 63:
        return number
    raise ValueError("an integer of 64 bits")


def to_length(value: Any) -> int:
    if (number := to_int64(value)) >= 0 and not isinstance(value, bool):
        return number
    raise ValueError("an integer that is not negative")


def to_bool(value: Any) -> bool:
    if value in (0, 1):
        return bool(value)
    raise ValueError("true, false, 1 or 0")


def to_text(value: Any) -> str:
    if isinstance(value, str) and not re.search("[\ud800-\udfff]", value):
        return value
    raise ValueError("a string of Unicode text")
