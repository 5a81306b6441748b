"""Smaller sizes for a signature whose case would take too much time or memory."""

import math
from collections.abc import Mapping
from dataclasses import replace

import onnx

from opverdict.generated.families.contrib.composition import contrib
from opverdict.inspection.nodes import Disagreement, inferred
from opverdict.signatures.signature import Operand, Signature

MOST_ELEMENTS = 1 << 24  # of one value of a case, if its sizes can give way
MOST_IN_ALL = 1 << 28  # over all cases, beyond which each gets less
_ALIGNMENT = 64  # a size keeps its remainder, so that the same tails of vectorised loops are run
_LEAST = 4
# The sizes of onnxruntime's operators that can give way: by the position of an input, its axis of that size.
_ROWS = {
    **{name: {0: -2} for name in contrib("MatMulNBits", "DynamicQuantizeMatMul", "MatMulIntegerToFloat")},
    **{name: {0: -2} for name in contrib("Gelu", "FastGelu", "BiasGelu", "QuickGelu")},
    **{x: {0: -2, 1: -2} for x in contrib("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")},
}
_WEIGHT_ROWS = {
    "com.microsoft.MatMulNBits": {1: 0, 2: 0, 3: 0, 5: 0},
    "com.microsoft.GatherBlockQuantized": {0: 0, 2: 0, 3: 0},
    "com.microsoft.EmbedLayerNormalization": {2: 0},
}


def elements_of(signature: Signature) -> list[int]:
    """Of each of its values, as far as they can be told. Raises Disagreement."""
    shapes = [shape for each in signature.operands for shape in each.items or [each.shape]]
    outputs = [each.size for each in inferred(signature.typed) if each.is_concrete]
    return [*map(math.prod, shapes), *outputs]


def shrunk(signature: Signature, most: int) -> Signature:
    """Until no value has more than `most` elements, or no size can give way."""
    if signature.typed.schema is None:  # no inference would tell whether its new sizes agree
        return _along_free_axes(signature, most)
    counts = elements_of(signature)
    while max(counts, default=0) > most:
        outputs = [each.sizes for each in inferred(signature.typed)]
        shapes = [*(each.shape for each in signature.operands), *outputs]
        sizes = {size for shape in shapes if math.prod(shape) > most for size in shape if size >= _LEAST}
        for size in sorted(sizes - _in_blocks(signature), reverse=True):
            smaller = _with_size(signature, size, _halved(size))
            try:
                fewer = elements_of(smaller)
            except Disagreement:
                continue
            if len(fewer) == len(counts) and sum(fewer) < sum(counts) and fewer.count(0) == counts.count(0):
                signature, counts = smaller, fewer
                break
        else:
            break
    return signature


def _along_free_axes(signature: Signature, most: int) -> Signature:
    operator = signature.typed.operator
    ways = [_ROWS[operator]] if operator in _ROWS else []
    if operator in _WEIGHT_ROWS and not signature.typed.attribute("gather_axis"):
        ways += [_WEIGHT_ROWS[operator]] if signature.typed.attribute("quantize_axis", 1) else []
    while max(counts := elements_of(signature), default=0) > most:
        halved = (_with_halved_axes(signature, axes) for axes in ways)
        smaller = min(halved, key=lambda each: sum(elements_of(each)), default=signature)
        if max(elements_of(smaller)) >= max(counts) and sum(elements_of(smaller)) > sum(counts) * 0.9:
            break
        signature = smaller
    return signature


def _with_halved_axes(signature: Signature, axes: Mapping[int, int]) -> Signature:
    typed, frame = signature.typed, onnx.ModelProto()
    frame.CopyFrom(signature.frame)
    shapes = {each.name: list(each.shape) for each in signature.operands}
    places = {name: axes[at] for at, name in enumerate(typed.node.input) if name and at in axes}
    sizes = [shapes[name][axis] if len(shapes[name]) >= max(1, -axis) else 0 for name, axis in places.items()]
    features = [each for each in frame.graph.node[0].attribute if each.name == "N" and 0 not in axes]
    old = features[0].i if features else min(sizes, default=0)
    if old < _LEAST or any(not size or size % old for size in sizes):
        return signature
    for name, axis in places.items():
        shapes[name][axis] = shapes[name][axis] // old * _halved(old)  # a flat one has several to a row
    for attribute in features:
        attribute.i = _halved(old)
    # Indices into a table that has shrunk are made up anew.
    stale = {name for at, name in enumerate(typed.node.input) if typed.role(at) in ("indices", "input_ids")}
    operands = [
        each._replace(shape=tuple(shapes[each.name]), values=None if each.name in stale else each.values)
        for each in signature.operands
    ]
    return replace(signature, frame=frame, operands=operands)


def _halved(size: int) -> int:
    blocks, rest = divmod(size, _ALIGNMENT)
    return blocks // 2 * _ALIGNMENT + rest if blocks > 1 else size // 2


def _in_blocks(signature: Signature) -> set[int]:
    """The size that blocked scales divide, which inference does not check."""
    typed = signature.typed
    if not typed.attribute("block_size"):
        return set()
    return {
        each.shape[typed.attribute("axis", 1) % len(each.shape)] for each in signature.operands if each.shape
    }


def _with_size(signature: Signature, old: int, new: int) -> Signature:
    typed = signature.typed
    settings = {name for at, name in enumerate(typed.node.input) if typed.takes_setting(at)}
    indices = {name for at, name in enumerate(typed.node.input) if typed.takes_indices(at)}

    def changed(operand: Operand) -> Operand:
        values = None if operand.name in indices else operand.values
        if values and operand.name in settings:
            values = [new if each == old else each for each in values]
        return operand._replace(
            shape=tuple(new if each == old else each for each in operand.shape), values=values
        )

    frame = onnx.ModelProto()
    frame.CopyFrom(signature.frame)
    for attribute in frame.graph.node[0].attribute:
        if (attribute.name, attribute.i) == ("group", old):
            attribute.i = new
        elif attribute.name == "kernel_shape":
            attribute.ints[:] = [new if each == old else each for each in attribute.ints]
    return replace(signature, frame=frame, operands=list(map(changed, signature.operands)))
