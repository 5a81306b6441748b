"""A graph's inputs as a compiled function takes them: by position, and without those that have a default."""

from __future__ import annotations

from typing import Any

from opverdict.executor.adapter import Unsupported


class Parameters:
    def __init__(self, runtime: str, graph: Any) -> None:
        self._runtime = runtime
        constants = {tensor.name for tensor in graph.initializer}
        self._names = [each.name for each in graph.input if each.name not in constants]
        for each in graph.input:
            kind = each.type.optional_type.elem_type if each.type.HasField("optional_type") else each.type
            if not kind.HasField("tensor_type"):
                raise Unsupported(f"{runtime} takes only tensors, not sequences or maps")

    def in_order(self, inputs: dict[str, Any]) -> list[Any]:
        if extra := [name for name in inputs if name not in self._names]:
            raise Unsupported(f"{self._runtime} compiles {extra[0]!r} as a constant, so it cannot be fed")
        return [inputs[name] for name in self._names]
