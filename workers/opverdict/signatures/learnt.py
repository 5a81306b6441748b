"""Small made-up models in the place of trees and support vectors, and inputs that suit such nodes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from opverdict.cutting.tables import categories_of
from opverdict.cutting.thresholds import is_ensemble, rows_for
from opverdict.generated.drafts import node as node_of
from opverdict.generated.families.ml.forests import Forest
from opverdict.generated.families.ml.scores import TRANSFORMS, some_floats, some_labels
from opverdict.generated.families.ml.support_vectors import some_machine
from opverdict.generated.families.ml.trees import AGGREGATES, MODES
from opverdict.generated.numbers import dtype_of
from opverdict.generated.oracles import attribute_value
from opverdict.generated.sites import Data, Shape
from opverdict.generated.versions import ML

_MOST_FEATURES = 4
_MANY_TARGETS = 32  # beyond which a tree has only two leaves, to stay small
_MOST_TARGETS = 1000
_TRACKS = "nodes_missing_value_tracks_true"
_VECTORS = 2  # of each class


def stand_in(node: onnx.NodeProto) -> list[onnx.AttributeProto] | None:
    """Attributes with the node's settings, and nothing that it has learnt. None for other nodes."""
    make = {"TreeEnsemble": _trees, "SVM": _vectors}
    kind = next((each for each in make if node.op_type.startswith(each) and node.domain == ML), None)
    if kind is None:
        return None
    try:
        own = {each.name.removesuffix("_as_tensor"): attribute_value(each) for each in node.attribute}
        return list(node_of("", (), (), **make[kind](node.op_type, own)).attribute)
    except (LookupError, ValueError, TypeError, ArithmeticError, OSError):  # no model can be read from it
        return None


def _trees(operator: str, own: Mapping[str, Any]) -> dict[str, Any]:
    is_newest, classes = operator == "TreeEnsemble", len(_labels(own))
    prefix = "leaf" if is_newest else "class" if classes else "target"
    weights = np.asarray(own[f"{prefix}_weights"])
    ids = np.asarray(own["leaf_targetids" if is_newest else f"{prefix}_ids"])
    has_one_score = classes == 2 and len({*ids}) == 1
    targets = 1 if has_one_score else classes or own["n_targets"]
    if not 0 < targets <= _MOST_TARGETS:
        raise ValueError("too many targets")
    is_opposed = classes == 2 and not has_one_score and np.array_equal(weights[ids == 0], -weights[ids == 1])
    modes = {*_modes(own)}
    has_tensors = not is_newest and isinstance(own["nodes_values"], np.ndarray)
    transform, aggregate = (
        _word(own, "post_transform", TRANSFORMS),
        _word(own, "aggregate_function", AGGREGATES),
    )
    forest = Forest(
        Data(dtype_of(weights) if is_newest else "float32", 0, operator),
        modes=[each for each in MODES if each in modes] or MODES[:1],
        trees=4,
        depth=0 if modes == {"LEAF"} else 1 if targets > _MANY_TARGETS else 3,
        growth="full",
        features=min(_MOST_FEATURES, max(own["nodes_featureids"]) + 1),
        targets=targets,
        votes="opposed" if is_opposed else "all",
        aggregate=aggregate,
        transform=transform,
        is_signed=bool((weights < 0).any()) and transform != "PROBIT",
        has_base=bool(np.any(own.get("base_values", 0))),
        tracks_missing=any(own.get(_TRACKS, ())),
        has_tensors=has_tensors,
        has_categories=not modes.isdisjoint(MODES[4:]),
    )
    if classes:
        made = forest.classifier(_kind_of_labels(own), classes)
        made |= {"class_ids": [int(ids[0])] * len(made["class_ids"])} if has_one_score else {}
    else:
        made = forest.ensemble() if is_newest else forest.regressor()
    if forest.tracks_missing:  # a mode sends NaN only where one of the model's own nodes of that mode does
        known = {*zip(_modes(own), map(bool, own[_TRACKS]), strict=True)}
        pairs = zip(_modes(made), map(bool, made[_TRACKS]), strict=True)
        made[_TRACKS] = [int(way if (mode, way) in known else not way) for mode, way in pairs]
    return made


def _modes(attributes: Mapping[str, Any]) -> list[str]:
    return [each if isinstance(each, str) else MODES[each] for each in attributes["nodes_modes"]]


def _vectors(operator: str, own: Mapping[str, Any]) -> dict[str, Any]:
    data, classes = Data("float32", 0, operator), len(_labels(own))
    count = sum(own.get("vectors_per_class", ())) if classes else own.get("n_supports", 0)
    features, vectors = len(own["support_vectors"]) // count, _VECTORS * max(2, classes)
    if classes > _MANY_TARGETS:
        raise ValueError("too many classes")
    degree = int(own.get("kernel_params", (0, 0, 0))[2])
    made = some_machine(data, own.get("kernel_type"), vectors, features, degree)
    made |= {name: own.get(name) for name in ("post_transform", "one_class")}
    pairs = math.comb(classes, 2) or 1
    made |= {name: some_floats(data, pairs) for name in ("rho", "prob_a", "prob_b") if own.get(name)}
    made["coefficients"] = some_floats(data, vectors * max(1, classes - 1))
    if not classes:
        return made | {"n_supports": vectors}
    return (
        made | {"vectors_per_class": [_VECTORS] * classes} | some_labels(data, _kind_of_labels(own), classes)
    )


def _word(own: Mapping[str, Any], name: str, words: tuple[str, ...]) -> str | None:
    given = own.get(name)
    return None if given is None else words[given if isinstance(given, int) else words.index(given)]


def _labels(own: Mapping[str, Any]) -> list[Any]:
    return next((each for name, each in own.items() if name.startswith("classlabels_") and each), [])


def _kind_of_labels(own: Mapping[str, Any]) -> str:
    labels = _labels(own)
    return (
        "strings"
        if isinstance(labels[0], str)
        else "counted"
        if labels == [*range(len(labels))]
        else "scattered"
    )


def suitable_input(node: onnx.NodeProto, data: Data, shape: Shape) -> Any:
    """For a node that compares its first input with keys or thresholds. None for any other."""
    if len(categories := categories_of(node)):
        return data.of(categories[data.random.randint(len(categories), size=shape)])
    if not is_ensemble(node):
        return None
    return rows_for(node, data.uniform(shape, -2, 2), data.random, may_miss=True)
