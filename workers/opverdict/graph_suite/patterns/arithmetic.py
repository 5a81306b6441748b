"""The algebra of operators that keep elements apart."""

import numpy as np

from opverdict.generated.numbers import limits
from opverdict.graph_suite.growth import broadcast_form, given, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import (
    ALL_NUMBERS,
    ALL_OPSETS,
    ALL_TYPES,
    beside,
    cast,
    commuted,
    either,
    linear,
    produced,
    sizes,
    tensor,
)
from opverdict.graph_suite.registry import NUMBERS, pattern

_COMPARISONS = ("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual")


@pattern("neutral", ALL_NUMBERS, ALL_OPSETS, weight=3)
def neutral(g: PatternGraph) -> str:
    x = tensor(g, g.varied(1, 0))
    x = produced(g, x) if g.varied(True, True, True, False) else x
    removed = g.pick(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1))
    operator, value = g.varied(removed, removed, ("Mul", 0), ("Mul", -1), ("Pow", 1), ("Max", 0))
    form = g.varied([], [1], [1] * g.rank(x), broadcast_form(g, g.shape(x)))
    form = g.often(form, [1] * (g.rank(x) + 1), [0], [2, *[1] * g.rank(x)])
    return commuted(g, operator, x, g.of(np.full(form, value)))


@pattern("with-itself", ALL_NUMBERS)
def with_itself(g: PatternGraph) -> str:
    x = g.source(g.factors(sizes(g, 0)))
    other = g.usually(x, g.source(g.factors(g.shape(x))))
    if g.chance(0.6):
        return g.op(g.pick("Add", "Sub", "Mul", "Div", "Max", "Sum", *_COMPARISONS), x, other)
    there, back = g.shuffled(g.pick(("Add", "Sub"), ("Mul", "Div")))
    y = g.constant(given(g, beside(g, x, g.factors)))
    return g.op(back, g.op(there, other, y), y)


@pattern("linear-chain", ALL_NUMBERS, weight=2)
def linear_chain(g: PatternGraph) -> str:
    """Constants are merged and distributed, which a division of integers does not bear."""
    y = tensor(g, 0)
    for _ in range(g.number(2, 4)):
        y = linear(g, y, g.pick([], broadcast_form(g, g.shape(y))))
    return y


@pattern("Div-Mul", (*NUMBERS, "int32", "int64"), ALL_OPSETS, weight=2)
def div_mul(g: PatternGraph) -> str:
    x, way = g.source(g.factors(sizes(g))), g.varied(*["Div"] * 6, "Reciprocal", "Pow")
    one = g.of(np.ones([1] * g.varied(0, 1, g.rank(x) + 1)))
    y = g.op(way, one, x) if way == "Div" else g.op(way, x, *[-1] * (way == "Pow"))
    return commuted(g, "Mul", y, g.usually(g.input(*broadcast_form(g, g.shape(x))), x, y))


@pattern("powers", weight=2)
def powers(g: PatternGraph) -> str:
    """Pairs that cancel or merge, though some only for a positive base."""
    shape = sizes(g, 0)
    y = g.source(g.factors(shape) if g.chance(0.5) else g.data(shape, 0.5, 2))
    for _ in range(g.pick(1, 2, 2, 3)):
        operator = g.pick("Pow", "Pow", "Pow", "Mul", "Sqrt", "Reciprocal", "Div", "Exp", "Log", "Abs")
        if operator == "Pow":
            exponent = g.pick(2, 2, 0.5, -0.5, -1, -2, 1, 3, 4, 0)
            y = g.op(operator, y, g.of(exponent, g.pick(g.dtype, g.dtype, g.dtype, "float32", "int64")))
        else:
            y = g.op(operator, *{"Mul": [y, y], "Div": [g.constant(g.pick(1, 2)), y]}.get(operator, [y]))
    return y


@pattern("powers-of-two", ("int32", "int64", "int8", "uint8", "uint32", "int16"))
def powers_of_two(g: PatternGraph) -> str:
    """A shift or a mask rounds down, where a division rounds towards zero."""
    x, operator = tensor(g, reach=6), g.pick("Mul", "Div", "Div", "Mod")
    y = g.op(operator, x, g.usually(g.pick(2, 4), -2, 3), fmod=g.pick(0, 1) if operator == "Mod" else None)
    return grow_from(g, y, g.pick("Add", "Mul", "Div", "Cast"))


