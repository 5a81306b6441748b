"""Inputs and outputs of a model as plain bytes, so that they cross between unlike Python environments.

NumPy is imported on first use: a supervisor that only forwards and matches bytes never pays for it.
"""

from __future__ import annotations

import functools
import json
from typing import TYPE_CHECKING, Any, NamedTuple, Union

from opverdict.core import dtypes
from opverdict.core.buffers import LARGE
from opverdict.core.buffers import Buffer as Buffer

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Tensor(NamedTuple):
    """Row-major elements. Types narrower than a byte take one byte each; strings are a JSON list."""

    dtype: str
    shape: tuple[int, ...]
    data: Buffer

    def numpy(self) -> NDArray[Any]:
        """An array over the same memory. Types that NumPy lacks need ml_dtypes."""
        import numpy as np

        if self.dtype == "string":
            return np.array(json.loads(bytes(self.data)), dtype=object).reshape(self.shape)
        return np.frombuffer(self.data, numpy_dtype(self.dtype)).reshape(self.shape)


# A list is a sequence, a dict is a map, and None is an empty optional. A full optional is its content.
Value = Union[Tensor, list["Value"], dict[Union[int, str], "Value"], None]


@functools.cache
def numpy_dtype(name: str) -> Any:
    import numpy as np

    if dtypes.BY_NAME[name].in_numpy:
        return np.dtype(object if name == "string" else name)
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))


def to_numpy(value: Value) -> Any:
    """The value as the ONNX Backend API spells it. Arrays are copies, which a runtime may overwrite."""
    if isinstance(value, Tensor):
        return value.numpy().copy()
    if isinstance(value, list):
        return [to_numpy(item) for item in value]
    if isinstance(value, dict):
        return {key: to_numpy(item)[()] for key, item in value.items()}
    return None


def from_numpy(value: Any) -> Value:
    """Freeze arrays, scalars, lists, dicts and None. Raises TypeError for what ONNX has no type for.

    A large array that is read-only is taken to be frozen already, and is not copied.
    """
    if value is None or isinstance(value, Tensor):
        return value
    if isinstance(value, (list, tuple)):
        return [from_numpy(item) for item in value]
    if isinstance(value, dict):
        return {_map_key(key): _map_item(item) for key, item in value.items()}
    return _tensor_of(value)


def _tensor_of(value: Any) -> Tensor:
    import numpy as np

    array = np.asarray(value)
    name = _dtype_name(array.dtype)
    if name == "string":
        return Tensor(name, array.shape, json.dumps([_text(item) for item in array.flat]).encode())
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.nbytes > LARGE and array.flags.c_contiguous and not array.flags.writeable:
        return Tensor(name, array.shape, array.reshape(-1).view(np.uint8).data)
    return Tensor(name, array.shape, array.tobytes())


@functools.cache
def _dtype_name(dtype: Any) -> str:
    if dtype.kind in "OUST":
        return "string"
    if dtype.name not in dtypes.BY_NAME:
        raise TypeError(f"{dtype} is not an ONNX element type")
    return str(dtype.name)


def _text(item: object) -> str:
    if isinstance(item, bytes):
        return item.decode("utf-8", "surrogateescape")
    if isinstance(item, str):
        return str(item)
    raise TypeError(f"a {type(item).__name__} is not a tensor or an element of one")


def _map_key(key: Any) -> int | str:
    return _text(key) if isinstance(key, (str, bytes)) else int(key)


def _map_item(item: Any) -> Value:
    import numpy as np

    # Runtimes hand back ZipMap's float32 scores as Python floats.
    return from_numpy(np.float32(item) if type(item) is float else item)


def dtypes_in(value: Value) -> set[str]:
    if isinstance(value, Tensor):
        return {value.dtype}
    items = value.values() if isinstance(value, dict) else value or ()
    return {name for item in items for name in dtypes_in(item)}
