"""A random graph. It takes only nodes that are valid, undisputed and steady under rounding."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.generated.accuracy import EXACT, largest
from opverdict.generated.evaluation import arrays_in, evaluate
from opverdict.generated.families.chains.builder import Chain, Operand
from opverdict.generated.numbers import Array, Undefined, dtype_of, is_float, kind_of, limits
from opverdict.generated.oracles import ORACLES, Answer, Call
from opverdict.generated.redefinitions import with_changes
from opverdict.generated.sites import Shape
from opverdict.graph_suite import shadows
from opverdict.graph_suite.trades import check_trades
from opverdict.graph_suite.validity import check_node, formal_of

Option = TypeVar("Option")

# What an oracle says of inputs that were not made for it.
MISFITS = (ValueError, IndexError, ZeroDivisionError, OverflowError)
_SIZES = (1, 2, 2, 3, 3, 4, 4, 5, 6, 8)
_MOST_ELEMENTS = 1 << 15
_LARGEST, _LARGEST_HALF = 1e4, 250  # so that no square or sum overflows, however a runtime rearranges them


def need(condition: object) -> None:
    if not condition:
        raise Undefined("the tensor does not suit this step")


class Mark(NamedTuple):
    nodes: int
    names: frozenset[str]


class Graph(Chain):
    """Whatever adds a node raises Undefined if the node cannot be taken."""

    def __init__(self, opset: int, dtype: str, seed: int, name: str) -> None:
        super().__init__(opset, dtype, seed, name)
        self.shadows: dict[str, Sequence[Any]] = {}
        self.movements: dict[str, float] = {}  # of the tensors that have shadows
        self.outputs: list[str] = []  # besides the tensors that nothing reads
        self.defaults: dict[str, Array] = {}  # of inputs, which are fed other values
        self.named_sizes: set[int] = set()
        self.in_functions: set[str] = set()  # operators that are called through functions of the model's own
        self.is_plain = False  # it is to become a case just as it is
        self._is_on_grid = self.chance(0.3)  # which brings ties and exact zeros
        self._has_halves = False

    def chance(self, probability: float) -> bool:
        return bool(self.random.random_sample() < probability)

    def number(self, low: int, high: int) -> int:
        """Both ends are possible."""
        if high < low:
            raise Undefined("there is nothing to choose from")
        return low + int(self.random.random_sample() * (high - low + 1))

    def pick(self, *options: Option) -> Option:
        return options[self.number(0, len(options) - 1)]

    def shuffled(self, items: Iterable[Option]) -> list[Option]:
        return sorted(items, key=lambda _: self.random.random_sample())

    def sizes(self, rank: int) -> list[int]:
        """Often equal, so that an axis taken for another gives a wrong answer where it would not fit."""
        if self.chance(0.25):
            return [self.number(2, 4 if rank < 5 else 3)] * rank
        return [self.pick(*_SIZES[: None if rank < 4 else -3]) for _ in range(rank)]

    def axis(self, rank: int) -> int:
        return self.number(-rank, rank - 1)

    def axes(self, rank: int) -> list[int]:
        return [
            at - rank * self.chance(0.3) for at in self.shuffled(range(rank))[: self.number(1, min(rank, 3))]
        ]

    def data(self, shape: Shape, low: float = -2, high: float = 2, dtype: str | None = None) -> Array:
        """Integers lie in a range four times as wide."""
        dtype = dtype or self.dtype
        if math.prod(shape) > _MOST_ELEMENTS:
            raise Undefined("the tensor is too large")
        if kind_of(dtype) != "float":
            return self.uniform(shape, 4 * low, 4 * high, dtype)
        values = self.random.uniform(low, high, tuple(shape))
        return self.of(np.clip(np.round(values * 4) / 4, low, high) if self._is_on_grid else values, dtype)

    def weights(self, shape: Shape, terms: int, dtype: str | None = None) -> Array:
        """For a sum of that many products, which stays about as large as its input."""
        bound = max(0.25, min(1, 2 / math.sqrt(max(1, terms))))
        return self.data(shape, -bound, bound, dtype)

    def factors(self, shape: Shape, dtype: str | None = None) -> Array:
        """Away from zero, and of either sign where the dtype has one."""
        dtype = dtype or self.dtype
        sizes = self.data(shape, 0.5, 2, dtype)
        is_negative = (self.random.random_sample(tuple(shape)) < 0.3) & (limits(dtype)[0] < 0)
        return np.where(is_negative, -sizes, sizes) if is_negative.any() else sizes

    def input(self, *shape: int) -> str:
        return self.feed(self.data(shape))

    def type(self, name: str) -> str:
        return dtype_of(self.tensors[name])

    def rank(self, name: str) -> int:
        return self.tensors[name].ndim

    def several(
        self, operator: str, count: int, operands: Sequence[Operand], settings: dict[str, Any]
    ) -> list[str]:
        """A number takes the dtype of the operands that it must match."""
        schema = self.schema(operator)
        if len(operands) > schema.max_input:
            raise Undefined(f"{operator} has fewer inputs in opset {self.opset}")
        values = (self.tensors[x] if isinstance(x, str) else x for x in operands)
        bound = {
            formal_of(schema, at).type_str: dtype_of(x)
            for at, x in enumerate(values)
            if isinstance(x, np.ndarray)
        }

        def typed(formal: OpSchema.FormalParameter | None, value: Any) -> Any:
            if not formal or not isinstance(value, int | float):
                return value
            return self.of(value, bound.get(formal.type_str))

        formals = {each.name: each for each in schema.inputs} if settings else {}
        return super().several(
            operator,
            count,
            [typed(formal_of(schema, at), each) for at, each in enumerate(operands)],
            {name: typed(formals.get(name), value) for name, value in settings.items()},
        )

    def append(self, made: onnx.NodeProto) -> None:
        is_control = made.op_type in shadows.CONTROL_FLOW
        known = (
            dict(self.tensors) if is_control else {name: self.tensors[name] for name in made.input if name}
        )
        try:
            found, changes = with_changes(
                lambda: evaluate([made], known, self.opset, _checking, self.imports)
            )
            outputs = {name: found.values[name] for name in made.output if name}
            self._check_range(outputs.values(), known.values())
            if found.disputed or found.unspecified or changes:
                raise Undefined("its answer is disputed, partly unspecified, or depends on the release")
            check_trades(made, self.nodes, self.tensors, self.constants)
            self._has_halves |= shadows.has_halves(outputs.values())
            is_inexact = found.allowance != EXACT or is_control or made.op_type in shadows.CASTS
            if is_inexact or not self.shadows.keys().isdisjoint(known):
                self._follow(made, known, outputs)
        except MISFITS as error:
            raise Undefined(f"{made.op_type} does not take these inputs: {error}") from error
        self.nodes.append(made)
        self.tensors |= outputs

    def _follow(self, made: onnx.NodeProto, known: dict[str, Any], outputs: dict[str, Any]) -> None:
        offset, runs = self.number(0, 1 << 16), []
        for at, side in enumerate(shadows.SIDES):
            values = known | {name: self.shadows[name][at] for name in known if name in self.shadows}
            runs.append(
                evaluate([made], values, self.opset, shadows.Disturbing(side, offset), self.imports).values
            )
        for name, y in outputs.items():
            own = [run[name] for run in runs]
            if moved := shadows.movement(y, own):
                shadows.check_steady(y, moved, self._has_halves)
                self.shadows[name], self.movements[name] = own, moved

    @staticmethod
    def _check_range(outputs: Iterable[Any], inputs: Iterable[Any]) -> None:
        """Large and infinite values, such as a mask's, may be handed on but not made."""
        for y in (x for value in outputs for x in arrays_in(value)):
            if y.size > _MOST_ELEMENTS:
                raise Undefined("the tensor is too large")
            if not is_float(y) or not y.size:
                continue
            size = float(np.abs(y).max())
            if size <= (_LARGEST_HALF if y.itemsize < 4 else _LARGEST):
                continue
            given = [x for value in inputs for x in arrays_in(value) if is_float(x)]
            is_handed_on = size < math.inf or any(np.isinf(x).any() for x in given)
            if math.isnan(size) or not is_handed_on or largest(y) > 1.1 * max(map(largest, given), default=0):
                raise Undefined("a value is out of range")

    def alias(self, value: Any) -> str:
        """A value that no node computes: an input of the subgraph that is being built."""
        [name] = self.new_names()
        self.tensors[name] = value
        return name

    def mark(self) -> Mark:
        return Mark(len(self.nodes), frozenset(self.tensors))

    def forget(self, names: Iterable[str]) -> None:
        gone = set(names)
        for name in gone:
            for known in (self.tensors, self.given, self.shadows, self.movements):
                known.pop(name, None)
        self.constants = [name for name in self.constants if name not in gone]
        self.outputs = [name for name in self.outputs if name not in gone]

    def attempt(self, build: Callable[[], Option], tries: int = 1) -> Option:
        """Takes back what a failed try has added. Raises Undefined if all fail."""
        mark = self.mark()
        for left in reversed(range(tries)):
            try:
                return build()
            except Undefined:
                del self.nodes[mark.nodes :]
                self.forget(self.tensors.keys() - mark.names)
                if not left:
                    raise
        raise Undefined("there was no try")


def _checking(call: Call) -> Answer:
    check_node(call)
    is_control = call.operator in shadows.CONTROL_FLOW
    return ORACLES[call.operator](replace(call, subgraph_oracle=_checking) if is_control else call)
