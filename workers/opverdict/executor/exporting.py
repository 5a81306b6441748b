"""Answers a request to hand a model back: {event: loaded}, then {event: exported} with the bytes."""

from __future__ import annotations

from typing import Any

from opverdict.core import wire
from opverdict.core.errors import BrokenBackend
from opverdict.executor.adapter import Adapter, Model, Unsupported
from opverdict.executor.channel import Channel


def export_case(
    adapter: Adapter, channel: Channel, model: Model, inputs: list[Any], body: memoryview
) -> None:
    if type(adapter).export is Adapter.export:
        raise BrokenBackend(f"{type(adapter).__name__} has no export(), so it can be tested only for import")
    if isinstance(model.source, str) and model.source.lower().endswith(".ort"):
        raise Unsupported("the model is in onnxruntime's own format, not ONNX")
    session = adapter.load(model)
    channel.send({"event": "loaded"})
    examples = {name: session.feed(wire.read_value(value, body)) for name, value in inputs}
    exported = adapter.export(session, examples)
    if not isinstance(exported, bytes):
        raise TypeError(f"export() returned {type(exported).__name__}, not the bytes of a model")
    reply = wire.Body()
    reply.add_bytes(exported)
    channel.send({"event": "exported", "size": len(exported)}, reply, hold=True)
