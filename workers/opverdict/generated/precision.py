"""What a model may lose when it is computed in a lower precision than its tensors have.

The oracles run it again with every tensor rounded to that precision. How far each value moves, plus the
allowance of its own arithmetic, is that value's bound.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opverdict.core.case import Tolerance
from opverdict.generated.accuracy import EXACT, MOST_LOST, largest
from opverdict.generated.evaluation import arrays_in, largest_float
from opverdict.generated.numbers import Array, dtype_of, kind_of, rounded, widened
from opverdict.generated.oracle_graph import OracleGraph

_NOISY_RUNS = 4
_NOISE_STEPS = 2  # that a node inside a graph is taken to be off by
_DEVIATIONS = 4
_MOST_STEPS = 32  # of a tensor's largest value, that arithmetic may lose and still leave an answer


class _Format(NamedTuple):
    fraction_bits: int
    lowest_exponent: int  # of a normal value
    highest_exponent: int

    @property
    def step(self) -> float:
        return 2.0**-self.fraction_bits

    @property
    def largest(self) -> float:
        return (2 - self.step) * 2.0**self.highest_exponent

    def nearest(self, x: Array) -> Array:
        """With no upper limit, so that overflow can be told from rounding."""
        return self._on_grid(x, np.rint)

    def cut(self, x: Array) -> Array:
        """As the plainest hardware rounds: towards zero, and without subnormal values."""
        return np.where(np.abs(x) < 2.0**self.lowest_exponent, x * 0, self._on_grid(x, np.trunc))

    def overflowing(self, x: Array) -> Array:
        near = self.nearest(x)
        return np.where(np.abs(near) > self.largest, near * np.inf, near)

    def saturating(self, x: Array) -> Array:
        return np.where(np.isfinite(x), self.nearest(x).clip(-self.largest, self.largest), x)

    def _on_grid(self, x: Array, choose: Callable[[Array], Array]) -> Array:
        exponent = np.maximum(np.frexp(x)[1] - 1, self.lowest_exponent) - self.fraction_bits
        return np.asarray(np.ldexp(choose(np.ldexp(x, -exponent)), exponent))


_FORMATS = {
    "float16": _Format(10, -14, 15),
    "bfloat16": _Format(7, -126, 127),
    "tf32": _Format(10, -126, 127),
}
Change = Callable[[Array], Array]  # of floats, in float64


class Bound(NamedTuple):
    """Of one output tensor, element by element. A mask of no dimensions holds for any shape."""

    radius: Array  # an error within it leaves a usable answer
    reach: Array  # and one beyond this is no rounding at all
    overflows: Array  # the value depends on one that is too large for the precision
    is_open: Array  # rounding changes an integer, a NaN or the shape, so that no distance applies
    sums_overflow: Array  # a running total inside some node may become infinite


@dataclass(frozen=True)
class _Run:
    outputs: dict[str, list[Array]]
    tolerances: dict[str, Tolerance]  # of the arithmetic that each value last went through
    largest: float  # of all its floats
    largest_total: float  # that a node may keep while it adds up its input
    computing_nodes: int


def bounds_of(graph: OracleGraph, feeds: Mapping[str, Any], precision: str) -> list[list[Bound]]:
    """For each output, one for each of its tensors. Raises if the oracles cannot run the model."""
    narrow = _FORMATS[precision]
    values = {**graph.constants, **feeds}
    exact = _run(graph, values, precision, lambda x: x)

    def tried(change: Change, noise: Change | None = None, kept: Collection[str] = ()) -> _Run | None:
        try:
            return _run(graph, values, precision, change, noise, kept)
        except Exception:  # a rounded size, scale or index no longer fits
            return None

    plain = [tried(narrow.nearest), tried(narrow.cut)]
    if feeds and largest_float(graph.constants.values()):  # errors that cancel when both are rounded
        plain += [tried(narrow.cut, kept=each) for each in (feeds, graph.constants)]
    limited = [tried(narrow.overflowing), tried(narrow.saturating)] if exact.largest > narrow.largest else []
    noisy = []
    if exact.computing_nodes > 1:
        noisy = [tried(narrow.nearest, _noise(narrow, seed)) for seed in range(_NOISY_RUNS)]

    sums_overflow = np.asarray(exact.largest_total > narrow.largest)

    def bounds(name: str) -> Iterator[Bound]:
        for at, y in enumerate(exact.outputs[name]):
            alike = [[_like(run, name, at, y) for run in runs] for runs in (plain, limited, noisy)]
            yield Bound(
                *_bound(y, alike[0], alike[1], alike[2], exact.tolerances[name], narrow), sums_overflow
            )

    return [list(bounds(name)) for name in graph.outputs]


def _run(
    graph: OracleGraph,
    given: Mapping[str, Any],
    precision: str,
    change: Change,
    noise: Change | None = None,
    kept: Collection[str] = (),
) -> _Run:
    values = {name: value if name in kept else _changed(value, change) for name, value in given.items()}
    tolerances = dict.fromkeys(values, Tolerance(0, 0))
    computing_nodes, largest_total = 0, 0.0
    for node in graph.nodes:
        found = graph.evaluated([node], values)
        computes = found.allowance != EXACT
        computing_nodes += computes
        if found.allowance.absolute_steps and node.input:
            y = found.values.get(next(filter(None, node.output), ""))
            largest_total = max(largest_total, _total(values.get(node.input[0]), y))
        tolerance = found.allowance.tolerance({*found.dtypes, precision})
        if not computes:  # it hands on the errors of its inputs
            earlier = [tolerances[name] for name in node.input if name] or [tolerance]
            tolerance = Tolerance(max(each.rtol for each in earlier), max(each.atol for each in earlier))
        for name in filter(None, node.output):
            value = _changed(found.values[name], noise) if noise and computes else found.values[name]
            values[name], tolerances[name] = _changed(value, change), tolerance
    outputs = {name: list(arrays_in(values[name])) for name in graph.outputs}
    return _Run(outputs, tolerances, largest_float(values.values()), largest_total, computing_nodes)


def _total(x: Any, y: Any) -> float:
    """The most that the terms of one value of `y` add up to, if `y` shares out all of `x`."""
    if not isinstance(x, np.ndarray) or not isinstance(y, np.ndarray) or x.size <= y.size:
        return 0.0
    return largest_float([x]) * x.size / max(y.size, 1)


def _changed(value: Any, change: Change) -> Any:
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    if value is None or kind_of(dtype_of(value)) != "float":
        return value
    return rounded(change(widened(value)), dtype_of(value))


def _noise(narrow: _Format, seed: int) -> Change:
    """What the precision holds exactly is left alone, so that a size computed in floats stays whole."""
    random = np.random.RandomState(seed)

    def disturb(x: Array) -> Array:
        is_rounded = np.isfinite(x) & (narrow.nearest(x) != x)
        if not is_rounded.any():
            return x
        factor = 1 + narrow.step * random.uniform(-_NOISE_STEPS, _NOISE_STEPS, x.shape)
        return np.where(is_rounded, x * factor, x)

    return disturb


def _like(run: _Run | None, name: str, at: int, y: Array) -> Array | None:
    """None if that run has no such tensor in the same shape."""
    found = run.outputs[name][at : at + 1] if run else []
    return widened(found[0]) if found and found[0].shape == y.shape else None


def _bound(
    y: Array,
    plain: list[Array | None],
    limited: list[Array | None],
    noisy: list[Array | None],
    own: Tolerance,
    narrow: _Format,
) -> tuple[Array, Array, Array, Array]:
    is_float, y = kind_of(dtype_of(y)) == "float", widened(y)
    overflows = np.asarray(False)
    for other in limited:
        overflows = overflows | _differs(other, plain[0])
    is_open, radius = np.asarray(False), np.zeros(y.shape)
    for other in plain:
        if other is None or not is_float:
            is_open = is_open | _differs(other, y)
        else:
            moved = np.abs(other - y)
            is_open = is_open | (_differs(other, y) & ~np.isfinite(moved))
            radius = np.maximum(radius, _finite(moved))
    shaken = [other for other in noisy if other is not None]
    if not is_float:
        for other in shaken:
            is_open = is_open | _differs(other, y)
        return radius, radius, overflows, is_open
    arithmetic = own.atol + own.rtol * (_finite(np.abs(y)) + radius)
    if shaken and y.size:
        spread = np.sqrt(np.mean([_finite(other - y) ** 2 for other in shaken], axis=0))
        # So few runs leave some values nearly still by chance.
        arithmetic = arithmetic + _DEVIATIONS * np.maximum(spread, np.median(spread))
    size = min(largest(y), narrow.largest)
    usable = np.minimum(radius + np.minimum(arithmetic, _MOST_STEPS * narrow.step * size), MOST_LOST * size)
    return np.asarray(usable), np.asarray(radius + arithmetic), overflows, is_open


def _differs(one: Array | None, other: Array | None) -> Array:
    if one is None or other is None:
        return np.asarray(one is not other)
    return np.asarray((one != other) & ((one == one) | (other == other)))


def _finite(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0.0)
