"""Official cases whose expected values the spec does not promise."""

from __future__ import annotations

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.core.case import Case, CaseInfo, DataSet
from opverdict.core.values import Tensor

_RANDOM_OPERATORS = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
_NARROW_RANGES = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1), "uint2": (0, 3)}


def dispute(info: CaseInfo, model: onnx.ModelProto, case: Case) -> str | None:
    data = case.data_sets[0]
    if _RANDOM_OPERATORS.intersection(info.operators) or _drops_at_random(model, data):
        return "random by nature: the expected values are one draw of NumPy's generator"
    if info.operators in (("Cast",), ("CastLike",)) and _casts_out_of_range(data):
        return "casts out-of-range floats to a 4- or 2-bit integer, which the spec leaves undefined"
    return None


def _drops_at_random(model: onnx.ModelProto, data: DataSet) -> bool:
    for node in model.graph.node:
        if node.op_type == "Dropout" and len(node.input) == 3:
            ratio_and_training = [data.inputs.get(name) for name in node.input[1:]]
            if all(isinstance(value, Tensor) and value.numpy().any() for value in ratio_and_training):
                return True
    return False


def _casts_out_of_range(data: DataSet) -> bool:
    source, result = next(iter(data.inputs.values())), next(iter(data.outputs.values()))
    if not (isinstance(source, Tensor) and isinstance(result, Tensor)):
        return False
    if dtypes.BY_NAME[source.dtype].kind != "float" or result.dtype not in _NARROW_RANGES:
        return False
    lowest, highest = _NARROW_RANGES[result.dtype]
    values = source.numpy().astype(np.float64)
    return not bool(((values >= lowest) & (values <= highest)).all())
