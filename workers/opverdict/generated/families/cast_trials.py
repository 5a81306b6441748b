"""Trials of Cast, CastLike and BitCast: pairs of dtypes, with the values at which each one ends."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from opverdict.core import dtypes
from opverdict.core.values import numpy_dtype
from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.families.binary_trials import revisited
from opverdict.generated.families.casts import POWERS_OF_TWO
from opverdict.generated.numbers import Array, kind_of, limits, widened
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import composes, forms, values
from opverdict.generated.sites import Shape, Site, onnx_type
from opverdict.generated.versions import COMMON_DTYPES

_USUAL_PARTNERS = ("float32", "float16", "int64", "bool")
_NEWER_TARGETS = {23: ("float4_e2m1fn",), 24: (POWERS_OF_TWO,), 25: ("int2", "uint2")}


def _trial(site: Site, name: str, x: Array, target: str, **attributes: Any) -> Trial:
    full_name = label(name, to=target, **attributes)
    if site.operator == "CastLike":
        return Trial(full_name, [x, np.ones(2, numpy_dtype(target))], attributes)
    return Trial(full_name, [x], {**attributes, "to": onnx_type(target)})


@functools.cache
def _every_value(dtype: str) -> Array:
    """Of a type of a byte or less."""
    patterns = np.arange(1 << dtypes.BY_NAME[dtype].bits, dtype=np.uint8)
    return np.asarray(patterns.view(numpy_dtype(dtype)))


def _small(site: Site, shape: Shape) -> Array:
    whole = site.uniform(shape, 0.5 if site.dtype == POWERS_OF_TWO else -2, 2, "int8")
    if site.dtype == "string":
        return whole.astype(str).astype(object)
    lowest, highest = limits(site.dtype)
    return site.of(np.clip(whole, max(-2, lowest), min(2, highest)))


@forms("Cast", "CastLike")
def cast_shapes(site: Site) -> Iterator[Trial]:
    target = "int32" if site.dtype == "float32" else "float32"
    for name, shape in (("plain", (3, 13)), ("scalar", ()), ("empty", (2, 0)), ("long", (515,))):
        yield _trial(site, name, _small(site, shape), target)
    constant = _trial(site, "constant", _small(site, (7,)), target)
    yield Trial(constant.label, constant.inputs, constant.attributes, constants=[0])


def _spread(site: Site, numbers: Sequence[Any]) -> Array:
    """Odd in length, for types that pack several to a byte, and longer than a vector."""
    return np.resize(site.of(numbers), max(19, len(numbers) | 1))


def _numbers(site: Site, target: str) -> list[Any]:
    """Finite values of the source type, around the ends of both types."""
    if site.dtype == "bool" or dtypes.BY_NAME[site.dtype].bits < 8 or site.dtype.startswith("float8"):
        every = [0, 1] if site.dtype == "bool" else _every_value(site.dtype).astype(np.float64).tolist()
        return [each for each in every if math.isfinite(each)]
    lowest, highest = limits(site.dtype)
    ends = [int(end) for end in limits(target)]
    marks = [*ends, *(end * 2 for end in ends), 0, 1, 2, 3, 100, 200, 256, 2049, 40_000, 2**16, 2**32, 2**63]
    marks += [-each for each in marks]
    if site.is_integer:
        marks += [*site.extremes(), ends[0] - 1, ends[1] + 1]
        return sorted({each for each in marks if lowest <= each <= highest})
    below_ends = [end * (1 - float(ml_dtypes.finfo(numpy_dtype(site.dtype)).eps)) // 1 for end in ends]
    inside = [float(each) for each in (*marks, *below_ends, lowest, highest) if lowest <= each <= highest]
    fractions = [0.25, -0.25, 1.375, -2.125] if kind_of(target) == "int" else [0.1, -1 / 3, 0.999, math.pi]
    return sorted({*widened(site.of(inside + fractions)).tolist()})


def _conversions(site: Site, target: str) -> Iterator[Trial]:
    numbers, (lowest, highest) = _numbers(site, target), limits(target)
    is_float8 = target.startswith("float8")
    if target == "bool":
        tiny = site.finite_edges() if site.is_float and site.dtype in COMMON_DTYPES else []
        yield _trial(site, "in_range", _spread(site, numbers + tiny), target)
    else:
        inside = [each for each in numbers if lowest <= each <= highest]
        if kind_of(target) == "int":
            inside = [each for each in inside if math.trunc(each) == round(each)]
        yield _trial(site, "in_range", _spread(site, inside), target)
    # Well outside, where no rounding mode leads back into the range.
    slack = 1.25 if kind_of(target) == "float" else 1
    outside = [each for each in numbers if not lowest * slack <= each <= highest * slack and target != "bool"]
    kinds = {"out_of_range": outside if site.is_integer or kind_of(target) == "float" else []}
    if site.is_float and kind_of(target) != "int" and dtypes.BY_NAME[site.dtype].bits >= 8:
        kinds["nan"] = [math.nan]
        if site.dtype in (*COMMON_DTYPES, "float8_e5m2"):
            kinds["infinities"] = [math.inf, -math.inf]
    for name, chosen in kinds.items():
        for saturate in (None, 0) if is_float8 and name != "nan" else (None,):
            if chosen:
                yield _trial(site, name, _spread(site, [*chosen, 1]), target, saturate=saturate)


@values("Cast", "CastLike")
def pairs_of_types(site: Site) -> Iterator[Trial]:
    if site.dtype == "string":
        return
    for target in site.output_types():
        is_usual = site.dtype in _USUAL_PARTNERS or target in _USUAL_PARTNERS
        is_common = site.dtype in COMMON_DTYPES and target in COMMON_DTYPES
        if site.operator == "CastLike":
            is_common, is_usual = False, "float32" in (site.dtype, target)
        if (is_common or is_usual) and target not in ("string", POWERS_OF_TWO):
            yield from _conversions(site, target)


@values("Cast")
def roundings(site: Site) -> Iterator[Trial]:
    if site.dtype not in COMMON_DTYPES or not site.is_float:
        return
    yield _trial(site, "fractions", _spread(site, [0.5, 0.75, 1.5, 2.5, -0.75, -1.5, -2.875]), "int32")
    if site.dtype != "bfloat16":
        subnormals = [2.0**-24, -(2.0**-20), 2.0**-14 - 2.0**-24, 1]
        yield _trial(
            site, "subnormal", _spread(site, subnormals), "float32" if site.dtype == "float16" else "float16"
        )
    for target in (
        each for each in site.output_types() if each.startswith("float8") and each != POWERS_OF_TWO
    ):
        grid = np.unique(widened(_every_value(target)))
        grid = grid[np.isfinite(grid)]
        ties, step = (grid[1:] + grid[:-1]) / 2, float(ml_dtypes.finfo(numpy_dtype(site.dtype)).eps)
        yield _trial(site, "ties", site.of(ties), target)
        yield _trial(site, "near_ties", site.of([ties * (1 + step), ties * (1 - step)]), target)


@values("Cast")
def texts(site: Site) -> Iterator[Trial]:
    if site.dtype != "string":
        return
    reals = {
        "decimals": ["3.14", "1000", "-0.5", "0"],
        "scientific": ["1e-3", "1E4", "-2.5e+2"],
        "reserved": ["+INF", "INF", "-INF", "NaN", "inf", "-Inf", "nan", "1"],
    }
    for target in (each for each in COMMON_DTYPES if each != "bool"):
        kinds = reals if kind_of(target) == "float" else {"extremes": list(map(str, site.extremes(target)))}
        for name, words in kinds.items():
            yield _trial(site, name, np.array(words, dtype=object), target)


def _newer_targets(site: Site) -> Iterator[Trial]:
    if site.dtype not in ("float32", "float16", "int32"):
        return
    targets = _NEWER_TARGETS.get(site.version, ("float6_e2m3fn", "float6_e3m2fn"))
    for target in targets:
        if target != POWERS_OF_TWO:
            every = _every_value(target).astype(np.float64)
            yield _trial(site, "every_value", site.of(every if site.is_float else np.trunc(every)), target)
        elif site.is_float:
            for mode in (None, "down", "nearest"):
                x = _spread(site, [0.125, 0.3, 1, 1.125, 1.5, 1.75, 3, 5, 1000])
                yield _trial(site, "between", x, target, round_mode=mode)
    if site.version == 24 and site.is_float:  # from which infinities saturate in these too
        for target in ("float8_e4m3fnuz", "float8_e5m2fnuz"):
            yield _trial(site, "infinities", _spread(site, [math.inf, -math.inf, 1]), target)


@composes("Cast")
def casts_to_newer_types(seed: int) -> Iterator[Draft]:
    for version in (*_NEWER_TARGETS, 28):
        yield from revisited("Cast", version, seed, _newer_targets)


def _bit_casts(site: Site, shape: Shape) -> Iterator[tuple[str, Array]]:
    source = dtypes.BY_NAME[site.dtype]
    others = [each for each in site.output_types() if dtypes.BY_NAME[each].bits == source.bits]
    for target in sorted(others, key=lambda each: (each == site.dtype, kind_of(each) != "int")):
        top = 2 if "bool" in (site.dtype, target) else 2 ** min(8, source.bits)
        raw = site.random.randint(0, top, (1024, source.itemsize)).astype(np.uint8)
        # Hardware may quieten a NaN in passing, and no two NaNs compare as different.
        views = [raw.view(numpy_dtype(each))[:, 0] for each in (site.dtype, target)]
        kept = views[0][(views[0] == views[0]) & (views[1] == views[1])]
        yield target, kept[: math.prod(shape)].reshape(shape)


@forms("BitCast")
def bit_cast_shapes(site: Site) -> Iterator[Trial]:
    for name, shape in (("plain", (3, 7)), ("scalar", ()), ("empty", (0, 2))):
        target, x = next(_bit_casts(site, shape))
        yield _trial(site, name, x, target)


@values("BitCast")
def bit_patterns(site: Site) -> Iterator[Trial]:
    for target, x in _bit_casts(site, (33,)):
        yield _trial(site, "patterns", x, target)
