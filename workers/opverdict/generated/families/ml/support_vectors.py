"""SVMRegressor and SVMClassifier. The spec names their attributes only, and their meaning is libsvm's."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.ml.scores import (
    STEP,
    Scores,
    classified,
    either,
    floats_of,
    is_positive,
    labels_of,
    on_other_rows,
    products,
    rows_of,
    some_floats,
    some_labels,
    transform_of,
    transformed,
    weighted,
)
from opverdict.generated.numbers import Array, Undefined, side_of_tie
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Data, Site

_REGRESSOR, _CLASSIFIER = "ai.onnx.ml.SVMRegressor", "ai.onnx.ml.SVMClassifier"
_KERNELS = ("LINEAR", "POLY", "RBF", "SIGMOID")
_LEAST_CHANCE = 1e-7
_MOST_SWEEPS, _CLOSE_ENOUGH = 100, 0.005  # libsvm's, which decide the third digit of a probability
_AT_ONCE = 1 << 21  # values of the kernel


def _kernel(call: Call, x: Array, vectors: Array) -> Scores:
    kind, dots = call.attribute("kernel_type"), weighted(call, x, vectors)
    if kind == "LINEAR":
        return dots
    gamma, offset, degree = floats_of(call, "kernel_params")
    if kind == "RBF":
        squares = np.square(x).sum(1)[:, None] + np.square(vectors).sum(1)
        y = np.exp(-gamma * np.maximum(0, squares - 2 * dots.values))
        return Scores(y, y * (4 + abs(gamma) * (squares + 2 * dots.steps)))
    inner = Scores(gamma * dots.values, abs(gamma) * dots.steps).plus(np.asarray(offset))
    if kind == "SIGMOID":
        return Scores(np.tanh(inner.values), 4 + inner.steps)
    y = inner.values**degree
    return Scores(y, 4 * np.abs(y) + degree * np.abs(inner.values) ** max(0, degree - 1) * inner.steps)


def _decisions(call: Call, weights: Array) -> Scores:
    """`weights` is [decision, support vector]."""
    x, rho, count = rows_of(call), floats_of(call, "rho"), weights.shape[1]
    if len(rho) != len(weights):
        raise Undefined("rho has not one entry for each decision")
    vectors, values, steps = floats_of(call, "support_vectors").reshape(count, -1), [], []
    for part in np.array_split(x, 1 + len(x) * count // _AT_ONCE):
        kernel = _kernel(call, part, vectors)
        sums = weighted(call, kernel.values, weights)
        values.append(sums.values)
        steps.append(sums.steps + products(call, kernel.steps, np.abs(weights)))
    return Scores(np.vstack(values), np.vstack(steps)).plus(rho)


def _without_vectors(call: Call, width: int) -> Scores:
    rho = floats_of(call, "rho")
    if len({*rho}) != 1:
        raise Undefined("the spec does not say which rho a model without support vectors adds")
    return weighted(call, rows_of(call), floats_of(call, "coefficients").reshape(width, -1)).plus(rho[:1])


@oracle(_REGRESSOR)
def regressor(call: Call) -> Answer:
    has_vectors = call.attribute("n_supports")
    scores = (
        _decisions(call, floats_of(call, "coefficients")[None]) if has_vectors else _without_vectors(call, 1)
    )
    if not call.attribute("one_class"):
        return transformed(call, scores)
    sides = Scores(np.where(is_positive(scores), 1.0, -1.0), np.zeros_like(scores.steps))
    reason = "the spec does not say whether a one-class SVM gives its score, or only the side as 1 or -1"
    return either(reason, transformed(call, sides), transformed(call, scores))


@oracle(_CLASSIFIER)
def classifier(call: Call) -> Answer:
    """Each pair of classes has a decision, which votes for the first if it is positive."""
    classes, counts = len(labels_of(call)), call.attribute("vectors_per_class", ())
    if classes < 2:
        raise Undefined("there is only one class")
    if not sum(counts):
        return classified(call, _without_vectors(call, classes))
    owners, pairs = np.arange(classes).repeat(counts), np.array([*itertools.combinations(range(classes), 2)])
    w = floats_of(call, "coefficients").reshape(classes - 1, -1)
    decisions = _decisions(
        call, np.array([w[j - 1] * (owners == i) + w[i] * (owners == j) for i, j in pairs])
    )
    winners = np.where(is_positive(decisions), *pairs.T)
    top = np.stack([(winners == each).sum(1) for each in range(classes)], 1).argmax(1)
    if len(floats_of(call, "prob_a")):
        return classified(call, _probabilities(call, decisions, pairs, classes), top)
    if classes > 2:
        return classified(call, decisions, top)
    both = decisions.after(0)
    if transform_of(call) == "NONE":  # as converters write it
        return classified(call, both, top)
    mirrored = replace(both, values=-both.values)
    reason = "two classes have one score, and the spec does not say in which column it stands"
    return either(reason, classified(call, both, top), classified(call, mirrored, top))


def _probabilities(call: Call, decisions: Scores, pairs: Array, classes: int) -> Scores:
    """Platt's scaling of each decision, coupled by the second method of Wu, Lin and Weng (2004)."""
    slopes, (first, second) = floats_of(call, "prob_a"), pairs.T
    chances = np.exp(-np.logaddexp(0, decisions.values * slopes + floats_of(call, "prob_b")))
    wins = np.zeros((len(chances), classes, classes))
    wins[:, first, second] = chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    wins[:, second, first] = 1 - wins[:, first, second]
    q = np.eye(classes) * np.square(wins).sum(1)[:, None] - wins * wins.swapaxes(1, 2)
    steps = (decisions.steps * np.abs(slopes) * chances * (1 - chances)).max(1) * 2 + 8 * classes
    p, is_going = np.full(wins.shape[:2], 1 / classes), np.ones(len(wins), bool)
    for _ in range(_MOST_SWEEPS):
        slope = (q * p[:, None]).sum(2)
        excess = np.abs(slope - (p * slope).sum(1, keepdims=True)).max(1) - _CLOSE_ENOUGH / classes
        is_near = is_going & (np.abs(excess) <= STEP * steps / 8)
        side = side_of_tie("the coupling of probabilities is about to stop") if is_near.any() else 0
        is_going &= np.where(is_near & bool(side), side > 0, excess >= 0)
        if not is_going.any():
            break
        for at in range(classes):
            slope = (q * p[:, None]).sum(2)
            p[:, at] += is_going * ((p * slope).sum(1) - slope[:, at]) / q[:, at, at]
            p /= p.sum(1, keepdims=True)
    return Scores(p, np.broadcast_to(steps[:, None], p.shape))


