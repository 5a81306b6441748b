"""Turns a pattern into a near miss, by changing one of the things that a matcher could forget to check.

A pattern passes points at which it may deviate: each of its nodes, and each choice that it marks as usual.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.generated.families.chains.builder import Operand
from opverdict.generated.numbers import Array, Undefined, dtype_of, is_float, kind_of, limits
from opverdict.generated.oracles import attribute_value
from opverdict.generated.sites import onnx_type
from opverdict.graph_suite.graph import Graph, Option
from opverdict.graph_suite.growth import broadcast_form, computed
from opverdict.graph_suite.shadows import CONTROL_FLOW
from opverdict.graph_suite.steps.bodies import branching

_SIBLINGS = [
    ("Add", "Sub", "Sum", "Mul"),
    ("Mul", "Div", "Add"),
    ("Max", "Min"),
    ("Relu", "LeakyRelu", "Abs", "Elu"),
    ("Sigmoid", "Tanh", "Erf", "HardSigmoid"),
    ("Sqrt", "Reciprocal", "Abs"),
    ("Floor", "Ceil", "Round"),
    ("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"),
    ("MaxPool", "AveragePool"),
    ("GlobalMaxPool", "GlobalAveragePool"),
    ("Softmax", "LogSoftmax"),
    ("Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"),
    ("And", "Or", "Xor"),
]
_BROADCASTING = (
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Pow",
    "Max",
    "Min",
    "Sum",
    "Where",
    "PRelu",
    "Less",
    "Greater",
    "Equal",
)
_FLAGS = (
    *("keepdims", "transA", "transB", "ceil_mode", "count_include_pad", "allowzero", "noop_with_empty_axes"),
    *("exclusive", "reverse", "select_last_index", "largest", "upper", "fmod"),
)
_TRIES = 8
_RANKED = 0.2  # the share of nodes whose numbers become tensors


class PatternGraph(Graph):
    """What a pattern is built in."""

    def __init__(self, opset: int, dtype: str, seed: int, name: str) -> None:
        super().__init__(opset, dtype, seed, name)
        self.points: list[bool] = []  # those passed so far; true for a choice of the pattern's own
        self.deviations: Collection[int] = ()
        self.is_open = False  # while it is, nodes are points
        self.is_embedded = False  # its inputs are computed

    def _deviates(self, is_own: bool) -> bool:
        if self.is_open:
            self.points.append(is_own)
        return self.is_open and len(self.points) - 1 in self.deviations

    def usually(self, usual: Option, *others: Option) -> Option:
        """What the optimiser expects, or in a near miss one of the others."""
        return self.pick(*others) if self._deviates(is_own=True) else usual

    def varied(self, plain: Option, *others: Option) -> Option:
        """Among forms of which only the first is sure to match."""
        return plain if self.is_plain else self.pick(plain, *others)

    def repeated(self, made: onnx.NodeProto, inputs: Sequence[str]) -> list[str]:
        """Another node like this one."""
        settings = {each.name: attribute_value(each) for each in made.attribute}
        return self.several(made.op_type, len(made.output), [name or None for name in inputs], settings)

    def source(self, value: Array) -> str:
        """An input of the pattern: the graph's own, or the output of a node."""
        return (
            self.aside(lambda: computed(self, value))
            if self.is_embedded and self.chance(0.6)
            else self.feed(value)
        )

    def input(self, *shape: int) -> str:
        return self.source(self.data(shape))

    def often(self, usual: Option, *others: Option) -> Option:
        """Like `usually`, for what matters too much to wait for its turn among many points."""
        choice = self.usually(usual, *others)
        return self.pick(*others) if self.deviations and self.chance(0.25) else choice

    def aside(self, build: Callable[[], Option]) -> Option:
        """For nodes that are no part of the pattern."""
        was_open, self.is_open = self.is_open, False
        try:
            return build()
        finally:
            self.is_open = was_open

    def several(
        self, operator: str, count: int, operands: Sequence[Operand], settings: dict[str, Any]
    ) -> list[str]:
        if self.is_open and not self.is_plain and operator in _BROADCASTING:
            operands = self._with_ranks(operands)
        if operator in CONTROL_FLOW or not self._deviates(is_own=False):
            return super().several(operator, count, operands, settings)

        def missed() -> list[str]:
            planned = _Node(self, operator, [*operands], dict(settings))
            after = self.pick(*_MISSES)(planned)
            outputs = self.several(planned.operator, count, planned.operands, planned.settings)
            if after:
                after(outputs[0])
            return outputs

        return self.aside(lambda: self.attempt(missed, _TRIES))

    def _with_ranks(self, operands: Sequence[Operand]) -> Sequence[Operand]:
        """Matchers take any constant of one element for a number, though its rank can raise the result's."""
        like = next((self.tensors[x] for x in reversed(operands) if isinstance(x, str)), None)
        if like is None or like.dtype == bool or not self.chance(_RANKED) or not self.deviations:
            return operands
        shape = [1] * self.pick(1, like.ndim, like.ndim + 1)
        return [
            self.of(np.full(shape, x), dtype_of(like)) if isinstance(x, int | float) else x for x in operands
        ]


