"""How far rounding can move a graph's values.

Beside its expected value, each inexact tensor has three shadows: the same graph computed with every node off
by its oracle's whole allowance. Two err at random and in opposite ways, so that one of them crosses any
boundary that is near. The third errs in one direction, as an approximation does.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.core.case import NO_ERROR, Tolerance
from opverdict.generated.accuracy import EXACT, Allowance, largest
from opverdict.generated.evaluation import arrays_in, typed_output
from opverdict.generated.numbers import Array, Undefined, dtype_of, is_float, rounded
from opverdict.generated.oracles import ORACLES, Answer, Call

SIDES = (1, -1, 0)
CONTROL_FLOW = ("If", "Loop", "Scan", "SequenceMap")
CASTS = ("Cast", "CastLike")
HALVES = ("float16", "bfloat16")

_CAST = Allowance(relative_steps=1.5)  # runtimes that widen a type skip the rounding to it
_DRAWN = np.random.RandomState(0).uniform(-0.5, 0.5, 4099)
_NOISE = _DRAWN + np.copysign(0.5, _DRAWN)  # between a half and the whole of the allowance, either way
_STRIDE = 1237

# Without and with 16-bit floats:
_MOST_MOVED = (1e-3, 3e-2)  # of a tensor's largest value
_SAFETY = (3, 1.5)  # times the largest move, before that is rounded up to a power of two
_NOTICED = (1e-2, 1e-1)  # the share of a typical value that no tolerance may reach
_LEAST_SHARE = 2.0**-18  # of an inexact output's largest value


class Unstable(Undefined):
    """Rounding changes the answer by too much for it to be judged."""


@dataclass
class Disturbing:
    """The oracle of every operator in one shadow."""

    side: int
    offset: int  # into the noise

    def __call__(self, call: Call) -> Answer:
        if call.operator in CONTROL_FLOW:
            return ORACLES[call.operator](replace(call, subgraph_oracle=self))
        answer = ORACLES[call.operator](call)
        if answer.disputed:
            raise Unstable(answer.disputed.reason)
        if answer.allowance == EXACT and call.operator not in CASTS:
            return answer
        outputs = [
            None if at in call.omitted else typed_output(call, answer, at) for at in range(call.output_count)
        ]
        allowance = (
            _CAST if call.operator in CASTS and _narrows(call.typed[0], outputs[0]) else answer.allowance
        )
        passed = outputs if answer.is_in_output_type else [*call.typed, *outputs]
        # Optimisers keep factors in float32 attributes, so float64 is held to no more.
        own = allowance.tolerance({"float32", *(dtype_of(x) for each in passed for x in arrays_in(each))})
        return Answer([self._moved(y, own) if own.rtol or own.atol else y for y in outputs])

    def _moved(self, y: Any, by: Tolerance) -> Any:
        if not is_float(y):
            return y
        self.offset = (self.offset + _STRIDE) % len(_NOISE)
        wide = y.astype(np.float64)
        if self.side:
            noise = self.side * _NOISE.take(np.arange(y.size) + self.offset, mode="wrap").reshape(y.shape)
        else:
            noise = _NOISE[self.offset] * np.sign(wide)
        atol = by.atol if by.atol > 1e-30 else 0  # what only allows for flushing leaves a zero exact
        moved = wide + noise * (atol + by.rtol * np.abs(wide))
        return rounded(np.where(np.isfinite(wide), moved, wide), dtype_of(y))


def _narrows(x: Array, y: Any) -> bool:
    if not is_float(y) or dtype_of(x) == dtype_of(y):
        return False
    return y.itemsize <= x.itemsize if is_float(x) else not np.array_equal(x, y)


def movement(value: Any, shadows: Sequence[Any]) -> float:
    """The furthest that a shadow lies from the value. Raises Unstable where no distance applies."""
    furthest, arrays = 0.0, [*arrays_in(value)]
    for shadow in shadows:
        others = [*arrays_in(shadow)]
        if [x.shape for x in others] != [x.shape for x in arrays]:
            raise Unstable("rounding changes a shape")
        for x, other in zip(arrays, others, strict=True):
            if (differs := x != other).any():
                apart = (
                    np.abs(other[differs].astype(np.float64) - x[differs]).max() if is_float(x) else np.nan
                )
                if not math.isfinite(apart):
                    raise Unstable("rounding decides between two answers")
                furthest = max(furthest, float(apart))
    return furthest


def check_steady(value: Any, moved: float, has_halves: bool) -> None:
    size = max(map(largest, arrays_in(value)), default=0.0)
    if moved > _MOST_MOVED[has_halves] * (size or 1):
        raise Unstable("errors have grown too large")


def tolerance_of(outputs: Mapping[str, Any], movements: Mapping[str, float]) -> Tolerance:
    """Raises Unstable if it would excuse an error of 1% in an output, or of 10% in one of 16 bits."""
    floats = [(name, y) for name, value in outputs.items() for y in arrays_in(value) if is_float(y)]
    bounds = [
        max(_SAFETY[dtype_of(y) in HALVES] * movements.get(name, 0), _LEAST_SHARE * largest(y))
        for name, y in floats
        if name in movements or dtype_of(y) == "float64"
    ]
    if not any(bounds):
        return NO_ERROR
    atol = 2.0 ** math.ceil(math.log2(max(bounds)))  # so that no host's last bit changes a case's digest
    if any(atol >= _NOTICED[dtype_of(y) in HALVES] * _typical(y) for _, y in floats):
        raise Unstable("its bound would excuse too much")
    return Tolerance(0.0, atol)


def _typical(y: Array) -> float:
    sizes = np.abs(y.astype(np.float64))
    counted = sizes[(sizes > 0) & np.isfinite(sizes)]
    return float(np.median(counted)) if counted.size else 0.1


def has_halves(values: Iterable[Any]) -> bool:
    return any(dtype_of(x) in HALVES for value in values for x in arrays_in(value))
