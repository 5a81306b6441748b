"""Made-up values for those inputs of onnxruntime's operators that must fit the other inputs."""

import math
from typing import Any

import numpy as np

from opverdict.generated.sites import Data, Shape
from opverdict.inspection.nodes import TypedNode

_SCALE = 1 / 64
_BYTE_SPREAD = 74  # the deviation of a random byte
_OUTPUT_STEPS = 24  # that of a requantised output
_TABLES = {"input_ids": 2, "segment_ids": 4, "indices": 0}  # the positions of what they index
_MASKS = ("mask", "mask_index", "key_padding_mask")


def fitting(typed: TypedNode, position: int, data: Data) -> Any:
    """None where any ordinary value will do."""
    sizes = {at: each.sizes for at, each in enumerate(typed.inputs) if each}
    name, role, shape = typed.node.op_type, typed.role(position), sizes[position]
    if role in _TABLES:
        return data.random.randint(0, sizes[_TABLES[role]][typed.attribute("gather_axis", 0)], shape)
    if role in _MASKS:
        return _mask(shape, batch=sizes[0][0], length=sizes.get(1 if role[0] == "k" else 0, sizes[0]))
    if name == "GroupQueryAttention":
        return _lengths(typed, role, sizes, shape)
    if role == "position_ids":
        return np.broadcast_to(np.arange(shape[-1]) if shape else 0, shape) % sizes[3][0]
    if role == "g_idx":
        return np.resize(data.random.permutation(typed.attribute("K")), shape) // typed.attribute(
            "block_size"
        )
    if role.endswith("zero_points"):  # several to a byte, unless they are floats
        middle = 2 ** (typed.attribute("bits", 4) - 1)
        return data.uniform(shape, *((middle - 1, middle + 1) if data.is_float else (-128, 255)))
    size = _size(name, role, sizes, data)
    if size and "scale" in role:
        return data.random.uniform(0.75, 1.25, shape) * size
    return size and data.random.uniform(-size, size, shape)


def _size(name: str, role: str, sizes: dict[int, tuple[int, ...]], data: Data) -> float | None:
    """Such that a product neither saturates a softmax or a byte, nor overflows."""
    root = math.sqrt(sizes[0][-1]) if sizes[0] else 1
    if role.endswith("weights") and data.is_float:
        return 1 / root
    if role == "weight_scale" or role.endswith("scales"):
        return _SCALE / root if name in ("QAttention", "QMoE") else _SCALE
    if role == "y_scale" and name in ("QGemm", "QLinearConv"):
        root = math.sqrt(math.prod(sizes[3][1:])) if name == "QLinearConv" else root
        return (_BYTE_SPREAD * _SCALE) ** 2 * root / _OUTPUT_STEPS
    return None


def _mask(shape: Shape, batch: int, length: Shape) -> Any:
    """It hides the last quarter. `length` is the shape of the keys."""
    if len(shape) > 1:
        return np.broadcast_to(np.arange(shape[-1]) < shape[-1] - shape[-1] // 4, shape).copy()
    keys = length[2] if len(length) == 4 else length[1]
    starts = [0] * batch if shape[0] == 2 * batch else list(range(0, keys * batch + 1, keys)) * 2
    return np.array([*[keys - keys // 4] * batch, *starts][: shape[0]])


def _lengths(typed: TypedNode, role: str, sizes: dict[int, tuple[int, ...]], shape: Shape) -> Any:
    """Of GroupQueryAttention: every sequence is as long as the longest."""
    new, told = sizes[0][1], typed.inputs[6]
    total = told.value.item() if told and told.value is not None else new + sizes.get(3, (0, 0, 0))[2]
    if role == "position_ids":
        return np.resize(np.arange(total - new, total), shape)
    lengths = {"total_sequence_length": total, "seqlens_k": total - 1, "query_seqlens": new}
    return np.full(shape, lengths[role]) if role in lengths else None
