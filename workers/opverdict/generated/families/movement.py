"""What the operators that only move elements have in common."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.disputes import one_of
from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Array, Undefined, dtype_of
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.samplers import Sampler, forms, values
from opverdict.generated.sites import Shape, Site
from opverdict.generated.versions import COMMON_DTYPES

NEGATIVE_AXES_SINCE = 11
_NOT_WHOLE_BYTES = ("string", "int4")  # kernels cannot copy these as they copy the rest


def filled(site: Site, shape: Shape) -> Array:
    """Spread widely, so that a misplaced element seldom equals the right one."""
    return site.uniform(shape, -100, 100)


def edges(site: Site, shape: Shape) -> Array:
    """What a copy through another type would spoil."""
    marks = [math.nan, math.inf, -math.inf, *site.finite_edges()] if site.is_float else site.extremes()[::-1]
    return np.resize(site.of(marks), tuple(shape))


def has_edges(site: Site) -> bool:
    return site.dtype in COMMON_DTYPES and site.dtype != "bool"


def last_axis(site: Site, rank: int) -> int:
    """Counted from the back, in the versions that allow it."""
    return -1 if site.version >= NEGATIVE_AXES_SINCE else rank - 1


def resized(shape: Shape, axis: int, size: int) -> tuple[int, ...]:
    return tuple(size if at == axis % len(shape) else each for at, each in enumerate(shape))


def listed(call: Call, name: str, position: int) -> Any:
    """Integers that were an attribute and later became an input. None if they are left out."""
    given = call.attribute(name, call.input(position))
    return None if given is None else [int(each) for each in np.ravel(given)]


def zero_like(x: Array) -> Array:
    if dtype_of(x) == "float8_e8m0fnu":
        raise Undefined("the type has no zero")
    return np.array("", dtype=object) if dtype_of(x) == "string" else np.zeros((), x.dtype)


def with_zero(x: Array, answer: Callable[[Array], Array]) -> Answer:
    """`answer` takes the zero of x's dtype."""
    if dtype_of(x) != "string":
        return Answer([answer(zero_like(x))])
    reason = "the spec does not say which string is zero"
    disputed = one_of(reason, lambda: [answer(np.array("0", object))], may_refuse=True)
    return Answer([answer(zero_like(x))], disputed=disputed)


def moves(*operators: str, data: Sequence[int] = (0,)) -> Callable[[Sampler], Sampler]:
    """Registers an operator's first sampler, and repeats its plain trial in the ways that all of them need.

    `data` are the positions of the inputs whose elements are moved.
    """

    def register(sampler: Sampler) -> Sampler:
        @functools.wraps(sampler)
        def with_variations(site: Site) -> Iterator[Trial]:
            trials = iter(sampler(site))
            plain = next(trials)
            yield plain
            yield replace(plain, label="dynamic", constants=(), has_dynamic_shapes=True)
            tensors = [at for at, value in enumerate(plain.inputs) if isinstance(value, np.ndarray)]
            if tensors and len(tensors) > len(plain.constants):
                yield replace(plain, label="initializers", constants=tensors)
            yield from trials

        def extremes(site: Site) -> Iterator[Trial]:
            if data and has_edges(site):
                plain = next(iter(sampler(site)))
                inputs = [_sharpened(site, x) if at in data else x for at, x in enumerate(plain.inputs)]
                yield replace(plain, label="extremes", inputs=inputs)
            if data and site.dtype in _NOT_WHOLE_BYTES:
                yield from itertools.islice(sampler(site), 1, None, 2)

        forms(*operators)(with_variations)
        values(*operators)(extremes)
        return sampler

    return register


def _sharpened(site: Site, value: Any) -> Any:
    return [edges(site, x.shape) for x in value] if isinstance(value, list) else edges(site, value.shape)
