"""Decides which of a folder's models a data set belongs to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import onnx

from opverdict.core.case import DataSet
from opverdict.suites import graphs
from opverdict.suites.data_sets import read_data_sets
from opverdict.suites.fitting import require_fit
from opverdict.suites.user_files import Malformed

_USUAL_NAME = re.compile(r"test_data_set_?\d*|^io\.npz$", re.IGNORECASE)


def pair(
    source: Path, sources: Sequence[Path], models: Mapping[Path, onnx.ModelProto], chosen: Path | None
) -> dict[Path, list[DataSet]]:
    """The data as each of its owners reads it. A model that the user has `chosen` settles a doubt."""
    fitting, faults = {}, []
    for file in _candidates(source, sources, models):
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
    if chosen or any(all(_are_variants(one, other, models) for other in owners) for one in owners):
        return owners
    raise Malformed(
        source,
        f"is ambiguous: it fits {', '.join(file.name for file in owners)}, which are different models; "
        "give each a folder of its own, or name the data set's folder after its model",
    )


def _candidates(source: Path, sources: Sequence[Path], models: Mapping[Path, onnx.ModelProto]) -> list[Path]:
    """Data that is named after a model is for that one, and for variants of it that have none so named."""
    if not (named := _named_by(source, models)):
        return list(models)
    variants = [file for file in models if file not in named and _are_variants(named[0], file, models)]
    provided = {file for each in sources for file in _named_by(each, [*named, *variants])} if variants else ()
    return [*named, *(file for file in variants if file not in provided)]


def _named_by(source: Path, models: Iterable[Path]) -> list[Path]:
    name = _USUAL_NAME.sub("", source.name)
    named = [file for file in models if _holds(name, file.stem)]
    return [file for file in named if len(file.stem) == max(len(each.stem) for each in named)]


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


def _are_variants(one: Path, other: Path, models: Mapping[Path, onnx.ModelProto]) -> bool:
    """Optimising or quantising a model keeps most of its weights' sizes, and most of its operators."""
    if one == other or _holds(other.stem, one.stem):
        return True
    both = (models[one], models[other])
    parts: list[set[object]] = [
        {tuple(sorted(each.dims)) for each in model.graph.initializer if len(each.dims) > 1} for model in both
    ]
    if not all(parts):
        parts = [{node.op_type for node in graphs.nodes_of(model)} for model in both]
    return 2 * len(parts[0] & parts[1]) > min(map(len, parts))
