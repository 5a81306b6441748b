"""The built-in backends that convert a model before they run it."""

from opverdict.backends.definition import Backend

# MXNet does not import with a newer NumPy, and its exporter needs the `onnx.mapping` of older releases.
_MXNET = ("mxnet==1.9.1", "numpy==1.23.5", "onnx==1.16.2")
# The default engine works on other threads, where a case could fail after it has been answered.
_IN_ORDER = {"MXNET_ENGINE_TYPE": "NaiveEngine"}

CONVERTER_BACKENDS = [
    Backend(
        name,
        adapter,
        packages=_MXNET,
        runtime_package="mxnet",
        env=_IN_ORDER,
        direction="export" if name.endswith("-export") else "import",
        description=description,
    )
    for name, adapter, description in (
        ("mxnet", "mxnet", "MXNet, importing ONNX as a symbol"),
        ("mxnet-export", "mxnet", "MXNet, importing ONNX and exporting it again"),
        ("gluon", "gluon", "MXNet, importing ONNX as a Gluon block"),
    )
]
