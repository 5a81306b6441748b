"""Runtimes trade accuracy for speed on purpose in a few quantised forms. No author would call that a fault.

So a graph takes such a form only with values for which the trade loses nothing. The rewrite still fires, and
a wrong answer is then its own fault. Other rewrites may come first, so the forms are recognised generously.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto

from opverdict.generated.numbers import Array, Undefined, dtype_of, limits
from opverdict.suites.graphs import walk

Q, DQ = "QuantizeLinear", "DequantizeLinear"
LEAST_BLOCK = 16  # of the activations that a kernel rounds to int8 with one scale

_MOVES = (
    *("Transpose", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Expand", "MaxPool", "Pad"),
    *("Cast", "Gather"),
)
_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_FOLDED = ("Add", "Sum", "Mul", "BatchNormalization")  # into a product's weights or bias


def check_trades(
    made: NodeProto, nodes: Sequence[NodeProto], tensors: Mapping[str, Any], constants: Collection[str]
) -> None:
    """Of a node that is about to follow the others. Raises Undefined."""
    if made.op_type not in (Q, DQ, *_PRODUCTS):
        return
    past = _Past({name: each for each in nodes for name in each.output if name}, tensors, constants)
    if made.op_type == DQ:
        keeps_all = _merges_freely(past, made)
    elif made.op_type == Q:
        keeps_all = _quantises_freely(past, made)
    else:
        keeps_all = _multiplies_freely(past, made)
    if not keeps_all:
        raise Undefined("a runtime may give up accuracy here on purpose")


@dataclass(frozen=True)
class _Past:
    makers: Mapping[str, NodeProto]
    tensors: Mapping[str, Any]
    constants: Collection[str]

    def behind(self, name: str, *wanted: str, through: Collection[str] = ()) -> NodeProto | None:
        """Looks through the nodes that only move values or leave them as they are."""
        while (maker := self.makers.get(name)) and maker.op_type not in wanted:
            if maker.op_type == "If" and any(each.op_type == DQ for each in walk([maker])):
                raise Undefined("the branch may be inlined, and its tensors are no longer known")
            sources = maker.input[:1] if maker.op_type in (*_MOVES, *through) else maker.input
            kept = (x for x in sources if maker.op_type in (*_MOVES, *through) or self._is_same(x, name))
            name = next(kept, "")
        return maker

    def _is_same(self, one: str, other: str) -> bool:
        x, y = self.tensors.get(one), self.tensors[other]
        return isinstance(x, np.ndarray) and isinstance(y, np.ndarray) and np.array_equal(x, y)

    def is_constant(self, name: str) -> bool:
        maker = self.makers.get(name)
        return all(map(self.is_constant, maker.input)) if maker else not name or name in self.constants

    def grid(self, node: NodeProto) -> tuple[Array, Array]:
        """Its scale and zero point."""
        scale, *zero = (self.tensors[name].astype(np.float64) for name in node.input[1:] if name)
        return scale, zero[0] if zero else np.zeros_like(scale)

    def type(self, name: str) -> str:
        return dtype_of(self.tensors[name])


def _on_grid(x: Array, scale: Any, zero: Any, dtype: str) -> Array:
    return np.asarray((np.clip(np.rint(x / scale) + zero, *limits(dtype)) - zero) * scale)


def _spanning(low: float, high: float, dtype: str) -> tuple[float, float]:
    """The scale and zero point with which the type covers this range."""
    lowest, highest = limits(dtype)
    scale = (high - low) / (highest - lowest) or 1.0
    return scale, round(lowest - low / scale)


def _merges_freely(past: _Past, last: NodeProto) -> bool:
    """Two round trips in a row become one, over the range that they share."""
    third = past.behind(last.input[0], Q)
    second = third and past.behind(third.input[0], DQ)
    if not third or not second or (dtype := past.type(last.input[0])) != past.type(second.input[0]):
        return True
    first, grids = past.behind(second.input[0], Q), [past.grid(second), past.grid(last)]
    is_paired = np.array_equal(past.grid(third), grids[1])
    is_paired &= np.array_equal(past.grid(first), grids[0]) if first else third.input[0] != second.output[0]
    if not is_paired or any(scale.size > 1 for scale, _ in grids) or np.array_equal(grids[0], grids[1]):
        return True
    x = past.tensors[first.input[0] if first else second.output[0]].astype(np.float64)
    lows, highs = ([((end - zero) * scale).item() for scale, zero in grids] for end in limits(dtype))
    twice = _on_grid(_on_grid(x, *grids[0], dtype), *grids[1], dtype)
    return np.array_equal(_on_grid(x, *_spanning(max(lows), min(highs), dtype), dtype), twice)


def _quantises_freely(past: _Past, last: NodeProto) -> bool:
    """Between quantised tensors, a product's float weights are rounded to int8, and its bias to int32."""
    name, folded = last.input[0], list[NodeProto]()
    while (node := past.behind(name, *_PRODUCTS, *_FOLDED, through=("Relu", "Clip"))) and (
        node.op_type in _FOLDED
    ):
        folded.append(node)
        name = next((each for each in node.input if not past.is_constant(each)), "")
    if not node or not (source := past.behind(node.input[0], DQ)):
        return True
    constants = [x for each in (node, *folded) for x in each.input if x and x != node.input[1]]
    constants = [x for x in constants if past.is_constant(x) and not past.behind(x, DQ)]
    if weights := past.behind(node.input[1], DQ):
        scale = past.grid(weights)[0]
    elif past.is_constant(node.input[1]):
        w = past.tensors[node.input[1]].astype(np.float64)
        grid = _spanning(w.min(initial=0), w.max(initial=0), "int8")
        if any(each.op_type != "Add" for each in folded) or (w != _on_grid(w, *grid, "int8")).any():
            return False
        if not _fit_16_bits(past.tensors[source.input[0]], past.grid(source)[1], 128):
            return False
        scale = np.array(grid[0])
    else:
        return True
    steps = np.outer(past.grid(source)[0], scale).reshape(-1)
    return not any((past.tensors[x].reshape(-1, 1) % steps).any() for x in constants)


