"""The backend `reference`."""

from opverdict.backends.definition import Backend, Runtime

RUNTIME = Runtime(
    "reference",
    backends=(Backend("reference", "reference", description="ONNX's reference evaluator"),),
    package="onnx",
    companions=("pillow",),  # for ImageDecoder
    oldest={"onnx": "1.13"},
    needs_onnx=True,
)
