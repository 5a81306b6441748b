"""Room on disk for the large values and models that a cut makes."""

import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from opverdict.core.buffers import LARGE, Buffer, chunks, is_mapped, mapped, release
from opverdict.core.case import ModelFile
from opverdict.core.errors import OpverdictError
from opverdict.generated.numbers import Array

_LARGEST_HELD = 1 << 25  # bytes of one array in memory


@dataclass(frozen=True)
class Scratch:
    """Each file goes when the last reference to it does."""

    folder: Path | None = None  # or the system's

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size <= _LARGEST_HELD or dtype.hasobject:
            return np.empty(shape, dtype)
        try:
            with tempfile.TemporaryFile(dir=self.folder) as file:
                file.truncate(size)
                if hasattr(os, "posix_fallocate"):  # or a full disk would be a bus error later
                    os.posix_fallocate(file.fileno(), 0, size)
                return np.frombuffer(mapped(file, is_writable=True), dtype).reshape(shape)
        except OSError as error:
            raise _no_room(size, error) from error

    def kept(self, value: Any) -> Any:
        """A large array becomes read-only and row-major, so that a case can share it without a copy."""
        if not isinstance(value, np.ndarray) or value.nbytes <= LARGE or value.dtype.hasobject:
            return value
        if not value.flags.c_contiguous or (value.nbytes > _LARGEST_HELD and not is_mapped(value)):
            original, value = value, self.empty(value.shape, value.dtype)
            _copy(original, value)
        frozen = value.view()
        frozen.flags.writeable = False
        return frozen

    def model_file(self, files: Mapping[str, Sequence[Buffer]]) -> ModelFile:
        """The parts of each file, by its name. The first is the model, and the rest its external data."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        name, *external = files
        model = ModelFile(folder / name, tuple(external))
        weakref.finalize(model, shutil.rmtree, folder, ignore_errors=True)
        for name, parts in files.items():
            try:
                _write(folder / name, parts)
            except OSError as error:
                raise _no_room(sum(map(len, parts)), error) from error
        return model


def _write(path: Path, parts: Iterable[Buffer]) -> None:
    with path.open("wb") as file:
        file.writelines(chunk for part in parts for chunk in chunks(part))


def _copy(source: Array, target: Array) -> None:
    """In halves along the axis that spans the most memory, so that few pages are touched at once."""
    if source.nbytes <= _LARGEST_HELD:
        target[...] = source
        release(source)
        release(target)
        return
    axis = int(np.argmax(np.subtract(source.shape, 1) * (np.abs(source.strides) + target.strides)))
    for halves in zip(np.array_split(source, 2, axis), np.array_split(target, 2, axis), strict=True):
        _copy(*halves)


def _no_room(size: int, error: OSError) -> OpverdictError:
    return OpverdictError(f"cannot keep {size / 2**20:,.0f} MB of the model on disk: {error.strerror}")
