"""A model's inputs: those that are given, or seeded ones that typical models accept."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.core.errors import OpverdictError
from opverdict.core.values import Value, from_numpy
from opverdict.cutting.manifest import CutRequest
from opverdict.cutting.source import sources_of
from opverdict.cutting.tables import fitted_to_nodes
from opverdict.generated.sites import Data
from opverdict.generated.versions import ML
from opverdict.suites import graphs, protos
from opverdict.suites.data_sets import read_inputs

Labels = Mapping[str, list[str | None]]  # by input

_USUAL_SIZES = {"batch|^n$": 1, "channel": 3, "height|width|^[hw]$": 224}
_OTHER_SIZE = 16
TABLE_ROWS = 64  # of a table of features, since one row takes only one path through a tree
_CACHE = re.compile("past|cache|(^|_)kv", re.IGNORECASE)
_TOKENS = re.compile("input_ids|tokens|inputs?_embeds", re.IGNORECASE)
_LOOKUPS = {"Gather": "axis", "GatherBlockQuantized": "gather_axis"}
_PASSING = ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten")
_MOST_ELEMENTS = 1 << 28
_MOST_BETWEEN = 4  # nodes from a projection to its attention, such as a bias or a cast
_SMALL_VOCABULARY = 100  # for token ids whose table is not in sight


def inputs_for(model: onnx.ModelProto, request: CutRequest) -> dict[str, Value]:
    if request.inputs is None:
        return _seeded(model, request.dims, request.seed)
    return read_inputs(Path(request.inputs), model)


def dimensions_of(model: onnx.ModelProto) -> list[str]:
    """The names that `--dim` may set."""
    names = [label for each in graphs.fed_inputs(model) for label in labels_of(each.name, each.type) if label]
    terms = [term.strip() for name in names for term in name.split("+")]
    return list(dict.fromkeys([*names, *(term for term in terms if not term.isdecimal())]))


def labels_of(name: str, kind: onnx.TypeProto) -> list[str | None]:
    """Of each axis that is symbolic."""
    axes = enumerate(kind.tensor_type.shape.dim)
    return [None if axis.dim_value > 0 else str(axis.dim_param or f"{name}:{at}") for at, axis in axes]


class MadeUp(NamedTuple):
    dtype: str
    shape: list[int]
    make: Callable[[], Any]


def _seeded(model: onnx.ModelProto, dims: Mapping[str, int], seed: int) -> dict[str, Value]:
    values: dict[str, Value] = dict.fromkeys(each.name for each in graphs.fed_inputs(model))
    for name, (_, shape, make) in made_up_inputs(model, dims, seed).items():
        if math.prod(shape) > _MOST_ELEMENTS:
            raise OpverdictError(f"the input {name!r} of {shape} exceeds {_MOST_ELEMENTS:,} elements")
        values[name] = from_numpy(make())
    return fitted_to_nodes(model, values, seed)


def made_up_inputs(model: onnx.ModelProto, dims: Mapping[str, int], seed: int) -> dict[str, MadeUp]:
    """Without the optional ones, and without making their values yet."""
    sizes: dict[str, int] = {}
    is_tabular = any(node.domain == ML for node in model.graph.node)

    def size_of(name: str, position: int) -> int:
        if name not in dims and "+" in name:  # as exporters write the length of a mask over a cache
            terms = [term.strip() for term in name.split("+")]
            return sum(int(term) if term.isdecimal() else size_of(term, position) for term in terms)
        if is_tabular and not position:
            return sizes.setdefault(name, dims.get(name, TABLE_ROWS))
        usual = (size for pattern, size in _USUAL_SIZES.items() if re.search(pattern, name, re.IGNORECASE))
        return sizes.setdefault(name, dims.get(name, next(usual, _OTHER_SIZE if position else 1)))

    shapes: dict[str, list[int]] = {}
    declared = {each.name: each.type for each in graphs.fed_inputs(model)}
    labels = {name: labels_of(name, kind) for name, kind in declared.items()}
    dims = {**_head_sizes(model.graph, labels), **dims}
    for name, kind in declared.items():
        if protos.kind_of(kind) == "optional":
            continue
        if not kind.tensor_type.HasField("shape") or kind.tensor_type.elem_type not in dtypes.BY_ONNX_TYPE:
            raise OpverdictError(f"the input {name!r} is no tensor of known rank; give it with --inputs")
        axes = enumerate(zip(labels[name], kind.tensor_type.shape.dim, strict=True))
        shapes[name] = [size_of(label, at) if label else axis.dim_value for at, (label, axis) in axes]
    cached, lengths = _fit_to_cache(model.graph, shapes, {name: labels[name] for name in shapes}, dims)
    values = {}
    for name, shape in shapes.items():
        data = Data(dtypes.BY_ONNX_TYPE[declared[name].tensor_type.elem_type].name, seed, name)
        make = partial(_typical, name, shape, data, model.graph, cached)
        if name in lengths:
            make = partial(data.uniform, shape, lengths[name], lengths[name])
        values[name] = MadeUp(data.dtype, shape, make)
    if unknown := sorted(dims.keys() - sizes.keys()):
        choices = f"choose from {', '.join(sizes)}" if sizes else "all its sizes are fixed"
        raise OpverdictError(f"--dim: the model's inputs have no dimension {unknown[0]!r}; {choices}")
    return values


def _head_sizes(graph: onnx.GraphProto, labels: Labels) -> dict[str, int]:
    """By label, for a cache that leaves open how wide its heads are. The projection before it tells."""
    makers = {name: node for node in graph.node for name in node.output}
    widths = {each.name: each.dims[-1] for each in graph.initializer if each.dims}

    def setting(node: onnx.NodeProto, name: str) -> int:
        return next((int(each.i) for each in node.attribute if each.name == name), 0)

    def width_of(name: str) -> int:
        for _ in range(_MOST_BETWEEN):
            if (node := makers.get(name)) is None or not node.input:
                break
            if found := setting(node, "N") or (node.op_type == "MatMul" and widths.get(node.input[-1])):
                return int(found)
            name = node.input[node.input[0] in widths and len(node.input) > 1]
        return 0

    sizes = {}
    for node in graph.node:
        is_cached = node.op_type == "GroupQueryAttention" and len(node.input) > 4
        if is_cached and (label := (labels.get(node.input[4]) or [None])[-1]):
            heads = setting(node, "kv_num_heads")
            heads = heads if node.input[2] else 2 * heads + setting(node, "num_heads")
            to_a_byte = 2 if setting(node, "kv_cache_bit_width") == 4 else 1
            if size := width_of(node.input[2] or node.input[0]) // max(1, heads) // to_a_byte:
                sizes[label] = size
    return sizes


def token_inputs(graph: onnx.GraphProto, labels: Labels) -> list[str]:
    """Those whose second axis counts a decoder's new tokens: by their names, or else by what reads them."""
    rows = [name for name, axes in labels.items() if axes[1:] and "encoder" not in name.lower()]
    if named := [name for name in rows if _TOKENS.search(name)]:
        return named
    queries = sources_of(graph, (node.input[0] for node in _attentions(graph)))
    others = {*_caches(graph, labels), *_masks(graph, labels)}
    return [name for name in rows if name not in others and (name in queries or not queries)]