def some_machine(
    data: Data, kernel: str | None, vectors: int, features: int, degree: int = 3
) -> dict[str, Any]:
    gamma, offset = some_floats(data, 1, 0.1, 0.3)[0] / features, some_floats(data, 1)[0]
    return {
        "kernel_type": kernel,
        "kernel_params": [
            gamma,
            offset * (kernel in ("POLY", "SIGMOID")),
            float(degree * (kernel == "POLY")),
        ],
        "support_vectors": some_floats(data, vectors * features, -3, 3) or None,
    }


def _regression(
    site: Site,
    name: str,
    kernel: str | None = "RBF",
    vectors: int = 5,
    shape: tuple[int, int] = (6, 4),
    degree: int = 3,
    **more: Any,
) -> Trial:
    own = {"coefficients": some_floats(site, vectors or shape[1]), "rho": some_floats(site, 1)}
    machine = some_machine(site, kernel, vectors, shape[1], degree)
    return Trial(name, [site.uniform(shape)], machine | own | {"n_supports": vectors} | more)


@forms(_REGRESSOR)
def regressions(site: Site) -> Iterator[Trial]:
    yield from on_other_rows(site, lambda fixed: _regression(fixed, ""))
    for chosen in pairwise(kernel=(None, *_KERNELS), vectors=(1, 6, 35), shape=[(1, 1), (6, 4), (33, 17)]):
        yield _regression(site, label(**chosen), **chosen)
    for kernel in _KERNELS:
        yield _regression(site, label("one_class", kernel=kernel), kernel, one_class=1)
    for degree in (1, 2, 4, 5):
        yield _regression(site, label(degree=degree), "POLY", degree=degree)
    yield _regression(site, "no_vectors", "LINEAR", 0)
    for transform in ("NONE", "LOGISTIC"):
        yield _regression(site, label(transform=transform), post_transform=transform)


def _classification(
    site: Site,
    name: str,
    kernel: str | None = "RBF",
    classes: int = 3,
    shape: tuple[int, int] = (9, 4),
    labels: str = "counted",
    has_chances: bool = False,
    transform: str | None = None,
) -> Trial:
    counts, pairs = site.random.randint(1, 6, classes).tolist(), math.comb(classes, 2)
    own = {
        "vectors_per_class": counts,
        "coefficients": some_floats(site, (classes - 1) * sum(counts)),
        "rho": some_floats(site, pairs, -0.3, 0.3),
        "prob_a": some_floats(site, pairs, -2, -0.5) if has_chances else None,
        "prob_b": some_floats(site, pairs, -0.3, 0.3) if has_chances else None,
        "post_transform": transform,
    }
    machine = some_machine(site, kernel, sum(counts), shape[1])
    return Trial(name, [site.uniform(shape)], machine | own | some_labels(site, labels, classes), 2)


@forms(_CLASSIFIER)
def classifications(site: Site) -> Iterator[Trial]:
    yield from on_other_rows(site, lambda fixed: _classification(fixed, ""))
    for chosen in pairwise(
        kernel=(None, *_KERNELS),
        classes=(2, 3, 5),
        shape=[(1, 1), (9, 4), (33, 17)],
        labels=("counted", "scattered", "strings"),
        has_chances=(False, True),
    ):
        yield _classification(site, label(**chosen), **chosen)
    for chosen in pairwise(transform=("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"), classes=(2, 3)):
        yield _classification(site, label(**chosen), **chosen)
    yield _classification(site, "probit_of_chances", has_chances=True, transform="PROBIT")
    yield _classification(site, "many_rows", shape=(600, 2))
    for transform in ("NONE", "SOFTMAX"):
        own = {
            "coefficients": some_floats(site, 12),
            "rho": some_floats(site, 1),
            "post_transform": transform,
        }
        own |= some_machine(site, "LINEAR", 0, 4) | some_labels(site, "scattered", 3)
        yield Trial(label("no_vectors", transform=transform), [site.uniform((9, 4))], own, 2)


@values(_CLASSIFIER)
def zero_scores(site: Site) -> Iterator[Trial]:
    """Only they tell SOFTMAX_ZERO from SOFTMAX."""
    for transform in ("SOFTMAX_ZERO", "SOFTMAX"):
        own = {"coefficients": [0.0] * 4 + some_floats(site, 8), "rho": [0.0], "post_transform": transform}
        own |= some_machine(site, "LINEAR", 0, 4) | some_labels(site, "scattered", 3)
        yield Trial(label("zero_weights", transform=transform), [site.uniform((9, 4))], own, 2)
