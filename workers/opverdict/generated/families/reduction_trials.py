"""Trials of the Reduce operators."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.families.edge_rows import WIDTH, non_finite_rows, ordered_rows, planted
from opverdict.generated.families.reductions import REDUCERS, reduced_axes
from opverdict.generated.numbers import Array, Undefined, exact, limits
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import case_name, composes, forms, values
from opverdict.generated.sites import Shape, Site, ints
from opverdict.suites.schemas import schema_of

_COMPARING = ("ReduceMax", "ReduceMin")
_ARITHMETIC = [operator for operator in REDUCERS if operator not in _COMPARING]
_LOGARITHMIC = ("ReduceLogSum", "ReduceLogSumExp")
_FRACTIONAL = ("ReduceMean", "ReduceL2", *_LOGARITHMIC)
_ATTEMPTS = 40

# Kernels merge neighbouring axes, and have a path for each pattern of kept and reduced ones.
_LAYOUTS: list[tuple[Shape, list[int] | None]] = [
    ((2, 3, 4), [1]),
    ((2, 3, 4), None),
    ((3, 17), [1]),
    ((17, 3), [0]),
    ((3, 33), [0]),
    ((2, 3, 5), [0, 2]),
    ((2, 3, 5), [2, 1, 0]),
    ((2, 3, 2, 3), [3, 1]),
    ((2, 2, 3, 2, 2), [0, 2, 4]),
    ((1, 3, 4, 4), [2, 3]),
    ((3, 1, 4), [1]),
    ((1, 5, 1), [0, 1]),
    ((129,), [0]),
    ((1,), None),
    ((2, 3, 8), [-1]),
    ((2, 3, 4), [-3, 1]),
]
# Some kernels keep a stride for each of at most four axes, or count the kept ones with nested loops.
_DEEP_LAYOUTS: list[tuple[Shape, list[int]]] = [
    *(((2, 3, 2, 4, 3), axes) for axes in ([0], [1], [2], [3], [4], [0, 1], [1, 3], [0, 1, 3, 4])),
    *(((3, 2, 2, 3, 2, 2), axes) for axes in ([0], [2], [-1], [1, 4], [0, 2, 4], [1, 2, 3, 4, 5])),
]
_EMPTY: list[tuple[Shape, list[int] | None, int]] = [
    ((2, 0, 3), [1], 1),
    ((2, 0, 3), [-2], 0),
    ((0, 3), [1], 0),
    ((2, 0), None, 0),
]


def _trial(site: Site, name: str, x: Array, axes: Sequence[int] | None, **attributes: Any) -> Trial:
    if site.has_attribute("axes"):
        return Trial(name, [x], {**attributes, "axes": axes})
    return Trial(name, [x, None if axes is None else ints(axes)], attributes, constants=[1])


def _sample(site: Site, shape: Shape, axes: list[int] | None, **attributes: Any) -> Trial:
    reduced = reduced_axes(axes, len(shape), bool(attributes.get("noop_with_empty_axes")))
    order = [*(axis for axis in range(len(shape)) if axis not in reduced), *reduced]
    terms = math.prod(shape[axis] for axis in reduced)
    rows = _rows(site, math.prod(shape) // terms, terms)
    x = rows.reshape([shape[axis] for axis in order]).transpose(np.argsort(order).tolist())
    return _trial(site, label(shape=shape, axes=axes, **attributes), x.copy(), axes, **attributes)


def _rows(site: Site, count: int, terms: int) -> Array:
    shape = count, terms
    if site.dtype == "bool":
        is_rare = site.random.uniform(size=shape) < 0.7 / terms
        return is_rare if site.operator == "ReduceMax" else ~is_rare
    if site.operator in _COMPARING:
        return site.uniform(shape, -100, 100)
    if site.operator == "ReduceProd":
        return factors(site, shape, terms)
    if site.is_integer and site.operator in _FRACTIONAL:
        return np.concatenate([_unambiguous_row(site, terms) for _ in range(count)])
    # Mostly positive, so that the answer is large beside its allowance.
    return site.uniform(shape, 0.5 if site.operator == "ReduceLogSum" else -1, 4)


def factors(site: Site, shape: Shape, terms: int) -> Array:
    """Of which any `terms` have a product well within range."""
    signs = site.random.choice([1, -1] if site.is_signed else [1], shape)
    if site.is_float:
        return site.of(signs * np.exp(site.random.uniform(-1, 1, shape) * min(0.7, 8 / terms)))
    is_large = site.random.uniform(size=shape) < 4 / terms
    return site.of(signs * np.where(is_large, site.random.randint(2, 4, shape), 1))


def _unambiguous_row(site: Site, terms: int) -> Array:
    for _ in range(_ATTEMPTS):
        row = site.uniform((1, terms), 1 if site.operator in _LOGARITHMIC else -2, site.random.randint(2, 12))
        try:
            REDUCERS[site.operator](exact(row), site.dtype)
        except Undefined:
            continue
        break
    return row


def _are_valid(site: Site, axes: list[int] | None) -> bool:
    return site.version >= 11 or min(axes or [0]) >= 0


@forms(*REDUCERS)
def layouts(site: Site) -> Iterator[Trial]:
    for number, (shape, axes) in enumerate(_LAYOUTS):
        if _are_valid(site, axes):
            yield _sample(site, shape, axes, keepdims=(None, 0, 1, 0)[number % 4])
    yield _sample(site, (2, 3), None)
    yield replace(_sample(site, (2, 5, 3), [1], keepdims=0), label="dynamic", has_dynamic_shapes=True)


@forms(*REDUCERS)
def scalars_and_empty_tensors(site: Site) -> Iterator[Trial]:
    if "rank zero" not in str(site.schema.doc):  # these versions say nothing of either
        return
    yield _sample(site, (), None)
    for shape, axes, keepdims in _EMPTY:
        if _are_valid(site, axes):
            name = label(shape=shape, axes=axes, keepdims=keepdims)
            yield _trial(site, name, site.uniform(shape), axes, keepdims=keepdims)


@forms(*REDUCERS)
def axes_as_input(site: Site) -> Iterator[Trial]:
    if site.has_attribute("axes"):
        return
    yield _sample(site, (2, 3), [], keepdims=0)
    yield _sample(site, (2, 3), [], noop_with_empty_axes=1)
    yield _sample(site, (2, 3), None, noop_with_empty_axes=1, keepdims=0)
    yield _sample(site, (2, 3), [1], noop_with_empty_axes=1)
    yield _sample(site, (), None, noop_with_empty_axes=1)
    yield _sample(site, (1, 1), [], noop_with_empty_axes=1, keepdims=0)
    yield _trial(site, "empty,noop_with_empty_axes=1", site.uniform((0, 3)), [], noop_with_empty_axes=1)
    yield replace(_sample(site, (2, 3, 4), [-1, 0], keepdims=0), label="fed_axes", constants=())
    yield replace(_sample(site, (2, 3), []), label="fed_empty_axes", constants=())
    yield replace(_sample(site, (3, 4), [0]), label="constant_data", constants=(0, 1))


def _register_deep(operator: str) -> None:
    @composes(operator)
    def deep(seed: int) -> Iterator[Draft]:
        for turn, opset in enumerate((11, 18)):  # with the axes as an attribute, and as an input
            schema = schema_of(operator, opset)
            assert schema
            site = Site(schema, "float32", seed, "deep")
            for number, (shape, axes) in enumerate(_DEEP_LAYOUTS, turn):
                keepdims = number % 2
                if operator in REDUCERS:
                    trial = _sample(site, shape, axes, keepdims=keepdims)
                elif len(axes) == 1:
                    attributes = {"axis": axes[0], "keepdims": keepdims}
                    trial = Trial(label(shape=shape, **attributes), [site.distinct(shape)], attributes)
                else:
                    continue
                yield trial.draft_for(schema, case_name(schema, site.dtype, trial.label))


for _operator in (*REDUCERS, "ArgMax", "ArgMin"):
    _register_deep(_operator)


def _both_ways(site: Site, name: str, rows: Array) -> Iterator[Trial]:
    """Rows and columns are reduced by different loops."""
    yield _trial(site, name, rows, [1], keepdims=0)
    if site.dtype in ("float32", "int64"):
        yield _trial(site, f"{name},columns", rows.T.copy(), [0], keepdims=0)
        yield _trial(site, f"{name},all", rows[min(1, len(rows) - 1)], None, keepdims=0)


@values(*_COMPARING)
def order(site: Site) -> Iterator[Trial]:
    for name, rows in ordered_rows(site):
        yield from _both_ways(site, name, rows)
    if "empty set" in str(site.schema.doc):
        yield _trial(site, "empty_set", site.uniform((2, 0)), [1])


@values(*_ARITHMETIC)
def non_finite(site: Site) -> Iterator[Trial]:
    for name, rows in non_finite_rows(site):
        if name != "only_minus_infinity" or site.operator == "ReduceLogSumExp":
            yield from _both_ways(site, name, rows)
    if site.is_float:
        opposite = 0.0 if site.operator == "ReduceProd" else -np.inf
        yield _trial(site, "indeterminate", planted(site, np.inf, opposite), [1])


@values(*_ARITHMETIC)
def large_integers(site: Site) -> Iterator[Trial]:
    if not site.is_integer or site.operator in _LOGARITHMIC:
        return
    highest = limits(site.dtype)[1]
    fitting = [value for value in site.extremes() if abs(value) <= highest]
    match site.operator:
        case "ReduceSum" | "ReduceL1":
            rows = [[value - value // 3, value // 3] for value in fitting]
            if highest > 2**32:  # a sum in float64 gets these right, and one in 32 bits does not
                yield _trial(site, "above_32_bits", site.of([[2**40 + 1, 2**33], [2**31, 2**31]]), [1])
        case "ReduceProd":
            rows = [[value // 3 if abs(value) > 1 else value, 1, 3] for value in fitting if value > -highest]
        case "ReduceMean":
            rows = [[half - 1, half + 1] for value in fitting if (half := int(value // 4 | 1)) < highest]
            yield _trial(site, "sum_overflows", site.of([[highest - 2, highest]]), [1])
        case "ReduceSumSquare":
            rows = [[math.isqrt(abs(value)) - 1, 1] for value in fitting if value]
        case _:
            rows = [[3 * (value // 5), 4 * (value // 5)] for value in fitting if value > 5]
    yield from _both_ways(site, "extremes", site.of(rows))


@values(*_ARITHMETIC)
def magnitudes(site: Site) -> Iterator[Trial]:
    if not site.is_float:
        return
    highest = limits(site.dtype)[1]
    if site.operator == "ReduceLogSumExp":
        for centre in (100, -120, 1000):
            yield from _both_ways(site, f"around={centre}", site.uniform((3, 5), centre - 3, centre + 3))
        yield _trial(site, "far_apart", site.of([[-200, 0, 200], [-90, -300, -600]]), [1])
        return
    yield _trial(site, "zeros", site.of([[0.0, -0.0, 0.0], [0.0, 2.0, 3.0]]), [1])
    if site.operator == "ReduceProd":
        yield _trial(site, "large_and_small", site.of([[highest / 2, 4, 0.125]]), [1])
        return
    yield _trial(site, "large", site.of(site.random.uniform(0.1, 0.2, (2, 2)) * highest), [1])
    if site.operator != "ReduceSumSquare":  # whose answer would be flushed to zero
        yield _trial(site, "small", site.of(site.random.uniform(1, 2, (2, WIDTH)) * highest**-0.6), [1])
    if site.operator in ("ReduceMean", "ReduceLogSum"):
        yield _trial(site, "sum_overflows", site.of(np.full((2, 4), highest / 2)), [1])


@values(*(operator for operator in _ARITHMETIC if operator != "ReduceProd"))
def long_rows(site: Site) -> Iterator[Trial]:
    """Long enough to be split between threads, and for a float16 total to stop growing."""
    if site.dtype in ("float32", "float16"):
        for axis, shape in ((1, (1, 4099)), (0, (4099, 2))):
            x = site.uniform(shape, 0.5, 1)
            trial = _trial(site, label("long", axis=axis), x, [axis])
            disputed = _in_float16(site.operator, x, axis) if site.dtype == "float16" else None
            yield replace(trial, disputed=disputed, is_for_threads=site.dtype == "float32")


def _in_float16(operator: str, x: Array, axis: int) -> Dispute:
    """Anything between the exact answer and those of a few running totals that are kept in float16."""
    squares = {"ReduceL2": np.square, "ReduceSumSquare": np.square}
    finishes: dict[str, Callable[[Array], Array]] = {
        "ReduceL2": np.sqrt,
        "ReduceLogSum": np.log,
        "ReduceLogSumExp": lambda total: np.log(total) + 1,
        "ReduceMean": lambda total: total / x.shape[axis],
    }

    def alternatives() -> Iterator[Alternative]:
        wide = np.moveaxis(x, axis, 0).astype(np.float64)
        terms = np.exp(wide - 1) if operator == "ReduceLogSumExp" else squares.get(operator, np.abs)(wide)
        # Kernels may take the exponentials as they are, or divide each term of a mean.
        scale = {"ReduceLogSumExp": np.e, "ReduceMean": 1 / len(terms)}.get(operator, 1)
        totals = [terms.sum(axis=0)]
        for lanes, factor in itertools.product((1, 2, 4, 8), (1, scale)):
            narrow = (terms * factor).astype(np.float16)
            parts = [np.cumsum(narrow[lane::lanes], axis=0)[-1] for lane in range(lanes)]
            totals.append(np.sum(parts, axis=0, dtype=np.float64) / factor)
        answers = np.expand_dims(finishes.get(operator, np.abs)(np.array(totals)), axis + 1)
        yield Alternative(bounds={0: (answers.min(axis=0), answers.max(axis=0))})

    return Dispute("the spec does not say how precisely to accumulate", alternatives)
