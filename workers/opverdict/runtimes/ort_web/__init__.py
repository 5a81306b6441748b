"""onnxruntime-web under Node."""
