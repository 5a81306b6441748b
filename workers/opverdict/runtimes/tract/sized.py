"""A copy of a model that tract will accept sizes for."""

from __future__ import annotations

from pathlib import Path

from opverdict.core.protobuf_wire import fields, opening

_GRAPH, _VALUE_INFO = 7, 13  # field numbers


def without_value_info(source: bytes | str, folder: Path) -> Path:
    """tract refuses a size for a symbol that `value_info` names, and its Python API cannot ignore that."""
    name = "model.onnx"
    if isinstance(source, str):
        name = Path(source).name
        for other in Path(source).absolute().parent.iterdir():  # its external data
            if other.name != name:
                (folder / other.name).symlink_to(other)
        source = Path(source).read_bytes()
    with (folder / name).open("wb") as file:
        for field in fields(memoryview(source)):
            if field.number == _GRAPH:
                kept = [each.whole for each in fields(field.content) if each.number != _VALUE_INFO]
                file.writelines([opening(_GRAPH, sum(map(len, kept))), *kept])
            else:
                file.write(field.whole)
    return folder / name
