"""Random trees, and the attributes in which each of the three operators takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opverdict.generated.families.ml.scores import TRANSFORMS, some_floats, some_labels
from opverdict.generated.families.ml.trees import AGGREGATES, MODES
from opverdict.generated.numbers import Array
from opverdict.generated.sites import Data

_CATEGORIES = (0, 1, 2, 3, 5, 31, 32, 33, 64, 1000, -1)  # on both sides of what a bit mask holds


@dataclass(frozen=True, eq=False)
class _Node:
    mode: str = "LEAF"
    feature: int = 0
    values: Sequence[float] = (0.0,)  # its threshold, or its members
    is_missing_true: bool = False
    children: Sequence["_Node"] = ()  # if true, and if false
    votes: Sequence[tuple[int, float]] = ()

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Forest:
    """What to grow. The rest is left to chance."""

    data: Data
    modes: Sequence[str] = MODES[:4]
    trees: int = 5
    depth: int = 4  # at most
    growth: str = "ragged"  # or `full`, or `chain`
    features: int = 4
    targets: int = 1
    # Each leaf votes for `all` targets, `some`, `any` (maybe none), `twice` for all, or for its `tree`'s.
    # Two votes that are `opposed` add up to zero.
    votes: str = "all"
    numbering: str = "depth_first"  # or `breadth_first`, `shuffled`, or `with_gaps` between the ids
    aggregate: str | None = None
    transform: str | None = None
    is_signed: bool = True  # else every score is a probability
    has_base: bool = False
    tracks_missing: bool = False
    has_hitrates: bool = False
    has_tensors: bool = False  # of doubles, where the operator also takes lists of floats
    has_categories: bool = False  # in place of thresholds that are fractions

    def inputs(self, rows: int, missing: float = 0) -> Array:
        """On a threshold, next to one, or anywhere. Categories are whole numbers."""
        data, shape = self.data, (rows, self.features)
        marks = data.random.choice(self._marks, shape)
        if data.is_integer or self.has_categories:
            x = data.of(np.rint(marks) + data.random.randint(-1, 2, shape) * data.random.randint(0, 2, shape))
        else:
            on, sides = data.of(marks), data.of(data.random.choice([-np.inf, np.inf], shape))
            beside = np.where(on == 0, -on, np.nextafter(on, sides))  # not subnormal, which may count as zero
            anywhere = data.of(marks + data.random.uniform(-1, 1, shape))
            x = np.choose(data.random.randint(0, 3, shape), [on, beside, anywhere])
        return np.where(data.random.uniform(size=shape) < missing, data.of(np.nan), x) if missing else x

    def regressor(self) -> dict[str, Any]:
        own = {"n_targets": self.targets, "aggregate_function": self.aggregate}
        return self._by_ids("target", has_free_ids=False) | own

    def classifier(self, labels: str, classes: int) -> dict[str, Any]:
        own = some_labels(self.data, labels, classes, "classlabels_int64s")
        return self._by_ids("class", has_free_ids=True) | own

    def ensemble(self) -> dict[str, Any]:
        """Its leaves have one vote, and a tree that is a leaf is a node with that leaf on both sides."""
        data = self.data
        roots = [each if each.children else _Node(MODES[0], children=(each, each)) for each in self._grown()]
        every = self._mixed([*dict.fromkeys(node for root in roots for node in self._ordered(root))])
        nodes, leaves = [x for x in every if x.children], [x for x in every if not x.children]
        places = {node: at for kind in (nodes, leaves) for at, node in enumerate(kind)}
        votes = [leaf.votes[data.random.randint(len(leaf.votes))] for leaf in leaves]
        members = [x for node in nodes if node.mode == "BRANCH_MEMBER" for x in (*node.values, np.nan)]
        attributes = {
            "tree_roots": [places[root] for root in roots],
            "nodes_modes": np.array([MODES.index(node.mode) for node in nodes], np.uint8),
            "nodes_splits": data.of([node.values[0] for node in nodes]),
            "nodes_hitrates": data.uniform([len(nodes)], 0, 1, "float32") if self.has_hitrates else None,
            "membership_values": data.of(members) if members else None,
            "leaf_targetids": [target for target, _ in votes],
            "leaf_weights": data.of([weight for _, weight in votes]),
            "n_targets": self.targets,
            "aggregate_function": self.aggregate and AGGREGATES.index(self.aggregate),
            "post_transform": self.transform and TRANSFORMS.index(self.transform),
        }
        for at, side in enumerate(("true", "false")):
            attributes[f"nodes_{side}nodeids"] = [places[node.children[at]] for node in nodes]
            attributes[f"nodes_{side}leafs"] = [int(not node.children[at].children) for node in nodes]
        return attributes | self._of_all_forms(nodes)

    def _by_ids(self, prefix: str, has_free_ids: bool) -> dict[str, Any]:
        """Each tree's nodes stand together with its root first, which is all that marks a root."""
        random, listed, ids = self.data.random, list[tuple[int, _Node]](), dict[_Node, int]()
        tree_ids = self._mixed(range(3 * self.trees))[: self.trees]
        for tree, root in zip(tree_ids, self._grown(), strict=True):
            first, *others = self._ordered(_without_sets(root))
            own = [first, *self._mixed(others)]
            numbers = np.arange(len(own))
            if has_free_ids and self.numbering in ("shuffled", "with_gaps"):
                spacing = 5 if self.numbering == "with_gaps" else 1
                numbers = random.permutation(numbers) * spacing + len(ids) * random.randint(2)
            ids |= dict(zip(own, numbers.tolist(), strict=True))
            listed += [(tree, node) for node in own]
        nodes = [node for _, node in listed]
        votes = self._mixed([(tree, ids[node], *vote) for tree, node in listed for vote in node.votes])
        low, high = (-1, 1) if self.is_signed else (0.01, 0.05)
        floats = {
            "nodes_values": [node.values[0] for node in nodes],
            "nodes_hitrates": some_floats(self.data, len(nodes), 0, 1) if self.has_hitrates else None,
            "base_values": some_floats(self.data, self.targets, low, high) if self.has_base else None,
            f"{prefix}_weights": [vote[3] for vote in votes],
        }
        attributes = {
            "nodes_treeids": [tree for tree, _ in listed],
            "nodes_nodeids": [ids[node] for node in nodes],
            "nodes_modes": [node.mode for node in nodes],
            "post_transform": self.transform,
            **{f"{prefix}_{x}ids": [vote[at] for vote in votes] for at, x in enumerate(("tree", "node", ""))},
            **(
                {f"{k}_as_tensor": np.array(x) for k, x in floats.items() if x}
                if self.has_tensors
                else floats
            ),
        }
        for at, side in enumerate(("true", "false")):
            attributes[f"nodes_{side}nodeids"] = [ids[x.children[at]] if x.children else 0 for x in nodes]
        return attributes | self._of_all_forms(nodes)

    def _of_all_forms(self, nodes: Sequence[_Node]) -> dict[str, Any]:
        tracks = [int(node.is_missing_true) for node in nodes] if self.tracks_missing else None
        return {"nodes_featureids": [x.feature for x in nodes], "nodes_missing_value_tracks_true": tracks}

    @cached_property
    def _marks(self) -> Array:
        if self.has_categories:
            return np.array(_CATEGORIES, np.float64)
        marks = np.arange(-5, 6) * (0.5 if self.data.is_integer else 0.3)
        return marks if self.has_tensors else marks.astype(np.float32).astype(np.float64)

    def _grown(self) -> list[_Node]:
        return [self._grow(tree, self.depth, is_root=True) for tree in range(self.trees)]

    def _grow(self, tree: int, depth: int, is_root: bool = False) -> _Node:
        random = self.data.random
        stops = 0 if self.growth != "ragged" or (is_root and not tree) else 0.1 if is_root else 0.25
        if not depth or random.uniform() < stops:
            return _Node(votes=self._votes(tree))
        mode, deep = self.modes[random.randint(len(self.modes))], random.randint(2)
        count = random.randint(1, 5) if mode == "BRANCH_MEMBER" else 1
        depths = [depth - 1 if self.growth != "chain" or side == deep else 0 for side in (0, 1)]
        values = random.permutation(self._marks)[:count].tolist()
        children = [self._grow(tree, each) for each in depths]
        return _Node(mode, random.randint(self.features), values, bool(random.randint(2)), children)

    def _votes(self, tree: int) -> list[tuple[int, float]]:
        random, targets = self.data.random, [*range(self.targets)]
        if self.votes == "tree":
            targets = [tree % self.targets]
        elif self.votes in ("some", "any"):
            count = random.randint(self.votes == "some", self.targets + 1)
            targets = random.permutation(self.targets)[:count].tolist()
        elif self.votes == "twice":
            targets *= 2
        is_sum = self.aggregate in (None, "SUM")
        low, high = (-1, 1) if self.is_signed else np.array([0.1, 0.9]) / (self.trees if is_sum else 1)
        weights = random.uniform(low, high, len(targets)).tolist()
        return [*zip(targets, [-weights[1], weights[1]] if self.votes == "opposed" else weights, strict=True)]

    def _ordered(self, root: _Node) -> list[_Node]:
        if self.numbering != "breadth_first":
            return list(root.walk())
        nodes = [root]
        for node in nodes:
            nodes += node.children
        return nodes

    def _mixed(self, items: Sequence[Any]) -> list[Any]:
        is_mixed = self.numbering == "shuffled"
        return [items[at] for at in self.data.random.permutation(len(items))] if is_mixed else list(items)


def _without_sets(node: _Node) -> _Node:
    """A copy that tests for a set's members one by one, as converters spell it for the older operators."""
    if node.mode != "BRANCH_MEMBER":
        return replace(node, children=list(map(_without_sets, node.children)))
    rest = replace(node, values=node.values[1:]) if node.values[1:] else node.children[1]
    return _without_sets(
        replace(node, mode="BRANCH_EQ", values=node.values[:1], children=(node.children[0], rest))
    )
