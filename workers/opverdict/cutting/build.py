"""Builds the pack of one model: a case for each node, in the graph's order, and one for the whole."""

import hashlib
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from opverdict.core.case import Case, CaseInfo, DataSet, Readings, operator_name
from opverdict.core.values import Value, dtypes_in, from_numpy, to_numpy
from opverdict.cutting.allowances import for_whole_model, has_steps
from opverdict.cutting.answers import RANDOM, STANDARD, Expected, Unanswerable, expected_of
from opverdict.cutting.inputs import in_words, inputs_for
from opverdict.cutting.manifest import FILE, WHOLE, CutManifest, CutNode, CutRequest
from opverdict.cutting.pieces import Piece
from opverdict.cutting.source import Source, names_read
from opverdict.generated.families import load_families
from opverdict.suites import graphs
from opverdict.suites.installed import generator_versions
from opverdict.suites.pack import write_pack
from opverdict.suites.pack_cache import report_progress
from opverdict.suites.user_files import Malformed

_OF_SHAPES = ("Shape", "Size")
_FROM_SETTINGS = ("ConstantOfShape", "Range")  # their inputs only describe the output
_ORIGINS = ("spec", "reference", "onnxruntime")  # from the most trusted
_LONGEST_NAME = 80


def main(folder: str, request_json: str) -> None:
    warnings.simplefilter("ignore")
    load_families()
    request = CutRequest(**json.loads(request_json))
    np.random.seed(request.seed)
    cut = Cut(Source(Path(request.model)), request)
    built_with = generator_versions().copy()

    def cases() -> Iterator[tuple[CaseInfo, Case]]:
        yield from cut.cases()
        text = cut.manifest.to_text()
        Path(folder, FILE).write_text(text)
        built_with["cut"] = hashlib.sha256(text.encode()).hexdigest()[:16]  # so the digest covers it

    write_pack(Path(folder), cases(), built_with)


