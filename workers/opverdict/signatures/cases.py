"""Builds the pack of some signatures."""

import contextlib
import json
import math
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from opverdict.core.case import NO_ERROR, Case, CaseInfo, DataSet, Readings, Tolerance
from opverdict.core.text import shorten
from opverdict.core.values import from_numpy
from opverdict.cutting.answers import RANDOM, Expected, Unanswerable, expected_of
from opverdict.cutting.inputs import TABLE_ROWS
from opverdict.cutting.pieces import Piece
from opverdict.cutting.scratch import Scratch
from opverdict.cutting.source import Source
from opverdict.cutting.thresholds import is_ensemble
from opverdict.generated.families import load_families
from opverdict.generated.numbers import dtype_of, kind_of
from opverdict.signatures.signature import Signature
from opverdict.signatures.terms import OPEN, UNDECIDED
from opverdict.signatures.values import made_up
from opverdict.signatures.whole_graph import graph_case
from opverdict.suites import graphs, protos
from opverdict.suites.installed import generator_versions
from opverdict.suites.pack import write_pack
from opverdict.suites.pack_cache import report_progress

_FLOAT32_STEP = 2.0**-23


def main(folder: str, wanted: str) -> None:
    """`wanted` is a JSON file of signatures, by the names of their cases."""
    warnings.simplefilter("ignore")
    load_families()
    documents = json.loads(Path(wanted).read_bytes())
    problems: list[str] = []
    Path(folder).mkdir(parents=True, exist_ok=True)

    def cases() -> Iterator[tuple[CaseInfo, Case]]:
        for done, (name, document) in enumerate(documents.items()):
            report_progress(done, len(documents))
            try:
                made = (
                    graph_case(name, document, Scratch(Path(folder)))
                    if "graph" in document
                    else case_of(name, Signature.from_json(document))
                )
            except Exception as error:  # such as a node whose inputs have ranks that no rule expects
                problems.append(f"{name}: no case could be made of it: {error!r}")
            else:
                yield made
        report_progress(len(documents), len(documents))

    write_pack(Path(folder), cases(), generator_versions(), problems)


class _Frame(Source):
    """A signature in the place of the model that a piece is cut from."""

    def __init__(self, frame: onnx.ModelProto) -> None:
        self.model, self.weights = frame, {}
        outputs = frame.graph.output
        self.containers = {each.name: each.type for each in outputs if protos.kind_of(each.type) != "tensor"}


def piece_of(signature: Signature, seed: int = 0) -> Piece:
    constants = [each.name for each in signature.operands if each.is_constant]
    outputs = [each.name for each in signature.frame.graph.output]
    return Piece(_Frame(signature.frame), signature.node, made_up(signature, seed), constants, outputs)


def case_of(name: str, signature: Signature) -> tuple[CaseInfo, Case]:
    np.random.seed(0)
    piece = piece_of(signature)
    readings: Readings | None
    try:
        expected = expected_of(piece)
        disputed, readings = _dispute(signature, expected)
        readings = expected.completed(readings)
    except Unanswerable as error:  # a refusal or a crash still tells something
        expected, readings = Expected({}, NO_ERROR, ""), Readings(may_refuse=True, allows_any=True)
        disputed = shorten(f"{UNDECIDED}: nothing could compute it on made-up values ({error})", 500)
    model = piece.model(name, expected.values)
    if not expected.values:
        model.graph.ClearField("output")
        model.graph.output.extend(signature.frame.graph.output)
    # A runtime may refuse a model for a domain that it only imports.
    model.ClearField("opset_import")
    model.opset_import.extend(signature.frame.opset_import)
    feeds, outputs, tolerance = piece.feeds, expected.values, expected.tolerance
    is_enclosed = signature.is_folded and not readings and _can_be_enclosed(signature, outputs)
    if is_enclosed:
        feeds, outputs = _enclose(model, feeds, outputs)
        tolerance = Tolerance(tolerance.rtol and tolerance.rtol + _FLOAT32_STEP, tolerance.atol)
    if computed := [each.name for each in signature.operands if each.is_from_sizes]:
        feeds = {**feeds, **_compute_from_sizes(model, computed)}
    data = [DataSet(_frozen(feeds), _frozen(outputs), readings)]
    if is_ensemble(signature.node) and outputs and not signature.is_folded:
        for other, found in _further_rows(signature):
            data.append(DataSet(_frozen(other.feeds), _frozen(found.values), found.completed(None)))
            own = found.tolerance
            tolerance = Tolerance(max(tolerance.rtol, own.rtol), max(tolerance.atol, own.atol))
    case = Case(
        model.SerializeToString(), tuple(each.name for each in model.graph.output), tuple(data), tolerance
    )
    info = graphs.describe(name, model, case)
    if is_enclosed or computed:
        info = info._replace(supporting=tuple(x for x in info.operators if x != signature.typed.operator))
    return info._replace(disputed=disputed, origin=expected.origin or None), case


