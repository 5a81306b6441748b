"""The built-in backends on runtimes other than onnxruntime."""

from opverdict.backends.definition import Backend

RUNTIME_BACKENDS = [Backend("reference", "reference", description="ONNX's reference evaluator")]