@dataclass
class _Node:
    g: Graph
    operator: str
    operands: list[Operand]
    settings: dict[str, Any]

    def named(self) -> int:
        """The position of an operand that is a tensor of the graph."""
        fits = (isinstance(x, str) and isinstance(self.g.tensors[x], np.ndarray) for x in self.operands)
        return self.g.pick(*(at for at, is_tensor in enumerate(fits) if is_tensor))

    def constant(self) -> tuple[int, Array]:
        """The position and the value of an operand that is a constant."""
        g = self.g
        for formal in g.schema(self.operator).inputs[len(self.operands) :]:
            self.operands.append(self.settings.pop(formal.name, None))
        fixed = (x in g.constants if isinstance(x, str) else x is not None for x in self.operands)
        at = g.pick(*(at for at, is_constant in enumerate(fixed) if is_constant))
        x = self.operands[at]
        if isinstance(x, str | np.ndarray):
            return at, g.tensors[x] if isinstance(x, str) else x
        like = next((g.type(each) for each in self.operands[::-1] if isinstance(each, str)), g.dtype)
        return at, g.of(x, "int64" if isinstance(x, list) else g.dtype if like == "bool" else like)


# Each changes a node before it is added, and may give what is to be done with its output.
Miss = Callable[[_Node], Callable[[str], object] | None]


def _swapped(n: _Node) -> None:
    if n.operator not in (*_BROADCASTING, "MatMul", "Concat") or len(n.operands) < 2:
        raise Undefined("its operands have their places")
    n.operands[-2:] = n.operands[:-3:-1]


def _sibling(n: _Node) -> None:
    n.operator = n.g.pick(
        *(x for group in _SIBLINGS if n.operator in group for x in group if x != n.operator)
    )


def _other_value(n: _Node) -> None:
    g, (at, x) = n.g, n.constant()
    if not x.size or kind_of(dtype_of(x)) not in ("float", "int"):
        raise Undefined("it has no value")
    wide = np.array(x, np.float64 if is_float(x) else object)
    near = [wide * 1.25, wide * 1.03, wide + 0.25, wide / 2] if is_float(x) else [wide + 1, wide - 1]
    changed = np.array(g.pick(*near, -wide, wide * 0), wide.dtype)
    if g.chance(0.4):  # a matcher may read only the first element
        changed.reshape(-1)[:-1] = wide.reshape(-1)[:-1]
    n.operands[at] = g.of(changed, dtype_of(x))


def _other_shape(n: _Node) -> None:
    g, (at, x) = n.g, n.constant()
    if n.operator not in _BROADCASTING and (n.operator, at) not in (
        ("Gemm", 2),
        ("LayerNormalization", 1),
        ("LayerNormalization", 2),
    ):
        raise Undefined("its operands do not broadcast")
    shape = max((g.shape(each) for each in n.operands if isinstance(each, str)), key=len, default=())
    higher = [*[1] * (len(shape) + 1 - x.ndim), *x.shape]
    form = g.pick(higher, [1, *x.shape], [*x.shape, 1], *(broadcast_form(g, shape) for _ in range(3)))
    values = np.resize(x, form)
    if x.size == 1 and values.size > 1 and is_float(x) and g.chance(0.6):
        values.reshape(-1)[1:] *= 2
    n.operands[at] = values


def _not_constant(n: _Node) -> None:
    g, (at, x) = n.g, n.constant()
    way = g.pick("fed", "fed", "node", "folded")
    n.operands[at] = (
        g.feed(x) if way == "fed" else g.op("Constant", value=x) if way == "node" else g.op("Identity", x)
    )


