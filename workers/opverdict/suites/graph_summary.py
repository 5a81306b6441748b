"""A model's outline, and whether it has weights, read without onnx. Numbers are fields of onnx.proto."""

from __future__ import annotations

import math
import mmap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from opverdict.core import dtypes
from opverdict.core.case import Case, ModelFile, operator_name
from opverdict.core.protobuf_wire import Field, fields, read_varint
from opverdict.core.text import plural, printable, shorten

MAX_NODES = 40
_MAX_ITEMS = 16  # of a list or a tensor
_MAX_SETTING = 64  # integers or bytes
_MAX_TEXT = 200  # characters

_Fields = defaultdict[int, list[Field]]


@dataclass(frozen=True)
class SummarisedNode:
    name: str
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, str]
    subgraphs: list[str]  # the attributes that hold graphs


@dataclass(frozen=True)
class GraphSummary:
    nodes: list[SummarisedNode]  # the first MAX_NODES
    node_count: int
    constants: dict[str, str]  # the initializers that those use
    opsets: dict[str, int]


def summarise_graph(case: Case) -> GraphSummary | None:
    """None for a model that is not ONNX's protobuf, such as an `.ort` file."""
    try:
        return _summarise(_message_of(case))
    except (ValueError, LookupError, OSError):
        return None


def has_weights(case: Case) -> bool:
    """Whether its model stores more than settings. One that cannot be read may."""
    try:
        model = _read(_message_of(case))
        graph = _read(model[7][-1].content)
        nodes = (node for function in _each(model[25]) for node in _each(function[7]))
        return bool(model[20]) or _graph_has_weights(graph) or any(map(_node_has_weights, nodes))
    except (ValueError, LookupError, OSError, RecursionError):
        return True


def _message_of(case: Case) -> memoryview:
    if not isinstance(case.model, ModelFile):
        return memoryview(case.model)
    with case.model.path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _graph_has_weights(graph: _Fields) -> bool:
    is_stored = bool(graph[15]) or any(map(_is_weight, _each(graph[5])))
    return is_stored or any(map(_node_has_weights, _each(graph[1])))


def _node_has_weights(node: _Fields) -> bool:
    """Trees, coefficients and vocabularies are lists in attributes, and a compiled graph is a long text."""
    holds_data = _text(node[7]) == "ai.onnx.ml" or _text(node[4]) in ("Constant", "TfIdfVectorizer")
    return any(
        (holds_data and each[7] + each[9])
        or each[22] + each[23]
        or any(len(text.content) > _MAX_SETTING for text in each[4])
        or any(_exceeds_a_setting(values) for values in (_floats(each[7]), _integers(each[8]), each[9]))
        or any(map(_is_weight, _each(each[5] + each[10])))
        or any(map(_graph_has_weights, _each(each[6] + each[11])))
        for each in _each(node[5])
    )


def _exceeds_a_setting(values: Iterable[object]) -> bool:
    return any(True for _ in islice(values, _MAX_SETTING, None))


def _is_weight(tensor: _Fields) -> bool:
    """Scalars are settings, and so are short lists of the type that ONNX gives shapes and axes."""
    is_index = dtypes.BY_ONNX_TYPE[next(_integers(tensor[2]), 0)].name == "int64"
    return math.prod(_integers(tensor[1])) > (_MAX_SETTING if is_index else 1)


def _summarise(message: memoryview) -> GraphSummary:
    model = _read(message)
    graph = _read(model[7][-1].content)
    nodes = [_node(node) for node in islice(_each(graph[1]), MAX_NODES)]
    used = {name for node in nodes for name in node.inputs}
    constants = {}
    for initializer in _each(graph[5]):
        name = _text(initializer[8])
        if name in used:
            constants[name] = _tensor(initializer)
    opsets = {_text(each[1]) or "ai.onnx": next(_integers(each[2]), 0) for each in _each(model[8])}
    return GraphSummary(nodes, len(graph[1]), constants, opsets)


def _node(node: _Fields) -> SummarisedNode:
    attributes = {_text(each[1]): each for each in _each(node[5])}
    return SummarisedNode(
        _text(node[3]),
        _operator(node),
        [_text([each]) for each in node[1]],
        [_text([each]) for each in node[2]],
        {name: _attribute(each) for name, each in attributes.items()},
        [name for name, each in attributes.items() if each[6] or each[11]],
    )


def _operator(node: _Fields) -> str:
    return operator_name(_text(node[7]), _text(node[4]))


def _attribute(attribute: _Fields) -> str:
    kind = next(_integers(attribute[20]), 0)
    if kind == 1:
        return str(next(_floats(attribute[2]), 0.0))
    if kind == 2:
        return str(next(_integers(attribute[3]), 0))
    if kind == 3:
        return _text(attribute[4])
    if kind == 4:
        return _tensor(_read(attribute[5][-1].content))
    if kind == 5:
        nodes = _read(attribute[6][-1].content)[1]
        return f"a subgraph of {plural(len(nodes), 'node')}: {_listed(map(_operator, _each(nodes)))[1:-1]}"
    if kind in (6, 7):
        return _listed(_floats(attribute[7]) if kind == 6 else _integers(attribute[8]))
    return _listed(_text([each]) for each in attribute[9]) if kind == 8 else "(not shown)"


def _tensor(tensor: _Fields) -> str:
    dtype = dtypes.BY_ONNX_TYPE[next(_integers(tensor[2]), 0)]
    values: Iterator[object] | None = None
    if tensor[9] and dtype.in_numpy and dtype.kind != "string":
        values = iter(np.frombuffer(tensor[9][-1].content, dtype.name))
    elif dtype.name == "float32" and tensor[4]:
        values = _floats(tensor[4])
    elif dtype.kind == "int" and dtype.in_numpy and (tensor[5] or tensor[7]):
        values = _integers(tensor[5] or tensor[7])
    return f"{dtype.name} {list(_integers(tensor[1]))}" + (f" = {_listed(values)}" if values else "")


def _listed(items: Iterator[object]) -> str:
    shown = [str(item) for item in islice(items, _MAX_ITEMS + 1)]
    return f"[{', '.join(shown[:_MAX_ITEMS] + ['…'] * (len(shown) > _MAX_ITEMS))}]"


def _read(message: memoryview) -> _Fields:
    found: _Fields = defaultdict(list)
    for field in fields(message):
        found[field.number].append(field)
    return found


def _each(messages: list[Field]) -> Iterator[_Fields]:
    return (_read(field.content) for field in messages)


def _text(found: list[Field]) -> str:
    return printable(shorten(str(found[-1].content, "utf-8", "replace"), _MAX_TEXT)) if found else ""


def _integers(found: list[Field]) -> Iterator[int]:
    """Packed or not."""
    for field in found:
        at = 0
        while at < len(field.content):
            number, at = read_varint(field.content, at)
            yield number - 2**64 if number >= 2**63 else number


def _floats(found: list[Field]) -> Iterator[object]:
    for field in found:
        yield from np.frombuffer(field.content, "<f4")
