"""The arithmetic that onnxruntime's attention operators share. Tensors are (head, position, feature)."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from opverdict.generated.accuracy import Allowance, accumulated, approximated, largest
from opverdict.generated.numbers import Array
from opverdict.generated.oracles import Call

_MOST_SCORES = 1 << 19  # held at a time
_MOST_TERMS = 64  # longer rows are summed in tiles or in 32 bits, or a bound would pass any answer in 16


def is_given(call: Call, position: int) -> bool:
    return position < len(call.typed) and call.typed[position] is not None


def product(a: Array, b: Array, may_use_blas: bool) -> Array:
    return np.asarray(a @ b if may_use_blas else np.einsum("...ij,...jk->...ik", a, b))


def scale_of(call: Call, head_size: int) -> float:
    return float(call.attribute("scale") or 1 / math.sqrt(head_size))


def absolute(error: Allowance) -> Allowance:
    """What is left of an intermediate value's error in a sum of many such values."""
    return replace(error, relative_steps=0)


class Attended(NamedTuple):
    y: Array
    scores: Array  # as the softmax takes them. These two are empty unless they were asked for.
    weights: Array
    allowance: Allowance


@dataclass(frozen=True)
class Scoring:
    scale: float
    may_use_blas: bool
    cap: float = 0
    caps_bias: bool = False
    sinks: Array | None = None  # by head, the score of a further key whose value is zero
    keeps_scores: bool = False

    def attend(self, q: Array, k: Array, v: Array, is_seen: Array, bias: Array | float = 0.0) -> Attended:
        """Several heads of `q` may share one of `k`. `is_seen` is (query, key); a blind row gives zeros."""
        (heads, rows, size), keys = q.shape, k.shape[1]
        y, bias = np.zeros((heads, rows, v.shape[2])), np.broadcast_to(bias, (heads, rows, keys))
        scores, weights = np.zeros((2, *bias.shape) if self.keeps_scores else (2, 0))
        row_step = max(1, _MOST_SCORES // max(1, keys))
        head_step = max(1, row_step // max(size, rows))
        of_scores = of_values = 0.0
        for head, row in itertools.product(range(0, heads, head_step), range(0, rows, row_step)):
            part = slice(head, head + head_step), slice(row, row + row_step)
            shared, seen = np.arange(heads)[part[0]] // (heads // len(k)), is_seen[part[1]]
            scored, sizes = self._scores(q[part], k[shared].swapaxes(1, 2), bias[part])
            weighed = self._softmax(np.where(seen, scored, -np.inf), part[0])
            y[part] = product(weighed, v[shared], self.may_use_blas)
            # An error in a score shifts weight between its value and the others, which lie on either side.
            reach = np.abs(v[shared]).max(axis=2, initial=0)[:, None]
            moved = np.where(weighed > 0, weighed * (1 - weighed) * sizes * reach, 0)
            of_scores = max(of_scores, largest(np.sqrt((moved * moved).sum(axis=2))) * 2)
            of_values = max(of_values, largest(product(weighed, np.abs(v[shared]), self.may_use_blas)))
            if self.keeps_scores:
                scores[part], weights[part] = scored, weighed
                of_scores = max(of_scores, largest(np.where(weighed > 0, sizes, 0)))
        terms = min(_MOST_TERMS, int(is_seen.sum(axis=1).max(initial=1)))
        allowance = absolute(accumulated(of_scores, size)) + accumulated(of_values, terms)
        return Attended(y, scores, weights, allowance + approximated(max(self.cap, 1) * of_values / 4))

    def _scores(self, q: Array, k: Array, bias: Array) -> tuple[Array, Array]:
        """And the size of the terms behind each."""
        scores = product(q, k, self.may_use_blas) * self.scale
        sizes = product(np.abs(q), np.abs(k), self.may_use_blas) * abs(self.scale) + np.abs(bias)
        if not self.cap:
            return scores + bias, sizes
        early, late = (bias, 0) if self.caps_bias else (0, bias)
        return self.cap * np.tanh((scores + early) / self.cap) + late, sizes

    def _softmax(self, scores: Array, heads: slice) -> Array:
        sinks = np.array(-np.inf) if self.sinks is None else self.sinks[heads, None, None]
        peaks = np.maximum(scores.max(axis=2, keepdims=True, initial=-np.inf), sinks)
        peaks = np.where(np.isneginf(peaks), 0, peaks)
        weights = np.exp(scores - peaks)
        return np.asarray(weights / np.maximum(weights.sum(axis=2, keepdims=True) + np.exp(sinks - peaks), 1))