class Cut:
    """Walks the graph once, and holds only the values that a later node reads."""

    def __init__(self, source: Source, request: CutRequest) -> None:
        self._source, self._is_thinned = source, request.is_thinned
        self._inputs = inputs_for(source.model, request)
        self.manifest = CutManifest({name: in_words(value) for name, value in self._inputs.items()})
        self._nodes = source.model.graph.node
        self._outputs = tuple(each.name for each in source.model.graph.output)
        self._last_reader = {name: at for at, node in enumerate(self._nodes) for name in names_read(node)}
        self._last_reader |= dict.fromkeys(self._outputs, len(self._nodes))
        self._live = {name: to_numpy(value) for name, value in self._inputs.items()}
        # What a runtime can know before it sees any input's values.
        self._fixed = source.weights.keys() - self._inputs.keys()
        self._lost: dict[str, int] = {}  # values that could not be computed, and the node that failed
        self._doubts: dict[str, str] = {}  # values that come from a disputed node
        self._may_refuse = False  # some node
        self._rounded: set[str] = set()  # values whose last bits may differ from runtime to runtime
        self._seen: dict[str, str] = {}  # cases by likeness
        self._origins = {"spec"}
        self._dtypes: set[str] = set()

    def cases(self) -> Iterator[tuple[CaseInfo, Case]]:
        for position, node in enumerate(self._nodes):
            report_progress(position, len(self._nodes))
            yield from self._cut(position, node)
            for name in (*names_read(node), *node.output):
                if self._last_reader.get(name, 0) <= position:
                    self._live.pop(name, None)
        if self._nodes:
            report_progress(len(self._nodes), len(self._nodes))
        if not self._lost.keys() & self._outputs:
            yield self._whole()

    def _cut(self, position: int, node: onnx.NodeProto) -> Iterator[tuple[CaseInfo, Case]]:
        label = node.name or next(filter(None, node.output), "")
        entry = CutNode(position, str(label), operator_name(node.domain, node.op_type))
        read = names_read(node)
        if failed := [self._lost[name] for name in read if name in self._lost]:
            self._lose(node, entry._replace(uncut=f"it depends on node {min(failed)}"), min(failed))
            return
        piece = self._piece(node, read)
        try:
            expected = expected_of(piece)
        except Unanswerable as error:
            self._lose(node, entry._replace(uncut=str(error)), position)
            return
        self._remember(entry, piece, expected)
        if entry.operator == "Constant":
            return
        name = re.sub(r"[^A-Za-z0-9]+", "_", f"{position:04} {entry.operator} {label}")
        name = name[:_LONGEST_NAME].rstrip("_")
        is_thinned = self._is_thinned and not expected.disputed
        case = self._seen.setdefault(piece.likeness(), name) if is_thinned else name
        self.manifest.nodes.append(entry._replace(case=case))
        if case == name:
            yield _case_of(name, piece, expected)

    def _lose(self, node: onnx.NodeProto, entry: CutNode, cause: int) -> None:
        self._lost |= dict.fromkeys(node.output, cause)
        self.manifest.nodes.append(entry)

    def _piece(self, node: onnx.NodeProto, read: list[str]) -> Piece:
        values = {name: self._value(name) for name in read}
        constants = [
            name
            for name in read
            if name in self._fixed
            and name not in self._source.containers
            and isinstance(values[name], np.ndarray)
        ]
        if constants == read and node.op_type not in _FROM_SETTINGS:
            constants = constants[1:]  # several runtimes cannot run a model without an input
        named = list(filter(None, node.output))
        outputs = [name for name in named if name in self._last_reader] or named
        return Piece(self._source, node, values, constants, outputs)

    def _value(self, name: str) -> Any:
        if name in self._live:
            return self._live[name]
        if name not in self._source.weights:
            cause = f"{name!r} is read, but is no input, no weight and no output of an earlier node"
            raise Malformed(self._source.path, cause)
        return self._source.weight(name)

    def _remember(self, entry: CutNode, piece: Piece, expected: Expected) -> None:
        self._live |= expected.values
        self._origins.add(expected.origin)
        self._may_refuse |= expected.may_refuse
        is_of_shape = piece.node.domain in STANDARD and entry.operator in _OF_SHAPES
        if is_of_shape or (self._fixed >= piece.values.keys() and entry.operator not in RANDOM):
            self._fixed |= expected.values.keys()
        reason = expected.disputed
        reads_rounded = bool(self._rounded & piece.values.keys())
        if reads_rounded and has_steps(entry.operator, expected.values):
            reason = reason or "a rounding before it may change its answer by a whole step"
        if (reads_rounded or expected.tolerance.rtol) and not self._fixed >= expected.values.keys():
            self._rounded |= expected.values.keys()
        own = reason and f"node {entry.position} ({entry.operator}): {reason}"
        inherited = (self._doubts[name] for name in piece.values if name in self._doubts)
        if doubt := next(inherited, own):
            self._doubts |= dict.fromkeys(expected.values, doubt)
        self._dtypes |= {str(getattr(value, "dtype", "")) for value in expected.values.values()}

    def _whole(self) -> tuple[CaseInfo, Case]:
        values = {name: self._value(name) for name in self._outputs}
        doubt = next((self._doubts[name] for name in self._outputs if name in self._doubts), None)
        data = DataSet(self._inputs, _frozen(values), _readings(doubt, self._may_refuse))
        dtypes = self._dtypes | dtypes_in(list(self._inputs.values()))
        case = Case(self._source.whole, self._outputs, (data,), for_whole_model(values, dtypes))
        info = graphs.describe(WHOLE, self._source.model, case)
        return info._replace(disputed=doubt, origin=max(self._origins, key=_ORIGINS.index)), case


def _case_of(name: str, piece: Piece, expected: Expected) -> tuple[CaseInfo, Case]:
    model = piece.outline(name, expected.values)
    data = DataSet(
        _frozen(piece.feeds), _frozen(expected.values), _readings(expected.disputed, expected.may_refuse)
    )
    case = Case(piece.stored(model), tuple(piece.outputs), (data,), expected.tolerance)
    info = graphs.describe(name, model, case)
    return info._replace(disputed=expected.disputed, origin=expected.origin), case


def _readings(dispute: str | None, may_refuse: bool) -> Readings | None:
    return Readings(may_refuse=may_refuse, allows_any=True) if dispute else None


def _frozen(values: Mapping[str, Any]) -> dict[str, Value]:
    return {name: from_numpy(value) for name, value in values.items()}
