"""The backend `gluon`, in the environment of `mxnet`."""

from dataclasses import replace

from opverdict.backends.definition import Runtime
from opverdict.runtimes.mxnet import definition as mxnet

_BACKEND = replace(
    mxnet.IMPORTING, name="gluon", adapter="gluon", description="MXNet, importing ONNX as a Gluon block"
)

RUNTIME = Runtime("gluon", backends=(_BACKEND,), oldest=mxnet.RUNTIME.oldest)
