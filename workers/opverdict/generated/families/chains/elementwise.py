"""Element-wise nodes that are merged or removed."""

import numpy as np

from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.families.chains.recipes import BOTH, NUMBERS, OPSETS, product, recipe
from opverdict.generated.families.chains.steps import Step, step
from opverdict.generated.numbers import kind_of
from opverdict.generated.sites import onnx_type

Sizes = tuple[int, ...]

_CLAMPS: dict[str, Step] = {
    "Relu": step("Relu"),
    "Clip": step("Clip", min=-2, max=3),
    "Clip_high": step("Clip", min=1, max=5),
    "Clip_negative": step("Clip", min=-4, max=-1),
    "Clip_min": step("Clip", min=-1),
    "Clip_max": step("Clip", max=2),
    "Max": step("Max", 2),
    "Min": step("Min", -1),
}


@recipe(
    "{first}-{second}",
    product(first=_CLAMPS, second=_CLAMPS),
    dtypes=(*NUMBERS, "int8"),
    opsets=(10, *OPSETS),
)
def clamps(c: Chain, first: str, second: str) -> str:
    return _CLAMPS[second](c, _CLAMPS[first](c, c.feed(c.distinct((3, 5)))))


@recipe(
    "{first}-{second}",
    product(first=["Add", "Sub"], second=["Add", "Sub"], swapped=["none", "first", "second"]),
    product(first=["Mul", "Div"], second=["Mul", "Div"], swapped=["none", "first", "second"]),
    dtypes=NUMBERS,
)
def reassociation(c: Chain, first: str, second: str, swapped: str) -> str:
    y = c.either_way(first, c.feed(c.grid((2, 3), 1, 4)), 3, swapped == "first")
    return c.either_way(second, y, c.grid([3], 1, 2), swapped == "second")


def _reciprocal_product(c: Chain, numerator: int, shape: Sizes, swapped: bool) -> str:
    quotient = c.op("Div", c.of(np.full(shape, numerator)), c.feed(c.grid((2, 3), 0.5, 1)))
    return c.either_way("Mul", quotient, c.feed(c.grid((2, 3), 2, 4)), swapped)


for _dtypes in (NUMBERS[:3], NUMBERS[3:]):
    recipe("Div-Mul", product(numerator=[1, 2], shape=[(), (3,), (1, 1, 1)], swapped=BOTH), dtypes=_dtypes)(
        _reciprocal_product
    )


@recipe("Not-Where", product(nots=[1, 2], wheres=[1, 2], condition=[(2, 3), (3,), ()]), dtypes=NUMBERS)
def negated_choice(c: Chain, nots: int, wheres: int, condition: Sizes) -> list[str]:
    flags = c.feed(c.uniform(condition, dtype="bool"))
    for _ in range(nots):
        flags = c.op("Not", flags)
    return [c.op("Where", flags, c.input(2, 3), c.grid([3], 3, 4)) for _ in range(wheres)]


@recipe("{comparison}-Not", product(comparison=["Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"]))
def negated_comparison(c: Chain, comparison: str) -> str:
    """With NaN, `not less` is not `greater or equal`."""
    a, b = c.feed(c.of([1, 2, 3, np.nan, 1])), c.feed(c.of([2, 2, 2, 2, np.nan]))
    return c.op("Not", c.op(comparison, a, b))


@recipe(
    "Neg-{operator}-Abs",
    product(operator=["Add", "Sub"], constant=[0], shape=[(), (3,), (1, 1, 1), (2, 1, 1)], swapped=BOTH),
    product(operator=["Mul", "Div"], constant=[1], shape=[(), (3,), (1, 1, 1), (2, 1, 1)], swapped=BOTH),
    product(operator=["Mul", "Pow"], constant=[0, -1, 2], shape=[(), (1, 1, 1)], swapped=[False]),
    dtypes=NUMBERS,
)
def neutral_constant(c: Chain, operator: str, constant: int, shape: Sizes, swapped: bool) -> list[str]:
    """Between other nodes, since a rewrite may leave a graph's own inputs and outputs alone."""
    x = c.op("Neg", c.feed(c.nonzero((2, 3))))
    y = c.either_way(operator, x, c.of(np.full(shape, constant)), swapped)
    return [c.op("Abs", y), c.op("Sign", y)]


@recipe("Neg-{operator}-Neg", product(operator=["Add", "Sub", "Mul", "Div"], off=["tiny", "last"]))
def nearly_neutral_constant(c: Chain, operator: str, off: str) -> str:
    neutral = float(operator in ("Mul", "Div"))
    constant = neutral + 2.0**-10 if off == "tiny" else c.of([neutral, neutral, 2])
    return c.op("Neg", c.op(operator, c.op("Neg", c.feed(c.nonzero((2, 3)))), constant))


