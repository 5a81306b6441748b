"""Any function that converts an ONNX model."""
