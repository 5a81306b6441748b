"""The expected outputs of one node, from the most trustworthy source that can give them."""

import contextlib
import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import onnx
import onnx.inliner

from opverdict.core.buffers import release
from opverdict.core.case import NO_ERROR, STANDARD, Former, ModelFile, Reading, Readings, Tolerance
from opverdict.core.compare import compare_values
from opverdict.core.errors import OpverdictError
from opverdict.core.text import shorten
from opverdict.core.values import Tensor, from_numpy, to_numpy
from opverdict.cutting.allowances import arrays_of, for_like_terms, for_unknown_arithmetic
from opverdict.cutting.blocks import Blocks
from opverdict.cutting.manifest import ORIGINS
from opverdict.cutting.pieces import Piece
from opverdict.cutting.source import nested
from opverdict.generated.accuracy import EXACT
from opverdict.generated.drafts import Draft
from opverdict.generated.evaluation import Evaluation, evaluate, has_oracle
from opverdict.generated.numbers import NearTie, Undefined, dtype_of, leaning
from opverdict.generated.readings import former_readings, readings_of, row_shares_in, unspecified_in
from opverdict.generated.redefinitions import formers_of, with_changes
from opverdict.generated.reference import only_moves_values
from opverdict.suites import graphs
from opverdict.suites.schemas import schema_of

RANDOM = (
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Bernoulli",
    "Multinomial",
)
_OLD_SOFTMAX = ("Softmax", "LogSoftmax", "Hardmax")  # the reference evaluator has only opset 13's axis
_WITH_SIDE_OUTPUT = ("Dropout", "MaxPool")  # what is open about the second output does not touch the first
_IS_RANDOM = "the answer is random"


class Unanswerable(Exception):
    pass


@dataclass(frozen=True)
class Expected:
    values: dict[str, Any]
    tolerance: Tolerance
    origin: str  # spec, reference or onnxruntime
    disputed: str | None = None
    readings: Readings | None = None  # of a disputed node
    is_near_tie: bool = False  # which is all that is disputed; its one reading starts with the two sides
    unspecified: Mapping[str, Any] = field(default_factory=dict)  # masks, by output
    formers: tuple[Former, ...] = ()
    row_shares: Mapping[int, Tensor] = field(default_factory=dict)

    def completed(self, readings: Readings | None) -> Readings | None:
        """Those of its dispute, with what it allows without one."""
        if not (self.unspecified or self.formers or self.row_shares):
            return readings
        unspecified = unspecified_in(self.unspecified, list(self.values))
        return replace(
            readings or Readings(), unspecified=unspecified, formers=self.formers, row_shares=self.row_shares
        )


def expected_of(piece: Piece, is_sample: bool = False) -> Expected:
    """Its large values are read-only, and the largest lie on disk. Of a sample, only the values count."""
    with leaning(0) if is_sample else contextlib.nullcontext():
        found = _from_best_source(piece, is_sample)
    values = {name: piece.source.scratch.kept(value) for name, value in found.values.items()}
    for value in (*piece.values.values(), *values.values()):
        release(value)
    return replace(found, values=values)


def moves_values(piece: Piece) -> bool:
    schema = schema_of(piece.node.op_type, _opset(piece)) if piece.node.domain in STANDARD else None
    return schema is not None and only_moves_values(schema) and len(list(nested(piece.node))) == 1


def _from_best_source(piece: Piece, is_sample: bool) -> Expected:
    undefined = None
    try:
        if found := _by_spec(piece, is_sample):
            return found
    except Undefined as error:
        undefined = f"the spec promises no answer: {error}"
    except OpverdictError:
        raise
    except Exception:  # a form that the oracle was not written for, or inputs that no source will accept
        undefined = None
    return _by_runtimes(piece, undefined)


def _opset(piece: Piece) -> int:
    return max(
        (each.version for each in piece.source.model.opset_import if each.domain in STANDARD), default=0
    )


