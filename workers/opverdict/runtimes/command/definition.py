"""It has no built-in backend: the configuration names the program."""

from opverdict.backends.definition import Runtime

RUNTIME = Runtime("command", required_option="command", needs_onnx=True)
