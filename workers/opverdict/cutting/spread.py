"""How far a sound runtime's values may lie from the expected ones, once the graph has passed a step.

Until then a float is only off by its margin. At a step that margin decides which elements may take
another answer. Those choices are followed through nodes that keep elements apart. Where a node mixes them,
the choices cannot be listed, so the rest of the graph is computed a few more times, from inputs of the step
that were disturbed as by rounding, and the spread of these samples is the bound. So it is after a node
that may itself round its input to a few bits.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.core.case import Tolerance
from opverdict.core.values import to_numpy
from opverdict.cutting.allowances import arrays_of, size_of
from opverdict.cutting.answers import Expected, Unanswerable, expected_of, moves_values
from opverdict.cutting.coarsening import half_steps
from opverdict.cutting.margins import Margins
from opverdict.cutting.pieces import Piece
from opverdict.cutting.steps import AMOUNTS, RANKING, Unbounded, has_steps, near_ranks
from opverdict.generated.accuracy import MOST_LOST
from opverdict.generated.numbers import Array, dtype_of, is_float, kind_of, limits, rounded, widened

_SAMPLES = 4  # in pairs of opposite noise, so that one of a pair crosses a boundary that is near
_NOISE = 1 / 8  # of what a value may be off by; runtimes stay far below that
_DEVIATIONS = 6  # so few samples tell the deviation only roughly
_BEYOND_SAMPLES = 1.5  # times the largest move in any sample
_WIDESPREAD = 0.1  # of the elements. If as many have moved, any other may move as far
_ELEMENTWISE = (
    *("Cast", "CastLike", "DequantizeLinear", "Add", "Sub", "Mul", "Div", "Neg", "Abs", "Relu", "Clip"),
    *("Min", "Max", "Sigmoid", "Not", "And", "Or", "Xor", "com.microsoft.DequantizeLinear"),
)


@dataclass(frozen=True)
class Doubt:
    """Of one tensor."""

    samples: Sequence[Array]
    choices: Sequence[Array]  # each element may come from any of them
    is_label: bool  # else any value between two choices is allowed too
    is_capped: bool = False  # rounding may go further than the choices, but leaves no usable answer then

    def bounds(self, expected: Array) -> tuple[Array, Array]:
        low = high = widened(expected)
        for each in map(widened, (*self.choices, *self.samples)):
            low, high = np.fmin(low, each), np.fmax(high, each)
        return rounded(low, dtype_of(expected)), rounded(high, dtype_of(expected))


class Spread:
    def __init__(self, margins: Margins) -> None:
        self.doubts: dict[str, Doubt] = {}
        self._margins = margins
        self._shares: dict[str, Tolerance] = {}  # of probabilities, which are off in proportion to their size
        self._random = np.random.default_rng(0)

    def follow(self, piece: Piece, expected: Expected) -> None:
        """Raises Unbounded."""
        is_step = has_steps(piece, expected.values)
        if piece.operator == "Softmax":
            self._note_probabilities(piece, expected.tolerance)
        disturbed = [name for name, x in piece.values.items() if is_step and self._is_rounded(name, x)]
        doubtful = [name for name in piece.values if name in self.doubts]
        ties, coarsened = _ties(expected), half_steps(piece)
        if not (disturbed or doubtful or ties or coarsened):
            return
        radii = {name: self._radius(name, piece.values[name]) for name in disturbed}
        sampled = self._sampled(piece, doubtful, radii)
        for each, (name, reach) in itertools.product(sampled, coarsened.items()):
            each[name] = _moved(each.get(name, piece.values[name]), self._random.uniform(-reach, reach))
        samples = [self._outputs(piece, expected, each) for each in sampled]
        if not all(_is_like(each, expected.values) for each in samples):
            raise Unbounded("a rounding before it may change the shape of its answer")
        for at, sample in enumerate(samples if ties else ()):
            for name, y in expected.values.items():
                sample[name] = np.where(sample[name] == y, ties[at % len(ties)][name], sample[name])
        choices = None if coarsened else self._choices(piece, expected, disturbed, doubtful)
        for name, y in expected.values.items():
            listed = None if choices is None else [each[name] for each in (*choices, *ties)]
            own = [each[name] for each in samples]
            if all(_is_same(each, y) for each in (*own, *(listed or ()))):
                continue
            if not isinstance(y, np.ndarray):
                raise Unbounded("values that are in doubt enter a sequence or a map")
            is_label = self._is_label(piece, y, is_step, doubtful if listed is not None else None)
            if listed is not None:
                is_capped = any(self.doubts[each].is_capped for each in doubtful)
                self.doubts[name] = Doubt(own, listed, is_label, is_capped)
            else:
                self.doubts[name] = Doubt(own, own, True) if is_label else _by_samples(y, own)

    def forget(self, name: str) -> None:
        self.doubts.pop(name, None)

    def _is_rounded(self, name: str, value: Any) -> bool:
        return is_float(value) and self._margins[name].is_rounded

    def _note_probabilities(self, piece: Piece, own: Tolerance) -> None:
        name = piece.node.input[0]
        growth = np.expm1(min(1.0, 4 * self._margins[name].absolute(piece.values[name]).max(initial=0)))
        self._shares[piece.node.output[0]] = Tolerance(own.rtol + growth, own.atol)

    def _radius(self, name: str, x: Array) -> Array:
        margin, sizes = self._margins[name], np.nan_to_num(np.abs(widened(x)), posinf=0)
        radius = margin.share * sizes + margin.absolute(x)
        if own := self._shares.get(name):
            radius = np.minimum(radius, own.atol + own.rtol * sizes)
        return np.asarray(radius)

    def _reach(self, name: str, x: Array) -> Array:
        """Its radius, with what earlier steps add."""
        radius = self._radius(name, x)
        if doubt := self.doubts.get(name):
            low, high = (np.nan_to_num(np.abs(widened(end) - widened(x))) for end in doubt.bounds(x))
            radius = radius + np.maximum(low, high)
        return np.asarray(radius)

    def _sampled(
        self, piece: Piece, doubtful: Sequence[str], radii: Mapping[str, Array]
    ) -> list[dict[str, Array]]:
        found = [{name: self.doubts[name].samples[at] for name in doubtful} for at in range(_SAMPLES)]
        for name, radius in radii.items():
            for pair in zip(found[::2], found[1::2], strict=True):
                noise = _NOISE * radius * self._random.uniform(-1, 1, radius.shape)
                for sample, side in zip(pair, (1, -1), strict=True):
                    sample[name] = _moved(sample.get(name, piece.values[name]), side * noise)
        return found

    def _choices(
        self,
        piece: Piece,
        expected: Expected,
        disturbed: Sequence[str],
        doubtful: Sequence[str],
    ) -> list[dict[str, Any]] | None:
        """None where the node mixes elements that are in doubt."""
        operator = piece.operator
        if disturbed:
            reaches = {name: self._reach(name, piece.values[name]) for name in disturbed}
            # Opposite ways, so that two values that are compared come nearer in one of the two.
            signs = {name: -1 if at else 1 for at, name in enumerate(disturbed)}
            inputs = [
                {name: _moved(piece.values[name], side * signs[name] * reaches[name]) for name in disturbed}
                for side in (-1, 1)
            ]
        elif moves_values(piece) or (operator in _ELEMENTWISE and len(doubtful) == 1) or not doubtful:
            lists = {name: self.doubts[name].choices for name in doubtful}
            inputs = [
                {name: each[at] for name, each in lists.items() if at < len(each)}
                for at in range(max(map(len, lists.values()), default=0))
            ]
        else:
            return None
        try:
            found = [self._outputs(piece, expected, each) for each in inputs]
        except Unbounded:  # the extremes need not be valid inputs
            return None
        if disturbed and operator in RANKING and (name := piece.node.output[-1]) in expected.values:
            ranks = near_ranks(piece, expected.values[name], reaches[piece.node.input[0]])
            found = [each | {name: expected.values[name]} for each in found if operator == "TopK"]
            found += [expected.values | {name: each} for each in ranks]
        return found if all(_is_like(each, expected.values) for each in found) else None

    def _is_label(self, piece: Piece, y: Array, is_step: bool, sources: Collection[str] | None) -> bool:
        """`sources` are the inputs whose choices it follows, if it does."""
        kind, operator = kind_of(dtype_of(y)), piece.operator
        if kind in ("bool", "string", "complex") or operator == "Hardmax":
            return True
        if is_step and any(self._is_rounded(*each) for each in piece.values.items()):
            return kind == "int" and operator not in AMOUNTS
        return bool(sources) and all(self.doubts[name].is_label for name in sources or ())

    @staticmethod
    def _outputs(piece: Piece, expected: Expected, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if all(_is_same(value, piece.values[name]) for name, value in inputs.items()):
            return dict(expected.values)
        try:
            return expected_of(replace(piece, values={**piece.values, **inputs}), is_sample=True).values
        except Unanswerable as error:
            raise Unbounded("a rounding before it may make its input invalid") from error


def _ties(expected: Expected) -> list[dict[str, Any]]:
    if not expected.is_near_tie or not expected.readings:
        return []
    [reading] = expected.readings.each
    return [dict(zip(expected.values, map(to_numpy, each), strict=True)) for each in reading.choices[:2]]


def _by_samples(y: Array, samples: Sequence[Array]) -> Doubt:
    exact = y.astype(np.float64)
    moved = np.nan_to_num(np.abs([each.astype(np.float64) - exact for each in samples]), posinf=0)
    reach, is_capped = 2 * moved.max(axis=0), False
    has_moved = moved.any(axis=0)
    is_widespread = has_moved.mean() > _WIDESPREAD
    # The same elements in every sample, as the newest rows of a cache, however few they are.
    is_steady = 2 * moved.all(axis=0).sum() > has_moved.sum()
    if is_widespread or is_steady:
        squares, cap = np.square(moved).mean(axis=0), MOST_LOST * size_of(y)
        # Flips set off further flips, so the largest errors are far larger than their deviation suggests.
        typical = squares[has_moved].mean() if is_steady else squares.mean()
        anywhere = max(_DEVIATIONS * np.sqrt(typical), _BEYOND_SAMPLES * moved.max())
        reach, is_capped = np.clip(_DEVIATIONS * np.sqrt(squares), min(anywhere, cap), cap), anywhere > cap
        reach = np.where(has_moved | is_widespread, reach, 0)
    return Doubt(samples, [_moved(y, side * reach) for side in (-1, 1)], False, bool(is_capped))


def _moved(x: Array, by: Array) -> Array:
    dtype = dtype_of(x)
    wide = x.astype(np.float64) + (np.trunc(by) if kind_of(dtype) == "int" else by)
    # A little inside the ends, which float64 cannot hold for the widest integers.
    low, high = (np.nextafter(float(end), 0) if abs(end) > 1 << 53 else end for end in limits(dtype))
    inside = np.clip(wide, low, high)
    return rounded(inside if kind_of(dtype) == "int" else np.where(np.isfinite(wide), inside, wide), dtype)


def _is_like(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return [each.shape for each in arrays_of(one)] == [each.shape for each in arrays_of(other)]


def _is_same(one: Any, other: Any) -> bool:
    pairs = zip(arrays_of({"": one}), arrays_of({"": other}), strict=True)
    return one is other or all(np.array_equal(a, b, equal_nan=is_float(a)) for a, b in pairs)
