"""Builds a chain node by node, in the form that its opset asks for."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.generated.drafts import node
from opverdict.generated.evaluation import arrays_in, evaluate
from opverdict.generated.numbers import Array, Undefined, dtype_of
from opverdict.generated.sites import Data, Shape, ints
from opverdict.suites.contrib_schemas import any_schema_of
from opverdict.suites.schemas import element_types

# A tensor's name, or a constant: an array, a number of the chain's dtype, or a list of int64.
Operand = str | Array | float | list[int] | None


class Chain(Data):
    def __init__(self, opset: int, dtype: str, seed: int, name: str) -> None:
        super().__init__(dtype, seed, name)
        self.opset = opset
        self.imports: dict[str, int] = {}  # the opsets of other domains, unless they are 1
        self.gain = 1.0
        self.has_dynamic_shapes = False
        self.nodes: list[onnx.NodeProto] = []
        self.given: dict[str, Array] = {}
        self.constants: list[str] = []
        self.tensors: dict[str, Array] = {}  # given or computed
        self._given_numbers, self._node_numbers = itertools.count(), itertools.count()

    def grid(self, shape: Shape, low: float = -2, high: float = 2) -> Array:
        """Quarters, whose short sums and products are exact in any order. Whole numbers for integers."""
        whole = self.random.randint(round(4 * low), round(4 * high) + 1, tuple(shape))
        return self.of(np.asarray(whole / 4 if self.is_float else whole))

    def nonzero(self, shape: Shape) -> Array:
        sizes = [0.5, 0.75, 1.25, 1.5] if self.is_float else [2, 3, 5]
        return self.of(self.random.choice(sizes, tuple(shape)) * self.random.choice([-1, 1], tuple(shape)))

    def feed(self, value: Array) -> str:
        name = f"x{next(self._given_numbers)}"
        self.given[name] = self.tensors[name] = value
        return name

    def input(self, *shape: int) -> str:
        return self.feed(self.grid(shape))

    def constant(self, value: Operand) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        if not isinstance(value, np.ndarray):
            value = ints(value) if isinstance(value, list) else self.of(value)
        self.constants.append(self.feed(value))
        return self.constants[-1]

    def shape(self, name: str) -> tuple[int, ...]:
        return self.tensors[name].shape

    def op(self, operator: str, *operands: Operand, **settings: Any) -> str:
        """A setting becomes an attribute or an input, whichever has its name in this opset."""
        return self.several(operator, 1, operands, settings)[0]

    def either_way(self, operator: str, first: Operand, second: Operand, swapped: bool) -> str:
        return self.op(operator, *((second, first) if swapped else (first, second)))

    def several(
        self, operator: str, count: int, operands: Sequence[Operand], settings: dict[str, Any]
    ) -> list[str]:
        """Raises Undefined where the opset lacks the operator, a setting or the dtype."""
        schema = self.schema(operator)
        rest = {name: value for name, value in settings.items() if value is not None}
        attributes = {
            name: _attribute(schema, name, rest.pop(name)) for name in {*rest} & {*schema.attributes}
        }
        later = [rest.pop(each.name, None) for each in schema.inputs[len(operands) :]]
        if rest:
            raise Undefined(f"{operator} has no {min(rest)} in opset {self.opset}")
        inputs = [self.constant(each) for each in (*operands, *later)]
        while inputs and not inputs[-1]:
            inputs.pop()
        for declared, name in zip(schema.inputs, inputs, strict=False):
            if name and any(
                dtype_of(x) not in element_types(declared) for x in arrays_in(self.tensors[name])
            ):
                raise Undefined(f"{operator} does not take this dtype in opset {self.opset}")
        outputs = self.new_names(count)
        self.append(node(operator, inputs, outputs, **attributes))
        return outputs

    def schema(self, operator: str) -> OpSchema:
        domain, _, op_type = operator.rpartition(".")
        schema = any_schema_of(op_type, self.imports.get(domain, 1) if domain else self.opset, domain)
        if schema is None or schema.deprecated:
            raise Undefined(f"opset {self.opset} has no {operator}")
        return schema

    def new_names(self, count: int = 1) -> list[str]:
        number = next(self._node_numbers)
        return [f"t{number}_{at}" for at in range(count)]

    def append(self, made: onnx.NodeProto) -> None:
        self.nodes.append(made)
        known = {name: self.tensors[name] for name in made.input if name}
        self.tensors |= evaluate([made], known, self.opset).values


def _attribute(schema: OpSchema, name: str, value: Any) -> Any:
    return float(value) if schema.attributes[name].type == OpSchema.AttrType.FLOAT else value
