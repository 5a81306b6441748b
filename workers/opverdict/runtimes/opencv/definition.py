"""The backend `opencv`."""

from opverdict.backends.definition import Backend, Pin, Runtime

_PACKAGE = "opencv-python-headless"
_BACKEND = Backend(
    "opencv",
    "opencv",
    packages=(_PACKAGE, "ml-dtypes"),
    runtime_package=_PACKAGE,
    description="OpenCV's DNN module",
)

RUNTIME = Runtime(
    "opencv",
    backends=(_BACKEND,),
    oldest={_PACKAGE: "4.5"},
    environment_key="opencv",
    pins={"opencv": Pin(_PACKAGE, r"opencv-.*", suffix=".*")},  # its wheels add a part to the version
)
