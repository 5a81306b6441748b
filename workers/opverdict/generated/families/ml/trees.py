"""The oracles of TreeEnsemble, TreeEnsembleRegressor and TreeEnsembleClassifier."""

from dataclasses import dataclass, replace

import numpy as np

from opverdict.generated.disputes import left_open
from opverdict.generated.families.ml.scores import (
    Scores,
    classified,
    either,
    floats_of,
    labels_of,
    offsets_of,
    one_score,
    rows_of,
    top_of,
    transform_of,
    transformed,
)
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import Answer, Call, oracle

# In the order of their numbers.
MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER")
AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_TESTS = (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal)
_MEMBER, _LEAF = 6, 7
_AT_ONCE = 1 << 20  # votes
_WIDE_INTEGERS = "the spec does not say whether an integer is rounded to float32 before it meets a threshold"


@dataclass(frozen=True)
class _Tally:
    """Each is [row, target]."""

    total: Array  # the sum of the votes, or the least or the greatest
    magnitude: Array
    count: Array


@dataclass(frozen=True)
class Ensemble:
    """Nodes by their position. A reference below zero is the complement of a leaf's number."""

    roots: Array
    modes: Array
    features: Array
    thresholds: Array
    if_true: Array
    if_false: Array
    is_missing_true: Array
    members: Array  # complex: a node's position, and a member of its set
    voters: Array  # the leaf of each vote
    targets: Array
    weights: Array

    def after(self, nodes: Array, values: Array) -> Array:
        """Where each of these nodes sends its value."""
        modes, holds = self.modes[nodes], np.zeros(len(nodes), bool)
        for mode in np.flatnonzero(np.bincount(modes)):
            if mode == _MEMBER:
                holds |= np.isin(_paired(nodes, values), self.members)
            else:
                holds |= (modes == mode) & _TESTS[mode](values, self.thresholds[nodes])
        holds = np.where(np.isnan(values), self.is_missing_true[nodes], holds)
        return np.where(holds, self.if_true[nodes], self.if_false[nodes])

    def marks(self) -> tuple[Array, Array]:
        """Each threshold and each member of a set, after the position of its node."""
        ordering = np.flatnonzero(self.modes < _MEMBER)
        return np.r_[ordering, self.members.real.astype(np.int64)], np.r_[
            self.thresholds[ordering], self.members.imag
        ]

    def leaves(self, x: Array) -> Array:
        """[row * tree]"""
        at, rows = np.tile(self.roots, len(x)), np.arange(len(x)).repeat(len(self.roots))
        walking = np.flatnonzero(at >= 0)
        for _ in range(len(self.modes) + 1):
            if not walking.size:
                return ~at
            nodes = at[walking]
            at[walking] = self.after(nodes, x[rows[walking], self.features[nodes]])
            walking = walking[at[walking] >= 0]
        raise Undefined("a tree has a cycle")

    def tally(self, x: Array, width: int, aggregate: str = "SUM") -> _Tally:
        if not _are_below(self.features[self.modes != _LEAF], x.shape[1]) or not _are_below(
            self.targets, width
        ):
            raise Undefined("a tree names a feature or a target that does not exist")
        order = np.argsort(self.voters, kind="stable")
        counts = np.bincount(self.voters, minlength=len(self.modes))
        starts = counts.cumsum() - counts
        join, start = {"MIN": (np.minimum, np.inf), "MAX": (np.maximum, -np.inf)}.get(
            aggregate, (np.add, 0.0)
        )
        total, magnitude, count = (np.full(len(x) * width, each) for each in (start, 0.0, 0))
        step = max(1, _AT_ONCE // max(1, len(self.roots) * counts.max(initial=0)))
        for first in range(0, len(x), step):
            leaves = self.leaves(x[first : first + step])
            each = counts[leaves]
            votes = order[(starts[leaves] - each.cumsum() + each).repeat(each) + np.arange(each.sum())]
            rows = first + np.arange(len(leaves)).repeat(each) // len(self.roots)
            places, weights = rows * width + self.targets[votes], self.weights[votes]
            join.at(total, places, weights)
            np.add.at(magnitude, places, np.abs(weights))
            np.add.at(count, places, 1)
        total[count == 0] = 0
        return _Tally(*(each.reshape(len(x), width) for each in (total, magnitude, count)))


def _are_below(numbers: Array, end: int) -> bool:
    return bool(((numbers >= 0) & (numbers < end)).all())


def _paired(first: Array, second: Array) -> Array:
    """As one array that can be sorted and searched."""
    return np.stack([first, second], -1).astype(np.float64).view(np.complex128)[..., 0]


def _ints(call: Call, name: str) -> Array:
    return np.asarray(call.attributes.get(name, ()), np.int64).reshape(-1)


def _missing_tracks(call: Call, count: int) -> Array:
    given = _ints(call, "nodes_missing_value_tracks_true")
    return given != 0 if len(given) else np.zeros(count, bool)


def _by_ids(call: Call, prefix: str) -> Ensemble:
    """The older operators name a node by its tree's id and its own. A leaf's number is its position."""
    trees, numbers = (
        _ints(call, "nodes_treeids"),
        {name: at for at, name in enumerate(MODES)} | {"LEAF": _LEAF},
    )
    modes = np.array([numbers[name] for name in call.attributes["nodes_modes"]])
    keys, is_leaf = _paired(trees, _ints(call, "nodes_nodeids")), modes == _LEAF
    order = np.argsort(keys, kind="stable")

    def positions(tree_ids: Array, name: str, matters: Array | bool = True) -> Array:
        wanted = _paired(tree_ids, _ints(call, name))
        found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
        if ((keys[found] != wanted) & matters).any():
            raise Undefined(f"{name} names a node that does not exist")
        return np.asarray(found)

    sides = [positions(trees, f"nodes_{side}nodeids", ~is_leaf) for side in ("true", "false")]
    roots = np.sort(np.unique(trees, return_index=True)[1])
    if any(np.isin(roots, side[~is_leaf]).any() for side in sides):
        raise Undefined("the first node of a tree is not its root")
    roots, if_true, if_false = (np.where(is_leaf[each], ~each, each) for each in (roots, *sides))
    return Ensemble(
        *(roots, modes, _ints(call, "nodes_featureids"), floats_of(call, "nodes_values"), if_true, if_false),
        *(_missing_tracks(call, len(modes)), np.zeros(0, complex)),
        positions(_ints(call, f"{prefix}_treeids"), f"{prefix}_nodeids"),
        *(_ints(call, f"{prefix}_ids"), floats_of(call, f"{prefix}_weights")),
    )


def _by_positions(call: Call) -> Ensemble:
    modes, listed = _ints(call, "nodes_modes"), floats_of(call, "membership_values")
    is_end, targets = np.isnan(listed), _ints(call, "leaf_targetids")
    members = _paired(np.flatnonzero(modes == _MEMBER)[is_end.cumsum()[~is_end]], listed[~is_end])
    branches = ((_ints(call, f"nodes_{x}leafs"), _ints(call, f"nodes_{x}nodeids")) for x in ("true", "false"))
    if_true, if_false = (np.where(is_leaf, ~at, at) for is_leaf, at in branches)
    return Ensemble(
        *(_ints(call, "tree_roots"), modes, _ints(call, "nodes_featureids"), floats_of(call, "nodes_splits")),
        *(if_true, if_false, _missing_tracks(call, len(modes)), members),
        *(np.arange(len(targets)), targets, floats_of(call, "leaf_weights")),
    )


def ensemble_of(call: Call) -> Ensemble:
    if call.schema.name == "TreeEnsemble":
        return _by_positions(call)
    return _by_ids(call, "class" if call.schema.name == "TreeEnsembleClassifier" else "target")


def _summed(call: Call, tally: _Tally) -> Scores:
    """A forest adds the same weight again and again, and then its roundings all go one way."""
    terms = int(tally.count.max(initial=0))
    scores = Scores.summed(tally.total, tally.magnitude, terms)
    if call.dtype == "float16":  # for which that bound would pass any answer
        return scores
    return replace(scores, steps=np.maximum(scores.steps, tally.magnitude * terms / 4))


def _inputs(call: Call) -> list[Array]:
    """By each reading."""
    x = rows_of(call)
    narrow = x.astype(np.float32).astype(np.float64)
    return [x, narrow] if call.dtype.startswith("int") and (narrow != x).any() else [x]


@oracle("ai.onnx.ml.TreeEnsemble", "ai.onnx.ml.TreeEnsembleRegressor")
def regressor(call: Call) -> Answer:
    ensemble = ensemble_of(call)
    return either(_WIDE_INTEGERS, *(_regressed(call, ensemble, x) for x in _inputs(call)))


def _regressed(call: Call, ensemble: Ensemble, x: Array) -> Answer:
    if (width := call.attribute("n_targets")) is None:
        raise Undefined("n_targets is not set")
    given, base = call.attribute("aggregate_function"), offsets_of(call, "base_values", width)
    aggregate = given if isinstance(given, str) else AGGREGATES[given]
    tally = ensemble.tally(x, width, aggregate)
    if aggregate in ("MIN", "MAX"):
        answer = transformed(call, Scores(tally.total, np.abs(tally.total)).plus(base))
        is_open = tally.count == 0
        if "SOFTMAX" in transform_of(call):
            is_open |= is_open.any(1, keepdims=True)
        if answer.disputed:
            is_open |= next(iter(answer.disputed.alternatives())).open[0]
        unvoted = left_open(
            f"no leaf votes for a target, and the spec gives no {aggregate} of nothing", is_open
        )
        return replace(answer, disputed=unvoted) if (tally.count == 0).any() else answer
    sums = _summed(call, tally)
    divisors = [len(ensemble.roots), np.maximum(1, tally.count)] if aggregate == "AVERAGE" else [1]
    return either(
        "not every tree votes once for a target, and AVERAGE may divide by the trees or by the votes",
        *(transformed(call, Scores(sums.values / by, sums.steps / by).plus(base)) for by in divisors),
    )


@oracle("ai.onnx.ml.TreeEnsembleClassifier")
def classifier(call: Call) -> Answer:
    ensemble, width = ensemble_of(call), len(labels_of(call))
    if width < 2:
        raise Undefined("there is only one class")
    judge = _binary if width == 2 and len(np.unique(ensemble.targets)) == 1 else _by_class
    return either(_WIDE_INTEGERS, *(judge(call, ensemble, ensemble.tally(x, width)) for x in _inputs(call)))


def _by_class(call: Call, ensemble: Ensemble, tally: _Tally) -> Answer:
    scores = _summed(call, tally).plus(offsets_of(call, "base_values", tally.total.shape[1]))
    is_absent = (tally.count == 0) & tally.count.any(1, keepdims=True)
    if len(floats_of(call, "base_values")) or not is_absent.any():
        return classified(call, scores)
    voted = replace(scores, values=np.where(is_absent, -np.inf, scores.values))
    reason = "a class without votes has the best score, 0, and may or may not be the top one"
    return either(reason, classified(call, scores), classified(call, scores, top_of(voted)))


def _binary(call: Call, ensemble: Ensemble, tally: _Tally) -> Answer:
    """Converters put the second class's score under the id 0: as a probability, or else as a margin."""
    voted, base, transform = ensemble.targets[0], offsets_of(call, "base_values", 1), transform_of(call)
    both = _summed(call, tally)
    score = Scores(both.values[:, [voted]], both.steps[:, [voted]]).plus(base)
    margins, probabilities, is_signed = score.after(0), score.after(1), (ensemble.weights < 0).any()
    if voted == 0 and (transform == "LOGISTIC" or (transform == "NONE" and is_signed)):
        return classified(call, margins)
    if voted == 0 and transform == "NONE" and not base.any():
        return classified(call, probabilities)
    return one_score(call, [margins, probabilities, both.plus(base * (np.arange(2) == voted))])
