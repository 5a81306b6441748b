"""All that decides how a runtime treats a node, and nothing that the model has learnt."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
from onnx import helper

from opverdict.core.values import numpy_dtype
from opverdict.generated.numbers import kind_of
from opverdict.inspection.known import Known
from opverdict.inspection.nodes import TypedNode, opsets_of
from opverdict.signatures.attributes import LONGEST_NODE, LONGEST_SETTING, unlearnt
from opverdict.signatures.learnt import stand_in
from opverdict.suites.graphs import settings_of

_RULES = 3  # raise it when a signature's case changes, so that results of the former case stop counting
# Their other inputs are learnt, even where they have one element.
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul", "PRelu", "RNN", "GRU", "LSTM")
_LENGTHS = ("seqlens_k", "total_sequence_length", "past_sequence_length")
# Made-up weights need scales of their own, or every output would saturate.
REQUANTISING = ("QLinearConv", "QLinearMatMul")


class NoSignature(Exception):
    """Why no case can stand for a node."""


class Operand(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    is_constant: bool = False
    values: Sequence[Any] | None = None  # of a setting: all its elements, or the one that fills it
    items: Sequence[Sequence[int]] | None = None  # the shapes in a sequence
    is_from_sizes: bool = False  # a constant that the model computes from sizes, and does not store

    @property
    def value(self) -> Any:
        if self.values is None:
            return None
        return np.resize(np.array(self.values, numpy_dtype(self.dtype)), self.shape)

    @property
    def known(self) -> Known:
        if self.items is None:
            return Known(self.dtype, self.shape, self.value, self.is_constant)
        kind = helper.make_sequence_type_proto(Known(self.dtype).type)
        return Known(self.dtype, container=kind, items=tuple(map(tuple, self.items)))

    def __str__(self) -> str:
        shown = [float(f"{x:.6g}") if isinstance(x, float) else x for x in self.values or ()]
        setting = f" = {shown[0] if len(shown) == 1 else shown}" if shown else ""
        kind = "computed " if self.is_from_sizes else "constant " * self.is_constant
        return f"{kind}{self.known}{setting}"


@dataclass(frozen=True)
class Signature:
    frame: onnx.ModelProto  # the model's versions, the node, and the types of the outputs that are read
    operands: Sequence[Operand]  # its inputs, and what its subgraphs read
    is_folded: bool = False  # it follows from constants and sizes alone

    @property
    def node(self) -> onnx.NodeProto:
        node: onnx.NodeProto = self.frame.graph.node[0]
        return node

    @cached_property
    def typed(self) -> TypedNode:
        known = {each.name: each.known for each in self.operands}
        return TypedNode(self.node, opsets_of(self.frame), [known.get(name) for name in self.node.input])

    @cached_property
    def name(self) -> str:
        """Of its case, in every model that has it."""
        digest = hashlib.sha256(json.dumps([_RULES, self.to_json()]).encode()).hexdigest()
        return f"{re.sub(r'[^A-Za-z0-9]+', '_', self.node.op_type)[:40]}_{digest[:20]}"

    def to_json(self) -> dict[str, Any]:
        frame = base64.b64encode(self.frame.SerializeToString(deterministic=True)).decode()
        # As text, since JSON has no infinity.
        return {"frame": frame, "operands": json.dumps(self.operands), "is_folded": self.is_folded}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        rows = (Operand(*row) for row in json.loads(document["operands"]))
        operands = [each._replace(shape=tuple(each.shape)) for each in rows]
        frame = onnx.ModelProto.FromString(base64.b64decode(document["frame"]))
        return cls(frame, operands, document["is_folded"])

    def __str__(self) -> str:
        operands = ", ".join(str(each) for each in self.operands if each.name in self.node.input)
        settings = " ".join(
            f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in json.loads(settings_of(self.node)).items()
        )
        return "; ".join(filter(None, (operands, settings)))


def signature_of(typed: TypedNode, versions: onnx.ModelProto) -> Signature:
    """Of a node without subgraphs. `versions` has only an IR version and opsets. Raises NoSignature."""
    if typed.disagreement:
        forms = ", ".join(map(str, typed.given))
        raise NoSignature(f"It cannot take {forms} ({typed.disagreement}). Set the model’s sizes with --dim")
    names = {name: f"x{at}" for at, name in enumerate(dict.fromkeys(filter(None, typed.node.input)))}
    operands: dict[str, Operand] = {}
    for at, (name, each) in enumerate(zip(typed.node.input, typed.inputs, strict=True)):
        if each and (name not in operands or operands[name].values is None):
            operands[name] = operand_of(names[name], each)._replace(values=_setting(typed, at, each))
    node = bare_node(typed, [names.get(name, "") for name in typed.node.input])
    own = sorted(typed.node.attribute, key=lambda each: each.name)
    attributes: Sequence[onnx.AttributeProto | None] | None = stand_in(typed.node)
    attributes = attributes or [unlearnt(typed, each) for each in own]
    node.attribute.extend(filter(None, attributes))
    if len(node.attribute) < len(attributes) or node.ByteSize() > LONGEST_NODE:
        raise NoSignature("Its attributes hold its weights, which only --run reads")
    outputs = typed.outputs
    is_folded = any(each.is_fixed for each in outputs)
    return Signature(frame_of(versions, node, outputs, typed.is_used), list(operands.values()), is_folded)


def operand_of(name: str, known: Known) -> Operand:
    if not known.is_concrete or known.dtype is None:
        raise NoSignature(f"The form of an input is not known ({known}), so only --run can test it")
    items = None if known.items is None else [[size or 0 for size in shape] for shape in known.items]
    is_constant = known.is_fixed and known.container is None
    is_from_sizes = is_constant and known.is_from_sizes and known.dtype == "int64" and known.size > 0
    return Operand(name, known.dtype, known.sizes, is_constant, None, items, is_from_sizes)


def bare_node(typed: TypedNode, inputs: Sequence[str]) -> onnx.NodeProto:
    """Without the model's names."""
    outputs = [name and f"y{at}" for at, name in enumerate(typed.node.output)]
    node = onnx.NodeProto(op_type=typed.node.op_type, input=inputs, output=outputs)
    if typed.node.domain:
        node.domain = typed.node.domain
    return node


