"""The backend `tvm`."""

from opverdict.backends.definition import Backend, Pin, Runtime

_PACKAGE = "apache-tvm"
_BACKEND = Backend(
    "tvm",
    "tvm",
    packages=(_PACKAGE, "onnx"),
    runtime_package=_PACKAGE,
    constants=True,  # it must know most shapes, axes and scales as it compiles
    description="Apache TVM, compiling for the CPU",
)

RUNTIME = Runtime(
    "tvm",
    backends=(_BACKEND,),
    oldest={_PACKAGE: "0.25"},
    needs_onnx=True,
    environment_key="tvm",
    pins={"tvm": Pin(_PACKAGE, _PACKAGE)},
)
