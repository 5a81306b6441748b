"""ONNX Runtime, with any provider and from release 1.15 on."""

from opverdict.executor.adapters.onnxruntime.sessions import OrtAdapter

ADAPTER = OrtAdapter
