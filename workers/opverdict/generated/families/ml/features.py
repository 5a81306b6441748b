"""The operators that prepare numbers: they select, join, fill, scale, normalise and binarise features."""

from collections.abc import Iterator

import numpy as np

from opverdict.generated.accuracy import ROUNDED, Allowance, accumulated, largest
from opverdict.generated.disputes import Dispute, left_open
from opverdict.generated.drafts import Trial
from opverdict.generated.families.ml.scores import floats_of, rows_of, some_floats
from opverdict.generated.numbers import Array, Undefined, exact, rounded
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site, ints

_SHAPES = [(3, 4), (1, 1), (5,), (33, 17), (0, 3)]


@oracle("ai.onnx.ml.ArrayFeatureExtractor")
def extract(call: Call) -> Answer:
    """A vector gives one row, on which converters rely."""
    x, indices = np.atleast_2d(call.typed[0]), call.typed[1].reshape(-1)
    if not indices.size or indices.min() < 0 or indices.max() >= x.shape[-1]:
        raise Undefined("an index is out of range, or there is none")
    return Answer([x[..., indices]])


@values("ai.onnx.ml.ArrayFeatureExtractor")
def extractions(site: Site) -> Iterator[Trial]:
    shapes, indices = [(3, 5), (6,), (2, 3, 4), (1, 1), (0, 4)], [(2,), (1,), (9,), (1, 3), (3, 1), (2, 2)]
    for chosen in pairwise(shape=shapes, indices=indices, constant=(True, False)):
        inputs = [
            site.uniform(chosen["shape"]),
            site.uniform(chosen["indices"], 0, chosen["shape"][-1] - 1, "int64"),
        ]
        yield Trial(label(**chosen), inputs, constants=[1] if chosen["constant"] else [])
    if site.is_integer:
        yield Trial("extremes", [site.of([site.extremes()]), ints(range(len(site.extremes())))[::-1].copy()])


@oracle("ai.onnx.ml.Binarizer")
def binarise(call: Call) -> Answer:
    x = exact(call.typed[0])
    doubt = Dispute("NaN has no order, so it may give 0 or be refused", may_refuse=True)
    return Answer(
        [np.asarray(x > call.attribute("threshold"), np.int64)], disputed=doubt if (x != x).any() else None
    )


