"""How a node's work divides into smaller nodes of the same operator, each for one block of the output."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from opverdict.generated.families import windows
from opverdict.generated.families.contrib.composition import contrib, is_channels_last
from opverdict.generated.families.contrib.fused import operand
from opverdict.generated.families.reductions import REDUCERS, reduced_axes
from opverdict.generated.oracles import Call

# For each axis of an input, the output's axis that follows it, or None if it is needed whole.
Axes = Sequence[int | None]


class Split(NamedTuple):
    axis: int  # of every output
    size: int
    part: Callable[[int, int], Call]  # from a start and a stop on that axis
    step: int = 1  # that they must be multiples of


class Layout(NamedTuple):
    held: int  # elements that the oracle holds at once, near enough
    splits: Sequence[Split]


Rule = Callable[[Call], Layout]
RULES: dict[str, Rule] = {}

_ELEMENTWISE = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil
    Celu Clip Cos Cosh Div Elu Equal Erf Exp Expm1 Floor GeGLU Gelu Greater GreaterOrEqual HardSigmoid
    HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Log1p Max Mean Min Mish Mod Mul Neg Not Or PRelu Pow
    Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum SwiGLU Swish Tan
    Tanh ThresholdedRelu Where Xor
    com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QuickGelu
"""
# Positions of inputs: the left factor and its parameters, the right one and its own, and those of the output.
_FACTORS = {
    "MatMul": ((0,), (1,), ()),
    "MatMulInteger": ((0, 2), (1, 3), ()),
    "QLinearMatMul": ((0, 1, 2), (3, 4, 5), (6, 7)),
    **dict.fromkeys(contrib("MatMulInteger16", "FusedMatMul", "TransposeMatMul"), ((0,), (1,), ())),
    "com.microsoft.MatMulIntegerToFloat": ((0,), (1, 3, 5), (6,)),
    "com.microsoft.DynamicQuantizeMatMul": ((0,), (1, 2, 3), (4,)),
}
# The weights, and then whatever may have a value for each feature.
_FILTERS = {"Conv": (1, 2), "ConvInteger": (1, 3), "QLinearConv": (3, 4, 5, 8)}


def _rule(*operators: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(operators, rule))
        return rule

    return register


def _given(call: Call, positions: Iterable[int] | None = None) -> dict[int, Any]:
    present = {at: value for at, value in enumerate(call.typed) if value is not None}
    return present if positions is None else {at: present[at] for at in positions if at in present}


def _layout(call: Call, axes: Mapping[int, Axes], made: int, others: Sequence[Split] = ()) -> Layout:
    """`made` counts the elements beside the inputs'."""
    return Layout(made + sum(x.size for x in _given(call).values()), [*_splits(call, axes), *others])


def _splits(call: Call, axes: Mapping[int, Axes]) -> list[Split]:
    """By the position of an input. An input of fewer axes has the last ones, as in broadcasting."""
    followed: dict[int, list[tuple[int, int]]] = {}
    for at, x in _given(call, axes).items():
        for own, axis in enumerate(axes[at][len(axes[at]) - x.ndim :]):
            if axis is not None and x.shape[own] > 1:
                followed.setdefault(axis, []).append((at, own))
    splits = []
    for axis, places in sorted(followed.items()):
        sizes = {call.typed[at].shape[own] for at, own in places}
        if len(sizes) == 1:  # otherwise the node is not valid, which is for its oracle to find
            splits.append(Split(axis, sizes.pop(), functools.partial(_sliced, call, places)))
    return splits


def _sliced(call: Call, places: Iterable[tuple[int, int]], start: int, stop: int) -> Call:
    """Each place is the position of an input, and an axis of it."""
    typed = list(call.typed)
    for at, axis in places:
        typed[at] = typed[at][(*[slice(None)] * axis, slice(start, stop))]
    return replace(call, typed=typed)


