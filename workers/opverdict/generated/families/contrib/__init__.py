"""onnxruntime's own operators, for the suite `contrib`."""
