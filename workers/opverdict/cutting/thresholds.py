"""Rows for a tree ensemble that lie on its own thresholds, beside them, between them, or are missing."""

import numpy as np
import onnx

from opverdict.generated.families.ml.trees import MODES, Ensemble, ensemble_of
from opverdict.generated.numbers import Array, Undefined, dtype_of, kind_of, limits, rounded
from opverdict.generated.oracles import Call, attribute_value
from opverdict.generated.versions import ML

_TREES = 8  # that one row is led through
_DEEPEST = 64
_LARGEST = 1e15  # a greater threshold stands for infinity, and would overflow in any other node
_AIMED = 0.6  # of the nodes on a row's way
_MISSING = 0.25  # of those
_SIDES = (0, 0, -1, 1)


def is_ensemble(node: onnx.NodeProto) -> bool:
    return node.domain == ML and node.op_type.startswith("TreeEnsemble")


def tracks_missing(node: onnx.NodeProto) -> bool:
    return any(any(each.ints) for each in node.attribute if each.name == "nodes_missing_value_tracks_true")


def rows_for(node: onnx.NodeProto, x: Array, random: np.random.RandomState, may_miss: Array | bool) -> Array:
    """In place of `x`, whose other columns stay. NaN stands only where `may_miss`, if the node tracks it."""
    rows, dtype = np.atleast_2d(x).astype(np.float64), dtype_of(x)
    may_miss = np.broadcast_to(may_miss & (tracks_missing(node) and kind_of(dtype) == "float"), rows.shape)
    try:
        attributes = {each.name: attribute_value(each) for each in node.attribute}
        ensemble = ensemble_of(Call(onnx.defs.get_schema(node.op_type, ML), [x], attributes))
        owners, marks = ensemble.marks()
        is_held = np.abs(marks) < min(_LARGEST, limits(dtype)[1])
        owners, marks = owners[is_held], marks[is_held]
        _spread(rows, ensemble.features[owners], marks, random)
        rows, is_set = _held(rows, dtype), np.zeros(rows.shape, bool)
        is_set[3::4] = True  # these stay between the thresholds
        for _ in ensemble.roots[:_TREES]:
            order, own = random.permutation(len(marks)), np.full(len(ensemble.modes), np.nan)
            own[owners[order]] = marks[order]  # of a set, any one member
            _lead(ensemble, own, rows, is_set, may_miss, dtype, random)
    except (Undefined, LookupError, ValueError, TypeError, OSError):  # the node's own case will say why
        return x
    # A category is a whole number, and runtimes differ on any other.
    is_named, features = ensemble.modes[owners] >= MODES.index("BRANCH_EQ"), ensemble.features[owners]
    whole = np.setdiff1d(features[is_named], features[is_named & (marks % 1 != 0)])
    rows[:, whole] = np.rint(rows[:, whole])
    return rounded(rows, dtype).reshape(x.shape)


def _spread(rows: Array, features: Array, marks: Array, random: np.random.RandomState) -> None:
    """Each gap between a column's thresholds is as likely as another, and so is either end."""
    for column in np.unique(features):
        own = np.unique(marks[features == column])
        reach = (own[-1] - own[0]) / 4 or abs(own[0]) / 2 or 1
        ends = np.r_[own[0] - reach, own, own[-1] + reach]
        rows[:, column] = np.interp(random.uniform(0, len(ends) - 1, len(rows)), range(len(ends)), ends)


def _lead(
    ensemble: Ensemble,
    marks: Array,
    rows: Array,
    is_set: Array,
    may_miss: Array,
    dtype: str,
    random: np.random.RandomState,
) -> None:
    """Takes each row down one tree, since a value on a threshold shows nothing unless it gets there."""
    at, nodes = np.arange(len(rows)), random.choice(ensemble.roots, len(rows))
    for _ in range(_DEEPEST):
        at, nodes = at[nodes >= 0], nodes[nodes >= 0]
        if not at.size:
            return
        places, chance = (at, ensemble.features[nodes]), random.uniform(size=len(at))
        is_missing = may_miss[places] & (chance < _AIMED * _MISSING)
        is_aimed = ~is_set[places] & (chance < _AIMED) & (is_missing | ~np.isnan(marks[nodes]))
        own, sides = np.nan_to_num(marks[nodes]), random.choice(_SIDES, len(at))
        near = _near(own, sides, dtype)
        if dtype == "float64":  # which is often cast before it gets here
            near = np.where(sides * random.randint(2, size=len(at)), _near(own, sides, "float32"), near)
        rows[places] = np.where(is_aimed, np.where(is_missing, np.nan, near), rows[places])
        is_set[places] |= is_aimed
        nodes = ensemble.after(nodes, rows[places])


def _near(marks: Array, sides: Array, dtype: str) -> Array:
    """On each mark, or the next value on that side. Never subnormal, which may count as zero."""
    if kind_of(dtype) != "float":
        return _held(marks + sides, dtype)
    beside = np.nextafter(rounded(marks, dtype), rounded(np.copysign(np.inf, sides), dtype))
    least = 2.0**-14 if dtype == "float16" else 2.0**-126
    return _held(np.where(sides == 0, marks, np.where(marks == 0, sides * least, beside)), dtype)


def _held(values: Array, dtype: str) -> Array:
    """The nearest that the dtype has."""
    low, high = limits(dtype)
    inside = np.clip(values, float(low), float(high))
    return rounded(inside if kind_of(dtype) == "float" else np.rint(inside), dtype).astype(np.float64)