def _all_but(rank: int, whole: Iterable[int], is_kept: bool = True) -> Axes:
    """`is_kept` says whether the output still has those axes."""
    needed = {axis % rank for axis in whole}
    free = [axis for axis in range(rank) if axis not in needed]
    return [None if axis in needed else axis if is_kept else free.index(axis) for axis in range(rank)]


@_rule(*_ELEMENTWISE.split())
@_rule(*contrib("QLinearAdd", "QLinearMul", "QLinearLeakyRelu", "QLinearSigmoid", "QLinearWhere"))
def _elementwise(call: Call) -> Layout:
    shape = np.broadcast_shapes(*(x.shape for x in _given(call).values()))
    return _layout(call, dict.fromkeys(_given(call), range(len(shape))), math.prod(shape))


@_rule("QuantizeLinear", "DequantizeLinear", *contrib("QuantizeLinear", "DequantizeLinear"))
def _quantisation(call: Call) -> Layout:
    x, axis = call.typed[0], call.attribute("axis", 1)
    if call.attribute("block_size"):
        return _layout(call, dict.fromkeys((0, 1, 2), _all_but(x.ndim, [axis])), 3 * x.size)
    along = [axis % max(1, x.ndim)]
    return _layout(call, {0: range(x.ndim), 1: along, 2: along}, 3 * x.size)


@_rule(*_FACTORS)
def _matrix_product(call: Call) -> Layout:
    left, right, of_output = _FACTORS[call.operator]
    if "transA" in call.schema.attributes:
        plain = {name: each for name, each in call.attributes.items() if not name.startswith("trans")}
        call = replace(call, typed=[operand(call, "A"), operand(call, "B")], attributes=plain)
    a, b = call.typed[left[0]], call.typed[right[0]]
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    rows, columns = len(batch) if a.ndim > 1 else None, len(shape) - 1 if b.ndim > 1 else None
    axes: dict[int, Axes] = dict.fromkeys(of_output, range(len(shape)))
    axes |= dict.fromkeys(left, (*range(len(batch)), rows, None))
    axes |= dict.fromkeys(right, (*range(len(batch)), None, columns))
    axes |= {at: [rows] for at, parameter in _given(call, left[1:]).items() if parameter.ndim == 1}
    if call.schema.name == "DynamicQuantizeMatMul":  # whose range is that of all of A
        axes = {at: [each if each == columns else None for each in own] for at, own in axes.items()}
    return _layout(call, axes, math.prod(shape))


@_rule("com.microsoft.MatMulNBits")
def _block_product(call: Call) -> Layout:
    a, b, n = call.typed[0], call.typed[1], call.attribute("N")

    def of_features(start: int, stop: int) -> Call:
        typed = list(call.typed)
        for at, each in _given(call, (1, 2, 3, 5)).items():
            typed[at] = (each if at == 5 else each.reshape(n, -1))[start:stop]  # older models' are flat
        return replace(call, typed=typed, attributes={**call.attributes, "N": stop - start})

    made = n * (a.shape[-1] + math.prod(a.shape[:-1]))  # the dequantised weight, and the output
    others = [Split(a.ndim - 1, n, of_features)] if b.size else []
    return _layout(call, {0: _all_but(a.ndim, [-1])}, made, others)


@_rule("Gemm", *contrib("FusedGemm", "QGemm"))
def _gemm(call: Call) -> Layout:
    weights, *others = (3, 4, 5, 6) if call.schema.name == "QGemm" else (1, 2)
    a, b = call.typed[0], call.typed[weights]
    if a.ndim != 2:
        return _layout(call, {}, 0)
    left = (None, 0) if call.attribute("transA") else (0, None)
    right = (1, None) if call.attribute("transB") else (None, 1)
    axes: dict[int, Axes] = {0: left, weights: right, **dict.fromkeys(others, (0, 1))}
    return _layout(call, axes, a.shape[left.index(0)] * b.shape[right.index(1)])