def _by_spec(piece: Piece, is_sample: bool) -> Expected | None:
    node, opset = piece.node, _opset(piece)
    imports = {each.domain: each.version for each in piece.source.model.opset_import}
    if node.op_type == "Constant" and node.domain in STANDARD and node.attribute[0].name == "value":
        value = piece.source.array(node.attribute[0].t, node.output[0])  # it may be a weight of any size
        return Expected({node.output[0]: value}, NO_ERROR, "spec")
    nodes: Sequence[onnx.NodeProto] = [piece.source.self_contained(node)]
    if piece.source.model.functions and (model := piece.outline()).functions:
        nodes = onnx.inliner.inline_local_functions(model).graph.node
    elif node.op_type in _WITH_SIDE_OUTPUT and piece.outputs == node.output[:1]:
        del nodes[0].output[1:]
    every = [inner for outer in nodes for inner in nested(outer)]
    if not all(has_oracle(each, opset, imports) for each in every):
        return None

    def evaluated(side: int | None = None) -> Evaluation:
        with contextlib.nullcontext() if side is None else leaning(side):
            return evaluate(nodes, piece.values, opset, Blocks(piece.source.scratch), imports)

    try:
        (found, changes), tie = with_changes(evaluated), None
    except NearTie as error:
        (found, changes), tie = with_changes(lambda: evaluated(0)), str(error)
    values = {name: found.values[name] for name in piece.outputs}
    allowance = for_like_terms(found.allowance, piece, values)
    if len(every) > 1 and allowance != EXACT:  # later nodes may enlarge the errors of earlier ones
        allowance += for_unknown_arithmetic(piece, values)
    expected = Expected(values, allowance.tolerance(found.dtypes), "spec", found.disputed or tie)
    if is_sample:
        return expected
    draft = Draft("", opset, nodes, piece.values, piece.outputs, imports=imports)
    formers = formers_of(changes, lambda: former_readings(draft, found, evaluated(0 if tie else None)))
    masks = {name: mask for name, mask in found.unspecified.items() if name in values}
    shares = row_shares_in(found, allowance, piece.outputs)
    expected = replace(expected, unspecified=masks, formers=formers, row_shares=shares)
    if not expected.disputed:
        return expected
    if tie and not found.disputes and len(every) == 1:
        sides = (evaluated(-1).values, evaluated(1).values, values)
        choices = tuple(tuple(from_numpy(side[name]) for name in values) for side in sides)
        return replace(expected, readings=Readings((Reading(choices),)), is_near_tie=True)
    if not tie:
        with contextlib.suppress(Undefined):
            return replace(expected, readings=readings_of(draft, found))
    may_refuse = any(each.may_refuse for each in found.disputes.values())
    return replace(expected, readings=Readings(may_refuse=may_refuse, allows_any=True))


def _by_runtimes(piece: Piece, undefined: str | None) -> Expected:
    """Each has faults of its own, so an answer that differs from theirs accuses nobody."""
    model = piece.outline()
    nodes = list(graphs.nodes_of(model))
    answers, failures = {}, []
    for origin, compute in (("reference", _by_reference), ("onnxruntime", _by_onnxruntime)):
        try:
            if origin == "onnxruntime" or _suits_reference(nodes, _opset(piece)):
                answers[origin] = dict(zip(piece.outputs, to_numpy(from_numpy(compute(piece))), strict=True))
        except Exception as error:
            failures.append(f"{origin}: {shorten(' '.join(str(error).split()), 200)}")
    if not answers:
        raise Unanswerable("; ".join([undefined, *failures] if undefined else failures))
    origin, values = next(iter(answers.items()))
    arrays = [*arrays_of(piece.values), *arrays_of(values)]
    allowance = (
        EXACT if moves_values(piece) else for_like_terms(for_unknown_arithmetic(piece, values), piece, values)
    )
    tolerance = allowance.tolerance({dtype_of(array) for array in arrays})
    if any(node.op_type in RANDOM for node in nodes):
        return Expected(values, tolerance, origin, _IS_RANDOM, Readings(allows_any=True))
    second = from_numpy(list(answers.get("onnxruntime", values).values()))
    if compare_values(second, from_numpy(list(values.values())), tolerance):
        doubt = "the reference evaluator and onnxruntime differ, and no oracle decides"
    else:
        doubt = f"it has no oracle, and its expected values come from {ORIGINS[origin]}"
    readings = Readings(may_refuse=bool(undefined), allows_any=True)
    return Expected(values, tolerance, origin, undefined or doubt, readings)


def _suits_reference(nodes: Sequence[onnx.NodeProto], opset: int) -> bool:
    is_standard = all(not node.domain or node.domain.startswith("ai.onnx") for node in nodes)
    return is_standard and not (opset < 13 and any(node.op_type in _OLD_SOFTMAX for node in nodes))


def _by_reference(piece: Piece) -> list[Any]:
    from onnx.reference import ReferenceEvaluator

    return list(ReferenceEvaluator(piece.model()).run(None, piece.feeds))


def _by_onnxruntime(piece: Piece) -> list[Any]:
    runtime = _onnxruntime()
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    model = piece.stored(piece.outline())
    source = str(model.path) if isinstance(model, ModelFile) else model
    session = runtime.InferenceSession(source, options, ["CPUExecutionProvider"])
    return list(session.run(piece.outputs, piece.feeds))


@functools.cache
def _onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime
