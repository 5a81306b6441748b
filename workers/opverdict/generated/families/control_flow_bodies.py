"""If, Loop, Scan and SequenceMap with bodies that compute, and that optimisers fold, inline and rename.

Every value is a vector of small whole numbers, so any may stand where another does, and all sums are exact.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from opverdict.generated.drafts import Draft, node
from opverdict.generated.numbers import Array
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import case_name, composes
from opverdict.generated.sites import Data, ints, onnx_type
from opverdict.suites.schemas import schema_of

_WIDTH, _STEPS = 4, 3
_OPSETS = (11, 17, 21)
# How many values the body takes and gives: its states, those that it is handed in turn, and further results.
_COUNTS = {
    "If": [(0, 0, 1), (0, 0, 2), (0, 0, 3)],
    "Loop": [(1, 0, 2), (3, 0, 1), (0, 0, 2), (2, 0, 0), (2, 0, 3)],
    "Scan": [(1, 2, 3), (3, 1, 2), (2, 3, 1), (0, 1, 2), (2, 1, 0)],
    "SequenceMap": [(0, 1, 1), (0, 1, 3), (0, 3, 1), (0, 2, 3)],
}


@dataclass
class _Scope:
    depth: int
    inputs: list[str] = field(default_factory=list)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: list[onnx.TensorProto] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=itertools.count)


class _Style(NamedTuple):
    constant: str  # how bodies come by their constants
    last: str  # how they make their last result
    inner: str | None  # an operator within them
    names: str
    known: bool  # conditions, trip counts and the first scanned input are initializers
    captures: bool  # they read outer values even where they have inputs


class _Grower(Data):
    def __init__(self, seed: int, name: str, style: _Style) -> None:
        super().__init__("float32", seed, name)
        self._style = style
        self._numbers = itertools.count()
        self.values: dict[str, Any] = {}
        self.constants: list[str] = []

    def grow(self, operator: str, counts: Sequence[int], within: _Scope) -> list[str]:
        """Adds one node, and gives its outputs."""
        states, handed, results = counts
        attributes: dict[str, Any] = {}
        inputs = [self._read(within) for _ in range(states)]
        if operator == "If":
            inputs = [self._outer(np.array(self.random.randint(2) > 0), self._style.known)]
            attributes = {
                side: self._body(operator, counts, within) for side in ("then_branch", "else_branch")
            }
        elif operator == "Loop":
            inputs[:0] = [self._outer(each, self._style.known) for each in (ints(_STEPS), np.array(True))]
        elif operator == "Scan":
            inputs += [self._outer(self._whole(_STEPS), self._style.known and not at) for at in range(handed)]
            attributes["num_scan_inputs"] = handed
        else:  # whose second input is a tensor, the same for every item
            for at in range(handed):
                inputs.append(self._outer(self._whole() if at == 1 else list(self._whole(_STEPS)), False))
        if operator != "If":
            attributes["body"] = self._body(operator, counts, within)
        outputs = [self._name(within) for _ in range(states + results)]
        within.nodes.append(node(operator, inputs, outputs, **attributes))
        return outputs

    def _body(self, operator: str, counts: Sequence[int], around: _Scope) -> onnx.GraphProto:
        states, handed, results = counts
        scope = _Scope(around.depth + 1)
        scope.inputs = [self._name(scope) for _ in range(states + handed)]
        count = states + results
        outputs = [self._result(scope, at, count) for at in range(count)]
        taken, given = (
            [_declared(name, "float32", _WIDTH) for name in side] for side in (scope.inputs, outputs)
        )
        if operator == "Loop":
            turn, going = self._name(scope), self._name(scope)
            taken[:0] = _declared(turn, "int64"), _declared(going, "bool")
            given.insert(0, _declared(self._op(scope, "Identity", going), "bool"))
        return helper.make_graph(scope.nodes, f"body{next(self._numbers)}", taken, given, scope.initializers)

    def _result(self, scope: _Scope, at: int, count: int) -> str:
        """Every input reaches some result, and no two results are alike unless that is the point."""
        if at and at == count - 1 and self._style.last != "computed":
            if self._style.last == "constant":
                made = self._made_constant(scope)
                is_of_node = any(made in each.output for each in scope.nodes)
                return made if is_of_node else self._op(scope, "Identity", made)
            return self._op(
                scope,
                "Identity",
                scope.nodes[-1].output[0] if self._style.last == "copy" else self._read(scope),
            )
        value = self._op(scope, "Mul", self._read(scope), self._made_constant(scope))
        for other in scope.inputs[at::count]:
            value = self._op(scope, str(self.random.choice(["Add", "Sub"])), other, value)
        if self._style.inner and scope.depth == 1 and not at:
            options = [each for each in _COUNTS[self._style.inner] if each[0] or self._style.inner == "If"]
            counts = options[self.random.randint(len(options))]
            for position, each in enumerate(self.grow(self._style.inner, counts, scope)):
                is_stacked = self._style.inner != "If" and position >= counts[0]
                row = self._op(scope, "Gather", each, self._literal(scope, ints(1))) if is_stacked else each
                value = self._op(scope, "Sub", row, value)
        return value

    def _made_constant(self, scope: _Scope) -> str:
        value, name = self.of(self.random.choice([-2, -1, 1, 2], _WIDTH)), self._name(scope)
        match self._style.constant:
            case "initializer":
                scope.initializers.append(onnx.numpy_helper.from_array(value, name))
                return name
            case "folded":
                half = self._literal(scope, value / 2)
                return self._op(scope, "Add", half, half)
            case "outer":
                return self._op(scope, "Neg", self._outer(value, True))
            case "of_shape":
                shape = self._op(scope, "Shape", self._read(scope))
                return self._op(scope, "ConstantOfShape", shape, value=value[:1])
        return self._literal(scope, value)

    def _literal(self, scope: _Scope, value: Array) -> str:
        return self._op(scope, "Constant", value=value)

    def _read(self, scope: _Scope) -> str:
        """One of the body's inputs, or a new input of the model."""
        at = self.random.randint(max(1, len(scope.inputs) + self._style.captures))
        return scope.inputs[at] if at < len(scope.inputs) else self._outer(self._whole(), False)

    def _whole(self, *rows: int) -> Array:
        return self.of(self.random.randint(-9, 10, (*rows, _WIDTH)))

    def _outer(self, value: Any, is_constant: bool) -> str:
        name = f"x{len(self.values)}"
        self.values[name] = value
        self.constants += [name] * is_constant
        return name

    def _op(self, scope: _Scope, operator: str, *inputs: str, **attributes: Any) -> str:
        scope.nodes.append(node(operator, inputs, [name := self._name(scope)], **attributes))
        return name

    def _name(self, scope: _Scope) -> str:
        """Bodies that cannot see each other may use the same names. None may shadow an outer one."""
        return (
            f"{'yuv'[scope.depth]}{next(self._numbers if self._style.names == 'unique' else scope.numbers)}"
        )


def _declared(name: str, dtype: str, *shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx_type(dtype), shape)


def _register(operator: str) -> None:
    @composes(operator)
    def grown(seed: int) -> Iterator[Draft]:
        schemas = {
            schema.since_version: schema for opset in _OPSETS if (schema := schema_of(operator, opset))
        }
        for opset, schema in schemas.items():
            rows = pairwise(
                counts=_COUNTS[operator],
                constant=["node", "initializer", "folded", "outer", "of_shape"],
                last=["computed", "constant", "passed", "copy"],
                inner=[None, "If", "Loop", "Scan"],
                names=["unique", "repeated"],
                known=[False, True],
                captures=[False, True],
            )
            for chosen in rows:
                name, top = case_name(schema, "float32", label("body", **chosen)), _Scope(0)
                counts = chosen.pop("counts")
                grower = _Grower(seed, name, _Style(**chosen))
                outputs = grower.grow(operator, counts, top)
                yield Draft(name, opset, top.nodes, grower.values, outputs, grower.constants)


for _operator in _COUNTS:
    _register(_operator)
