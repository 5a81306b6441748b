"""The backends `mxnet` and `mxnet-export`."""

from dataclasses import replace

from opverdict.backends.definition import Backend, Runtime

IMPORTING = Backend(
    "mxnet",
    "mxnet",
    # MXNet does not import with a newer NumPy, and its exporter needs the `onnx.mapping` of older releases.
    packages=("mxnet==1.9.1", "numpy==1.23.5", "onnx==1.16.2"),
    runtime_package="mxnet",
    # The default engine works on other threads, where a case could fail after it has been answered.
    env={"MXNET_ENGINE_TYPE": "NaiveEngine"},
    description="MXNet, importing ONNX as a symbol",
)
_EXPORTING = replace(
    IMPORTING,
    name="mxnet-export",
    direction="export",
    description="MXNet, importing ONNX and exporting it again",
)

RUNTIME = Runtime(
    "mxnet",
    backends=(IMPORTING, _EXPORTING),
    oldest={"mxnet": "1.9"},
    harmless_variables=("MXNET_ENGINE_TYPE",),  # the script sets it too
)
