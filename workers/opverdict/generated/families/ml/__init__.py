"""The operators of ai.onnx.ml, for the suite `ml`."""
