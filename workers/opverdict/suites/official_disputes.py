"""The official cases whose expected values the spec does not promise, and what else it allows there."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.core.case import Case, CaseInfo, DataSet, Reading, Readings
from opverdict.core.values import Tensor, from_numpy

_RANDOM = "random by nature: the expected values are one draw of NumPy's generator"
_OUT_OF_RANGE = "casts out-of-range floats to a 4- or 2-bit integer, which the spec leaves undefined"
_DRAWS = {"Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
_NARROW_RANGES = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1), "uint2": (0, 3)}


def with_dispute(info: CaseInfo, model: onnx.ModelProto, case: Case) -> tuple[CaseInfo, Case]:
    found = [_dispute(info, model, data) for data in case.data_sets]
    reason = next((each[0] for each in found if each), None)
    if reason is None:
        return info, case
    data_sets = tuple(
        dataclasses.replace(data, readings=Readings((each[1],) if each else ()))
        for data, each in zip(case.data_sets, found)
    )
    return info._replace(disputed=reason), dataclasses.replace(case, data_sets=data_sets)


def _dispute(info: CaseInfo, model: onnx.ModelProto, data: DataSet) -> tuple[str, Reading] | None:
    inputs = [value for value in data.inputs.values() if isinstance(value, Tensor)]
    outputs = [value for value in data.outputs.values() if isinstance(value, Tensor)]
    if len(inputs) < len(data.inputs) or len(outputs) < len(data.outputs):
        return None
    if info.subjects == ("Bernoulli",):
        chances = inputs[0].numpy()
        return _RANDOM, _choices(outputs, [chances == 1], [chances != 0])
    if {*_DRAWS, "Bernoulli"}.intersection(info.operators):
        return _RANDOM, _opened(outputs, *(np.ones(each.shape, bool) for each in outputs))
    if ratio := _dropped_share(model, data):
        x = inputs[0].numpy()
        return _RANDOM, _choices(outputs, [x * 0, False], [x / (1 - ratio), True])
    if info.operators in (("Cast",), ("CastLike",)) and outputs[0].dtype in _NARROW_RANGES:
        lowest, highest = _NARROW_RANGES[outputs[0].dtype]
        if dtypes.BY_NAME[inputs[0].dtype].kind == "float":
            values = inputs[0].numpy().astype(np.float64)
            is_outside = ~((values >= lowest) & (values <= highest))
            return (_OUT_OF_RANGE, _opened(outputs, is_outside)) if is_outside.any() else None
    return None


def _dropped_share(model: onnx.ModelProto, data: DataSet) -> float:
    for node in model.graph.node:
        if node.op_type == "Dropout" and len(node.input) == 3:
            ratio, is_training = (data.inputs.get(name) for name in node.input[1:])
            if isinstance(ratio, Tensor) and isinstance(is_training, Tensor) and is_training.numpy().any():
                return float(ratio.numpy().item())
    return 0.0


def _choices(outputs: Sequence[Tensor], *choices: Sequence[Any]) -> Reading:
    def like(output: Tensor, values: Any) -> Any:
        return from_numpy(np.broadcast_to(values, output.shape).astype(output.numpy().dtype))

    return Reading(tuple(tuple(map(like, outputs, choice)) for choice in choices))


def _opened(outputs: Sequence[Tensor], *masks: Any) -> Reading:
    frozen = {at: Tensor("bool", mask.shape, mask.tobytes()) for at, mask in enumerate(masks)}
    return Reading((tuple(outputs),), frozen)
