"""Puts large weights into a model's file without passing them through protobuf, which would copy them."""

from collections.abc import Mapping

import onnx

from opverdict.core.buffers import Buffer
from opverdict.core.protobuf_wire import opening
from opverdict.core.values import Tensor
from opverdict.suites.protos import raw_data_of

_MODEL, _WEIGHTS = "model.onnx", "weights.bin"
_LARGEST_MESSAGE = 2**31 - 2**20  # protobuf's limit, less room for the tags
_ALIGNMENT = 1 << 16  # of external data, so that a runtime can map it


def files_of(
    outline: onnx.ModelProto, weights: Mapping[str, Tensor], is_external: bool = False
) -> dict[str, list[Buffer]]:
    """The parts of each file. `weights` are the data that initializers of the outline lack.

    Unless asked, they are external only if they must be, since some runtimes cannot read such data.
    """
    model = onnx.ModelProto()
    model.CopyFrom(outline)
    data = {name: raw_data_of(tensor) for name, tensor in weights.items()}
    if is_external or model.ByteSize() + sum(map(len, data.values())) > _LARGEST_MESSAGE:
        return _with_external_data(model, data)
    tensors: list[Buffer] = []
    for tensor in model.graph.initializer:
        parts: list[Buffer] = [tensor.SerializeToString()]
        if tensor.name in data:
            parts += _field(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, [data[tensor.name]])
        tensors += _field(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, parts)
    model.graph.ClearField("initializer")
    graph = _field(onnx.ModelProto.GRAPH_FIELD_NUMBER, [model.graph.SerializeToString(), *tensors])
    model.ClearField("graph")
    return {_MODEL: [model.SerializeToString(), *graph]}


def _field(number: int, parts: list[Buffer]) -> list[Buffer]:
    return [opening(number, sum(map(len, parts))), *parts]


def _with_external_data(model: onnx.ModelProto, data: Mapping[str, Buffer]) -> dict[str, list[Buffer]]:
    parts: list[Buffer] = []
    for tensor in model.graph.initializer:
        if tensor.name in data:
            size = len(data[tensor.name])
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in (("location", _WEIGHTS), ("offset", sum(map(len, parts))), ("length", size)):
                tensor.external_data.add(key=key, value=str(value))
            parts += data[tensor.name], bytes(-size % _ALIGNMENT)
    return {_MODEL: [model.SerializeToString()], _WEIGHTS: parts}
