"""Smaller sizes for a signature whose case would take too much time or memory."""

import math
from dataclasses import replace

import onnx

from opverdict.inspection.nodes import Disagreement, inferred
from opverdict.signatures.signature import Operand, Signature

MOST_ELEMENTS = 1 << 24  # of one value of a case, if its sizes can give way
MOST_IN_ALL = 1 << 28  # over all cases, beyond which each gets less
_ALIGNMENT = 64  # a size keeps its remainder, so that the same tails of vectorised loops are run
_LEAST = 4


def elements_of(signature: Signature) -> list[int]:
    """Of each of its values, as far as they can be told. Raises Disagreement."""
    shapes = [shape for each in signature.operands for shape in each.items or [each.shape]]
    outputs = [each.size for each in inferred(signature.typed) if each.is_concrete]
    return [*map(math.prod, shapes), *outputs]


def shrunk(signature: Signature, most: int) -> Signature:
    """Until no value has more than `most` elements, or no size can give way."""
    if signature.typed.schema is None:  # nothing would tell whether its new sizes agree
        return signature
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