@_rule("Einsum")
def _einsum(call: Call) -> Layout:
    terms, arrow, result = call.attribute("equation").replace(" ", "").partition("->")
    if not arrow or "." in terms:
        return _layout(call, {}, 0)
    axes, sizes = {}, dict.fromkeys(result, 1)
    for at, term in enumerate(terms.split(",")):
        axes[at] = [result.index(letter) if letter in result else None for letter in term]
        sizes |= {letter: size for letter, size in zip(term, call.typed[at].shape, strict=True) if size != 1}
    return _layout(call, axes, math.prod(sizes[letter] for letter in result))


@_rule(*_FILTERS)
def _convolution(call: Call) -> Layout:
    filters, groups = _FILTERS[call.schema.name.removeprefix("Fused")], call.attribute("group")
    x, w = call.typed[0], call.typed[filters[0]]
    slid = windows.slide(x.shape[2:], w.shape[2:], call.attributes)
    made = len(x) * math.prod(windows.counts(slid)) * (x.shape[1] * math.prod(w.shape[2:]) + len(w))
    by_feature = [(at, 0) for at, each in _given(call, filters).items() if each.size > 1]
    share = len(w) // groups

    def of_features(start: int, stop: int) -> Call:
        part = _sliced(call, by_feature, start, stop)
        if groups == 1:
            return part
        part = _sliced(part, [(0, 1)], start // share * w.shape[1], stop // share * w.shape[1])
        return replace(part, attributes={**call.attributes, "group": (stop - start) // share})

    others = [Split(1, len(w), of_features, 1 if groups == 1 else share), *_of_windows(call, slid)]
    return _layout(call, {0: _all_but(x.ndim, range(1, x.ndim))}, made, others)


def _of_windows(call: Call, slid: Sequence[windows.Axis]) -> list[Split]:
    """Each part has the stretch of the input that its windows cover, and explicit pads."""
    is_same, is_strided = call.attribute("auto_pad") in windows.SAME, any(axis.stride > 1 for axis in slid)
    if windows.needs_negative_padding(slid, call.attributes) or (
        is_same and is_strided and call.version < 11
    ):
        return []  # explicit pads would hide a dispute
    reaches = [(axis.kernel - 1) * axis.dilation + 1 for axis in slid]

    def part(at: int, start: int, stop: int) -> Call:
        axis, pads = slid[at], [*(each.before for each in slid), *(each.after for each in slid)]
        low, high = start * axis.stride - axis.before, (stop - 1) * axis.stride - axis.before + reaches[at]
        pads[at], pads[len(slid) + at] = max(0, -low), max(0, high - axis.size)
        stretch = _sliced(call, [(0, 2 + at)], max(0, low), high)
        return replace(stretch, attributes={**call.attributes, "auto_pad": "NOTSET", "pads": pads})

    return [
        Split(2 + at, axis.count, functools.partial(part, at))
        for at, axis in enumerate(slid)
        if max(axis.before, axis.after) < reaches[at]  # or a part could be nothing but padding
    ]


@_rule("ConvTranspose")
def _transposed_convolution(call: Call) -> Layout:
    x, w, groups = *call.typed[:2], call.attribute("group")
    spread = max(math.prod(w.shape[2:]), math.prod(call.attribute("strides", [1])))
    axes = {0: _all_but(x.ndim, range(1, x.ndim))}
    if groups == 1:
        axes |= {1: _all_but(w.ndim, [0, *range(2, w.ndim)]), 2: [1]}
    return _layout(call, axes, 2 * len(x) * math.prod(x.shape[2:]) * w.shape[1] * groups * spread)


@_rule(*(scope + kind for scope in ("", "Global") for kind in ("MaxPool", "AveragePool", "LpPool")))
def _pool(call: Call) -> Layout:
    x, taps = call.typed[0], math.prod(call.attribute("kernel_shape", [1]))
    axes = {0: _all_but(x.ndim, range(2, x.ndim))} if call.output_count == 1 else {}  # indices span them all
    return _layout(call, axes, x.size * taps // math.prod(call.attribute("strides", [1])))


@_rule(*contrib("QLinearConv", "NhwcMaxPool", "QLinearAveragePool", "QLinearGlobalAveragePool"))
def _in_either_layout(call: Call) -> Layout:
    rule, last = _pool if "Pool" in call.schema.name else _convolution, call.typed[0].ndim - 1
    if not is_channels_last(call):
        return rule(call)

    def moved(call: Call, source: int, target: int) -> Call:
        return replace(call, typed=[np.moveaxis(call.typed[0], source, target), *call.typed[1:]])

    def turned(split: Split) -> Split:
        axis = [0, last, *range(1, last)][split.axis]
        return split._replace(axis=axis, part=lambda start, stop: moved(split.part(start, stop), 1, last))

    held, splits = rule(moved(call, last, 1))
    return Layout(held, list(map(turned, splits)))


@_rule(*contrib("FusedConv"))
def _fused_convolution(call: Call) -> Layout:
    places = list(_given(call, [3]))  # of Z, which has the output's shape

    def with_z(split: Split) -> Split:
        along = [(at, split.axis) for at in places]
        return split._replace(part=lambda start, stop: _sliced(split.part(start, stop), along, start, stop))

    held, splits = _convolution(call)
    return Layout(held, list(map(with_z, splits)))


@_rule("BatchNormalization", "InstanceNormalization")
def _by_channel(call: Call) -> Layout:
    x = call.typed[0]
    if call.attribute("training_mode") or any(each.ndim != 1 for each in call.typed[1:]):
        return _layout(call, {}, x.size)
    own = range(x.ndim) if call.schema.name == "BatchNormalization" else _all_but(x.ndim, range(2, x.ndim))
    return _layout(call, {**dict.fromkeys(_given(call), (1,)), 0: own}, x.size)


@_rule("LRN", "GroupNormalization", "LpNormalization", "Softmax", "LogSoftmax", "Hardmax")
def _normalisation(call: Call) -> Layout:
    x, operator, axis = call.typed[0], call.schema.name, call.attribute("axis", 1)
    spans_later_axes = operator == "GroupNormalization" or (operator.endswith("max") and call.version < 13)
    whole = range(axis % x.ndim, x.ndim) if spans_later_axes else [axis]
    return _layout(call, {0: _all_but(x.ndim, whole)}, x.size)


@_rule(
    *("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"),
    *("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"),
)
def _layer_normalisation(call: Call) -> Layout:
    x = call.typed[0]
    axes = _all_but(x.ndim, range(call.attribute("axis", -1) % x.ndim, x.ndim))
    return _layout(call, dict.fromkeys(_given(call), axes), x.size)


@_rule(*REDUCERS, "ArgMax", "ArgMin")
def _reduction(call: Call) -> Layout:
    x, is_noop = call.typed[0], bool(call.attribute("noop_with_empty_axes"))
    if call.schema.name in REDUCERS:
        whole = reduced_axes(call.attribute("axes", call.input(1)), x.ndim, is_noop)
    else:
        whole = [call.attribute("axis")]
    return _layout(call, {0: _all_but(x.ndim, whole, bool(call.attribute("keepdims")))}, x.size)


@_rule("ConstantOfShape")
def _filling(call: Call) -> Layout:
    shape = call.typed[0].tolist()

    def part(axis: int, start: int, stop: int) -> Call:
        return replace(call, typed=[np.array([*shape[:axis], stop - start, *shape[axis + 1 :]])])

    splits = [Split(axis, size, functools.partial(part, axis)) for axis, size in enumerate(shape)]
    return Layout(math.prod(shape), splits)


@_rule("Gather", "com.microsoft.GatherBlockQuantized")
def _gather(call: Call) -> Layout:
    """The table is only indexed, and so does not count."""
    table, indices = call.typed[:2]
    axis = call.attribute("axis", call.attribute("gather_axis")) % table.ndim
    held = indices.size * math.prod(table.shape[:axis] + table.shape[axis + 1 :])
    held *= 8 // call.attribute("bits", 8)  # codes in a byte, at most
    return Layout(held, _splits(call, {1: range(axis, axis + indices.ndim)}))
