"""OpenVINO without onnxruntime."""
