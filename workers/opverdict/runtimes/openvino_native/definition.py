"""The backend `openvino-native`."""

from opverdict.backends.definition import Backend, Pin, Runtime

_BACKEND = Backend(
    "openvino-native",
    "openvino-native",
    packages=("openvino",),
    excluded_packages=("openvino-telemetry",),
    runtime_package="openvino",
    description="OpenVINO without onnxruntime, on the CPU in float32",
)

RUNTIME = Runtime(
    "openvino-native",
    backends=(_BACKEND,),
    oldest={"openvino": "2023.1"},
    environment_key="openvino",
    pins={"openvino": Pin("openvino", "openvino")},
)
