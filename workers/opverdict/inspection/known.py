"""What can be told of one value of a graph without running the model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import onnx
from onnx import helper

from opverdict.core import dtypes
from opverdict.core.values import to_numpy
from opverdict.generated.numbers import dtype_of, kind_of
from opverdict.suites import protos

Shape = tuple[int | None, ...]
# Elements of a value that is followed through the graph. Positions and masks are longer than settings.
_MOST_FLOATS, _MOST_OTHERS = 1 << 12, 1 << 16


@dataclass(frozen=True)
class Known:
    dtype: str | None = None  # of a tensor, or of the tensors in a sequence
    shape: Shape | None = None
    value: Any = None  # if it is small. Unless it is fixed, it is only an example
    is_fixed: bool = False  # it follows from constants and sizes, so a runtime knows it before it runs
    is_from_sizes: bool = False  # it is fixed, and arithmetic on the result of a Shape
    has_fixed_shape: bool = True  # no input's values decide its sizes
    container: onnx.TypeProto | None = None  # the type of what is no tensor
    items: tuple[Shape, ...] | None = None  # of a sequence

    @classmethod
    def declared(cls, kind: onnx.TypeProto, sizes: Mapping[str, int] | None = None) -> Self:
        if protos.kind_of(kind) != "tensor":
            return cls(_element(kind), container=kind)
        axes, named = kind.tensor_type.shape.dim, sizes or {}
        shape = tuple(
            axis.dim_value
            if axis.HasField("dim_value") and axis.dim_value >= 0
            else named.get(axis.dim_param)
            for axis in axes
        )
        return cls(_element(kind), shape if kind.tensor_type.HasField("shape") else None)

    @classmethod
    def stored(cls, tensor: onnx.TensorProto) -> Self:
        """Its data may be in another file, or have been passed over for its size."""
        found = cls(_name_of(tensor.data_type), tuple(tensor.dims), is_fixed=True)
        try:
            return replace(found, value=to_numpy(protos.value_of(tensor))) if found.is_small else found
        except ValueError:
            return found

    def holding(self, value: Any) -> Self:
        """With the form of a computed value."""
        if isinstance(value, np.ndarray):
            found = replace(self, dtype=dtype_of(value), shape=value.shape)
            return replace(found, value=value if found.is_small else None)
        if not isinstance(value, list) or not all(isinstance(item, np.ndarray) for item in value):
            return self
        found = replace(self, dtype=dtype_of(value[0]) if value else self.dtype, shape=None)
        kind = helper.make_sequence_type_proto(replace(found, container=None).type)
        return replace(found, container=kind, items=tuple(item.shape for item in value))

    @property
    def is_concrete(self) -> bool:
        """Whether a value of its form can be made up."""
        if self.container is not None:
            return self.dtype is not None and self.items is not None
        return self.dtype is not None and self.shape is not None and None not in self.shape

    @property
    def sizes(self) -> tuple[int, ...]:
        """Of a concrete tensor."""
        return tuple(size or 0 for size in self.shape or ())

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    @property
    def is_small(self) -> bool:
        if self.dtype is None or self.container is not None or not self.is_concrete:
            return False
        return self.size <= (_MOST_OTHERS if kind_of(self.dtype) in ("int", "bool") else _MOST_FLOATS)

    @property
    def is_typed(self) -> bool:
        return self.dtype is not None or self.container is not None

    @property
    def type(self) -> onnx.TypeProto:
        if self.container is not None:
            return self.container
        element = dtypes.BY_NAME[self.dtype].onnx_type if self.dtype else onnx.TensorProto.UNDEFINED
        return helper.make_tensor_type_proto(element, self.shape)

    def __str__(self) -> str:
        if self.container is not None:
            return f"{protos.kind_of(self.container)} of {self.dtype or 'values'}"
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape or ())
        return f"{self.dtype or 'unknown'}{'' if self.shape is None else f'[{sizes}]'}"


def _name_of(onnx_type: int) -> str | None:
    return dtypes.BY_ONNX_TYPE[onnx_type].name if onnx_type in dtypes.BY_ONNX_TYPE else None


def _element(declared: onnx.TypeProto) -> str | None:
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return _element(getattr(declared, kind).elem_type)
    return _name_of(declared.tensor_type.elem_type)
