"""Trials of the tree ensembles."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.ml.forests import Forest
from opverdict.generated.families.ml.scores import TRANSFORMS, on_other_rows
from opverdict.generated.families.ml.trees import AGGREGATES, MODES
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site

_REGRESSORS = ("ai.onnx.ml.TreeEnsemble", "ai.onnx.ml.TreeEnsembleRegressor")
_CLASSIFIER = "ai.onnx.ml.TreeEnsembleClassifier"
_ALL = (*_REGRESSORS, _CLASSIFIER)
_NUMBERINGS = ("depth_first", "breadth_first", "shuffled")
_LABELS = ("counted", "scattered", "strings")


def _trial(
    site: Site, name: str, rows: int = 24, missing: float = 0, labels: str = "counted", **plan: Any
) -> Trial:
    """A classifier with one target has two classes."""
    is_classifier = site.operator == "TreeEnsembleClassifier"
    plan = {"targets": 3 if is_classifier else 1, "is_signed": plan.get("transform") != "PROBIT"} | plan
    forest = Forest(site, **plan)
    if is_classifier:
        attributes = forest.classifier(labels, max(2, forest.targets))
    else:
        attributes = forest.ensemble() if site.operator == "TreeEnsemble" else forest.regressor()
    return Trial(name, [forest.inputs(rows, missing)], attributes, 1 + is_classifier)


def _short(mode: str) -> str:
    return mode.removeprefix("BRANCH_")


@forms(*_ALL)
def shapes(site: Site) -> Iterator[Trial]:
    yield from on_other_rows(site, lambda fixed: _trial(fixed, "", modes=MODES[:1]))
    sizes = {"trees": (1, 2, 9), "depth": (1, 3, 5), "features": (1, 3, 40)}
    for chosen in pairwise(
        numbering=_NUMBERINGS, growth=("ragged", "full"), has_hitrates=(False, True), **sizes
    ):
        yield _trial(site, label(**chosen), **chosen)
    for numbering in _NUMBERINGS:
        yield _trial(site, label("chain", numbering=numbering), growth="chain", depth=40, numbering=numbering)
    for trees in (1, 3):
        yield _trial(site, label("only_leaves", trees=trees), depth=0, trees=trees)


@forms(*_REGRESSORS)
def aggregates(site: Site) -> Iterator[Trial]:
    has_ids = site.operator != "TreeEnsemble"
    for chosen in pairwise(
        aggregate=(None, *AGGREGATES),
        transform=(None, *TRANSFORMS),
        targets=(1, 2, 5),
        votes=("all", "tree", "some") if has_ids else ("some", "tree"),
        has_base=(False, True)[: 1 + has_ids],
        numbering=("depth_first", "shuffled"),
    ):
        if chosen["targets"] > 1 or "SOFTMAX" not in (chosen["transform"] or ""):  # of one score, it is 1
            yield _trial(site, label(**chosen), trees=10, **chosen)
    for aggregate in AGGREGATES:
        for chosen in pairwise(transform=("NONE", "LOGISTIC", "PROBIT"), targets=(1, 3)):
            name = label("each", aggregate, **chosen)
            yield _trial(
                site, name, aggregate=aggregate, votes="all" if has_ids else "tree", trees=6, **chosen
            )


@forms(_CLASSIFIER)
def classes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        transform=(None, *TRANSFORMS),
        targets=(3, 4, 11),
        votes=("all", "tree", "some"),
        labels=_LABELS,
        has_base=(False, True),
        numbering=("depth_first", "shuffled"),
    ):
        yield _trial(site, label(**chosen), trees=11, **chosen)
    for trees in (1, 6):
        yield _trial(site, label("ids_with_gaps", trees=trees), trees=trees, numbering="with_gaps")
    yield _trial(site, "few_votes", targets=5, trees=2, votes="some")
    for labels in _LABELS:  # as converters write them
        yield _trial(site, label("binary_forest", labels), labels=labels, targets=1, is_signed=False)
        for chosen in pairwise(transform=("LOGISTIC", "NONE"), has_base=(False, True)):
            yield _trial(site, label("binary_boosted", labels, **chosen), labels=labels, targets=1, **chosen)
    for chosen in pairwise(transform=["LOGISTIC"], has_base=(False, True)):
        yield _trial(site, label("binary_positive", **chosen), targets=1, is_signed=False, **chosen)
    yield _trial(site, "binary_opposed", targets=2, votes="opposed", transform="LOGISTIC")
    yield _trial(site, "binary_softmax", targets=1, transform="SOFTMAX")
    for chosen in pairwise(transform=TRANSFORMS[:3], labels=_LABELS, has_base=(False, True)):
        yield _trial(site, label("two_scores", **chosen), targets=2, **chosen)


@forms("ai.onnx.ml.TreeEnsembleRegressor", _CLASSIFIER)
def ballots(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(votes=("any", "twice"), targets=(1, 3)):
        yield _trial(site, label(**chosen), trees=12, **chosen)


@forms(*_ALL)
def crowds(site: Site) -> Iterator[Trial]:
    """Runtimes divide the trees among threads, or the rows, by how many there are of each."""
    kinds = (None,) if site.operator == "TreeEnsembleClassifier" else AGGREGATES
    votes = "tree" if site.operator == "TreeEnsemble" else "all"
    has_threads = site.dtype == "float32" and site.version > 1  # such a case is called many times
    for chosen in pairwise(size=[(100, 1), (100, 30), (100, 140), (3, 300)], aggregate=kinds, targets=(1, 3)):
        name, (trees, rows) = label("many", **chosen), chosen.pop("size")
        trial = _trial(site, name, rows, trees=trees, depth=2, votes=votes, has_base=True, **chosen)
        yield replace(trial, is_for_threads=has_threads)


@values(*_ALL)
def comparisons(site: Site) -> Iterator[Trial]:
    """Runtimes have a loop for each mode where all nodes share it, and another for a mixture."""
    for name, modes in {**{_short(each): [each] for each in MODES[:6]}, "mixed": MODES[:6]}.items():
        yield _trial(site, label(mode=name), 48, modes=modes)
        modes = modes[:5]  # NaN meets NEQ only where it is alone, since its comparison is true then
        for tracks in (False, True) if site.is_float else ():
            yield _trial(
                site, label("nan", mode=name, tracks=tracks), 48, 0.3, modes=modes, tracks_missing=tracks
            )
    if site.dtype == "float64" and site.has_attribute("nodes_values_as_tensor"):
        for chosen in pairwise(has_base=(False, True), has_hitrates=(False, True), targets=(1, 3)):
            yield _trial(site, label("tensors", **chosen), 48, modes=MODES[:6], has_tensors=True, **chosen)
    trial = _trial(site, "extremes", modes=MODES[:6])
    edges = [*site.finite_edges(), np.inf, -np.inf] if site.is_float else site.extremes()
    x = site.of(edges)[site.random.randint(len(edges), size=trial.inputs[0].shape)]
    yield replace(trial, inputs=[x])


@forms("ai.onnx.ml.TreeEnsembleRegressor", _CLASSIFIER)
def first_version(site: Site) -> Iterator[Trial]:
    """Converters still write it, and an older version would get only forms."""
    if site.version == 1:
        yield from comparisons(site)
        yield from categories(site)


@values(*_ALL)
def categories(site: Site) -> Iterator[Trial]:
    kinds = {"sets": MODES[6:], "sets_and_order": (MODES[6], MODES[0]), "equal": MODES[4:5]}
    for chosen in pairwise(
        kind=[*kinds], numbering=("depth_first", "shuffled"), features=(1, 3), depth=(1, 3)
    ):
        name, modes = label("categories", **chosen), kinds[chosen.pop("kind")]
        yield _trial(site, name, 64, modes=modes, has_categories=True, trees=3, **chosen)
    sets: dict[str, Any] = {"modes": MODES[6:], "depth": 2, "trees": 3}
    yield _trial(site, "sets_of_fractions", 64, **sets)
    if site.is_float:
        trial = _trial(site, "sets_meet_fractions", 64, has_categories=True, **sets)
        yield replace(trial, inputs=[trial.inputs[0] + site.uniform(trial.inputs[0].shape, -0.9, 0.9)])
        yield _trial(site, "sets_and_nan", 64, 0.3, has_categories=True, tracks_missing=True, **sets)


@values(*_ALL)
def zero_scores(site: Site) -> Iterator[Trial]:
    """Only they tell SOFTMAX_ZERO from SOFTMAX. A score is zero for want of votes, or by its weights."""
    prefix = {"TreeEnsemble": "leaf", "TreeEnsembleRegressor": "target"}.get(site.operator, "class")
    for transform in ("SOFTMAX_ZERO", "SOFTMAX") if site.is_float else ():
        plan: dict[str, Any] = {"transform": transform, "targets": 4, "votes": "tree", "is_signed": False}
        yield _trial(site, label("zero_unvoted", transform=transform), trees=3, **plan)
        trial = _trial(site, label("zero_weights", transform=transform), trees=4, **plan)
        weights = trial.attributes[f"{prefix}_weights"]
        for at in np.flatnonzero(
            site.random.uniform(size=len(weights) * 3 // 4) < 0.5
        ):  # not the last tree's
            weights[at] = 0.0
        yield trial


@values(*_ALL)
def large_counts(site: Site) -> Iterator[Trial]:
    """More of each than a byte can number, and more features than two can."""
    if site.dtype != "float32":
        return
    for features, rows in ((700, 16), (100_000, 3)):
        yield _trial(site, label("large", features=features), rows, features=features, trees=12)
    yield _trial(site, label("large", trees=600), trees=600, depth=1)
    yield _trial(site, label("large", targets=400), 32, targets=400, trees=400, depth=1, votes="tree")
    yield _trial(site, label("large", depth=9), 64, trees=1, depth=9, growth="full", features=12)