def frame_of(
    versions: onnx.ModelProto, node: onnx.NodeProto, outputs: Sequence[Known], is_used: Sequence[bool]
) -> onnx.ModelProto:
    frame = onnx.ModelProto(ir_version=versions.ir_version, opset_import=versions.opset_import)
    frame.graph.node.append(node)
    for name, each, used in zip(node.output, outputs, is_used, strict=True):
        if used:
            kind = replace(each, shape=None).type if each.items is None else operand_of(name, each).known.type
            frame.graph.output.add(name=name, type=kind if each.is_typed else None)
    return frame


def _setting(typed: TypedNode, position: int, known: Known) -> list[Any] | None:
    is_setting, role = typed.takes_setting(position), typed.role(position)
    if known.value is None or known.dtype is None or kind_of(known.dtype) in ("string", "complex"):
        if is_setting and known.is_fixed and known.is_small and known.size:
            raise NoSignature(f"Its input {role!r} is not in the model’s own file, so only --run can test it")
        return None
    values: list[Any] = known.value.reshape(-1).tolist()
    if is_setting:
        return values
    if typed.schema is None and not known.is_fixed:  # lengths and positions, which must fit the other inputs
        return values if known.dtype in ("int32", "int64") and known.size <= LONGEST_SETTING else None
    if not known.is_fixed:
        return None
    if "zero_point" in role:
        return values[:1] if len(set(values)) == 1 else None
    if typed.takes_indices(position) or (typed.schema is None and known.dtype == "int64"):
        return values if known.size <= LONGEST_SETTING else None
    is_learnt = typed.operator in (*_WEIGHTED, *REQUANTISING) or typed.operator.endswith("Normalization")
    if typed.any_schema and not typed.schema and role not in _LENGTHS:
        is_learnt = not role.endswith("_scale") or "Linear" not in typed.operator or "Conv" in typed.operator
    return values if known.size == 1 and not is_learnt else None