def _multiplies_freely(past: _Past, product: NodeProto) -> bool:
    a, b = (past.behind(name, DQ) for name in product.input[:2])
    if a and b and {past.type(each.input[0]) for each in (a, b)} <= {"uint8", "int8"}:
        signed = past.tensors[b.input[0]].astype(np.int64) - 128 * (past.type(b.input[0]) == "uint8")
        if not _fit_16_bits(past.tensors[a.input[0]], past.grid(a)[1], np.abs(signed).max(initial=0)):
            return False
    if not b or "Conv" in product.op_type or not past.is_constant(product.input[1]):
        return True
    if a and a.output[0] == product.input[0] and past.type(b.input[0]) in ("uint8", "int8"):
        # Becoming a Gemm may put a Reshape between them, which only a single constant scale passes.
        passes = past.grid(a)[0].size == 1 and all(map(past.is_constant, a.input[1:]))
        if passes or past.tensors[product.input[0]].ndim == 2:
            return True
    is_turned = any(each.name == "transA" and each.i for each in product.attribute)
    x = past.tensors[product.input[0]].astype(np.float64)
    return _fits_int8(x.T if is_turned else x)


def _fit_16_bits(a: Array, zero: Array, largest_weight: int) -> bool:
    """Without VNNI, x86 adds two products of an unsigned and a signed byte in 16 bits, and saturates."""
    largest = max(int(a.max(initial=limits(dtype_of(a))[0])), int(zero.max())) + 128 * (a.dtype == np.int8)
    return a.itemsize > 1 or 2 * largest * int(largest_weight) < 1 << 15


def _fits_int8(x: Array) -> bool:
    """Beside quantised weights, float activations are rounded to int8, in blocks whose size is not known."""
    if not x.size:
        return True
    peaks = np.maximum.reduceat(np.abs(x), range(0, x.shape[-1], LEAST_BLOCK), axis=-1)
    step = peaks[..., :1] / 127
    return bool((peaks == peaks[..., :1]).all() and not (x % np.where(step, step, 1)).any())
