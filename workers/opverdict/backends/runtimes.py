"""The built-in backends on runtimes other than onnxruntime's Python package."""

from opverdict.backends.definition import Backend

RUNTIME_BACKENDS = [
    Backend("reference", "reference", description="ONNX's reference evaluator"),
    Backend(
        "opencv",
        "opencv",
        packages=("opencv-python-headless", "ml-dtypes"),
        runtime_package="opencv-python-headless",
        description="OpenCV's DNN module",
    ),
    Backend(
        "tract",
        "tract",
        packages=("tract",),
        runtime_package="tract",
        env={"RUST_BACKTRACE": "0"},  # else each of its many panics takes a backtrace
        description="tract",
    ),
    Backend(
        "openvino-native",
        "openvino-native",
        packages=("openvino",),
        excluded_packages=("openvino-telemetry",),
        runtime_package="openvino",
        description="OpenVINO without onnxruntime, on the CPU in float32",
    ),
    Backend(
        "ort-web",
        "ort-web",
        packages=("onnx",),  # to find a model's external data
        npm_packages=("onnxruntime-web",),
        runtime_package="onnxruntime-web",
        description="onnxruntime-web, as WebAssembly under Node",
    ),
]
