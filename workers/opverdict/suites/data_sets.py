"""Reads a data set's `.pb` files or `io.npz`, and binds them to a model's inputs and outputs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from opverdict.core.case import DataSet
from opverdict.core.values import Value
from opverdict.suites import graphs, npz, protos, stored_readings
from opverdict.suites.combined import parse_combined
from opverdict.suites.fitting import require_fit
from opverdict.suites.user_files import Malformed, content_of, reading

_VALUE_FILE = re.compile(r"(input|output)(?:s|_(\d+))\.pb", re.IGNORECASE)


def has_value_files(folder: Path) -> bool:
    return any(map(_VALUE_FILE.fullmatch, os.listdir(folder)))


def npz_in(folder: Path) -> Path | None:
    return min((file for file in folder.iterdir() if file.name.lower() == npz.NAME), default=None)


def _as_npz(source: Path) -> Path | None:
    if not source.is_dir():
        return source
    return None if has_value_files(source) else npz_in(source)


def read_inputs(source: Path, model: onnx.ModelProto) -> dict[str, Value]:
    """From a data set's folder or an `.npz` file. They must fit the model."""
    if file := _as_npz(source):
        return npz.read_inputs(file, model)
    given = _bind(source, "input", graphs.fed_inputs(model), model.graph.input)
    try:
        require_fit(given, model.graph.input, "takes")
        return graphs.in_graph_order(model, given)
    except ValueError as error:
        raise Malformed(source, str(error)) from error


def read_data_sets(source: Path, model: onnx.ModelProto) -> list[DataSet]:
    file = _as_npz(source)
    return npz.read_data_sets(file, model) if file else [_read_folder(source, model)]


def _read_folder(folder: Path, model: onnx.ModelProto) -> DataSet:
    inputs = _bind(folder, "input", graphs.fed_inputs(model), model.graph.input)
    outputs = _bind(folder, "output", model.graph.output, model.graph.output)
    if not outputs:
        raise Malformed(folder, "the data set has no expected outputs, such as output_0.pb")
    readings = stored_readings.read_file(folder, list(outputs.values()))
    try:
        return DataSet(graphs.in_graph_order(model, inputs), outputs, readings)
    except ValueError as error:
        raise Malformed(folder, str(error)) from error


def _bind(
    folder: Path, side: str, positional: Sequence[onnx.ValueInfoProto], named: Sequence[onnx.ValueInfoProto]
) -> dict[str, Value]:
    names = [declared.name for declared in named]
    bound: dict[str, Value] = {}
    for position, (file, name, value) in enumerate(_read_side(folder, side, positional)):
        if not name and position >= len(positional):
            raise Malformed(file, f"the model has no {side} number {position}")
        name = name or positional[position].name
        if name not in names:
            raise Malformed(
                file, f"name: the model has no {side} {name!r}, only {', '.join(map(repr, names))}"
            )
        if name in bound and names.count(name) == 1:
            raise Malformed(file, f"name: an earlier file gives the {side} {name!r} too")
        bound[name] = value
    return bound


def _read_side(
    folder: Path, side: str, declared: Sequence[onnx.ValueInfoProto]
) -> Iterator[tuple[Path, str, Value]]:
    matches = ((file, _VALUE_FILE.fullmatch(file.name)) for file in folder.iterdir())
    files = sorted(
        (int(found[2] or -1), file) for file, found in matches if found and found[1].lower() == side
    )
    if files and files[0][0] < 0:  # the combined file takes precedence
        with reading(combined := files[0][1]):
            yield from [(combined, *record) for record in parse_combined(content_of(combined))]
        return
    for position, (number, file) in enumerate(files):
        if number != position:
            raise Malformed(
                file, f"expected {side}_{position}.pb here: files are numbered from 0, without gaps"
            )
        with reading(file):
            kind = declared[position].type if position < len(declared) else onnx.TypeProto()
            name, value = protos.parse_value(content_of(file), kind)
        yield file, name, value
