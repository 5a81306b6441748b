"""ONNX Runtime Web's operator test files; see docs/suites.md."""

from opverdict.suites.web_ops.reader import read_web_ops

__all__ = ["read_web_ops"]
