"""It has no built-in backend: the configuration names the module."""

from opverdict.backends.definition import Runtime

RUNTIME = Runtime("onnx-backend", required_option="module", needs_onnx=True)
