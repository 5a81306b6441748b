"""Puts a case's data to a converted model, whose inputs and outputs may have other names."""

import dataclasses
from collections.abc import Sequence

import onnx
from google.protobuf.message import DecodeError

from opverdict.core.case import Case, DataSet
from opverdict.core.text import plural
from opverdict.core.values import Value


class Unbindable(Exception):
    """The converted model cannot stand in for the original."""


def rebind(case: Case, model: bytes) -> Case:
    """By name where a name was kept, in whatever order. The rest by position."""
    try:
        graph = onnx.ModelProto.FromString(model).graph
    except DecodeError:
        raise Unbindable("it is not an ONNX model") from None
    weights = {tensor.name for tensor in graph.initializer}
    weights.update(sparse.values.name for sparse in graph.sparse_initializer)
    accepted = [value.name for value in graph.input]
    required = [name for name in accepted if name not in weights]
    output_names = tuple(value.name for value in graph.output)
    new_name = _match_outputs(case.output_names, output_names)
    data_sets = tuple(
        DataSet(
            _bind_inputs(data.inputs, accepted, required),
            {new_name[name]: value for name, value in data.outputs.items()},
        )
        for data in case.data_sets
    )
    return dataclasses.replace(case, model=model, output_names=output_names, data_sets=data_sets)


def _bind_inputs(given: dict[str, Value], accepted: list[str], required: list[str]) -> dict[str, Value]:
    if given.keys() >= set(required):  # an input that nothing used may be gone
        return {name: given[name] for name in accepted if name in given}
    for names in (required, accepted):
        if len(names) == len(given):
            return {new: given[old] for new, old in _pair(names, list(given)).items()}
    raise Unbindable(f"it needs {plural(len(required), 'input')}, and the case has {len(given)}")


def _match_outputs(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    if len(new) != len(old):
        raise Unbindable(f"it has {plural(len(new), 'output')}, and the original has {len(old)}")
    return _pair(old, new)


def _pair(names: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    renamed = (other for other in others if other not in names)
    return {name: name if name in others else next(renamed, others[at]) for at, name in enumerate(names)}
