"""Trials of the functions and activations of one tensor, and of the gated ones."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from opverdict.core.values import numpy_dtype
from opverdict.generated.accuracy import Allowance, approximated
from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.numbers import Array, limits
from opverdict.generated.oracles import ORACLES, Answer, Call
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import case_name, composes, forms, values
from opverdict.generated.sites import Shape, Site
from opverdict.generated.versions import versions_of

_ROUNDING = ("Ceil", "Floor", "Round")
_EXACT = (*_ROUNDING, "Abs", "IsInf", "IsNaN", "Neg", "Relu", "Shrink", "Sign", "ThresholdedRelu")
_ANGULAR = ("Cos", "Sin", "Tan")
_EXPONENTIAL = (
    *("Celu", "Cosh", "Elu", "Erf", "Exp", "Expm1", "GeGLU", "Gelu", "Mish", "Selu", "Sigmoid", "Sinh"),
    *("Softplus", "SwiGLU", "Swish", "Tanh"),
)
_PIECEWISE = ("HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Shrink", "ThresholdedRelu")
_DOMAINS = {
    "Acos": (-1.0, 1.0),
    "Acosh": (1.0, math.inf),
    "Asin": (-1.0, 1.0),
    "Atanh": (-1.0, 1.0),
    "Log": (0.0, math.inf),
    "Log1p": (-1.0, math.inf),
    "Sqrt": (0.0, math.inf),
}
_OTHERS = ("Asinh", "Atan", "Reciprocal", "Softsign")
_NUMERIC = sorted({*_EXACT, *_ANGULAR, *_EXPONENTIAL, *_PIECEWISE, *_DOMAINS, *_OTHERS})

_SLOPES: list[dict[str, Any]] = [{"alpha": alpha} for alpha in (0.25, 2.0, -0.5, 0.0)]
_SETTINGS: dict[str, list[dict[str, Any]]] = {
    "Celu": _SLOPES[:3],
    "Elu": _SLOPES,
    "GeGLU": [{"approximate": "tanh"}, {"approximate": "none"}],
    "Gelu": [{"approximate": "tanh"}, {"approximate": "none"}],
    "HardSigmoid": [{"alpha": 0.5, "beta": 0.25}, {"alpha": -0.25}, {"beta": -0.5}, {"alpha": 0.0}],
    "IsInf": [{"detect_negative": a, "detect_positive": b} for a, b in ((0, 1), (1, 0), (0, 0))],
    "LeakyRelu": _SLOPES,
    "Selu": [{"alpha": 2.0, "gamma": 3.0}, {"alpha": -0.5}, {"gamma": -1.5}],
    "Shrink": [{"lambd": 2.0, "bias": 1.0}, {"lambd": 1.5}, {"lambd": 0.0, "bias": -2.0}],
    "SwiGLU": _SLOPES,
    "Swish": _SLOPES,
    "ThresholdedRelu": _SLOPES,
}
_BESIDE_ONE = Allowance(absolute_steps=32)  # lost by adding 1, and by a fast logarithm or quotient near 1
_SPAN = 37  # so that an edge falls both in whole vectors and in the tail


def _ordinary(site: Site, shape: Shape) -> Array:
    if site.operator in ("IsInf", "IsNaN"):
        # A float8 type without infinities makes NaN of them.
        return site.of(site.random.choice([-np.inf, np.inf, np.nan, -1.0, 0.0, 2.0], tuple(shape)))
    if site.operator == "Erf" and site.is_integer:
        return site.of(site.uniform(shape, -2, 2) * 10)  # where the answer is whole in any precision
    low, high = _DOMAINS.get(site.operator, (-1.4, 1.4) if site.operator == "Tan" else (-5, 5))
    return site.uniform(shape, low + 0.02, min(high, 5) - 0.02)


def _telling(site: Site) -> Array:
    """One value whose answer is far larger than the tolerance, so that every trial can fail."""
    if not site.is_float or site.operator in ("IsInf", "IsNaN"):
        return _ordinary(site, ())
    return site.of(0.875 * min(3, _DOMAINS.get(site.operator, (0, 3))[1]))


def _inputs(site: Site, x: Array) -> list[Array]:
    if not site.input_types(1):
        return [x]
    return [x, site.of(site.random.choice([-1.25, -0.75, 0.5, 1.5], x.shape))]


@forms(*_NUMERIC, "Not", "BitwiseNot")
def shapes(site: Site) -> Iterator[Trial]:
    yield Trial("plain", _inputs(site, _ordinary(site, (3, 13))))
    yield Trial("scalar", _inputs(site, _telling(site)))
    yield Trial("empty", _inputs(site, _ordinary(site, (2, 0, 3))))
    yield Trial("long,dynamic", _inputs(site, _ordinary(site, (1, 3, 1, 1, 173))), has_dynamic_shapes=True)
    yield Trial("constant", _inputs(site, _ordinary(site, (7,))), constants=[0])


@values(*_SETTINGS)
def settings(site: Site) -> Iterator[Trial]:
    for attributes in _SETTINGS[site.operator]:
        yield Trial(label(**attributes), _inputs(site, _ordinary(site, (_SPAN,))), attributes)


def _edges(site: Site, name: str, edges: Sequence[float], is_confined: bool = True) -> Iterator[Trial]:
    low, high = _DOMAINS.get(site.operator, (-math.inf, math.inf))
    kept = [edge for edge in edges if not (is_confined and (edge < low or edge > high))]
    if not kept:
        return
    x = np.resize(site.of(kept), max(_SPAN, 2 * len(kept) + 1))
    x[1] = _telling(site)
    yield Trial(name, _inputs(site, x))
    if site.has_attribute("approximate"):
        yield Trial(f"{name},approximate=tanh", _inputs(site, x), {"approximate": "tanh"})


def _mirrored(*sizes: float) -> list[float]:
    return [sign * size for size in sizes for sign in (1, -1)]


@values(*_NUMERIC)
def float_edges(site: Site) -> Iterator[Trial]:
    if not site.is_float:
        return
    facts = ml_dtypes.finfo(numpy_dtype(site.dtype))
    # Activations may scale by a small factor on the way.
    highest = float(facts.max) / (1 if site.operator in _EXACT else 8)
    yield from _edges(site, "nan", [math.nan])
    yield from _edges(site, "infinity", [math.inf])
    yield from _edges(site, "minus_infinity", [-math.inf])
    yield from _edges(site, "near_zero", _mirrored(0.0, float(facts.tiny), float(facts.eps) / 8, 0.01))
    yield from _edges(site, "huge", _mirrored(highest, 2 * math.sqrt(facts.max)))


@values(*_EXPONENTIAL)
def tails(site: Site) -> Iterator[Trial]:
    if site.is_float:
        overflow = math.log(limits(site.dtype)[1])  # of exp(x), which kernels clamp their inputs for
        yield from _edges(site, "tails", _mirrored(*np.linspace(4, min(40, overflow - 1), 18).tolist()))
        yield from _edges(site, "below_exp_overflow", _mirrored(overflow - 0.3, overflow / 2 + 0.5))
        yield from _edges(site, "past_exp_overflow", _mirrored(overflow + 0.3, overflow + 2, 2 * overflow))


def _finely(call: Call) -> Answer:
    return replace(ORACLES[call.operator](call), allowance=approximated() + _BESIDE_ONE)


def _relatively(call: Call) -> Answer:
    usual = ORACLES[call.operator](call)
    [y], lost = usual.outputs, usual.allowance.tolerance([call.dtype]).atol
    reason = "the spec sets no accuracy, and a formula that adds 1 keeps nothing of so small a result"
    return Answer(
        [y], approximated(), Dispute(reason, lambda: [Alternative(bounds={0: (y - lost, y + lost)})])
    )


def _register_tails(operator: str) -> None:
    @composes(operator)
    def fine_tails(seed: int) -> Iterator[Draft]:
        """The usual allowance is as large as these functions are at -10, and hides a tail that is cut off."""
        for schema, dtype in itertools.product(versions_of(operator), ("float32", "float64")):
            site = Site(schema, dtype, seed, "fine_tails")
            underflow = -math.log(limits(dtype)[1]) + 2
            for name, low, high, oracle in [
                ("lower_tail", -17, -4, _finely),
                ("upper_tail", 4, 17, _finely),
                ("lower_tail,relative", -30, -10, _relatively),
                ("far_lower_tail,relative", underflow, -30, _relatively),
            ]:
                trial = Trial(name, [site.uniform([2 * _SPAN], low, high)])
                yield replace(trial.draft_for(schema, case_name(schema, dtype, name)), oracle=oracle)


_register_tails("Sigmoid")
_register_tails("Softplus")


@values(*_DOMAINS)
def domain(site: Site) -> Iterator[Trial]:
    low, high = _DOMAINS[site.operator]
    step = float(ml_dtypes.finfo(numpy_dtype(site.dtype)).eps)
    yield from _edges(site, "domain_ends", [low, min(high, 1)])
    yield from _edges(site, "near_domain_ends", [low + step, low + 16 * step, 1 - step, 1 + step])
    yield from _edges(site, "outside_domain", [low - 0.5, low - 100, -math.inf], is_confined=False)


@values(*_ANGULAR)
def angles(site: Site) -> Iterator[Trial]:
    stride = math.pi if site.operator == "Tan" else math.pi / 2  # Tan's poles would magnify any error
    yield from _edges(site, "turns", _mirrored(*(stride * turn for turn in range(1, 9))))
    yield from _edges(site, "many_turns", _mirrored(100, 1000, 10_000, 50_000))


@values(*_PIECEWISE)
def corners(site: Site) -> Iterator[Trial]:
    if site.is_float:
        yield from _edges(site, "corners", _mirrored(0.5, 1, 2.5, 3, 6))


@values(*_ROUNDING)
def ties(site: Site) -> Iterator[Trial]:
    step = float(ml_dtypes.finfo(numpy_dtype(site.dtype)).eps)
    yield from _edges(site, "ties", _mirrored(0.5, 1.5, 2.5, 3.5, 4.5, 1 / step - 0.5, 1 / step - 1.5))
    yield from _edges(site, "near_ties", _mirrored(0.5 - step / 4, 0.5 + step / 2, 1 - step / 2, 1 + step))
    wholes = [1, 2, 1 / step + 1, 2 / step - 1, 2.0**31, 2.0**32 + 512, 2.0**63]
    yield from _edges(site, "whole", _mirrored(*(size for size in wholes if size < limits(site.dtype)[1])))


@values("Abs", "BitwiseNot", "Neg", "Relu", "Shrink", "Sign")
def integer_edges(site: Site) -> Iterator[Trial]:
    if site.is_integer:
        overflows = site.is_signed and site.operator in ("Abs", "Neg")  # at the lowest value
        yield Trial("extremes", [np.resize(site.of(site.extremes()[overflows:]), _SPAN)])
