"""Trials of onnxruntime's layer normalisations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.contrib.weights import constant_choices
from opverdict.generated.families.normalisation_trials import affine, spread_rows
from opverdict.generated.numbers import Array, limits
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, onnx_type

_SIMPLIFIED = "SimplifiedLayerNormalization"
_SKIPPING = ("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
_EMBEDDING = ("com.microsoft.EmbedLayerNormalization", "com.microsoft.QEmbedLayerNormalization")
_EPSILONS = [None, 0.5]  # large enough to show where it is added
_WIDTHS = (1, 7, 16, 33, 129, 1024)
_OUTPUTS = {"y": [True], "sum": [True, False, False, True], "all": [True] * 4, "inverse": [True, False, True]}


@forms(_SIMPLIFIED)
def axes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        axis=[None, 0, 1, -2],
        shape=[(2, 3, 8), (3, 17), (2, 2, 3, 5)],
        epsilon=_EPSILONS,
        outputs=[1, 2],
        fed=[False, True],
    ):
        shape, axis = chosen["shape"], chosen["axis"]
        inputs = [site.uniform(shape), affine(site, shape[-1 if axis is None else axis :])[0]]
        attributes = {"axis": axis, "epsilon": chosen["epsilon"]}
        yield Trial(label(**chosen), inputs, attributes, chosen["outputs"], () if chosen["fed"] else [1])
    for shape in (*((2, width) for width in _WIDTHS), (9,), (0, 4)):
        inputs = [site.uniform(shape), affine(site, shape[-1:])[0]]
        yield Trial(label(shape=shape), inputs, {"epsilon": 0.5}, constants=[1])
    inputs = [site.uniform((2, 3, 8)), affine(site, [8])[0]]
    yield Trial("stash=float64", inputs, {"stash_type": onnx_type("float64")})
    yield Trial("dynamic", inputs, has_dynamic_shapes=True)
    other = "float16" if site.dtype == "float32" else "float32"
    yield Trial("mixed_scale", [inputs[0], affine(site, [8], other)[0]])


@values(_SIMPLIFIED)
def spreads(site: Site) -> Iterator[Trial]:
    for name, rows in spread_rows(site).items():
        yield Trial(name, [rows, affine(site, rows.shape[1:])[0]], constants=[1])


def _skip_constants(site: Site) -> dict[str, Any]:
    names = [each.name for each in site.schema.inputs]
    return constant_choices(**{name: at for at, name in enumerate(names) if at > 1}) | {
        "skip": [1],
        "but_input": range(1, 5),
    }


def _skipping(site: Site, x: Array, skip: Array, *words: str, **chosen: Any) -> Trial:
    gamma, beta = affine(site, x.shape[-1:])
    bias = site.uniform(x.shape[-1:], -1, 1) if chosen.get("bias") else None
    shifts = [bias] if "Simplified" in site.operator else [beta if chosen.get("beta") else None, bias]
    return Trial(
        label(*words, **chosen),
        [x, skip, gamma, *shifts],
        {"epsilon": chosen.get("epsilon")},
        _OUTPUTS[chosen.get("outputs", "y")],
        _skip_constants(site)[chosen.get("constant", "all")],
    )


@forms(*_SKIPPING)
def skips(site: Site) -> Iterator[Trial]:
    is_simplified = "Simplified" in site.operator
    layouts: list[tuple[Shape, Shape]] = [((2, 3, 8), (2, 3, 8)), ((1, 1, 19), (1, 1, 19))]
    layouts += [((5, 12), (5, 12))] if is_simplified else [((2, 3, 12), (1, 3, 12)), ((3, 2, 5), (2, 5))]

    def trial(shape: Shape, skip: Shape, **chosen: Any) -> Trial:
        words = label(shape=shape, skip=skip)
        return _skipping(site, site.uniform(shape), site.uniform(skip), words, **chosen)

    for chosen in pairwise(
        constant=list(_skip_constants(site)),
        layout=layouts,
        bias=[True, False],
        beta=[not is_simplified, False],
        outputs=["y", "sum"],
        epsilon=_EPSILONS,
    ):
        yield trial(*chosen.pop("layout"), **chosen)
    for shape in (*((1, 2, width) for width in _WIDTHS), (0, 3, 4), (2, 0, 4)):
        yield trial(shape, shape, epsilon=0.5, outputs="sum")
    for outputs in ("all", "inverse"):
        yield trial((2, 3, 16), (2, 3, 16), outputs=outputs, bias=True)
    yield replace(trial((2, 4, 6), (2, 4, 6)), label="dynamic", has_dynamic_shapes=True)


@values(*_SKIPPING)
def summed_spreads(site: Site) -> Iterator[Trial]:
    for name, rows in spread_rows(site).items():
        half = site.of(rows[None] / 2)
        yield _skipping(site, half, half[:, ::-1].copy(), name, outputs="sum")
    x = site.uniform((1, 3, 19), -1000, 1000)
    yield _skipping(site, x, site.of(site.uniform(x.shape, -8, 8) - x), "cancelling", outputs="sum")
    if site.dtype == "float16":
        x[0, 1, 4] = limits(site.dtype)[1]
        yield _skipping(site, x, x, "overflowing_sum")


def _ids(site: Site, shape: Shape, count: int) -> Array:
    return site.uniform(shape, 0, count - 1, "int32")


def _mask(site: Site, shape: Shape, kind: str | None) -> Array | None:
    """Rows are full, empty and in between."""
    batch, length = shape
    lengths = np.resize([length, length // 2, 0], (batch, 1))
    mask = (np.arange(length) < lengths).astype(np.int32)
    return None if kind is None else mask if kind == "right" else mask[:, ::-1].copy()


def _embedding(site: Site, shape: Shape, width: int, segments: bool, mask: str | None) -> list[Any]:
    reach = (-4, 4) if site.is_float else limits(site.dtype)
    words, positions, kinds = (site.uniform((rows, width), *reach) for rows in (11, 9, 2))
    ids = [_ids(site, shape, 11), _ids(site, shape, 2) if segments else None]
    shifts = affine(site, [width]) if site.is_float else [site.uniform([width], *reach) for _ in range(2)]
    return [*ids, words, positions, kinds if segments else None, *shifts, _mask(site, shape, mask)]


@forms(*_EMBEDDING)
def embeddings(site: Site) -> Iterator[Trial]:
    constants = constant_choices(words=2, positions=3, segments=4, gamma=5, beta=6)
    for chosen in pairwise(
        shape=[(3, 5), (1, 1), (2, 9)],
        width=[8, 19, 65],
        segments=[True, False],
        mask=["right", None] if site.is_float else ["right"],
        epsilon=_EPSILONS,
        positions=[None, "each", "shared"] if site.is_float else [None],
        sum=[False, True] if site.is_float else [False],
        constant=[name for name in constants if site.is_float and "but" not in name] or ["all", "none"],
    ):
        shape, has_mask = chosen["shape"], bool(chosen["mask"])
        inputs = _embedding(site, shape, chosen["width"], chosen["segments"], chosen["mask"])
        attributes = {"epsilon": chosen["epsilon"], "mask_index_type": None if has_mask else 0}
        fixed = [*constants[chosen["constant"]]]
        if not site.is_float:
            inputs += _quantisation(site, inputs)
            fixed += range(8, 18) if fixed else ()
        elif chosen["positions"]:
            inputs.append(_ids(site, shape if chosen["positions"] == "each" else (1, shape[1]), 9))
        outputs = [True, has_mask, True] if chosen["sum"] else 1 + has_mask
        yield Trial(label(**chosen), inputs, attributes, outputs, fixed)
    for shape, mask in (((3, 4), "left"), ((3, 4), None), ((0, 4), "right")):
        inputs = _embedding(site, shape, 8, True, mask)
        inputs += [] if site.is_float else _quantisation(site, inputs)
        yield Trial(label("indexed", shape=shape, mask=mask), inputs, outputs=2, constants=range(2, 7))


def _quantisation(site: Site, inputs: list[Any]) -> list[Array | None]:
    """The scales of the weights, and their zero points."""
    return [
        None if weight is None else site.uniform((), low, high, dtype)
        for (low, high), dtype in (((0.005, 0.02), "float32"), (limits(site.dtype), site.dtype))
        for weight in inputs[2:7]
    ]


@values(_EMBEDDING[0])
def embedded_spreads(site: Site) -> Iterator[Trial]:
    for name, rows in spread_rows(site).items():
        ids, half = np.arange(len(rows), dtype=np.int32)[None], site.of(rows / 2)
        inputs = [ids, None, half, half[::-1].copy(), None, *affine(site, rows.shape[1:]), np.ones_like(ids)]
        yield Trial(name, inputs, outputs=3, constants=range(2, 7))
