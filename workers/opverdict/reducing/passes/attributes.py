"""Passes that leave each node plainer."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from opverdict.core.values import from_numpy
from opverdict.cutting.source import names_read
from opverdict.reducing.draft import Draft, copy_of
from opverdict.reducing.roles import settings_of
from opverdict.reducing.search import Search

_EXTENTS = ("pads", "strides", "dilations", "kernel_shape", "output_padding")


def drop_operands(search: Search) -> None:
    """Optional and variadic inputs, and outputs that nothing reads."""
    position = 0
    while position < len(search.draft.nodes):
        if not search.offer_any(_with_fewer_operands(search.draft, position)):
            position += 1


def _with_fewer_operands(draft: Draft, position: int) -> Iterator[Draft]:
    node = draft.nodes[position]
    read = {*draft.outputs, *(name for each in draft.nodes for name in names_read(each))}
    if len(node.output) > 1 and node.output[-1] not in read:
        copy = copy_of(node)
        del copy.output[-1]
        yield draft.with_node(position, copy).loosened()
    is_variadic = node.op_type in ("Concat", "Sum", "Mean", "Max", "Min", "SequenceConstruct")
    for at in reversed(range(len(node.input) if len(node.input) > 1 else 0)):
        copy = copy_of(node)
        if is_variadic or at == len(node.input) - 1:
            del copy.input[at]
        else:
            copy.input[at] = ""
        yield draft.with_node(position, copy).loosened().pruned()


def drop_attributes(search: Search) -> None:
    for position in range(len(search.draft.nodes)):
        for at in reversed(range(len(search.draft.nodes[position].attribute))):
            copy = copy_of(search.draft.nodes[position])
            del copy.attribute[at]
            search.offer(search.draft.with_node(position, copy).loosened())


def lower_settings(search: Search) -> None:
    """The numbers of windows, pads, shapes and bounds, one at a time."""
    for position in range(len(search.draft.nodes)):
        for at, attribute in enumerate(search.draft.nodes[position].attribute):
            for index in range(len(attribute.ints) if attribute.name in _EXTENTS else 0):
                node = search.draft.nodes[position]
                search.offer_any(
                    search.draft.with_node(position, _with_ints(node, at, numbers)).loosened()
                    for numbers in _lowered(node.attribute[at].ints, index)
                )
    for name, tensor in settings_of(search.draft).items():
        for index in range(tensor.numpy().size):
            array = search.draft.tensors[name].numpy()
            arrays = (
                np.array(x, array.dtype).reshape(array.shape) for x in _lowered(array.ravel().tolist(), index)
            )
            search.offer_any(search.draft.with_values({name: from_numpy(x)}).loosened() for x in arrays)


def _lowered(numbers: Sequence[int], index: int) -> Iterator[list[int]]:
    for lower in dict.fromkeys((0, 1, 2, min(numbers[index] // 2, 1024))):
        if 0 <= lower < numbers[index]:
            yield [*numbers[:index], lower, *numbers[index + 1 :]]


def _with_ints(node: onnx.NodeProto, at: int, numbers: Sequence[int]) -> onnx.NodeProto:
    copy = copy_of(node)
    copy.attribute[at].ints[:] = numbers
    return copy
