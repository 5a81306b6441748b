"""Nodes that an optimiser would drop or work out beforehand, if an initializer were not an input too."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from opverdict.generated.drafts import Draft
from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.samplers import composes
from opverdict.generated.sites import ints

_OPSETS = (13, 21)
_X = "x"  # stands for the data, a cube, so that most settings leave its shape as it is


class _Overridden(NamedTuple):
    default: Any
    fed: Any


_NODES: dict[str, Sequence[Any]] = {
    **dict.fromkeys(("Add", "Sub"), (_X, _Overridden(0.0, 1.5))),
    **dict.fromkeys(("Mul", "Div", "Pow"), (_X, _Overridden(1.0, 2.0))),
    "Clip": (_X, _Overridden(0.0, -1.0)),
    "Where": (_Overridden(True, False), _X, 0.5),
    "Identity": (_Overridden(1.0, 2.0),),
    "Sum": (_Overridden(1.0, 2.0), 0.5),
    "Gather": (_X, _Overridden([0, 1, 2], [2, 0, 1])),
    "Slice": (_X, _Overridden([0], [1]), [3]),
    "Pad": (_X, _Overridden([0] * 6, [0, 1, 0, 0, 0, 2])),
    "Reshape": (_X, _Overridden([3, 3, 3], [1, 9, 3])),
    "Expand": (_X, _Overridden([1, 3, 3, 3], [2, 3, 3, 3])),
    "Tile": (_X, _Overridden([1, 1, 1], [1, 2, 1])),
    "Unsqueeze": (_X, _Overridden([0], [2])),
    "ReduceSum": (_X, _Overridden([0], [2])),
    "CumSum": (_X, _Overridden(0, 2)),
    "Trilu": (_X, _Overridden(0, 1)),
    "Resize": (_X, None, _Overridden([1.0, 1.0, 1.0], [1.0, 1.0, 2.0])),
    "ConstantOfShape": (_Overridden([2, 3], [3, 1]),),
    "Range": (1.0, _Overridden(3.0, 6.0), 1.0),
}


def _array(value: Any) -> Array:
    array = np.array(value)
    return (
        ints(value)
        if array.dtype.kind == "i"
        else array.astype(np.float32 if array.dtype.kind == "f" else bool)
    )


def _draft(operator: str, opset: int, seed: int) -> Draft:
    c, defaults = Chain(opset, "float32", seed, f"overridden {operator}"), {}
    operands: list[str | None] = []
    for each in _NODES[operator]:
        if isinstance(each, _Overridden):
            operands.append(fed := c.feed(_array(each.fed)))
            defaults[fed] = _array(each.default)
        elif each == _X:
            operands.append(c.op("Neg", c.input(3, 3, 3)))
        else:
            operands.append(None if each is None else c.constant(_array(each)))
    y = c.op("Neg", c.op(operator, *operands))
    title = "-".join(each.op_type for each in c.nodes)
    name = f"chains/{title}/{opset}/float32/plain+overridden"
    return Draft(name, opset, c.nodes, c.given, [y], c.constants).overriding(defaults)


@composes("chains")
def overridden(seed: int) -> Iterator[Draft]:
    for operator, opset in itertools.product(_NODES, _OPSETS):
        with suppress(Undefined):  # the opset lacks it
            yield _draft(operator, opset, seed)
