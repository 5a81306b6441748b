"""Decides which of a folder's models a data set belongs to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import onnx

from opverdict.core.case import DataSet
from opverdict.suites.data_sets import read_data_sets
from opverdict.suites.fitting import require_fit
from opverdict.suites.user_files import Malformed

_USUAL_NAME = re.compile(r"test_data_set_?\d*|^io\.npz$", re.IGNORECASE)
# What onnxruntime's converter puts before the suffix.
_ORT_STYLE = re.compile(r"\.(with_runtime_opt|basic|extended|all)\.ort$", re.IGNORECASE)


def pair(
    source: Path, models: Mapping[Path, onnx.ModelProto], chosen: Path | None
) -> dict[Path, list[DataSet]]:
    """The data as each of its owners reads it. A model that the user has `chosen` settles a doubt."""
    fitting, faults = {}, []
    for file in _named_by(source, models) or models:
        try:
            data_sets = read_data_sets(source, models[file])
            for data in data_sets:
                require_fit(data.inputs, models[file].graph.input, "takes")
        except (Malformed, ValueError) as error:
            faults.append(f"{file.name}: {str(error).removeprefix(str(source)).lstrip(':/ ')}")
        else:
            fitting[file] = data_sets
    if not fitting:
        raise Malformed(source, f"fits no model beside it: {'; '.join(faults)}")
    owners = {file: data for file, data in fitting.items() if _gives(models[file], data)} or fitting
    if chosen or len(set(map(_model_name, owners))) == 1:
        return owners
    raise Malformed(
        source,
        f"is ambiguous: it fits {', '.join(file.name for file in owners)}, which may be different models; "
        "give each a folder of its own, or name the data set's folder after its model",
    )


def _model_name(file: Path) -> str:
    """Only its formats are known to be one model. A like name or graph may give other answers."""
    return _ORT_STYLE.sub(".ort", file.name).rpartition(".")[0]


def _named_by(source: Path, models: Iterable[Path]) -> list[Path]:
    """`add_relu_data` is named after `add_relu.onnx`, and so not after `add.onnx`."""
    name = _USUAL_NAME.sub("", source.name)
    named = {file: _model_name(file) for file in models if _holds(name, _model_name(file))}
    return [
        file
        for file, own in named.items()
        if not any(len(other) > len(own) and _holds(other, own) for other in named.values())
    ]


def _holds(name: str, stem: str) -> bool:
    """As whole words."""
    name, stem = (re.sub(r"[\W_]+", " ", f" {text.lower()} ") for text in (name, stem))
    return stem != " " and stem in name


def _gives(model: onnx.ModelProto, data_sets: Sequence[DataSet]) -> bool:
    try:
        for data in data_sets:
            require_fit(data.outputs, model.graph.output, "gives")
    except ValueError:
        return False
    return True
