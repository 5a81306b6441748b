"""Values as Python source. Small tensors are spelt out, and the others are loaded from `.npy` files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opverdict.core import dtypes
from opverdict.core.narrow import widened
from opverdict.core.values import Tensor, Value

ARRAYS = "arrays"
_MOST_SPELT = 64  # elements; more would bury the script
_LONGEST_LINE = 80  # characters of elements
_INDENT = " " * 16


class Speller:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.files = 0
        self.narrow: set[str] = set()  # the types met so far that NumPy lacks

    def spell(self, value: Value) -> str:
        if isinstance(value, Tensor):
            return self._tensor(value)
        if isinstance(value, list):
            return f"[{', '.join(map(self.spell, value))}]"
        if isinstance(value, dict):
            pairs = (f"{key!r}: {self.spell(item)}[()]" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        return "None"

    def meanings(self, name: str) -> str:
        """An array with the value of each bit pattern of a type that NumPy lacks."""
        if name == "bfloat16":
            return "(np.arange(65536, dtype=np.uint32) << 16).view(np.float32)"
        count = 1 << dtypes.BY_NAME[name].bits
        values = widened(Tensor(name, (count,), bytes(range(count))))
        return self._array(values)

    def _tensor(self, tensor: Tensor) -> str:
        dtype = dtypes.BY_NAME[tensor.dtype]
        if dtype.kind == "string":
            texts = map(repr, json.loads(bytes(tensor.data)))
            return _shaped(f"np.array({_listed(list(texts))}, object)", tensor.shape)
        if dtype.in_numpy:
            return self._array(tensor.numpy())
        self.narrow.add(dtype.name)
        patterns = np.frombuffer(tensor.data, f"u{dtype.itemsize}").reshape(tensor.shape)
        if dtype.bits < 8:
            patterns = np.asarray(patterns & ((1 << dtype.bits) - 1))
        return f"narrow({dtype.name!r}, {self._array(patterns)})"

    def _array(self, array: NDArray[Any]) -> str:
        if array.size <= _MOST_SPELT and array.dtype.kind != "c" and _survives_printing(array):
            words = [str(each).replace("nan", "np.nan").replace("inf", "np.inf") for each in array.flat]
            return _shaped(f"np.array({_listed(words)}, {array.dtype.name!r})", array.shape)
        name = f"{ARRAYS}/{self.files}.npy"
        self.files += 1
        (self._folder / ARRAYS).mkdir(exist_ok=True)
        np.save(self._folder / name, array)
        return f"np.load({name!r})"


def _survives_printing(array: NDArray[Any]) -> bool:
    """A NaN's sign and payload do not, and a kernel may depend on them."""
    if array.dtype.kind != "f":
        return True
    return np.array([float(str(each)) for each in array.flat], array.dtype).tobytes() == array.tobytes()


def _listed(words: list[str]) -> str:
    if sum(len(word) + 2 for word in words) <= _LONGEST_LINE:
        return f"[{', '.join(words)}]"
    step = max(1, _LONGEST_LINE // (max(map(len, words)) + 2))
    lines = (", ".join(words[start : start + step]) for start in range(0, len(words), step))
    return "[" + "".join(f"\n{_INDENT}{line}," for line in lines) + f"\n{_INDENT[4:]}]"


def _shaped(source: str, shape: tuple[int, ...]) -> str:
    return source if len(shape) == 1 else f"{source}.reshape({', '.join(map(str, shape)) or '()'})"
