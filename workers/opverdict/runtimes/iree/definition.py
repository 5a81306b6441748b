"""The backend `iree`."""

from opverdict.backends.definition import Backend, Pin, Runtime

_COMPILER, _RUNTIME = "iree-base-compiler", "iree-base-runtime"
_BACKEND = Backend(
    "iree",
    "iree",
    packages=(_COMPILER, _RUNTIME, "onnx"),
    runtime_package=_COMPILER,
    description="IREE, compiling for this CPU",
)

RUNTIME = Runtime(
    "iree",
    backends=(_BACKEND,),
    in_step=(_RUNTIME,),
    oldest={_COMPILER: "3.0"},
    needs_onnx=True,
    environment_key="iree",
    pins={"iree": Pin(_COMPILER, _COMPILER), "iree_runtime": Pin(_RUNTIME, _RUNTIME)},
)