@pattern("signs", NUMBERS)
def signs(g: PatternGraph) -> str:
    def negated(x: str) -> str:
        way = g.pick("Neg", "Mul", "Sub")
        return g.op(way, x) if way == "Neg" else commuted(g, way, x, -1) if way == "Mul" else g.op(way, 0, x)

    after = g.pick("Add", "Add", "Sub", "Neg", "Abs", "Relu", "Max", "ReduceMax", "Less", "Floor")
    y = grow_from(g, negated(tensor(g)), after)
    return negated(y) if g.chance(0.4) else y


@pattern("Relu-Clip", (*("float32", "float64") * 3, "float16", "int32", "int8"), ALL_OPSETS, 3)
def relu_clip(g: PatternGraph) -> str:
    low, high = g.pick(None, -1, -1, 0, 1), g.usually(g.pick(None, 1, 6), 0, -1)
    return g.op("Clip", g.op("Relu", tensor(g, 0, reach=8)), min=low, max=high)


@pattern("bounds", ALL_NUMBERS, weight=2)
def bounds(g: PatternGraph) -> str:
    """Bounds in a row become one Clip, even when they leave nothing between them."""
    y = tensor(g, reach=4)
    for operator in g.pick(
        ("Max", "Min"), ("Min", "Max"), g.shuffled(("Clip", "Clip", "Relu", "Min", "Max"))[:2]
    ):
        low, high = g.usually((g.pick(-1, 0, 1), g.pick(2, 3)), (4, 5), (-3, -2), limits(g.dtype))
        if operator == "Clip":
            y = g.op(operator, y, min=g.pick(low, low, None), max=g.pick(high, high, None))
        else:
            y = (
                g.op(operator, y)
                if operator == "Relu"
                else commuted(g, operator, y, low if operator == "Max" else high)
            )
    return y


@pattern("Not-Where", NUMBERS, weight=2)
def not_where(g: PatternGraph) -> list[str]:
    x = tensor(g)
    fed = g.varied(True, False)
    mask = g.source(g.data(beside(g, x).shape, dtype="bool")) if fed else g.op(g.pick(*_COMPARISONS), x, 0)
    mask = g.op("Not", g.op("Not", mask) if g.usually(False, True) else mask)
    ys = [g.op("Where", mask, *g.shuffled([x, given(g, beside(g, x))])) for _ in range(g.pick(1, 1, 2))]
    if g.usually(False, True):  # it is read as a value too
        ys.append(g.op("Where", mask, *g.shuffled([mask, g.feed(g.data(g.shape(mask), dtype="bool"))])))
    return ys


@pattern("known-Where", ALL_TYPES)
def known_where(g: PatternGraph) -> str:
    """The side that is never chosen still takes part in broadcasting."""
    shape = sizes(g)
    mask = np.full(broadcast_form(g, shape), g.chance(0.5))
    if g.usually(False, True):
        mask.reshape(-1)[-1:] ^= True
    x = g.input(*shape)
    return g.op(
        "Where", mask, *g.shuffled([x, either(g, x, g.input(*broadcast_form(g, shape)), beside(g, x))])
    )


@pattern("logic", NUMBERS)
def logic(g: PatternGraph) -> str:
    x = g.source(g.grid(sizes(g), -1, 1))
    mask = commuted(g, g.pick(*_COMPARISONS), x, given(g, g.grid(beside(g, x).shape, -1, 1)))
    for operator in g.shuffled(("Not", "Not", "And", "Or", "Xor", "Equal"))[: g.number(1, 2)]:
        known = np.full(broadcast_form(g, g.shape(mask)), g.chance(0.5))
        mask = (
            g.op(operator, mask)
            if operator == "Not"
            else commuted(g, operator, mask, either(g, known, known, mask))
        )
    return commuted(g, "Mul", x, cast(g, mask, g.dtype)) if g.chance(0.5) else g.op("Where", mask, x, 0)


@pattern("Expand-elementwise", NUMBERS, weight=2)
def expand_elementwise(g: PatternGraph) -> str:
    """The broadcast may be dropped or put off only if the other operand makes up for it."""
    shape = sizes(g)
    x, small = g.input(*g.varied(shape, broadcast_form(g, shape))), g.data(broadcast_form(g, shape, True))
    way, target = g.pick("Expand", "Expand", "Tile", "ConstantOfShape"), g.pick(shape, shape, None)
    if way == "Tile":
        lengths = [*[1] * len(shape), *small.shape][-len(shape) :]
        y = g.op(
            way, g.feed(small.reshape(lengths)), [n // max(m, 1) for n, m in zip(shape, lengths, strict=True)]
        )
    elif way == "Expand":
        y = g.op(way, given(g, small), target or g.op("Shape", x))
    else:
        y = g.op(way, target or g.op("Shape", x), value=g.of([g.pick(0, 1, 2)]))
    return commuted(g, g.pick("Add", "Mul", "Sub", "Max", "Less"), x, y)