@forms("ai.onnx.ml.Binarizer")
def binarisations(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(shape=[*_SHAPES, (2, 3, 4)], threshold=(None, 1.0, -1.5)):
        yield Trial(label(**chosen), [site.uniform(chosen["shape"])], {"threshold": chosen["threshold"]})


@values("ai.onnx.ml.Binarizer")
def thresholds(site: Site) -> Iterator[Trial]:
    if site.is_integer:
        yield Trial("on_threshold", [site.of([[1, 2, 3, *site.extremes()]])], {"threshold": 2.0})
        return
    on = site.of([np.float32(0.3)])
    near = [*np.nextafter(on, site.of([-1, 1])), *on, *site.finite_edges(), np.inf, -np.inf]
    yield Trial("on_threshold", [site.of([near])], {"threshold": 0.3})
    yield Trial("nan", [site.of([[1, np.nan, -1]])])


@oracle("ai.onnx.ml.FeatureVectorizer")
def vectorise(call: Call) -> Answer:
    parts = list(map(np.atleast_2d, call.typed))
    widths = [each.shape[-1] for each in parts]
    if any(each.ndim > 2 for each in parts) or call.attribute("inputdimensions", widths) != widths:
        raise Undefined("the inputs do not have the sizes that inputdimensions gives")
    return Answer([np.hstack(parts)])


@values("ai.onnx.ml.FeatureVectorizer")
def vectorisations(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(widths=[(2, 3), (4,), (1, 1, 1), (17, 1, 8, 33)], rows=[(3,), (1,), (), (40,)]):
        inputs = [site.uniform((*chosen["rows"], width), -100, 100) for width in chosen["widths"]]
        yield Trial(label(**chosen), inputs, {"inputdimensions": chosen["widths"]})


def _by_feature(given: Array, x: Array, name: str) -> Array:
    if len(given) not in (1, *x.shape[-1:]):
        raise Undefined(f"{name} has neither one entry nor one for each feature")
    return given if x.ndim else given[0]


@oracle("ai.onnx.ml.Imputer")
def impute(call: Call) -> Answer:
    x = call.typed[0]
    kind = "float" if x.dtype.kind == "f" else "int64"
    given, old = (
        np.array(call.attribute(f"imputed_value_{kind}s", ())),
        call.attribute(f"replaced_value_{kind}"),
    )
    is_replaced = x != x if old != old else exact(x) == old
    return Answer([np.where(is_replaced, _by_feature(rounded(given, call.dtype), x, "imputed_value"), x)])


@values("ai.onnx.ml.Imputer")
def imputations(site: Site) -> Iterator[Trial]:
    kind, olds = (
        ("float", (np.nan, None, -1.0, np.inf))
        if site.is_float
        else ("int64", (-1, None, site.extremes()[-1]))
    )
    for chosen in pairwise(old=olds, shape=[*_SHAPES, (2, 3, 4), (2, 3, 3)], each=(True, False)):
        shape, old = chosen["shape"], chosen["old"]
        others = [1, 2, 3, np.nan, -np.inf] if site.is_float else [1, 2, 3, site.extremes()[-2]]
        x = site.of([old or 0] * 3 + others)[site.random.randint(3 + len(others), size=shape)]
        new = site.uniform([shape[-1] if chosen["each"] else 1], 10, 99, "float32" if site.is_float else None)
        yield Trial(
            label(**chosen), [x], {f"imputed_value_{kind}s": new.tolist(), f"replaced_value_{kind}": old}
        )


@oracle("ai.onnx.ml.Scaler")
def scale(call: Call) -> Answer:
    """The offset is subtracted, as converters mean it."""
    x = call.typed[0].astype(np.float64)
    offset, factor = (_by_feature(floats_of(call, name), x, name) for name in ("offset", "scale"))
    if offset.shape != factor.shape or (x.ndim > 2 and offset.size > 1):
        raise Undefined("offset and scale differ in length, or have several entries for what is no matrix")
    narrowed = largest(np.where(x.astype(np.float32) == x, 0, x * factor))  # it may be made a float32 first
    return Answer([(x - offset) * factor], ROUNDED + Allowance(absolute_steps=narrowed))


@values("ai.onnx.ml.Scaler")
def scalings(site: Site) -> Iterator[Trial]:
    def trial(name: str, shape: tuple[int, ...], count: int, mean: float = 0) -> Trial:
        attributes = {
            "offset": some_floats(site, count, mean - 2, mean + 2),
            "scale": some_floats(site, count, -3, 3),
        }
        return Trial(name, [site.uniform(shape, mean - 4, mean + 4)], attributes)

    for chosen in pairwise(shape=[*_SHAPES, (1500, 7)], each=(True, False)):
        yield trial(label(**chosen), chosen["shape"], chosen["shape"][-1] if chosen["each"] else 1)
    yield trial("rank_3", (2, 3, 4), 1)
    yield trial("large_mean", (5, 4), 4, 1e4)


@oracle("ai.onnx.ml.Normalizer")
def normalise(call: Call) -> Answer:
    x, norm = rows_of(call), call.attribute("norm")
    if norm == "MAX":
        by = x.max(1, keepdims=True, initial=-np.inf)
    else:
        by = np.abs(x).sum(1, keepdims=True) if norm == "L1" else np.sqrt(np.square(x).sum(1, keepdims=True))
    shape = call.typed[0].shape
    is_open = np.broadcast_to(~np.isfinite(x).all(1, keepdims=True), x.shape).reshape(shape)
    allowance = ROUNDED + Allowance(accumulated(1, x.shape[1]).absolute_steps)
    y = (x / np.where(by == 0, 1, by)).reshape(shape)
    return Answer([y], allowance, left_open("the spec gives no norm of a row that is not finite", is_open))


@values("ai.onnx.ml.Normalizer")
def normalisations(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(norm=(None, "MAX", "L1", "L2"), shape=_SHAPES):
        yield Trial(label(**chosen), [site.uniform(chosen["shape"])], {"norm": chosen["norm"]})
    for norm in ("MAX", "L1", "L2"):
        rows = {
            "zero_divisor": site.of([[0, 0, 0], [1, 2, 3], [-2, 0, -1]]),
            "negative": site.uniform((3, 5), -9, -1),
            "large": site.uniform((3, 5), -1e9, 1e9),
        }
        for name, x in (
            rows | ({"small": site.uniform((3, 5), -1e-9, 1e-9)} if site.is_float else {})
        ).items():
            yield Trial(label(name, norm=norm), [x], {"norm": norm})
