"""A case before it has expected values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.core.case import Tolerance, operator_name
from opverdict.generated.disputes import Dispute
from opverdict.generated.evaluation import Evaluation, evaluate
from opverdict.generated.oracles import Oracle
from opverdict.generated.versions import opset_of


@dataclass(frozen=True)
class Draft:
    """A graph of any size, with values for its inputs."""

    name: str
    opset: int
    nodes: Sequence[onnx.NodeProto]
    values: Mapping[str, Any]
    outputs: Sequence[str]
    constants: Collection[str] = ()  # those of `values` that are initializers; the others are fed
    disputed: Dispute | None = None  # of a single node, in place of its oracle's
    gain: float = 1  # how much later nodes may enlarge the errors of earlier ones
    has_dynamic_shapes: bool = False  # no input's size is declared
    oracle: Oracle | None = None  # in place of the operator's own
    origin: str = "spec"
    reruns: Sequence[Mapping[str, Any]] = ()  # like `values`, for further runs in the same session
    is_for_threads: bool = False  # it is run on several, and many times
    supporting: tuple[str, ...] = ()  # operators that only prepare the inputs of the one under test
    imports: Mapping[str, int] = field(default_factory=dict)  # the opsets of other domains, unless they are 1
    named_sizes: Collection[int] = ()  # inputs declare these by a name, and outputs then declare none
    tolerance: Tolerance | None = None  # in place of the sum of its nodes' allowances
    defaults: Mapping[str, Any] = field(default_factory=dict)  # initializers that are inputs too

    def evaluated(self, values: Mapping[str, Any] | None = None) -> Evaluation:
        """Raises Undefined."""
        given = self.values if values is None else values
        return evaluate(self.nodes, {**self.defaults, **given}, self.opset, self.oracle, self.imports)

    def overriding(self, defaults: Mapping[str, Any]) -> "Draft":
        """Its values override these initializers. A second run does without them. Raises Undefined."""
        rest = {name: value for name, value in self.values.items() if name not in defaults}
        constants = [name for name in self.constants if name not in defaults]
        draft = replace(self, constants=constants, defaults=defaults, reruns=[rest])
        shapes = [[np.shape(draft.evaluated(run).values[y]) for y in self.outputs] for run in (None, rest)]
        return replace(draft, has_dynamic_shapes=self.has_dynamic_shapes or shapes[0] != shapes[1])


@dataclass(frozen=True)
class Trial:
    """One node. An input that is None is left out, and so is an attribute."""

    label: str  # unique for its operator
    inputs: Sequence[Any]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    outputs: int | Sequence[bool] = 1  # how many, or whether each is asked for
    constants: Collection[int] = ()  # the positions of the inputs that are initializers
    disputed: Dispute | None = None  # of a single node, in place of its oracle's
    has_dynamic_shapes: bool = False
    captured: Mapping[str, Any] = field(default_factory=dict)  # further feeds, which subgraphs read by name
    is_for_threads: bool = False
    reruns: Sequence[Mapping[int, Any]] = ()  # further runs in the same session: the feeds that change

    def draft_for(self, schema: OpSchema, name: str) -> Draft:
        draft = self.draft(operator_name(schema.domain, schema.name), opset_of(schema), name)
        return replace(draft, imports={schema.domain: schema.since_version}) if schema.domain else draft

    def draft(self, operator: str, opset: int, name: str) -> Draft:
        wanted = [True] * self.outputs if isinstance(self.outputs, int) else self.outputs
        inputs = ["" if value is None else f"x{at}" for at, value in enumerate(self.inputs)]
        outputs = [f"y{at}" if is_wanted else "" for at, is_wanted in enumerate(wanted)]
        while inputs and not inputs[-1]:
            inputs.pop()
        values = {name: value for name, value in zip(inputs, self.inputs, strict=False) if name}
        values |= self.captured
        return Draft(
            name,
            opset,
            [node(operator, inputs, outputs, **self.attributes)],
            values,
            [name for name in outputs if name],
            {f"x{at}" for at in self.constants},
            self.disputed,
            has_dynamic_shapes=self.has_dynamic_shapes,
            reruns=[values | {inputs[at]: value for at, value in run.items()} for run in self.reruns],
            is_for_threads=self.is_for_threads,
        )


def node(
    operator: str, inputs: Sequence[str], outputs: Sequence[str], /, **attributes: Any
) -> onnx.NodeProto:
    domain, _, op_type = operator.rpartition(".")
    made = onnx.NodeProto(op_type=op_type, domain=domain or None, input=inputs, output=outputs)
    for name, value in sorted(attributes.items()):
        if isinstance(value, np.ndarray):
            value = onnx.numpy_helper.from_array(value)
        if isinstance(value, list | tuple) and not value:
            made.attribute.add(name=name, type=onnx.AttributeProto.INTS)
        elif value is not None:
            made.attribute.append(onnx.helper.make_attribute(name, value))
    return made
