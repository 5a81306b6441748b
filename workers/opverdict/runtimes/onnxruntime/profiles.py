"""Asks the profiler which provider ran each node. The runtime's record of its plan misses some."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

from opverdict.core.errors import BrokenBackend

# The profile as a whole is not always JSON, because the names of nodes are not escaped.
_NODE_EVENT = re.compile(
    r'"cat" ?: ?"Node",[^\n]*?"name" ?: ?"(.*?)_(kernel_time|fence_before|fence_after)", ?"args" ?: ?',
    re.DOTALL,
)


class TensorType(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


class RanNode(NamedTuple):
    name: str  # a node without one is called by its operator and index, as in Add_3
    operator: str  # without its domain
    provider: str
    inputs: tuple[TensorType, ...]
    outputs: tuple[TensorType, ...]


class Profile:
    def __init__(self, settings: Any) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        settings.enable_profiling = True
        # The runtime appends a date to the name, which the NUL cuts off again. It then writes to a file
        # that is in no folder, so that not even a crash leaves one behind.
        settings.profile_file_prefix = f"/dev/fd/{self._file.fileno()}\0"

    def finish(self, session: Any) -> list[RanNode]:
        session.end_profiling()
        with self._file as file:
            file.seek(0)
            text = file.read().decode(errors="replace")
        if '"model_run"' not in text:
            raise BrokenBackend("onnxruntime wrote no profile, so there is no proof of what ran where")
        decoder = json.JSONDecoder()
        events = (found for found in _NODE_EVENT.finditer(text) if found[2] == "kernel_time")
        return list(
            dict.fromkeys(_node(found[1], decoder.raw_decode(text, found.end())[0]) for found in events)
        )


def _node(name: str, facts: dict[str, Any]) -> RanNode:
    inputs, outputs = _types(facts.get("input_type_shape", ())), _types(facts.get("output_type_shape", ()))
    return RanNode(name, facts["op_name"], facts["provider"], inputs, outputs)


def _types(entries: Sequence[dict[str, Any]]) -> tuple[TensorType, ...]:
    return tuple(TensorType(dtype, tuple(shape)) for entry in entries for dtype, shape in entry.items())
