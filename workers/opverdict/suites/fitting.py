"""Whether values have the types and shapes that a model declares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import onnx

from opverdict.core import dtypes
from opverdict.core.values import Tensor, Value
from opverdict.suites import protos


def in_words(value: Value) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype}{list(value.shape)}"
    return "empty" if value is None else f"{len(value)} items"


def require_fit(
    values: Mapping[str, Value], declared: Iterable[onnx.ValueInfoProto], verb: str, with_shapes: bool = True
) -> None:
    """Raises ValueError, or every runtime would be blamed. `verb` is "takes" or "gives"."""
    for each in declared:
        value = values.get(each.name)
        kind = each.type.optional_type.elem_type if each.type.HasField("optional_type") else each.type
        if isinstance(value, Tensor) and (wanted := _instead_of(value, kind, with_shapes)):
            raise ValueError(f"{each.name!r} is {in_words(value)}, but the model {verb} {wanted}")


def _instead_of(value: Tensor, declared: onnx.TypeProto, with_shapes: bool) -> str | None:
    if protos.kind_of(declared) != "tensor":
        return f"a {protos.kind_of(declared)}"
    kind = declared.tensor_type
    if (dtype := dtypes.BY_ONNX_TYPE.get(kind.elem_type)) is None:
        return None
    if not (with_shapes and kind.HasField("shape")):
        return dtype.name if value.dtype != dtype.name else None
    sizes = [axis.dim_value if axis.dim_value > 0 else axis.dim_param or "?" for axis in kind.shape.dim]
    fits = len(sizes) == len(value.shape) and all(
        not isinstance(size, int) or size == real for size, real in zip(sizes, value.shape)
    )
    return None if fits and value.dtype == dtype.name else f"{dtype.name}[{', '.join(map(str, sizes))}]"
