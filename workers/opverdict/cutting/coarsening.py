"""Nodes that may round their first input to far fewer bits than its type has, before they multiply it."""

import numpy as np

from opverdict.cutting.pieces import Piece
from opverdict.generated.accuracy import largest
from opverdict.generated.families.contrib.block_products import rounding_steps
from opverdict.generated.numbers import Array, widened

ALWAYS_COARSENING = "com.microsoft.DynamicQuantizeMatMul"  # and how it does so is all that is disputed
_BY_LEVEL = ("com.microsoft.MatMulNBits", "com.microsoft.QMoE")


def half_steps(piece: Piece) -> dict[str, Array]:
    """By input, how far the node itself may move each element."""
    if piece.operator not in (ALWAYS_COARSENING, *_BY_LEVEL):
        return {}
    name, settings = piece.node.input[0], {each.name: each.i for each in piece.node.attribute}
    x = np.nan_to_num(widened(piece.values[name]), posinf=0, neginf=0)
    if piece.operator == ALWAYS_COARSENING:
        steps = np.full(x.shape, (largest(x.clip(0)) + largest(x.clip(None, 0))) / 255)
    else:
        steps = rounding_steps(
            x, settings.get("accuracy_level", 0), settings.get("block_size") or x.shape[-1]
        )
    return {name: steps / 2} if steps.any() else {}
