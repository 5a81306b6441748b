"""Reads NumPy's `.npz` files of inputs and expected outputs, such as the `io.npz` of tract's test cases."""

from __future__ import annotations

import re
import tokenize
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

from opverdict.core.case import DataSet
from opverdict.core.values import Value, from_numpy
from opverdict.suites import graphs
from opverdict.suites.archives import DAMAGE
from opverdict.suites.fitting import require_fit
from opverdict.suites.user_files import reading

NAME = "io.npz"
MOST_BYTES = 4 << 30  # unpacked, since all of it is held in memory
MOST_ARRAYS = 10_000
_TURN = re.compile(r"turn_(\d{1,9})/")
# What NumPy raises for a damaged header, and for one that promises too much.
_BAD_ARRAY = (ValueError, TypeError, SyntaxError, tokenize.TokenError, OverflowError, MemoryError, *DAMAGE)


def read_data_sets(file: Path, model: onnx.ModelProto) -> list[DataSet]:
    """One for each turn. As in tract, every output must be there."""
    data_sets = []
    with reading(file):
        turns = _read_turns(file)
        for turn, arrays in turns.items():
            try:
                data_sets.append(DataSet(_inputs(arrays, model), _outputs(arrays, model.graph)))
            except ValueError as error:
                raise ValueError(f"turn_{turn}: {error}" if len(turns) > 1 else str(error)) from error
    return data_sets


def read_inputs(file: Path, model: onnx.ModelProto) -> dict[str, Value]:
    with reading(file):
        arrays, *later = _read_turns(file).values()
        if later:
            raise ValueError(f"holds {len(later) + 1} turns, but only `opverdict run` takes more than one")
        return _inputs(arrays, model)


def _inputs(arrays: Mapping[str, Value], model: onnx.ModelProto) -> dict[str, Value]:
    graph = model.graph
    given = {each.name: arrays[each.name] for each in graph.input if each.name in arrays}
    others = {name for node in graph.node for name in (node.name, *node.output)}
    others.update(each.name for each in graph.output)
    for name in arrays:
        if name not in given and name not in others:
            takes, gives = (
                ", ".join(repr(each.name) for each in side)
                for side in (graphs.fed_inputs(model), graph.output)
            )
            raise ValueError(
                f"the model has no input {name!r}, nor such an output: it takes {takes} and gives {gives}"
            )
    require_fit(given, graph.input, "takes")
    return graphs.in_graph_order(model, given)


def _outputs(arrays: Mapping[str, Value], graph: onnx.GraphProto) -> dict[str, Value]:
    values = {name for node in graph.node for name in node.output} | {each.name for each in graph.input}
    # tract also finds an output by the name of its node.
    makers = {node.output[0]: node.name for node in graph.node if node.output and node.name not in values}
    expected = {}
    for name in (each.name for each in graph.output):
        key = name if name in arrays else makers.get(name)
        if not key or key not in arrays:
            raise ValueError(f"there is no array for the expected output {name!r}")
        expected[name] = arrays[key]
    require_fit(expected, graph.output, "gives", with_shapes=False)  # runtimes overlook a stale shape too
    return expected


def _read_turns(file: Path) -> dict[int, dict[str, Value]]:
    """An array that names no turn is in turn 0."""
    turns: dict[int, dict[str, Value]] = {}
    try:
        archive = zipfile.ZipFile(file)
    except DAMAGE as error:
        raise ValueError("is not a whole .npz file, as numpy.savez writes") from error
    with archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        if len(members) > MOST_ARRAYS or sum(member.file_size for member in members) > MOST_BYTES:
            raise ValueError(f"holds more than the limit of {MOST_BYTES >> 30} GiB or {MOST_ARRAYS:,} arrays")
        for member in members:
            prefix = _TURN.match(member.filename)
            name = member.filename[prefix.end() if prefix else 0 :].removesuffix(".npy")
            arrays = turns.setdefault(int(prefix[1]) if prefix else 0, {})
            if name in arrays:
                raise ValueError(f"holds {name!r} twice")
            arrays[name] = _read_array(archive, member)
    return dict(sorted(turns.items())) or {0: {}}


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Value:
    try:
        with archive.open(member) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
        if array.size > member.file_size:  # strings of no length take no room
            raise ValueError(f"{list(array.shape)} is not a possible shape")
        array.flags.writeable = False  # spares a large one a copy
        return from_numpy(array)
    except _BAD_ARRAY as error:
        raise ValueError(f"{member.filename!r} cannot be read: {error}") from error
