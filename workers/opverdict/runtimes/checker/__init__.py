"""ONNX's checker, which only cross-checks converted models and so has no definition."""
