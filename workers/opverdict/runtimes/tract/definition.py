"""The backend `tract`."""

from opverdict.backends.definition import Backend, Pin, Runtime

_BACKEND = Backend(
    "tract",
    "tract",
    packages=("tract",),
    runtime_package="tract",
    env={"RUST_BACKTRACE": "0"},  # else each of its many panics takes a backtrace
    description="tract, an inference engine in Rust",
)

RUNTIME = Runtime(
    "tract",
    backends=(_BACKEND,),
    oldest={"tract": "0.20"},
    environment_key="tract",
    pins={"tract": Pin("tract", "tract")},
    harmless_variables=("RUST_BACKTRACE",),
)