def _narrow_indices(n: _Node) -> None:
    if n.operator not in ("Gather", "Slice"):
        raise Undefined("it has no indices")
    g, _ = n.g, n.constant()
    for at, x in enumerate(n.operands[1:], 1):
        if x is not None:
            wide = g.tensors[x] if isinstance(x, str) else x
            n.operands[at] = g.of(np.clip(wide, *limits("int32")), "int32")


def _shared_constant(n: _Node) -> None:
    """Whatever is folded into it must not reach its other reader."""
    g, (at, x) = n.g, n.constant()
    n.operands[at] = name = g.constant(x)
    g.op("Add", g.feed(np.zeros_like(x)), name) if is_float(x) else g.op("Identity", name)


def _other_source(n: _Node) -> None:
    g, at = n.g, n.named()
    x = g.tensors[str(n.operands[at])]
    others = [each for each in n.operands if isinstance(each, str) and each != n.operands[at]]
    n.operands[at] = g.pick(*others) if g.chance(0.3) else g.feed(np.flip(x).copy())


def _between(n: _Node) -> None:
    g, at = n.g, n.named()
    x, operator = str(n.operands[at]), g.pick("Identity", "Dropout", "Cast", "Neg", "Relu", "Transpose")
    n.operands[at] = g.op(operator, x, to=onnx_type(g.type(x)) if operator == "Cast" else None)


def _other_setting(n: _Node) -> None:
    """Also of those that the pattern leaves at their defaults, which are the easiest to forget."""
    g, schema = n.g, n.g.schema(n.operator)
    name = g.pick(*sorted({*schema.attributes, *n.settings}))
    declared, old, rank = (
        schema.attributes.get(name),
        n.settings.get(name),
        g.rank(str(n.operands[n.named()])),
    )
    new: Any
    if name in _FLAGS and declared:
        new = int(not (declared.default_value.i if old is None else old))
    elif name in ("axis", "axes"):
        new = _other_axes(g, old, rank, is_list=name == "axes")
    elif name == "perm":
        new = g.pick(None, g.shuffled(range(rank)))
    elif name in ("strides", "dilations", "pads") and n.operator != "Pad":
        low = int(name != "pads")
        new = [g.number(low, low + 1) for _ in range((rank - 2) * (2 - low))]
    elif name == "auto_pad":
        new, n.settings["pads"] = g.pick("SAME_UPPER", "SAME_LOWER", "VALID"), None
    elif name == "mode" and n.operator == "Pad":
        new = g.pick("constant", "edge", "reflect")
    elif name in ("min", "max", "constant_value"):
        new = g.pick(None, 0, 1, -1)
    elif declared and declared.type == OpSchema.AttrType.FLOAT and name != "momentum":
        new = g.pick(None, 0.25, 0.5, 2, *([] if name == "epsilon" else [-1, 0]))
    else:
        new = old
    if new is old or (not isinstance(old, np.ndarray) and new == old):
        raise Undefined("nothing has changed")
    n.settings[name] = new


def _other_axes(g: Graph, old: Any, rank: int, is_list: bool) -> int | list[int]:
    """Other ones, or the same ones counted from the other end."""
    if g.opset < 11:
        return [g.number(0, rank - 1)] if is_list else g.number(0, rank - 1)
    if isinstance(old, int | list) and g.chance(0.4):
        mirrored = [at + rank if at < 0 else at - rank for at in (old if isinstance(old, list) else [old])]
        return mirrored[::-1] if is_list else mirrored[0]
    return g.axes(rank) if is_list else g.axis(rank)


def _exposed(n: _Node) -> Callable[[str], object]:
    return lambda y: n.g.outputs.append(y)


def _read_twice(n: _Node) -> Callable[[str], object]:
    g = n.g
    if g.chance(0.3):
        return lambda y: branching(g, lambda: [y])
    return lambda y: g.op(g.pick("Neg", "Abs", "Identity", "Shape"), y)


_MISSES: list[Miss] = [
    *(_swapped, _sibling, _not_constant, _shared_constant, _other_source, _between, _exposed, _read_twice),
    *(_other_value, _other_shape, _other_setting) * 3,
    _narrow_indices,
]
