"""Trials of the normalising operators."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.edge_rows import planted
from opverdict.generated.numbers import Array
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, onnx_type

_EPSILONS = [None, 0.5]  # large enough to show where it is added
_STANDARDISING = [f"{kind}Normalization" for kind in ("Batch", "Instance", "Group", "Layer", "RMS")]


def affine(site: Site, shape: Shape, dtype: str | None = None) -> list[Array]:
    """A scale, of either sign, and a bias."""
    scale = site.random.uniform(0.5, 2, shape) * site.random.choice([1, 1, -1], shape)
    return [site.of(scale, dtype), site.uniform(shape, -1, 1, dtype)]


def _statistics(site: Site, shape: Shape, dtype: str | None = None) -> list[Array]:
    return [site.uniform(shape, -1, 1, dtype), site.uniform(shape, 0.5, 3, dtype)]


def _picked(chosen: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: chosen[name] for name in names}


def _other_float(site: Site) -> str:
    return "float16" if site.dtype == "float32" else "float32"


def _is_refused_by_checker(site: Site) -> bool:
    """These function bodies add a float32 constant, whatever the input's type."""
    return site.operator == "MeanVarianceNormalization" and site.version < 29 and site.dtype != "float32"


@forms("BatchNormalization")
def batches(site: Site) -> Iterator[Trial]:
    shapes = [(2, 3, 4, 5), (3, 17), (2, 4, 9), (1, 16, 1, 1), (2, 1, 2, 3, 2), (0, 3, 2)]
    for chosen in pairwise(shape=shapes, epsilon=_EPSILONS, fed=[False, True]):
        channels = chosen["shape"][1:2]
        inputs = [site.uniform(chosen["shape"]), *affine(site, channels), *_statistics(site, channels)]
        constants = () if chosen["fed"] else range(1, 5)
        yield Trial(label(**chosen), inputs, _picked(chosen, "epsilon"), constants=constants)
    x = site.uniform((2, 3, 4))
    if site.has_attribute("spatial"):
        yield Trial("spatial=0", [x, *affine(site, (3, 4)), *_statistics(site, (3, 4))], {"spatial": 0})
    else:
        yield Trial("vector", [site.uniform([5]), *affine(site, [1]), *_statistics(site, [1])])
    if site.version >= 14:
        yield Trial("mixed_statistics", [x, *affine(site, [3]), *_statistics(site, [3], _other_float(site))])
        for chosen in pairwise(shape=[(2, 3, 2, 3), (9, 3)], momentum=[None, 0.25, 0.0], epsilon=_EPSILONS):
            inputs = [site.uniform(chosen["shape"]), *affine(site, [3]), *_statistics(site, [3])]
            attributes = {"training_mode": 1, **_picked(chosen, "momentum", "epsilon")}
            yield Trial(label("training", **chosen), inputs, attributes, 3)
    if site.version >= 15:
        other = _other_float(site)
        yield Trial("mixed_parameters", [x, *affine(site, [3], other), *_statistics(site, [3], other)])


@values("BatchNormalization")
def given_variances(site: Site) -> Iterator[Trial]:
    start = [site.uniform((2, 3, 5), -0.1, 0.1), *affine(site, [3]), site.of([0, 0.01, -0.01])]
    yield Trial("zero_variance", [*start, site.of([0, 0, 0])], {"epsilon": 1e-3}, constants=range(1, 5))


@forms("InstanceNormalization")
def instances(site: Site) -> Iterator[Trial]:
    shapes = [(2, 3, 4, 5), (2, 4, 17), (1, 17, 3, 3), (2, 1, 2, 3, 2), (1, 2, 129), (0, 3, 4)]
    for chosen in pairwise(shape=shapes, epsilon=_EPSILONS, fed=[False, True]):
        inputs = [site.uniform(chosen["shape"]), *affine(site, chosen["shape"][1:2])]
        yield Trial(
            label(**chosen), inputs, _picked(chosen, "epsilon"), constants=() if chosen["fed"] else (1, 2)
        )
    yield Trial("one_pixel", [site.uniform((2, 3, 1, 1), -0.5, 0.5), *affine(site, [3])], {"epsilon": 0.5})


