"""Fits the columns of a made-up table to the nodes that read them.

An encoder may refuse any but its own categories, and rows far from a tree's thresholds all reach one leaf.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx

from opverdict.core.values import Tensor, Value, from_numpy
from opverdict.cutting.source import names_read, sources_of
from opverdict.cutting.thresholds import is_ensemble, rows_for, tracks_missing
from opverdict.generated.evaluation import evaluate
from opverdict.generated.families import load_families
from opverdict.generated.numbers import Array, dtype_of, kind_of, limits, rounded
from opverdict.generated.oracles import attribute_value
from opverdict.generated.versions import ML

_ENCODERS = ("OneHotEncoder", "LabelEncoder", "CategoryMapper")
_KEEPING = ("Identity", "Cast", "Imputer")  # a category, at least
_MOVING = ("ArrayFeatureExtractor", "Gather", "Slice", "Concat", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_MOST_TRACED = 1 << 20  # elements
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)
_INDEXING = "an index"
_OF_SMALL_VALUES = (_INDEXING, "Exp", "Sinh", "Cosh", "Asin", "Acos", "Atanh")
_OF_POSITIVES = ("Log", "Sqrt", "Pow", "ReduceLogSum")
_DEVIATIONS = 2.5  # from the mean, for a column that a Scaler standardises


def categories_of(node: onnx.NodeProto) -> Array:
    """The keys of an encoder. Empty for any other node, and where they may be of either of two types."""
    is_encoder = node.domain == ML and node.op_type in _ENCODERS
    tables = [
        attribute_value(x) for x in node.attribute if is_encoder and x.name.startswith(("keys_", "cats_"))
    ]
    if len(tables := [each for each in tables if len(each)]) != 1:
        return np.zeros(0)
    return np.array(tables[0], object if isinstance(tables[0][0], str) else None)


def fitted_to_nodes(model: onnx.ModelProto, inputs: Mapping[str, Value], seed: int) -> dict[str, Value]:
    if not any(node.op_type in _ENCODERS or is_ensemble(node) for node in model.graph.node):
        return dict(inputs)
    arrays = {name: each.numpy().copy() for name, each in inputs.items() if isinstance(each, Tensor)}
    random = np.random.RandomState(seed)
    _widen(model.graph, arrays, random)
    if sum(each.size for each in arrays.values()) <= _MOST_TRACED:
        table = _Table(model, arrays, random)
        if any(map(is_ensemble, model.graph.node)):
            table.fit_to_scalers()
            table.fit_to_trees()
        table.fit_to_encoders()
    return {**inputs, **{name: from_numpy(each) for name, each in arrays.items()}}


def _widen(graph: onnx.GraphProto, arrays: Mapping[str, Array], random: np.random.RandomState) -> None:
    """Spreads the floats that trees depend on over several powers of ten."""
    before = sources_of(graph, (name for node in graph.node if is_ensemble(node) for name in node.input))
    for name, x in arrays.items():
        if name not in before or kind_of(dtype_of(x)) != "float":
            continue
        after, readers = {name}, set()
        for node in graph.node:
            if not is_ensemble(node) and after.intersection(names_read(node)):
                after.update(node.output)
                is_index = node.op_type.startswith("Gather") and after.intersection(node.input[1:])
                readers.add(_INDEXING if is_index else node.op_type)
        if readers.isdisjoint(_OF_SMALL_VALUES):
            signs = random.choice([1, 1, -1], x.shape) if readers.isdisjoint(_OF_POSITIVES) else 1
            x[...] = signs * 10 ** random.uniform(-2, 2 if x.itemsize < 4 else 4, x.shape)


class _Table:
    """Each element is given a number, and the graph moves the numbers as it would move the elements."""

    def __init__(
        self, model: onnx.ModelProto, arrays: Mapping[str, Array], random: np.random.RandomState
    ) -> None:
        load_families()
        self._arrays, self._random = list(arrays.values()), random
        self._readers: list[tuple[onnx.NodeProto, Array]] = []  # that do more than move an element
        opsets = {each.domain: each.version for each in model.opset_import}
        traced: dict[str, Any] = {
            name: at * _MOST_TRACED + np.arange(x.size).reshape(x.shape)
            for at, (name, x) in enumerate(arrays.items())
        }
        stored = (x for x in model.graph.initializer if x.data_type == x.INT64 and not x.external_data)
        settings = {each.name: onnx.numpy_helper.to_array(each) for each in stored}
        for node in model.graph.node:
            read = [name for name in names_read(node) if name in traced]
            moved = node.input[: None if node.op_type == "Concat" else 1]
            if read and {*read} == {*moved} and node.output:
                with contextlib.suppress(Exception):  # a setting is computed
                    if node.op_type in _KEEPING:
                        traced[node.output[0]] = traced[read[0]]
                    elif node.op_type in _MOVING:
                        found = evaluate([node], settings | traced, opsets.get("", 0), imports=opsets)
                        traced[node.output[0]] = found.values[node.output[0]]
            is_to_whole = node.op_type == "Cast" and not any(
                x.i in _FLOATS for x in node.attribute if x.name == "to"
            )
            if is_to_whole or traced.keys().isdisjoint(node.output):
                self._readers += [(node, traced[name]) for name in read]

    def fit_to_scalers(self) -> None:
        """Not to the thresholds behind them, since rounding would decide which way such a value goes."""
        for node, numbers in (each for each in self._readers if each[0].op_type == "Scaler"):
            given = {each.name: np.array(each.floats) for each in node.attribute}
            with contextlib.suppress(ValueError), np.errstate(all="ignore"):  # of another width
                scaled = self._random.uniform(-_DEVIATIONS, _DEVIATIONS, numbers.shape)
                values = scaled / given.get("scale", 1) + given.get("offset", 0)
                for x, is_own, places in self._parts(numbers):
                    if kind_of(dtype_of(x)) == "float":
                        is_held = np.abs(values[is_own]) < limits(dtype_of(x))[1]
                        x.flat[places[is_held]] = values[is_own][is_held]

    def fit_to_trees(self) -> None:
        """Several ensembles share the rows out."""
        ensembles = [each for each in self._readers if is_ensemble(each[0])]
        upset = [numbers.ravel() for node, numbers in self._readers if not tracks_missing(node)]
        for turn, (node, numbers) in enumerate(ensembles):
            rows = np.atleast_2d(numbers)[turn % max(1, len(np.atleast_2d(numbers))) :: len(ensembles)]
            may_miss = ~np.isin(rows, np.concatenate([[], *upset]))
            for x, is_own, places in self._parts(rows):
                if kind_of(dtype_of(x)) in ("float", "int"):
                    own = np.zeros(rows.shape, x.dtype)
                    own[is_own] = x.flat[places]
                    x.flat[places] = rows_for(node, own, self._random, may_miss)[is_own]

    def fit_to_encoders(self) -> None:
        for node, numbers in self._readers:
            with contextlib.suppress(Exception):  # a key is of another type
                keys = categories_of(node)
                for x, _, places in self._parts(numbers) if len(keys) else ():
                    if (keys.dtype == object) == (x.dtype == object):
                        chosen = keys[self._random.randint(len(keys), size=places.size)]
                        x.flat[places] = rounded(chosen, dtype_of(x))

    def _parts(self, numbers: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Each input that has some of these elements, which of them it has, and where."""
        for at, x in enumerate(self._arrays):
            if (is_own := numbers // _MOST_TRACED == at).any():
                yield x, is_own, numbers[is_own] % _MOST_TRACED
