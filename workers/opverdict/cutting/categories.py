"""Fills each made-up column that an encoder reads with its own categories, since it may refuse others."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from opverdict.core.values import Tensor, Value, from_numpy
from opverdict.generated.evaluation import evaluate
from opverdict.generated.families import load_families
from opverdict.generated.numbers import Array, dtype_of, rounded
from opverdict.generated.oracles import attribute_value
from opverdict.generated.versions import ML

_ENCODERS = ("OneHotEncoder", "LabelEncoder", "CategoryMapper")
_KEEPING = ("Identity", "Cast", "Imputer")  # a category, at least
_MOVING = ("ArrayFeatureExtractor", "Gather", "Slice", "Concat", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_MOST_TRACED = 1 << 20  # elements


def categories_of(node: onnx.NodeProto) -> Array:
    """The keys of an encoder. Empty for any other node, and where they may be of either of two types."""
    is_encoder = node.domain == ML and node.op_type in _ENCODERS
    tables = [
        attribute_value(x) for x in node.attribute if is_encoder and x.name.startswith(("keys_", "cats_"))
    ]
    if len(tables := [each for each in tables if len(each)]) != 1:
        return np.zeros(0)
    return np.array(tables[0], object if isinstance(tables[0][0], str) else None)


def with_categories(model: onnx.ModelProto, inputs: Mapping[str, Value], seed: int) -> dict[str, Value]:
    """Each element is given a number, and the graph moves the numbers as it would move the elements."""
    tensors = {name: each for name, each in inputs.items() if isinstance(each, Tensor)}
    if not any(node.op_type in _ENCODERS for node in model.graph.node):
        return dict(inputs)
    arrays = {name: each.numpy().copy() for name, each in tensors.items()}
    if sum(each.size for each in arrays.values()) > _MOST_TRACED:
        return dict(inputs)
    load_families()
    random, opsets = np.random.RandomState(seed), {each.domain: each.version for each in model.opset_import}
    traced: dict[str, Any] = {
        name: at * _MOST_TRACED + np.arange(x.size).reshape(x.shape)
        for at, (name, x) in enumerate(arrays.items())
    }
    stored = (x for x in model.graph.initializer if x.data_type == x.INT64 and not x.external_data)
    settings = {each.name: onnx.numpy_helper.to_array(each) for each in stored}
    for node in model.graph.node:
        if not all(name in traced for name in node.input[: None if node.op_type == "Concat" else 1] or [""]):
            continue
        numbers = traced[node.input[0]]
        with contextlib.suppress(Exception):  # a setting is computed, or a key is of another type
            if node.op_type in _KEEPING:
                traced[node.output[0]] = numbers
            elif node.op_type in _MOVING and (node.op_type == "Concat" or not traced.keys() & node.input[1:]):
                found = evaluate([node], settings | traced, opsets.get("", 0), imports=opsets)
                traced[node.output[0]] = found.values[node.output[0]]
            elif len(keys := categories_of(node)):
                for at, x in enumerate(arrays.values()):
                    own = numbers[numbers // _MOST_TRACED == at] % _MOST_TRACED
                    if own.size and (keys.dtype == object) == (x.dtype == object):
                        x.flat[own] = rounded(keys[random.randint(len(keys), size=own.size)], dtype_of(x))
    return {**inputs, **{name: from_numpy(each) for name, each in arrays.items()}}
