"""One version of an operator with one dtype, and the data that samplers fill it with."""

import functools
import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from onnx.defs import OpSchema

from opverdict.core import dtypes
from opverdict.core.values import numpy_dtype
from opverdict.generated.numbers import Array, kind_of, limits, rounded
from opverdict.suites.schemas import element_types

Shape = Sequence[int]
LENGTHS = (1, 3, 4, 7, 8, 15, 16, 17, 31, 33, 63, 65, 129)  # on both sides of vector widths
_WORDS = ("", "a", "Ab", "two words", "é", "日本")


class Data:
    """Seeded by name, so that one sampler's cases do not change with another's."""

    def __init__(self, dtype: str, seed: int, name: str) -> None:
        self.dtype = dtype
        self._seed = seed, zlib.crc32(name.encode())

    @functools.cached_property
    def random(self) -> np.random.RandomState:
        return np.random.RandomState(self._seed)  # NumPy promises this generator's stream for all releases

    @property
    def is_float(self) -> bool:
        return kind_of(self.dtype) == "float"

    @property
    def is_integer(self) -> bool:
        return kind_of(self.dtype) == "int"

    @property
    def is_signed(self) -> bool:
        return (self.is_float or self.is_integer) and limits(self.dtype)[0] < 0

    def of(self, values: Any, dtype: str | None = None) -> Array:
        return rounded(values, dtype or self.dtype)

    def uniform(self, shape: Shape, low: float = -4, high: float = 4, dtype: str | None = None) -> Array:
        """Of any dtype, within its limits. Both ends are possible."""
        dtype = dtype or self.dtype
        kind, size = kind_of(dtype), tuple(shape)
        if kind == "string":
            return np.array(self.random.choice(np.array(_WORDS, dtype=object), size), dtype=object)
        if kind == "bool":
            return np.asarray(self.random.randint(0, 2, size) > 0)
        if kind == "complex":
            return rounded(
                self.random.uniform(low, high, size) + 1j * self.random.uniform(low, high, size), dtype
            )
        low, high = max(low, limits(dtype)[0]), min(high, limits(dtype)[1])
        if kind == "float":
            return rounded(self.random.uniform(low, high, size), dtype)
        whole = self.random.randint(math.ceil(low), math.floor(high) + 1, size, dtype=np.int64)
        return np.asarray(whole).astype(numpy_dtype(dtype))

    def distinct(self, shape: Shape, dtype: str | None = None) -> Array:
        """Whole numbers around zero in random order, so that nothing ties. Undefined if too many for it."""
        dtype, count = dtype or self.dtype, math.prod(shape)
        start = -(count // 2) if limits(dtype)[0] < 0 else 0
        return rounded((self.random.permutation(count) + start).reshape(shape), dtype)

    def extremes(self, dtype: str | None = None) -> list[int]:
        """An integer type's limits, and what lies just past float32's, int32's and float64's reach."""
        lowest, highest = limits(dtype or self.dtype)
        marks = [sign * (2**bits + 1) for bits in (24, 31, 32, 53, 62) for sign in (1, -1)]
        wanted = [lowest, lowest + 1, -1, 0, 1, highest - 1, highest, *marks]
        return sorted({value for value in wanted if lowest <= value <= highest})

    def finite_edges(self, dtype: str | None = None) -> list[float]:
        """A float type's zeros, its smallest normal values and its largest."""
        facts = ml_dtypes.finfo(numpy_dtype(dtype or self.dtype))
        return [sign * size for size in (0.0, float(facts.tiny), float(facts.max)) for sign in (1, -1)]


class Site(Data):
    def __init__(self, schema: OpSchema, dtype: str, seed: int, sampler: str) -> None:
        super().__init__(dtype, seed, f"{schema.name}/{dtype}/{sampler}")
        self.schema, self.operator, self.version = schema, schema.name, schema.since_version

    def has_attribute(self, name: str) -> bool:
        return name in self.schema.attributes

    def input_types(self, position: int) -> list[str]:
        """Empty if this version has no such input."""
        inputs = self.schema.inputs
        return element_types(inputs[position]) if position < len(inputs) else []

    def output_types(self, position: int = 0) -> list[str]:
        return element_types(self.schema.outputs[position])


def ints(values: Iterable[int] | int) -> Array:
    """For axes, shapes and indices."""
    return np.array(values if isinstance(values, int) else list(values), dtype=np.int64)


def onnx_type(dtype: str) -> int:
    return dtypes.BY_NAME[dtype].onnx_type