@forms("GroupNormalization")
def groups(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        shape=[(2, 6, 2, 3), (1, 6, 17), (2, 12, 2, 1, 3), (3, 48)],
        num_groups=[2, 1, 3, 6],
        epsilon=_EPSILONS,
        stash_type=[None, onnx_type("float64")],
        fed=[False, True],
    ):
        inputs = [site.uniform(chosen["shape"]), *affine(site, chosen["shape"][1:2])]
        attributes = _picked(chosen, "num_groups", "epsilon", "stash_type")
        yield Trial(label(**chosen), inputs, attributes, constants=() if chosen["fed"] else (1, 2))


@forms("LayerNormalization", "RMSNormalization")
def layers(site: Site) -> Iterator[Trial]:
    is_layer = site.operator == "LayerNormalization"
    parameters = 2 if is_layer else 1
    for chosen in pairwise(
        axis=[None, 0, 1, -2],
        shape=[(2, 3, 8), (2, 1, 17), (2, 2, 3, 5)],
        epsilon=_EPSILONS,
        bias=[True, False] if is_layer else [False],
        outputs=[1, 3, 2] if is_layer else [1],
        fed=[False, True],
    ):
        shape = chosen["shape"]
        weights = affine(site, shape[-1 if chosen["axis"] is None else chosen["axis"] :])
        inputs = [site.uniform(shape), *weights[: 1 + chosen["bias"]]]
        attributes, constants = _picked(chosen, "axis", "epsilon"), () if chosen["fed"] else (1, 2)
        yield Trial(label(**chosen), inputs, attributes, chosen["outputs"], constants)
    for shape in ((1,), (33,), (2, 65), (2, 129), (0, 4)):
        inputs = [site.uniform(shape), *affine(site, shape[-1:])[:parameters]]
        yield Trial(label(shape=shape), inputs, {"epsilon": 0.5})
    x = site.uniform((2, 3, 4))
    broadcasts = [((), 2), ((1,), 2), ((4,), 1), ((3, 1), 1), ((1, 1, 4), 2), ((3, 4), 2), ((2, 1, 4), 2)]
    for shape, axis in broadcasts:
        yield Trial(label(scale=shape, axis=axis), [x, *affine(site, shape)[:parameters]], {"axis": axis})
    scale = affine(site, [4])[0]
    if is_layer:
        yield Trial("bias_unlike_scale", [x, scale, site.uniform((2, 3, 1))])
        yield Trial("without_mean", [x, scale], outputs=[True, False, True])
        yield Trial("stash=bfloat16", [x, scale], {"stash_type": onnx_type("bfloat16")}, 3)
    else:
        yield Trial("stash=float64", [x, scale], {"stash_type": onnx_type("float64")})
        yield Trial("mixed_scale", [x, affine(site, [4], _other_float(site))[0]])


@forms("MeanVarianceNormalization")
def mean_variance_axes(site: Site) -> Iterator[Trial]:
    if _is_refused_by_checker(site):
        return
    default = [0, 2, 3] if site.version == 13 else None  # the full check fails on version 13's default
    layouts: list[tuple[Shape, list[int] | None]] = [
        ((2, 3, 4, 5), default),
        ((1, 17, 3, 3), default),
        ((2, 3, 3, 3), [2, 3]),
        ((2, 3, 2, 3), [1, 2, 3]),
        ((2, 3, 2, 3), [3, 1]),
        ((2, 3, 4), [0, 1, 2]),
        ((17, 3), [0]),
        ((33,), [0]),
        ((2, 2, 2, 3, 2), [0, 2, 3]),
    ]
    if site.has_attribute("epsilon"):
        layouts += [((2, 3, 9), [-1]), ((3, 4), [])]
    for shape, axes in layouts:
        yield Trial(label(shape=shape, axes=axes), [site.uniform(shape)], {"axes": axes})
    if site.has_attribute("epsilon"):
        yield Trial("epsilon=0.5", [site.uniform((2, 3, 2, 3))], {"epsilon": 0.5})
        if site.dtype in ("float32", "float64"):  # the others cannot tell such values apart
            yield Trial("far_from_zero", [site.uniform((4, 19), 2998, 3002)], {"axes": [1]})


