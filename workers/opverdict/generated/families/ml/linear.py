"""LinearRegressor and LinearClassifier."""

from collections.abc import Iterator

from opverdict.generated.drafts import Trial
from opverdict.generated.families.ml.scores import (
    TRANSFORMS,
    Scores,
    classified,
    floats_of,
    labels_of,
    offsets_of,
    on_other_rows,
    one_score,
    rows_of,
    some_floats,
    some_labels,
    transformed,
    weighted,
)
from opverdict.generated.numbers import Undefined
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site

_REGRESSOR, _CLASSIFIER = "ai.onnx.ml.LinearRegressor", "ai.onnx.ml.LinearClassifier"


def _scores(call: Call, *widths: int) -> Scores:
    x, w = rows_of(call), floats_of(call, "coefficients")
    for width in widths:
        if len(w) == width * x.shape[1]:
            return weighted(call, x, w.reshape(width, -1)).plus(offsets_of(call, "intercepts", width))
    raise Undefined(f"{len(w)} coefficients do not fit {x.shape[1]} features")


@oracle(_REGRESSOR)
def regressor(call: Call) -> Answer:
    return transformed(call, _scores(call, call.attribute("targets")))


@oracle(_CLASSIFIER)
def classifier(call: Call) -> Answer:
    classes = len(labels_of(call))
    if classes < 2:
        raise Undefined("there is only one class")
    scores = _scores(call, classes, *[1][: classes == 2])
    if scores.values.shape[1] == 1:
        return one_score(call, [scores.after(0), scores.after(1)])
    return classified(call, scores)


def _trial(
    site: Site,
    name: str,
    targets: int = 3,
    shape: tuple[int, int] = (7, 5),
    transform: str | None = None,
    option: bool = False,  # multi_class, or a regressor without intercepts
    labels: str = "counted",
    size: float = 4,
) -> Trial:
    reach, low, high = (0.3 / size / shape[1], 0.35, 0.65) if transform == "PROBIT" else (1, -1, 1)
    attributes = {
        "coefficients": some_floats(site, targets * shape[1], -reach, reach),
        "intercepts": some_floats(site, targets, low, high),
        "post_transform": transform,
    }
    x = site.uniform(shape, -size, size)
    if site.operator == "LinearClassifier":
        own = some_labels(site, labels, max(2, targets)) | {"multi_class": int(option) or None}
        return Trial(name, [x], attributes | own, 2)
    if option and transform != "PROBIT":
        del attributes["intercepts"]
    return Trial(name, [x], attributes | {"targets": None if targets == 1 else targets})


@forms(_REGRESSOR, _CLASSIFIER)
def models(site: Site) -> Iterator[Trial]:
    yield from on_other_rows(site, lambda fixed: _trial(fixed, ""))
    kinds = {"labels": ("counted", "scattered", "strings")} if site.operator == "LinearClassifier" else {}
    shapes = [(1, 1), (6, 4), (33, 17)]
    for chosen in pairwise(
        targets=(1, 2, 3, 9), transform=(None, *TRANSFORMS), shape=shapes, option=(False, True), **kinds
    ):
        if chosen["targets"] > 1 or kinds or "SOFTMAX" not in (chosen["transform"] or ""):
            yield _trial(site, label(**chosen), **chosen)
    yield _trial(site, "many_rows", 4, (4200, 2), "SOFTMAX")


@values(_REGRESSOR, _CLASSIFIER)
def large_scores(site: Site) -> Iterator[Trial]:
    for transform in TRANSFORMS[:4]:
        yield _trial(site, label("large", transform=transform), transform=transform, size=300)


@values(_REGRESSOR, _CLASSIFIER)
def zero_scores(site: Site) -> Iterator[Trial]:
    """Only they tell SOFTMAX_ZERO from SOFTMAX."""
    for transform in ("SOFTMAX_ZERO", "SOFTMAX"):
        trial = _trial(site, label("zero_weights", transform=transform), 4, transform=transform)
        trial.attributes["coefficients"][5:10], trial.attributes["intercepts"][1] = [0.0] * 5, 0.0
        yield trial


@values(_REGRESSOR, _CLASSIFIER)
def large_counts(site: Site) -> Iterator[Trial]:
    if site.dtype == "float32":
        yield _trial(site, label("large", targets=400), 400, (32, 8))
        yield _trial(site, label("large", features=700), shape=(7, 700))
