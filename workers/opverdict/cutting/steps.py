"""Nodes whose answer the last bit of an input may change by a whole step, and the answers that are near."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from opverdict.core.case import operator_name
from opverdict.cutting.allowances import arrays_of
from opverdict.cutting.pieces import Piece
from opverdict.cutting.source import nested
from opverdict.generated.numbers import Array, dtype_of, kind_of, widened
from opverdict.generated.versions import ML
from opverdict.inspection.nodes import OF_SHAPES

_QUANTISING = ("QuantizeLinear", "DynamicQuantizeLinear", "com.microsoft.QuantizeLinear")
# Their answers are amounts, so one between two allowed answers is allowed. Other steps give labels.
AMOUNTS = ("Round", "Floor", "Ceil", "Sign", "Cast", "CastLike", *_QUANTISING)
RANKING = ("ArgMax", "ArgMin", "TopK")
_OF_FLOATS = ("Round", "Floor", "Ceil", "Sign", "Hardmax", "Mod", *_QUANTISING)
_DECIDING = ("TreeEnsemble", "Classifier", "Encoder", "Binarizer")
_BLIND_TO_ROUNDING = (*OF_SHAPES, "IsNaN", "IsInf")
_MOST_CHOICES = 1 << 22  # elements, over all the choices of one node


class Unbounded(Exception):
    """Nothing useful can be said of how far a right answer may lie from the expected one."""


def has_steps(piece: Piece, outputs: Mapping[str, Any]) -> bool:
    is_discrete = any(kind_of(dtype_of(array)) in ("int", "bool") for array in arrays_of(outputs))
    is_named = any(operator_name(x.domain, x.op_type) in (*_OF_FLOATS, *RANKING) for x in nested(piece.node))
    return is_named or _decides(piece.node) or (is_discrete and piece.operator not in _BLIND_TO_ROUNDING)


def _decides(node: onnx.NodeProto) -> bool:
    """Trees, thresholds, tables and classifiers, whose answers may be floats or strings."""
    is_one_class = any(each.name == "one_class" and each.i for each in node.attribute)
    return node.domain == ML and (is_one_class or any(word in node.op_type for word in _DECIDING))


def near_ranks(piece: Piece, indices: Array, radius: Array) -> list[Array]:
    """The other answers of a ranking node: in each place, an element that rounding could bring there."""
    settings = {each.name: each.i for each in piece.node.attribute}
    is_top = piece.operator == "TopK"
    axis = settings.get("axis", -1 if is_top else 0)
    is_falling = settings.get("largest", 1) if is_top else piece.operator == "ArgMax"
    x, radius = (np.moveaxis(each, axis, -1) for each in (widened(piece.values[piece.node.input[0]]), radius))
    own = np.moveaxis(indices, axis, -1) if indices.ndim == x.ndim else indices[..., None]
    order = np.argsort(-x if is_falling else x, -1, kind="stable")
    places, found = np.arange(own.shape[-1]), list[Array]()

    def at(values: Array, where: Array) -> Array:
        return np.take_along_axis(values, where, -1)

    for offset in range(x.shape[-1]):
        others = [order[..., np.clip(places + side, 0, x.shape[-1] - 1)] for side in {-offset, offset}]
        near = [np.abs(at(x, each) - at(x, own)) <= at(radius, each) + at(radius, own) for each in others]
        if not any(each.any() for each in near):
            break
        chosen = (np.where(is_near, each, own) for is_near, each in zip(near, others, strict=True))
        found += [each for each in chosen if not np.array_equal(each, own)]
        if len(found) * own.size > _MOST_CHOICES:
            raise Unbounded("too many of its values are nearly equal")
    return [np.moveaxis(each, -1, axis).reshape(indices.shape) for each in found]