def spread_rows(site: Site) -> dict[str, Array]:
    """Whose statistics are hard to take."""
    shape, offset = (4, 19), 30 if site.dtype == "float16" else 3000
    kinds = {
        "zeros": site.of(np.zeros(shape)),
        "constant": site.of(np.full(shape, 2**-8)),
        "small_beside_epsilon": site.uniform(shape, -0.004, 0.004),
        "offset": site.uniform(shape, offset - 2, offset + 2),
        "large": site.uniform(shape, -1000, 1000),
        "nan": planted(site, np.nan, low=-4, high=4),
    }
    if site.operator == "MeanVarianceNormalization":
        del kinds["constant"]  # the last bit of the mean, over an epsilon of 1e-9, would be the answer
    if site.dtype == "bfloat16":  # too coarse: the allowance would let almost anything pass
        del kinds["constant"], kinds["offset"]
    return kinds


@values(*_STANDARDISING, "MeanVarianceNormalization")
def spreads(site: Site) -> Iterator[Trial]:
    if not _is_refused_by_checker(site):
        for name, rows in spread_rows(site).items():
            yield _of_rows(site, name, rows)


def _of_rows(site: Site, name: str, rows: Array) -> Trial:
    """Each row is normalised by its own statistics."""
    count, width = rows.shape
    match site.operator:
        case "BatchNormalization":
            inputs = [rows[None], *affine(site, [count]), *_statistics(site, [count])]
            return Trial(name, inputs, {"training_mode": 1}, 3) if site.version >= 14 else Trial(name, inputs)
        case "InstanceNormalization":
            return Trial(name, [rows[None], *affine(site, [count])])
        case "GroupNormalization":
            return Trial(name, [rows[None], *affine(site, [count])], {"num_groups": count})
        case "MeanVarianceNormalization":
            return Trial(name, [rows], {"axes": [1]})
    return Trial(name, [rows, *affine(site, [width])][: len(site.schema.inputs)])


@forms("LpNormalization")
def norms(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(shape=[(3, 5), (2, 3, 4), (17, 1), (2, 33)], axis=[None, 0, 1], p=[None, 1]):
        yield Trial(label(**chosen), [site.uniform(chosen["shape"])], _picked(chosen, "axis", "p"))
    yield Trial("vector", [site.uniform([9])])
    yield Trial("empty_batch", [site.uniform((0, 3))])
    yield Trial("empty_axis", [site.uniform((3, 0))])


@values("LpNormalization")
def norm_edges(site: Site) -> Iterator[Trial]:
    small = 0.02 if site.dtype == "float16" else 1e-15  # below any epsilon that a kernel might add
    for p in (1, 2):
        yield Trial(label("zero_row", p=p), [site.of([[0, 0, 0], [3, 0, -4]])], {"p": p})
        yield Trial(label("small", p=p), [site.uniform((2, 5), small, 2 * small)], {"p": p})
        yield Trial(label("large", p=p), [site.uniform((2, 5), -1000, 1000)], {"p": p})
        yield Trial(label("nan", p=p), [planted(site, np.nan)], {"p": p})


@forms("LRN")
def windows(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        size=[3, 1, 5, 9, 2, 4],
        shape=[(2, 5, 2, 3), (1, 17, 1, 1), (3, 1, 3, 3)],
        alpha=[1.5, 0.25],
        beta=[None, 0.5, 1.0],
        bias=[None, 2.0],
    ):
        name = label(**chosen)
        yield Trial(name, [site.uniform(chosen.pop("shape"))], chosen)
    yield Trial("defaults", [site.uniform((1, 5, 2, 2), -100, 100)], {"size": 3})
    for shape in ((2, 5, 3), (1, 4, 2, 2, 2), (0, 3, 2, 2)):
        yield Trial(label(shape=shape), [site.uniform(shape)], {"size": 3, "alpha": 1.5})


@values("LRN")
def locality(site: Site) -> Iterator[Trial]:
    """A running sum over the channels would carry these beyond their windows."""
    for name, special in (("nan", np.nan), ("outlier", 100 if site.dtype == "float16" else 1e5)):
        yield Trial(name, [planted(site, special)[:, :, None, None]], {"size": 3, "alpha": 1.5})
