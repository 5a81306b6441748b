"""OpenVINO itself, without onnxruntime. Options: `device`, `properties`."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opverdict.core import dtypes
from opverdict.core.errors import BrokenBackend
from opverdict.core.narrow import pack_bits, unpack_bits
from opverdict.core.values import Tensor, Value
from opverdict.executor.adapter import Adapter, Model, Session, Unsupported, reads_as_refusal

# Importing openvino sends a usage event, if this can be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # type: ignore[import-not-found]  # noqa: E402

_TYPE_NAMES = {
    "bool": "boolean",
    "string": "string",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "float8_e8m0fnu": "f8e8m0",
    "float4_e2m1fn": "f4e2m1",
    "uint2": "u2",
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"{kind[0]}{bits}" for kind in ("int", "uint") for bits in (4, 8, 16, 32, 64)},
}
_TYPES = {ours: getattr(ov.Type, name) for ours, name in _TYPE_NAMES.items() if hasattr(ov.Type, name)}
_DTYPES = {element.get_type_name(): ours for ours, element in _TYPES.items()}
# Strings came with release 2023.3.
_UNCOPIED = {"share_outputs": True, **({"decode_strings": False} if "string" in _TYPES else {})}
_ROUNDING = "DYNAMIC_QUANTIZATION_GROUP_SIZE"
_THREADS = "INFERENCE_NUM_THREADS"
_REFUSAL = re.compile(
    r"No conversion rule found|(isn't|only) supported|(must|should) be (a )?(const|static)"
    r"|accepting only a constant|must be a multiple of block_size|'quantize_axis' must (be the last|differ)"
)
_THROWN_AT = re.compile(
    r"(Exception from|Check '(false|0)' failed at) \S+:\d+:\s*|FrontEnd API failed with \w+:\s*"
)


class OpenVinoSession(Session):
    """Tensors are passed as OpenVINO's own: it would cast an array to whatever type it expects."""

    def __init__(self, compiled: Any, input_names: Sequence[set[str]]) -> None:
        self._compiled = compiled
        self._input_names = input_names

    def feed(self, value: Value) -> Any:
        if not isinstance(value, Tensor):
            raise Unsupported("OpenVINO takes only tensors, not sequences, maps or empty optionals")
        if value.dtype not in _TYPES:
            raise Unsupported(f"OpenVINO has no {value.dtype} tensors")
        tensor = ov.Tensor(_TYPES[value.dtype], ov.Shape(value.shape))
        if value.dtype == "string":
            tensor.str_data = list(value.numpy().flat)
        elif tensor.size:
            packed = pack_bits(value.data, dtypes.BY_NAME[value.dtype].bits)
            tensor.data.reshape(-1).view(np.uint8)[:] = np.frombuffer(packed, np.uint8)
        return tensor

    def snapshot(self, fed: Any) -> object:
        if not fed.size:
            return None
        return super().snapshot(fed.str_data if fed.element_type == _TYPES.get("string") else fed.data)

    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        request = self._request(inputs)
        request.infer(**_UNCOPIED)
        return [_read(tensor) for tensor in request.output_tensors]

    def repeater(self, inputs: dict[str, Any]) -> Callable[[], object]:
        request = self._request(inputs)
        return lambda: request.infer(**_UNCOPIED)

    def _request(self, inputs: dict[str, Any]) -> Any:
        request = self._compiled.create_infer_request()
        for position, tensor in enumerate(self._in_order(inputs)):
            request.set_input_tensor(position, tensor)
        return request

    def _in_order(self, inputs: dict[str, Any]) -> list[Any]:
        """An input that passes straight to an output loses its name, so those are matched by position."""
        if len(inputs) != len(self._input_names):
            raise Unsupported(
                f"OpenVINO takes {len(self._input_names)} inputs, and the case has {len(inputs)}"
            )
        renamed = (name for name in inputs if not any(name in names for names in self._input_names))
        return [
            inputs[min(names & inputs.keys(), default=None) or next(renamed)] for names in self._input_names
        ]


def _read(tensor: Any) -> Any:
    name, shape = _DTYPES[tensor.element_type.get_type_name()], tuple(tensor.shape)
    if name == "string":
        return tensor.str_data.reshape(shape)
    return Tensor(
        name, shape, unpack_bits(tensor.data.tobytes(), dtypes.BY_NAME[name].bits, math.prod(shape))
    )


class OpenVinoAdapter(Adapter):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._core = ov.Core()
        self._device: str = options.get("device", "CPU")
        # Left to itself it computes in bfloat16 on processors that can.
        self._properties = {"INFERENCE_PRECISION_HINT": "f32", **options.get("properties", {})}
        try:
            self._device_name = self._core.get_property(self._device, "FULL_DEVICE_NAME")
            # It would also round activations to int8 beside quantised weights.
            if _ROUNDING in self._core.get_property(self._device, "SUPPORTED_PROPERTIES"):
                self._properties.setdefault(_ROUNDING, "0")
        except RuntimeError as error:
            raise BrokenBackend(
                f"OpenVINO cannot use the device {self._device}: {self.explain(error)}"
            ) from None

    def describe(self) -> dict[str, str]:
        threads = {"threads": str(self._properties[_THREADS])} if _THREADS in self._properties else {}
        return {"openvino": ov.__version__.partition("-")[0], "device": self._device_name.strip(), **threads}

    def load(self, model: Model) -> Session:
        parsed = self._core.read_model(model.source)
        names = [{port.node.friendly_name, *port.names} for port in parsed.inputs]
        threads = model.threads or (1 if model.is_timed else None)
        fixed = {_THREADS: threads} if threads and self._device == "CPU" else {}
        compiled = self._core.compile_model(parsed, self._device, {**fixed, **self._properties})
        return OpenVinoSession(compiled, names)

    def is_refusal(self, error: BaseException) -> bool:
        return bool(_REFUSAL.search(str(error))) or reads_as_refusal(error)

    def explain(self, error: BaseException) -> str:
        return _THROWN_AT.sub("", super().explain(error))


ADAPTER = OpenVinoAdapter
