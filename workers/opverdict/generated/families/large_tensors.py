"""Tensors past the sizes at which kernels cut their work into blocks, or share it among threads."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from opverdict.generated.drafts import Draft
from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.samplers import case_name, composes
from opverdict.generated.versions import opset_of
from opverdict.suites.schemas import schema_of

Node = Callable[[Chain, str], object]  # adds one node of the operator

_OPSET = 21
_LONG = 10_243  # a prime, so that every block size leaves a tail
_ROW = 64


def _on(*shape: int, **settings: object) -> Node:
    return lambda c, operator: c.op(operator, c.feed(c.grid(shape, -1, 2)), **settings)


def _ranked(count: int, *shape: int, **settings: object) -> Node:
    return lambda c, operator: c.several(operator, count, [c.feed(c.distinct(shape))], settings)


def _product(m: int, k: int, n: int, is_packed: bool) -> Node:
    def product(c: Chain, operator: str) -> str:
        b = c.grid((k, n), -1, 2)
        return c.op(operator, c.feed(c.grid((m, k), -1, 2)), b if is_packed else c.feed(b))

    return product


def _convolution(channels: int, size: int) -> Node:
    return lambda c, operator: c.op(
        operator, c.input(1, channels, size, size), c.grid((channels, channels, 3, 3)), pads=[1] * 4
    )


def _indices(c: Chain, *shape: int) -> str:
    return c.feed(np.argsort(c.random.uniform(size=shape)).astype(np.int64))


_REDUCED = {
    "rows": _on(131, 79, axes=[1]),
    "columns": _on(131, 79, axes=[0]),
    "inner": _on(37, 9, 37, axes=[1]),
}
_PRODUCTS = {
    "wide": _product(3, 35, 291, is_packed=False),
    "wide,packed": _product(3, 35, 291, is_packed=True),
    "deep,packed": _product(17, 523, 19, is_packed=True),
    "tall": _product(291, 19, 19, is_packed=False),
}
_CONVOLUTIONS = {"image": _convolution(2, 67), "channels": _convolution(35, 5)}
_LOGITS = {"row": _on(1, _LONG), "columns": _on(79, 131, axis=0)}
_NODES: dict[str, dict[str, Node]] = {
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"), _REDUCED),
    **dict.fromkeys(("MatMul", "Gemm"), _PRODUCTS),
    **dict.fromkeys(("Conv", "ConvTranspose"), _CONVOLUTIONS),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _LOGITS),
    **{name: {"vector": _on(_LONG)} for name in ("Sigmoid", "Tanh", "Erf", "Gelu")},
    **{name: {"row": _on(1, 1, 3, 2063, kernel_shape=[3, 3])} for name in ("MaxPool", "AveragePool")},
    "ArgMax": {"row": _ranked(1, _LONG), "columns": _ranked(1, 131, 79)},
    "TopK": {"row": _ranked(2, _LONG, K=[5]), "rows": _ranked(2, 79, 131, K=[40])},
    "Transpose": {"matrix": _on(131, 79), "image": _on(1, 35, 17, 19, perm=[0, 2, 3, 1])},
    "Expand": {"rows": _on(35, 1, 17, shape=[35, 19, 17])},
    "Tile": {"rows": _on(35, 17, repeats=[3, 7])},
    "CumSum": {"columns": lambda c, op: c.op(op, c.feed(c.grid((19, 523), 0, 2)), c.of(0, "int64"))},
    "Add": {"row": lambda c, op: c.op(op, c.input(79, 131), c.input(131))},
    "Gather": {"rows": lambda c, op: c.op(op, c.input(523, 19), _indices(c, 523))},
    "GatherElements": {"row": lambda c, op: c.op(op, c.input(1, _LONG), _indices(c, 1, _LONG), axis=1)},
    "LayerNormalization": {"rows": lambda c, op: c.op(op, c.input(5, 1031), c.nonzero([1031]))},
    "QuantizeLinear": {"axis": lambda c, op: c.op(op, c.input(3, 1031), c.of([0.25, 0.125, 2**-6]), axis=0)},
    "Resize": {"image": _on(1, 1, 35, 67, sizes=[1, 1, 70, 134], mode="linear")},
}


def _register(operator: str) -> None:
    @composes(operator)
    def large(seed: int) -> Iterator[Draft]:
        schema = schema_of(operator, _OPSET)
        assert schema
        for word, add_node in _NODES[operator].items():
            name = case_name(schema, "float32", f"large_{word}")
            c = Chain(opset_of(schema), "float32", seed, name)
            add_node(c, operator)
            yield Draft(name, c.opset, c.nodes, c.given, c.nodes[0].output, c.constants, is_for_threads=True)


for _operator in _NODES:
    _register(_operator)


def _register_contended(operator: str, copies: int, index_width: int) -> None:
    @composes(operator)
    def contended(seed: int) -> Iterator[Draft]:
        """Adds to two rows for so long that threads meet there even on a busy host. Tile keeps it small."""
        schema = schema_of(operator, _OPSET)
        assert schema
        name = case_name(schema, "float32", "contended")
        c = Chain(opset_of(schema), "float32", seed, name)
        x, rows = c.input(2, _ROW), c.feed(c.of([[0] * index_width, [1] * index_width], "int64"))
        indices, updates = (
            c.op("Tile", each, [copies, 1]) for each in (rows, c.feed(c.grid((2, _ROW), 1, 2)))
        )
        y = c.op(operator, x, indices, updates, reduction="add")
        draft = Draft(
            name, c.opset, c.nodes, c.given, [y], c.constants, is_for_threads=True, supporting=("Tile",)
        )
        yield replace(draft, gain=0)  # every partial sum of these quarters is exact


_register_contended("ScatterND", 25_000, 1)
_register_contended("ScatterElements", 2_000, _ROW)
