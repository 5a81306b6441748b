"""The backend `reference`."""

from opverdict.backends.definition import Backend, Runtime

RUNTIME = Runtime(
    "reference",
    backends=(Backend("reference", "reference", description="ONNX's reference evaluator"),),
    package="onnx",
    companions=("pillow",),  # for ImageDecoder
    needs_onnx=True,
)
