"""Trials that the element-wise operators of two tensors share."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from opverdict.core import dtypes
from opverdict.core.values import numpy_dtype
from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.families.binary import BITWISE, COMPARISONS, integer_rule
from opverdict.generated.numbers import Array, limits
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import Sampler, case_name, composes, forms, values
from opverdict.generated.sites import Shape, Site
from opverdict.generated.versions import operator_versions, opset_of
from opverdict.suites.schemas import main_types

VARIADIC = ("Max", "Mean", "Min", "Sum")
_BINARY = ("Add", "BitShift", "Div", "Mod", "Mul", "Pow", "PRelu", "Sub", *BITWISE, *COMPARISONS, *VARIADIC)
BROADCASTS: dict[str, tuple[Shape, Shape]] = {
    "plain": ((3, 13), (3, 13)),
    "scalar_right": ((2, 17), ()),
    "scalar_left": ((), (2, 17)),
    "scalars": ((), ()),
    "one_of_higher_rank": ((9,), (1, 1, 1)),
    "row": ((5, 7), (7,)),
    "column": ((7, 7), (7, 1)),
    "outer": ((4, 1), (1, 9)),
    "channel": ((2, 3, 3, 3), (3, 1, 1)),
    "left_smaller": ((3, 1), (2, 3, 16)),
    "alternating": ((2, 1, 3, 1, 2, 1, 2), (2, 1, 2, 1, 3, 1)),
    "empty": ((0, 3), (1, 3)),
    "empty_right": ((2, 1), (0,)),
    "long": ((1, 515), (515,)),
}
_SPAN = 19  # so that a value falls both in whole vectors and in the tail


def revisited(operator: str, version: int, seed: int, *samplers: Sampler) -> Iterator[Draft]:
    """Trials for a version whose meaning changed, in the dtypes that another version's trials have had."""
    schemas = operator_versions()[operator]
    schema = next(each for each in schemas if each.since_version == version)
    for dtype, sampler in itertools.product(main_types(schema), samplers):
        for trial in sampler(Site(schema, dtype, seed, sampler.__name__)):
            yield trial.draft(operator, opset_of(schema), case_name(schema, dtype, f"revised,{trial.label}"))


def _modes(site: Site) -> list[dict[str, Any]]:
    if site.operator == "BitShift":
        return [{"direction": "LEFT"}, {"direction": "RIGHT"}]
    if site.operator == "Mod":
        return [{"fmod": 1}] if site.is_float and site.version < 28 else [{}, {"fmod": 1}]
    return [{}]


def _operands(site: Site, left: Shape, right: Shape) -> list[Array]:
    """Whose answer is defined and fits the narrowest type."""
    name = site.operator
    if name in COMPARISONS and site.is_float:
        return [site.of(site.uniform(shape, -2, 2, "int8") / 2) for shape in (left, right)]  # some tie
    if name in ("Div", "Mod"):
        signs = site.random.choice([1, -1] if site.is_signed else [1], tuple(right))
        divisor = site.of(site.uniform(right, 1, 9).astype(np.float64) * signs)
        return [site.uniform(left, -50, 50), divisor]
    if name == "Pow" and site.dtype not in site.input_types(1):
        return [site.uniform(left, 0.25, 4), site.uniform(right, -3, 3, "float32")]
    if name == "Pow":
        ranges = [(0.25, 4), (-3, 3)] if site.is_float else [(-5, 5), (0, 5)]
    elif name == "BitShift":
        ranges = [(0, 15), (0, 3)]
    elif name == "Sub" and not site.is_signed:
        ranges = [(9, 99), (0, 9)]
    else:
        ranges = [(-2, 2) if name in COMPARISONS else (-100, 100) if name in BITWISE else (-9, 9)] * 2
    return [site.uniform(shape, *bounds) for shape, bounds in zip((left, right), ranges, strict=True)]


def _accepts(site: Site, left: Shape, right: Shape) -> bool:
    if site.operator in VARIADIC and site.version < 8:
        return left == right
    return site.operator != "PRelu" or np.broadcast_shapes(left, right) == left


@forms(*_BINARY)
def broadcasts(site: Site) -> Iterator[Trial]:
    modes = itertools.cycle(_modes(site))
    for name, shapes in BROADCASTS.items():
        if _accepts(site, *shapes):
            mode = next(modes)
            yield Trial(label(name, **mode), _operands(site, *shapes), mode)
    mode = _modes(site)[0]
    for name, shape, constants in (("right", (8,), [1]), ("scalar", (), [1]), ("both", (3, 8), [0, 1])):
        if _accepts(site, (3, 8), shape):
            yield Trial(label(constant=name), _operands(site, (3, 8), shape), mode, constants=constants)
    if _accepts(site, (4, 5), (4, 1)):
        yield Trial("dynamic", _operands(site, (4, 5), (4, 1)), mode, has_dynamic_shapes=True)


def _paired(site: Site, name: str, pairs: Sequence[tuple[Any, Any]], mode: dict[str, Any]) -> Iterator[Trial]:
    if pairs:
        sides = [np.resize(site.of(side), max(_SPAN, len(pairs))) for side in zip(*pairs, strict=True)]
        yield Trial(label(name, **mode), sides, mode)