_IDLE: dict[str, Step] = {
    "Identity": step("Identity"),
    "Dropout": step("Dropout", ratio=0.5),
    "Cast": lambda c, x: c.op("Cast", x, to=onnx_type(c.dtype)),
    "Mul": lambda c, x: c.op("Mul", 1, x),
    "Div": lambda c, x: c.op("Div", x, 1),
    "Expand": step("Expand", [1, 3]),
}


@recipe("{first}-{second}-idle", product(first=_IDLE, second=_IDLE), dtypes=NUMBERS)
def idle_pairs(c: Chain, first: str, second: str) -> str:
    """Removing one node must not strand what the removal of its neighbour relies on."""
    return _IDLE[second](c, _IDLE[first](c, c.input(2, 3)))


@recipe("{operator}-Div-Mul", product(operator=["Identity", "Cast", "Dropout"], swapped=BOTH), dtypes=NUMBERS)
def idle_factor(c: Chain, operator: str, swapped: bool) -> str:
    quotient = c.op("Div", 1, c.feed(c.grid((2, 3), 0.25, 0.5)))
    return c.either_way("Mul", quotient, _IDLE[operator](c, c.input(2, 3)), swapped)


@recipe(
    "{first}-{second}",
    product(first=["Neg", "Abs", "Relu", "Reciprocal", "Floor"], second=["Neg", "Abs", "Reciprocal"]),
    [{"first": "Exp", "second": "Log"}, {"first": "Ceil", "second": "Floor"}],
    dtypes=NUMBERS,
)
def unary_pairs(c: Chain, first: str, second: str) -> str:
    return c.op(second, c.op(first, c.feed(c.of([-3.5, -1.25, 1.5, 2.75] if c.is_float else [-3, -1, 2, 5]))))


@recipe("{square}-Sqrt", product(square=["Mul", "Pow"]))
def root_of_square(c: Chain, square: str) -> str:
    x = c.input(2, 5)
    return c.op("Sqrt", c.op(square, x, x if square == "Mul" else 2))


def _telling_values(source: str, through: str) -> list[float]:
    """Values that both types can take, and that the way through the second changes if anything does."""
    if kind_of(source) == "float":
        # Fractions under a half, which cutting and rounding treat alike.
        return [0, 0.3, 1.2, 100.4, *([] if through.startswith("u") else [-2.3])]
    if source == "bool" or through == "int8":
        return [0, 1] if source == "bool" else [0, 1, 100, -100]
    large = {"float16": 2049, "bfloat16": 257, "float32": 2**24 + 1}.get(through, 200)
    return [0, 1, 2, large, *([2**53 + 1] if (source, through) == ("int64", "float64") else [])]


_WAYS = ["float16", "bfloat16", "float32", "float64", "int32", "int8", "uint8", "bool"]


def _cast_twice(c: Chain, through: str, to: str | None, between: bool) -> str:
    x = c.feed(c.of(_telling_values(c.dtype, through)))
    y = c.op("Cast", c.op("Abs", x) if between else x, to=onnx_type(through))
    y = c.op("Cast", y, to=onnx_type(to or c.dtype))
    return c.op("Neg", y) if between else y


for _source in NUMBERS:
    _others = [dtype for dtype in _WAYS if dtype != _source]
    recipe(
        "Cast-Cast",
        product(through=_others, to=[None], between=BOTH),
        product(through=_others[::2], to=["float32" if _source == "float64" else "float64"], between=[False]),
        dtypes=[_source],
    )(_cast_twice)


def _rounding_error(c: Chain, through: str, between: str | None) -> str:
    """A tie moves by half a step however it is rounded, but not at all if the casts are dropped."""
    tie = {"float16": 2**11, "bfloat16": 2**8, "float32": 2**24}[through] + 1
    x = c.feed(c.of([tie, tie + 2, tie + 4]))
    y = c.op("Cast", x, to=onnx_type(through))
    y = c.op("Cast", c.op(between, y) if between else y, to=onnx_type(c.dtype))
    return c.op("Abs", c.op("Sub", y, x))


for _source, _narrower in {"float32": _WAYS[:2], "float64": _WAYS[:3], "int64": _WAYS[:3]}.items():
    recipe("Cast-Cast-Sub", product(through=_narrower, between=[None, "Identity"]), dtypes=[_source])(
        _rounding_error
    )
