"""It has no built-in backend: the configuration names the function."""

from opverdict.backends.definition import Runtime

RUNTIME = Runtime("converter", required_option="function", needs_onnx=True)