def _against_scalar(
    site: Site, name: str, scalar: Any, pairs: Sequence[tuple[Any, Any]], mode: dict[str, Any]
) -> Iterator[Trial]:
    """Kernels have one loop for each side that is a scalar."""
    for at, side in enumerate(("left", "right")):
        others = [pair[1 - at] for pair in pairs if pair[at] is scalar or pair[at] == scalar]
        if others and (at or site.operator != "PRelu"):
            inputs = [site.of(scalar), np.resize(site.of(others), max(_SPAN, len(others)))]
            yield Trial(label(f"{side}={name}", **mode), inputs[::-1] if at else inputs, mode)


@values(*(name for name in _BINARY if name != "BitShift"))
def integer_extremes(site: Site) -> Iterator[Trial]:
    if not site.is_integer:
        return
    lowest, highest = limits(site.dtype)
    marks = sorted({*site.extremes(), 2, 7, *([-2, -7] if site.is_signed else [])})
    for mode in _modes(site):
        rule = integer_rule(site.operator, mode) or (lambda a, b: 0)
        pairs = [
            (a, b)
            for a, b in itertools.product(marks, marks)
            if (answer := rule(a, b)) is not None and lowest <= answer <= highest
        ]
        scalars = {"lowest": lowest, "-1": -1} if site.is_signed else {}
        # The lowest value has no opposite, which is a trap of its own.
        trapped = [pair for pair in pairs if lowest and lowest in pair]
        yield from _paired(
            site, "extremes", [pair for pair in pairs if not (lowest and lowest in pair)], mode
        )
        yield from _paired(site, "lowest", trapped, mode)
        if site.operator.startswith("Bitwise"):
            scalars = {}
        for name, scalar in {**scalars, "highest": highest}.items():
            yield from _against_scalar(site, name, scalar, pairs, mode)


@values(*_BINARY)
def float_edges(site: Site) -> Iterator[Trial]:
    if not site.is_float:
        return
    step, nan, inf = float(ml_dtypes.finfo(numpy_dtype(site.dtype)).eps), math.nan, math.inf
    usual = [-3.0, 0.5, 2.0] if site.operator != "Pow" else [3.0, 0.5, 2.0]
    kinds = {"nan": [nan], "infinities": [inf, -inf], "zeros": [0.0, -0.0]}
    if site.operator not in ("Mean", "Pow", "Sum"):
        kinds["limits"] = site.finite_edges()[2:]
    if site.operator in (*COMPARISONS, "Max", "Min", "Sub"):
        kinds["neighbours"] = [1.0, 1 + step, 1 - step / 2, -1.0, -1 - step]
    for mode in _modes(site):
        for name, edges in kinds.items():
            pairs = [(a, b) for a in edges + usual for b in edges + usual if {a, b} - {*usual}]
            yield from _paired(site, name, [*pairs, (usual[0], usual[2])], mode)
            if name == "nan":
                yield from _against_scalar(site, name, nan, pairs, mode)


@values("Mod")
def remainders(site: Site) -> Iterator[Trial]:
    dividends, divisors = [0, 1, 5, 6, 7, 100], [1, 3, 6, 7]
    if site.is_signed:
        dividends, divisors = ([*side, *(-each for each in side)] for side in (dividends, divisors))
    for mode in _modes(site):
        yield from _paired(
            site, "signs", [(a, b) for a in dividends for b in divisors if a or site.is_integer], mode
        )
        if site.is_float:
            yield from _paired(
                site, "large_quotient", [(a, b) for a in (1e3, -6e4) for b in (0.1, 0.007)], mode
            )


@composes("Mod")
def other_moduli(seed: int) -> Iterator[Draft]:
    """Only these versions define fmod=1 for integers, and only the last fmod=0 for floats."""
    yield from revisited("Mod", 10, seed, _truncated_integers)
    yield from revisited("Mod", 28, seed, remainders, float_edges)


def _truncated_integers(site: Site) -> Iterator[Trial]:
    if site.is_integer:
        trials = itertools.chain(remainders(site), integer_extremes(site))
        yield from (trial for trial in trials if trial.attributes)


@values("BitShift")
def shifts(site: Site) -> Iterator[Trial]:
    bits = dtypes.BY_NAME[site.dtype].bits
    left, right = _modes(site)
    yield from _paired(site, "every_amount", [(1, amount) for amount in range(bits)], left)
    pairs = list(itertools.product(site.extremes(), (0, 1, bits // 2, bits - 1)))
    for mode in (left, right):
        yield from _paired(site, "extremes", pairs, mode)
    yield from _against_scalar(
        site, "highest", limits(site.dtype)[1], [pair for pair in pairs if pair[0] > bits], right
    )
    yield from _against_scalar(site, "last_bit", bits - 1, pairs, right)


def _overshifts(site: Site) -> Iterator[Trial]:
    bits, (lowest, highest) = dtypes.BY_NAME[site.dtype].bits, limits(site.dtype)
    amounts = [1, bits, bits + 1, 64, highest, *([-1, lowest] if lowest else [])]
    pairs = list(itertools.product((lowest, 1, highest - 1), amounts))
    for mode in _modes(site):
        yield from _paired(site, "past_width", pairs, mode)
        yield from _against_scalar(site, "width", bits, pairs, mode)


@composes("BitShift")
def shifts_past_the_width(seed: int) -> Iterator[Draft]:
    return revisited("BitShift", 28, seed, _overshifts)
