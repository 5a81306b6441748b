"""Apache MXNet's ONNX importer and exporter, with its symbolic executor on the CPU."""

from __future__ import annotations

import io
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mxnet as mx  # type: ignore[import-not-found, unused-ignore]
import onnx

from opverdict.core.values import Tensor, Value, to_numpy
from opverdict.executor.adapter import Adapter, Model, Session, Unsupported, reads_as_refusal

_DTYPES = ("bool", "float16", "float32", "float64", "int8", "int32", "int64", "uint8")
_DECLINED = re.compile("No conversion function registered|Unknown type enum")  # an operator, a dtype
# Clock times, and C++ frames and places, would make one cause look like many.
_NOISE = re.compile(
    r"\[\d\d:\d\d:\d\d\] \S+ |Traceback \(most recent call last\):\n(  .*\n)*|\nStack trace:[\s\S]*"
    r"|(?<=\s)MXNetError: "
)


class MxnetSession(Session):
    def feed(self, value: Value) -> Any:
        if not isinstance(value, Tensor):
            raise Unsupported("MXNet takes only tensors")
        if value.dtype not in _DTYPES:
            raise Unsupported(f"MXNet has no {value.dtype} arrays")
        return to_numpy(value)

    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        with _shapes_of(inputs):
            # Without `dtype`, every array would become float32.
            arrays = {name: mx.nd.array(array, dtype=array.dtype) for name, array in inputs.items()}
            return [output.asnumpy() for output in self.forward(arrays)]

    def forward(self, arrays: dict[str, Any]) -> Sequence[Any]:
        raise NotImplementedError


class SymbolSession(MxnetSession):
    def __init__(self, model: Model) -> None:
        self.symbol, arguments, states = mx.contrib.onnx.import_model(model_file(model))
        self.parameters = {**arguments, **states}

    def forward(self, arrays: dict[str, Any]) -> Sequence[Any]:
        known = {**self.parameters, **arrays}
        return list(self.symbol.bind(mx.cpu(), known, grad_req="null", aux_states=known).forward())


class ImportingAdapter(Adapter):
    """What the symbolic API and Gluon have in common."""

    can_run_concurrently = False
    session: type[Any]

    def describe(self) -> dict[str, str]:
        return {"mxnet": mx.__version__, "onnx": onnx.__version__}

    def load(self, model: Model) -> Session:
        with mx.name.NameManager():  # or nodes are numbered on from the case before
            session: Session = self.session(model)
        return session

    def is_refusal(self, error: BaseException) -> bool:
        return super().is_refusal(error) or reads_as_refusal(error) or bool(_DECLINED.search(str(error)))

    def explain(self, error: BaseException) -> str:
        return _NOISE.sub("", super().explain(error)).strip()


class MxnetAdapter(ImportingAdapter):
    session = SymbolSession

    def export(self, session: Any, inputs: dict[str, Any]) -> bytes:
        parameters = {name: array for name, array in session.parameters.items() if name not in inputs}
        # The exporter takes shapes and types in the symbol's order, which need not be the graph's.
        examples = [inputs[name] for name in session.symbol.list_inputs() if name in inputs]
        shapes, types = [array.shape for array in examples], [array.dtype for array in examples]
        with tempfile.TemporaryDirectory() as folder, _shapes_of(inputs):
            path = Path(folder, "exported.onnx")
            mx.onnx.export_model(session.symbol, parameters, shapes, types, str(path))
            return path.read_bytes()


def model_file(model: Model) -> Any:
    return model.source if isinstance(model.source, str) else io.BytesIO(model.source)


def _shapes_of(inputs: dict[str, Any]) -> Any:
    """MXNet can hold a scalar or an empty tensor only with NumPy's shapes switched on."""
    return mx.np_shape(any(array.ndim == 0 or array.size == 0 for array in inputs.values()))


ADAPTER = MxnetAdapter
