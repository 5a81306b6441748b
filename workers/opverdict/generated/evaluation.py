"""Runs a graph through the oracles."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.core.case import STANDARD, operator_name
from opverdict.generated.accuracy import EXACT, Allowance, largest
from opverdict.generated.disputes import Dispute
from opverdict.generated.numbers import Undefined, dtype_of, kind_of, rounded
from opverdict.generated.oracles import ORACLES, Answer, Call, Oracle, attribute_value
from opverdict.generated.versions import versions_of
from opverdict.suites.contrib_schemas import any_schema_of
from opverdict.suites.schemas import element_types


@dataclass
class Evaluation:
    values: dict[str, Any]  # every tensor of the graph, in its own dtype
    allowance: Allowance = EXACT
    disputes: dict[int, Dispute] = field(default_factory=dict)  # by the position of the node
    dtypes: set[str] = field(default_factory=set)  # that the arithmetic may pass through
    unspecified: dict[str, Any] = field(default_factory=dict)  # masks, by the tensor's name
    rows: dict[str, Any] = field(default_factory=dict)  # `Answer.rows`, if the graph is that one node

    @property
    def disputed(self) -> str | None:
        return next((each.reason for each in self.disputes.values()), None)


def evaluate(
    nodes: Sequence[onnx.NodeProto],
    values: Mapping[str, Any],
    opset: int,
    oracle: Oracle | None = None,
    imports: Mapping[str, int] | None = None,
) -> Evaluation:
    """`opset` is the default domain's, and `imports` has the others that are not 1. Raises Undefined."""
    found, imports = Evaluation(dict(values)), imports or {}
    for number, node in enumerate(nodes):
        schema = schema_in(node, opset, imports)
        if schema is None:
            raise ValueError(f"opset {opset} has no {node.op_type}")
        attributes = {each.name: attribute_value(each) for each in node.attribute}
        if not found.unspecified.keys().isdisjoint(node.input):
            raise Undefined("a node reads elements that are unspecified")
        inputs = [found.values[name] if name else None for name in node.input]
        omitted = [at for at, name in enumerate(node.output) if not name]
        call = Call(
            schema, inputs, attributes, len(node.output), opset, found.values, omitted, imports=imports
        )
        answer = (oracle or ORACLES[call.operator])(call)
        for position, name in enumerate(node.output):
            if name:
                found.values[name] = typed_output(call, answer, position)
                if np.any(mask := answer.unspecified.get(position, False)):
                    found.unspecified[name] = np.broadcast_to(mask, found.values[name].shape)
        outputs = [found.values[name] for name in node.output if name]
        passed = outputs if answer.is_in_output_type else [*inputs, *outputs]
        found.dtypes.update(dtype_of(array) for value in passed for array in arrays_in(value))
        found.allowance += answer.allowance
        if answer.rows is not None and len(nodes) == 1:
            found.rows[node.output[0]] = answer.rows
        if answer.disputed:
            found.disputes[number] = answer.disputed
    return found


def schema_in(node: onnx.NodeProto, opset: int, imports: Mapping[str, int]) -> OpSchema | None:
    if node.domain in STANDARD:
        return any_schema_of(node.op_type, opset)
    return any_schema_of(node.op_type, imports.get(node.domain, 1), node.domain)


def has_oracle(node: onnx.NodeProto, opset: int, imports: Mapping[str, int]) -> bool:
    """For that version. Oracles are not written for those that were replaced before `FIRST_OPSET`."""
    schema, operator = schema_in(node, opset, imports), operator_name(node.domain, node.op_type)
    if schema is None or operator not in ORACLES:
        return False
    return schema.since_version in [each.since_version for each in versions_of(operator)]


def typed_output(call: Call, answer: Answer, position: int) -> Any:
    return _typed(answer.outputs[position], _bound_dtype(call.schema, position, call.typed))


def arrays_in(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from map(np.asarray, value.values())
    elif isinstance(value, list):
        yield from (array for item in value for array in arrays_in(item))
    elif value is not None:
        yield value


def largest_float(values: Iterable[Any]) -> float:
    arrays = (array for value in values for array in arrays_in(value))
    return max((largest(array) for array in arrays if kind_of(dtype_of(array)) == "float"), default=0.0)


def _bound_dtype(schema: OpSchema, position: int, inputs: Sequence[Any]) -> str | None:
    output = schema.outputs[min(position, len(schema.outputs) - 1)]
    for declared, value in zip(schema.inputs, inputs, strict=False):
        if declared.type_str == output.type_str and declared.is_homogeneous and output.is_homogeneous:
            for array in arrays_in(value):
                return dtype_of(array)
    allowed = element_types(output) if len(output.types) == 1 else ()
    return allowed[0] if allowed else None


def _typed(value: Any, dtype: str | None) -> Any:
    if isinstance(value, list):
        return [_typed(item, dtype) for item in value]
    if value is None or isinstance(value, dict):
        return value
    return rounded(value, dtype) if dtype else np.asarray(value)
