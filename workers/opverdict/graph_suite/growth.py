"""Grows a graph by steps that are chosen at random."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opverdict.generated.families.chains.builder import Operand
from opverdict.generated.numbers import Array, Undefined, dtype_of, kind_of
from opverdict.generated.sites import Shape, onnx_type
from opverdict.graph_suite.graph import Graph

Grow = Callable[[Graph, str, str], str]  # takes the operator and the tensor to grow from

_TRIES = 6  # for each node
_MOST_ELEMENTS = 1500
_SMALLEST = 1e-2  # of a tensor's largest value. One tolerance serves all the outputs of a case.


@dataclass(frozen=True)
class Step:
    operator: str
    grow: Grow
    kinds: Sequence[str]  # of the tensors that it grows from


STEPS: list[Step] = []  # each as many times as its weight


def grows(
    *operators: str, weight: int = 1, kinds: Sequence[str] = ("float", "int")
) -> Callable[[Grow], Grow]:
    def register(function: Grow) -> Grow:
        STEPS.extend(Step(operator, function, kinds) for operator in operators * weight)
        return function

    return register


FLOAT, ANY = ("float",), ("float", "int", "bool")


def grow_from(g: Graph, x: str, operator: str | None = None, keeps_form: bool = False) -> str:
    """One step. With `keeps_form`, its result has the shape and dtype of `x`. Raises Undefined."""
    kind = kind_of(g.type(x))
    steps = [each for each in STEPS if each.operator == operator] if operator else STEPS

    def tried() -> str:
        fitting = (each for _ in range(20) if kind in (each := g.pick(*steps)).kinds)
        if (step := next(fitting, None)) is None:
            raise Undefined(f"nothing grows from a tensor of {g.type(x)}")
        y = step.grow(g, step.operator, x)
        if keeps_form and (g.shape(y), g.type(y)) != (g.shape(x), g.type(x)):
            raise Undefined("the form has changed")
        if not _is_worth_keeping(g.tensors[y], g.tensors[x]):
            raise Undefined("the result would hide the faults of earlier nodes")
        return y

    return g.attempt(tried, _TRIES)


def _is_worth_keeping(y: Array, x: Array) -> bool:
    if y.size > max(_MOST_ELEMENTS, x.size) or y.ndim > 6:
        return False
    if kind_of(dtype_of(y)) != "float" or not y.size or not x.size:
        return True
    return bool(np.abs(y).max() >= _SMALLEST)


def grow_to(g: Graph, nodes: int, tips: Sequence[str]) -> None:
    """Mostly from the newest tensor, and now and then from an older one, which then has two readers."""
    tips = [name for name in tips if isinstance(g.tensors[name], np.ndarray)]
    for _ in range(2 * nodes if tips else 0):
        if len(g.nodes) >= nodes:
            return
        with contextlib.suppress(Undefined):
            tips.append(grow_from(g, tips[-1] if g.chance(0.75) else g.pick(*tips)))


def partner(
    g: Graph, x: str, values: Callable[[Shape], Array] | None = None, must_fit: bool = False
) -> Operand:
    """A second operand that broadcasts with `x`. With `must_fit`, to its own shape."""
    shape, dtype = g.shape(x), g.type(x)
    if g.chance(0.4):
        others = [name for name in alike(g, x) if _broadcasts(g.shape(name), shape, must_fit)]
        if len(others) > 1 or g.chance(0.2):
            return g.pick(*others[-4:])
    own = broadcast_form(g, shape, must_fit)
    if values:
        return given(g, values(own))
    if g.chance(0.2):  # which rewrites look for
        return g.of(np.full(own, g.pick(0, 1, 1, 2) if dtype != "bool" else g.chance(0.5)), dtype)
    return given(g, g.data(own, dtype=dtype))


def alike(g: Graph, x: str) -> list[str]:
    """The tensors of its dtype that depend on an input, itself among them."""
    dtype, constants = g.tensors[x].dtype, {*g.constants} - {x}
    return [
        name
        for name, value in g.tensors.items()
        if isinstance(value, np.ndarray) and value.dtype == dtype and name not in constants
    ]


def given(g: Graph, value: Array) -> Operand:
    return g.feed(value) if g.chance(0.3) else value


def broadcast_form(g: Graph, shape: Shape, must_fit: bool = False) -> list[int]:
    """A shape that broadcasts with this one."""
    form = g.pick("scalar", "whole", "last", "one axis", "some", "ones")
    rank = g.number(1, len(shape) + (not must_fit and g.chance(0.3))) if shape else 0
    sizes, kept = [*[1] * rank, *shape][-rank:] if rank else [], g.number(0, max(0, rank - 1))
    if form in ("scalar", "whole", "last"):
        return {"scalar": [], "whole": [*shape], "last": [*shape[-1:]]}[form]
    if form == "some":
        widens = not must_fit and g.chance(0.3)
        return [2 if widens and size == 1 else g.pick(size, 1) for size in sizes]
    return [size if form == "one axis" and at == kept else 1 for at, size in enumerate(sizes)]


def _broadcasts(one: Shape, other: Shape, must_fit: bool) -> bool:
    pairs = [*itertools.zip_longest(reversed(one), reversed(other), fillvalue=1)]
    if must_fit:
        return len(one) <= len(other) and all(a in (b, 1) for a, b in pairs)
    return all(a == b or 1 in (a, b) for a, b in pairs) and math.prod(map(max, pairs)) <= _MOST_ELEMENTS


def computed(g: Graph, value: Array) -> str:
    """These very values, from a node that a rewrite may look through or merge with its neighbour."""

    def build() -> str:
        way = g.pick(
            "Transpose", "Transpose", "Reshape", "Neg", "Concat", "Slice", "Squeeze", "Cast", "Identity"
        )
        if way == "Transpose":
            order = g.shuffled(range(value.ndim))
            return g.op(way, g.feed(value.transpose(np.argsort(order).tolist()).copy()), perm=order or None)
        if way == "Reshape":
            return g.op(way, g.feed(value.reshape(g.pick((-1,), value.shape[::-1]))), [*value.shape])
        if way == "Neg" and kind_of(dtype_of(value)) == "float":
            return g.op(way, g.feed(np.asarray(-value)))
        if way == "Squeeze":
            return g.op(way, g.feed(value[None]), axes=[0])
        if way == "Cast":
            return g.op(way, g.feed(value), to=onnx_type(dtype_of(value)))
        if way not in ("Concat", "Slice"):
            return g.op("Identity", g.feed(value))
        axis = g.axis(value.ndim)
        if way == "Slice":
            return g.op(way, g.feed(np.concatenate([value, value], axis)), [0], [value.shape[axis]], [axis])
        parts = np.split(value, [g.number(1, value.shape[axis] - 1)], axis)
        return g.op(way, *(g.feed(each.copy()) for each in parts), axis=axis)

    return g.attempt(build, _TRIES) if value.size else g.feed(value)
