"""Trivial models that tell a broken host from a failing case."""

import struct

from opverdict.core.case import Case, DataSet, Tolerance
from opverdict.core.tiny_model import one_node_model
from opverdict.core.values import Tensor, Value

_SHAPE = (1, 1, 2, 2)


def _canary(operator: str, inputs: list[list[int]], output: list[int]) -> Case:
    def tensor(numbers: list[int]) -> Value:
        return Tensor("float32", _SHAPE, struct.pack("4f", *numbers))

    feed = {f"canary_{number}": tensor(numbers) for number, numbers in enumerate(inputs)}
    model = one_node_model(operator, list(feed), "canary_out", _SHAPE)
    return Case(model, ("canary_out",), (DataSet(feed, {"canary_out": tensor(output)}),), Tolerance())


# One that works is enough: a bug in Add is a result, and a young backend may lack any of these.
CANARIES = {
    "Add": _canary("Add", [[1, 2, 3, 4], [8, 6, 4, 2]], [9, 8, 7, 6]),
    "Relu": _canary("Relu", [[-1, 2, -3, 4]], [0, 2, 0, 4]),
    "Mul": _canary("Mul", [[1, 2, 3, 4], [8, 6, 4, 2]], [8, 12, 12, 8]),
    "Identity": _canary("Identity", [[1, 2, 3, 4]], [1, 2, 3, 4]),
}
