"""Reads what a case needs to know of a model file, without loading its weights."""

from __future__ import annotations

import math
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx

from opverdict.core import dtypes
from opverdict.core.case import ModelFile
from opverdict.suites import protos
from opverdict.suites.skimming import skim
from opverdict.suites.user_files import content_of, reading

SUFFIXES = (".onnx", ".ort")
LARGEST_INLINE = 8 << 20  # bytes; a larger model stays a file


def read_model(path: Path) -> tuple[onnx.ModelProto, bytes | ModelFile]:
    """The model's outline, which may lack weights, and what a runtime is given."""
    with reading(path):
        size = path.stat().st_size
        if size == 0:
            raise ValueError("is empty")
        if path.suffix.lower() == ".ort":
            from opverdict.suites.ort_format import outline_of_ort  # a backend's Python may lack flatbuffers

            return outline_of_ort(memoryview(content_of(path))), ModelFile(path)
        content = path.read_bytes() if size <= LARGEST_INLINE else None
        outline = protos.parse(onnx.ModelProto, content) if content else read_outline(path)
        if not outline.graph.output:
            raise ValueError("is not an ONNX model, or its graph has no outputs")
        external = tuple(sorted({_external_file(path, tensor) for tensor in external_tensors(outline)}))
        return outline, content if content and not external else ModelFile(path, external)


def copy_model(path: Path, external_data: Iterable[str], folder: Path) -> Path:
    """As model.onnx or model.ort, with its external data beside it."""
    copy = folder / f"model{path.suffix.lower()}"
    for target, original in {copy: path.name, **{folder / name: name for name in external_data}}.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path.parent / original, target)
    return copy


def read_with_weights_in_place(path: Path) -> onnx.ModelProto:
    """A large model's tensors become external data, which lie in the model's own file. Raises ValueError."""
    content = content_of(path)
    if len(content) > LARGEST_INLINE:
        content = skim(content, onnx.ModelProto.DESCRIPTOR, keeps_places=True)
    model: onnx.ModelProto = protos.parse(onnx.ModelProto, content)
    return model


def read_outline(path: Path) -> onnx.ModelProto:
    """Without large tensors' data, and without a look at external files. Raises ValueError."""
    outline: onnx.ModelProto = protos.parse(
        onnx.ModelProto, skim(content_of(path), onnx.ModelProto.DESCRIPTOR)
    )
    return outline


def external_tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """Wherever they are: in initializers, attributes, subgraphs, functions or sparse tensors."""
    if isinstance(message, onnx.TensorProto):
        if message.data_location == onnx.TensorProto.EXTERNAL:
            yield message
    elif not isinstance(message, onnx.ValueInfoProto):
        for field, content in message.ListFields():
            if field.message_type:
                for child in [content] if hasattr(content, "ListFields") else content:
                    yield from external_tensors(child)


def _external_file(model: Path, tensor: onnx.TensorProto) -> str:
    keys = [entry.key for entry in tensor.external_data]
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = Path(str(entries.get("location", "")))
    subject = f"tensor {tensor.name!r}: the external data {str(location)!r}"
    if keys.count("location") != 1:
        raise ValueError(f"tensor {tensor.name!r}: external data needs exactly one location")
    file = (model.parent / location).resolve()
    # A download cache links both the model and its data into one other folder.
    inside = any(file.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent))
    if location.is_absolute() or ".." in location.parts or not inside:
        raise ValueError(f"{subject} is outside the model's folder")
    if not file.is_file():
        raise ValueError(f"{subject} is missing")
    offset, length = (str(entries.get(key, "0")) for key in ("offset", "length"))
    if not (offset.isdecimal() and length.isdecimal()):
        raise ValueError(f"{subject} has an offset or length that is not a whole number")
    needed = int(offset) + max(int(length), _size(tensor))
    if needed > file.stat().st_size:
        raise ValueError(f"{subject} holds {file.stat().st_size:,} bytes, but {needed:,} are needed")
    return location.as_posix()


def _size(tensor: onnx.TensorProto) -> int:
    dtype = dtypes.BY_ONNX_TYPE.get(tensor.data_type)
    return (math.prod(tensor.dims) * dtype.bits + 7) // 8 if dtype else 0
