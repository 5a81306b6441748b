"""Any runtime with the ONNX Backend API."""
