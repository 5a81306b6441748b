"""Softmax, LogSoftmax and Hardmax."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opverdict.generated.accuracy import EXACT, Allowance, accumulated, approximated, largest
from opverdict.generated.disputes import Alternative, Dispute, one_of
from opverdict.generated.drafts import Trial
from opverdict.generated.families.edge_rows import non_finite_rows, ordered_rows, planted, valid_axes
from opverdict.generated.families.reductions import NAN_ORDER
from opverdict.generated.numbers import Array, limits
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site

_OPERATORS = ("Softmax", "LogSoftmax", "Hardmax")


@oracle(*_OPERATORS)
def softmax(call: Call) -> Answer:
    x, axis = call.input(0), call.attribute("axis")
    if not x.size:
        return Answer([x])
    shape = x.shape
    if call.version < 13:
        x, axis = x.reshape(math.prod(shape[:axis]), -1), 1
    if call.schema.name == "Hardmax":
        y = np.zeros_like(x)
        np.put_along_axis(y, x.argmax(axis, keepdims=True), 1, axis)
        return Answer(
            [y.reshape(shape)],
            EXACT,
            one_of(NAN_ORDER, lambda: _winners_beside_nan(x, axis, shape)) if np.isnan(x).any() else None,
        )
    answer = log_softmax(x, axis)
    y, allowance = answer.outputs[0], answer.allowance
    disputed = answer.disputed and answer.disputed.mapped(lambda each: each.reshape(shape))
    if call.schema.name == "Softmax":
        y, disputed = np.exp(y), disputed and disputed.mapped(np.exp)
        # The absolute part is for the rounding of x - max, which the exponential enlarges.
        allowance = approximated() + Allowance(2 + math.sqrt(x.shape[axis]) / 2, largest(y) / 2)
    return Answer([y.reshape(shape)], allowance, disputed)


def _winners_beside_nan(x: Array, axis: int, shape: tuple[int, ...]) -> Iterator[Array]:
    """In each row with a NaN, that is the maximum, or the largest number is, or nothing is."""
    rows = np.moveaxis(x, axis, -1)
    places = np.arange(rows.shape[-1])
    options: list[set[Any]] = [
        {row.argmax(), np.where(np.isnan(row), -np.inf, row).argmax(), *([-1] if np.isnan(row).any() else [])}
        for row in rows.reshape(-1, len(places))
    ]
    for winners in itertools.product(*map(sorted, options)):
        yield np.moveaxis(np.reshape(winners, (*rows.shape[:-1], 1)) == places, -1, axis).reshape(shape)


def log_softmax(x: Array, axis: int) -> Answer:
    shifted = x - x.max(axis, keepdims=True)
    y = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    allowance, is_infinite = approximated(1) + accumulated(1, x.shape[axis]), np.isposinf(x)
    if not is_infinite.any():
        return Answer([y], allowance)
    count = is_infinite.sum(axis, keepdims=True)
    limit = np.where(count > 0, np.where(is_infinite, -np.log(count), -np.inf), y)
    reason = "the formula divides by an infinite sum, so a row may be NaN or its limit"
    return Answer([y], allowance, Dispute(reason, lambda: [Alternative([[y], [limit]])]))


@forms(*_OPERATORS)
def axes(site: Site) -> Iterator[Trial]:
    yield Trial("plain", [site.uniform((3, 5), -2, 2)])
    shapes = [(2, 3, 4), (2, 1, 3, 5), (3, 4, 1)]
    for chosen in pairwise(axis=valid_axes(site, None, 0, 1, 2, -1, -2), shape=shapes):
        yield Trial(label(**chosen), [site.uniform(chosen["shape"], -2, 2)], {"axis": chosen["axis"]})
    for length in (1, 8, 17, 33, 129):
        yield Trial(label(length=length), [site.uniform((2, length), -2, 2)])
    yield Trial("vector", [site.uniform((7,), -2, 2)], {"axis": 0})
    yield Trial("empty_batch", [site.uniform((0, 3))])
    yield Trial("empty_axis", [site.uniform((2, 0))])
    yield Trial("dynamic", [site.uniform((2, 3, 4), -2, 2)], {"axis": 1}, has_dynamic_shapes=True)


@values("Softmax", "LogSoftmax")
def logits(site: Site) -> Iterator[Trial]:
    for name, rows in non_finite_rows(site):
        yield Trial(name, [rows])
    for centre in (100, -120, 1000):
        yield Trial(label(around=centre), [site.uniform((3, 19), centre - 3, centre + 3)])
    yield Trial("far_apart", [site.of([[-200, 0, 200], [20, 0, -20], [-5, -110, -1000]])])
    yield Trial("masked_by_lowest", [planted(site, limits(site.dtype)[0], low=-1, high=0)])
    yield Trial("only_lowest", [site.of(np.full((2, 5), limits(site.dtype)[0]))])


@values("Hardmax")
def winners(site: Site) -> Iterator[Trial]:
    for name, rows in ordered_rows(site):
        yield Trial(name, [rows])
    for axis in (0, 1):
        yield Trial(label("ties", axis=axis), [site.of(site.random.randint(0, 3, (5, 19)))], {"axis": axis})
    yield Trial("signed_zeros", [site.of([[0.0, -0.0], [-0.0, 0.0]])])