def _attentions(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for node in graph.node if node.op_type == "GroupQueryAttention" and node.input]


def _fed_to(graph: onnx.GraphProto, position: int) -> list[str]:
    """What becomes this input of each GroupQueryAttention, with at most another type or rank."""
    passed = {
        y: node.input[0]
        for node in graph.node
        if node.op_type in _PASSING and node.input
        for y in node.output
    }
    names = [name for node in _attentions(graph) for name in node.input[position : position + 1]]
    for _ in range(_MOST_BETWEEN):
        names = [passed.get(name, name) for name in names]
    return names


def _caches(graph: onnx.GraphProto, labels: Labels) -> list[str]:
    known = {*_fed_to(graph, 3), *_fed_to(graph, 4)}
    own = (name for name, axes in labels.items() if axes[2:] and "encoder" not in name.lower())
    return [name for name in own if name in known or _CACHE.search(name)]


def _masks(graph: onnx.GraphProto, labels: Labels) -> list[str]:
    biases = _fed_to(graph, 10)
    own = (name for name, axes in labels.items() if axes[1:] and "encoder" not in name.lower())
    return [name for name in own if name in biases or "mask" in name.lower()]


def _fit_to_cache(
    graph: onnx.GraphProto, shapes: Mapping[str, list[int]], labels: Labels, dims: Mapping[str, int]
) -> tuple[int | None, dict[str, int]]:
    """Makes a decoder's masks cover its cache and its new tokens.

    Returns the length of any cache, and the inputs that hold the last token's position or the number of all.
    """
    lengths = (
        size
        for name in _caches(graph, labels)
        for size, label in zip(shapes[name][1:], labels[name][1:], strict=True)
        if label and "batch" not in label.lower()
    )
    cached, tokens = next(lengths, None), token_inputs(graph, labels)
    if not tokens:
        return cached, {}
    total = (cached or 0) + shapes[tokens[0]][1]
    for name in _masks(graph, labels) if cached is not None else ():
        label = labels[name][-1]
        if label and label not in dims and not any(label in labels[each] for each in tokens):
            shapes[name][-1] = total
    return cached, dict.fromkeys(_fed_to(graph, 5), total - 1) | dict.fromkeys(_fed_to(graph, 6), total)


def _typical(name: str, shape: list[int], data: Data, graph: onnx.GraphProto, cached: int | None) -> Any:
    word = name.lower()
    if "mask" in word:
        mask = np.ones(shape, np.int64)
        if len(shape) == 2 and cached is None:  # attention kernels take a cache's length from its mask
            mask[:, shape[1] - shape[1] // 4 :] = 0  # padding, so that the mask has an effect
        return data.of(mask)
    if "use_cache" in word:
        return data.of(np.full(shape, bool(cached)))
    if not data.is_integer:
        return data.uniform(shape, 0, 1)
    if re.search("type_id|segment", word):
        return data.of(np.zeros(shape))
    if "position" in word and shape:
        return data.of(np.broadcast_to((cached or 0) + np.arange(shape[-1]), shape))
    tables = {tensor.name: tensor.dims for tensor in graph.initializer if tensor.dims}
    lookups = (node for node in graph.node if node.op_type in _LOOKUPS and node.input[1:2] == [name])
    by_row = (node for node in lookups if not any(x.i for x in node.attribute if x.name in _LOOKUPS.values()))
    if rows := [tables[node.input[0]][0] for node in by_row if node.input[0] in tables]:
        return data.uniform(shape, 0, max(min(rows), 1) - 1)
    if re.search("ids|token", word):
        return data.uniform(shape, 0, _SMALL_VOCABULARY - 1)
    return data.uniform(shape, -128, 255) if data.dtype.endswith("int8") else data.of(np.ones(shape))
