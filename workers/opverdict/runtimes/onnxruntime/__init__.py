"""ONNX Runtime, with any of its providers."""
