"""An oracle computes one operator as its spec defines it, in float64 or exact integers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx
from onnx.defs import OpSchema

from opverdict.core.case import operator_name
from opverdict.generated.accuracy import EXACT, Allowance
from opverdict.generated.disputes import Dispute
from opverdict.generated.numbers import dtype_of, widened


@dataclass(frozen=True)
class Call:
    """One node with its inputs: arrays, lists for sequences, dicts for maps, and None for what is absent."""

    schema: OpSchema
    typed: Sequence[Any]  # in their own dtypes
    attributes: Mapping[str, Any]  # those that are set; floats are already rounded to float32
    output_count: int = 1
    opset: int = 0  # the model's, for subgraphs
    scope: Mapping[str, Any] = field(default_factory=dict)  # what subgraphs can see
    omitted: Collection[int] = ()  # the positions of outputs that are left out before the last
    subgraph_oracle: "Oracle | None" = None  # answers their nodes in place of `ORACLES`
    may_use_blas: bool = False  # far quicker, but the last bit then depends on the host, as no digest may
    imports: Mapping[str, int] = field(default_factory=dict)  # the opsets of other domains, for subgraphs

    @property
    def operator(self) -> str:
        return operator_name(self.schema.domain, self.schema.name)

    @property
    def version(self) -> int:
        return self.schema.since_version

    @property
    def dtype(self) -> str:
        """Of the first input."""
        return dtype_of(self.typed[0])

    @property
    def inputs(self) -> list[Any]:
        return [self.input(at) for at in range(len(self.typed))]

    def input(self, position: int, default: Any = None) -> Any:
        """With floats as float64."""
        value = self.typed[position] if position < len(self.typed) else None
        if isinstance(value, list):
            return [widened(item) for item in value]
        return default if value is None else widened(value)

    def attribute(self, name: str, default: Any = None) -> Any:
        """As it is set, or this version's default, or `default`."""
        if name in self.attributes:
            return self.attributes[name]
        declared = self.schema.attributes.get(name)
        return (
            attribute_value(declared.default_value) if declared and declared.default_value.type else default
        )


@dataclass(frozen=True)
class Answer:
    """Outputs are rounded once to the dtype that the schema binds them to. One that it leaves free, as
    Cast's does, keeps the dtype that it has here.
    """

    outputs: Sequence[Any]
    allowance: Allowance = EXACT
    disputed: Dispute | None = None  # if the spec can be read otherwise for these inputs
    is_in_output_type: bool = False  # a coarser input is widened first, and so loosens nothing
    # By output, masks of what the spec says is unused, such as padding. Any value there passes.
    unspecified: Mapping[int, Any] = field(default_factory=dict)
    # If the rows of the one output are computed apart: `by_row` of what the allowance's `absolute_steps` and
    # its `fixed` are in proportion to.
    rows: Any = None


Oracle = Callable[[Call], Answer]
ORACLES: dict[str, Oracle] = {}  # by `operator_name`


def oracle(*operators: str) -> Callable[[Oracle], Oracle]:
    def register(function: Oracle) -> Oracle:
        if taken := ORACLES.keys() & operators:
            raise ValueError(f"{min(taken)} has two oracles")
        ORACLES.update(dict.fromkeys(operators, function))
        return function

    return register


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    """Strings as text, and tensors as arrays."""
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == onnx.AttributeProto.STRINGS:
        return [item.decode() for item in value]
    if attribute.type == onnx.AttributeProto.TENSOR:
        return onnx.numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else value
