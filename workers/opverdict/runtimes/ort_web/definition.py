"""The backend `ort-web`."""

from opverdict.backends.definition import Backend, Runtime

_BACKEND = Backend(
    "ort-web",
    "ort-web",
    packages=("onnx",),  # to find a model's external data
    npm_packages=("onnxruntime-web",),
    runtime_package="onnxruntime-web",
    description="onnxruntime-web, as WebAssembly under Node",
)

RUNTIME = Runtime("ort-web", backends=(_BACKEND,), oldest={"onnxruntime-web": "1.17"})