def _further_rows(signature: Signature) -> Iterator[tuple[Piece, Expected]]:
    """A row takes one path through each tree, so a node that takes few rows is called with others too."""
    rows = math.prod(signature.operands[0].shape[:-1])
    for seed in range(1, TABLE_ROWS // rows if rows else 0):
        with contextlib.suppress(Unanswerable):
            if not (found := expected_of(piece := piece_of(signature, seed))).disputed:
                yield piece, found


def _dispute(signature: Signature, expected: Expected) -> tuple[str | None, Readings | None]:
    """Its reason tells the service whether an answer that it allows is thereby known to be right."""
    reason, readings = expected.disputed, expected.readings
    if not reason or not readings:
        return None, None
    operator = signature.typed.operator
    if operator in RANDOM or (operator == "Dropout" and "random" in reason):
        return reason, Readings(allows_any=True)
    if not readings.allows_any:  # a model does not run on a refusal, however well the spec allows it
        return (reason, replace(readings, may_refuse=False)) if readings.each else (None, None)
    is_one_right = expected.origin == "spec" or readings.may_refuse  # else no oracle stands behind it
    return f"{OPEN if is_one_right else UNDECIDED}: {reason}", readings


def _can_be_enclosed(signature: Signature, outputs: Mapping[str, Any]) -> bool:
    return (signature.typed.opsets.get("") or 0) >= 7 and all(
        isinstance(y, np.ndarray)
        and (y.size or y.ndim == 1)
        and kind_of(dtype_of(y)) in ("float", "int", "bool")
        for y in outputs.values()
    )


def _enclose(
    model: onnx.ModelProto, feeds: Mapping[str, Any], outputs: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Adds each output to an input of zeros, as the node's results meet the data in its model.

    A runtime that folds the node may be unable to return it. One that can neither fold it nor run it fails.
    """
    graph, fed, results = model.graph, dict(feeds), {}
    graph.ClearField("output")
    for name, value in outputs.items():
        source, zeros, result = name, f"{name}_zeros", f"{name}_sum"
        if dtype_of(value) != "float32":
            source = f"{name}_float"
            graph.node.append(helper.make_node("Cast", [name], [source], to=onnx.TensorProto.FLOAT))
        if value.size:
            graph.node.append(helper.make_node("Add", [zeros, source], [result]))
        else:  # not every runtime can be fed an empty tensor
            graph.node.append(helper.make_node("Concat", [zeros, source], [result], axis=0))
        total = np.atleast_1d(value).astype(np.float32) if value.size else np.zeros(1, np.float32)
        shape = total.shape
        graph.input.append(helper.make_tensor_value_info(zeros, onnx.TensorProto.FLOAT, shape))
        graph.output.append(helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, shape))
        fed[zeros], results[result] = np.zeros(shape, np.float32), total
    return fed, results


def _compute_from_sizes(model: onnx.ModelProto, names: Collection[str]) -> dict[str, Any]:
    """Multiplies these initializers by the size of a further input, which is 1. Returns that input.

    Some runtimes give such values a type of their own, or take only stored ones.
    """
    graph, make = model.graph, helper.make_node
    nodes = [make("Shape", ["sized"], ["sizes"]), make("Gather", ["sizes", "first"], ["one"])]
    for tensor in graph.initializer:
        if tensor.name in names:
            nodes.append(make("Mul", ["one", f"{tensor.name}_stored"], [tensor.name]))
            tensor.name += "_stored"
    for at, node in enumerate(nodes):
        graph.node.insert(at, node)
    graph.initializer.append(helper.make_tensor("first", onnx.TensorProto.INT64, [], [0]))
    graph.input.append(helper.make_tensor_value_info("sized", onnx.TensorProto.FLOAT, [1, 2]))
    return {"sized": np.zeros((1, 2), np.float32)}


def _frozen(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: from_numpy(value) for name, value in values.items()}
