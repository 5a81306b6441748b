"""Trials of MultiHeadAttention, Attention and QAttention."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.attention import joined
from opverdict.generated.families.contrib.multi_head import MULTI_HEAD, PROJECTING, QUANTISED
from opverdict.generated.numbers import Array, limits
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site

_BIASES = [None, (True, True), (False, True), (True, False), (False, False)]  # varies by sequence, by head
_SIZES = [(8, 8), (4, 4), (3, 3), (16, 16), (17, 17), (33, 33), (64, 64)]  # of a key's head and a value's
_UNLIKE_SIZES = [(8, 5), (4, 16)]


def _mask(site: Site, kind: str | None, batch: int, queries: int, keys: int) -> Array | None:
    """Only padding on the left can leave a query without any key."""
    if kind is None:
        return None
    ends = np.maximum(1, keys - (np.arange(batch) + 1) * 2 % keys)
    indices = {
        "ends": ends,
        "ends-starts": [*ends, *(ends // 2)],
        "ends-offsets": [*ends, *np.arange(batch + 1) * queries, *np.arange(batch + 1) * keys],
        "left": np.arange(keys) >= keys - ends[:, None],
    }
    if kind in indices:
        return site.of(np.asarray(indices[kind], np.int64), "int32")
    shape = {"keys": (keys,), "pairs": (queries, keys), "square": (1, keys + 1, keys + 1)}[kind]
    return np.asarray(site.uniform((batch, *shape), 0, 1, "int32") | (np.arange(shape[-1]) == 0))


def _bias(site: Site, varies: Sequence[bool] | None, shape: Sequence[int]) -> Array | None:
    if varies is None:
        return None
    return site.uniform(
        [*(size if each else 1 for each, size in zip(varies, shape, strict=False)), *shape[2:]], -1, 1
    )


def _multi_head(
    site: Site,
    shape: Sequence[int] = (2, 2, 3, 3),  # sequences, heads, queries and new keys
    sizes: Sequence[int] = (8, 8),
    layout: str | None = None,
    added: bool = False,
    mask: str | None = None,
    bias: Sequence[bool] | None = None,
    past: int | None = None,
    outputs: int | None = None,
    fixed: bool = False,
    **attributes: Any,
) -> Trial:
    batch, heads, queries, fresh = shape
    q, keys = site.uniform((batch, heads, queries, sizes[0]), -1.5, 1.5), fresh + (past or 0)
    k, v = (site.uniform((batch, heads, fresh, size), -1, 1) for size in sizes)
    given: list[Array | None] = [joined(q), k, v] if layout == "by-head" else [joined(x) for x in (q, k, v)]
    if layout == "packed-kv":
        given = [joined(q), np.stack([k, v]).transpose(1, 3, 2, 0, 4).copy(), None]
    elif layout == "packed-qkv":
        given = [np.stack([q, k, v]).transpose(1, 3, 2, 0, 4).copy(), None, None]
    biases = site.uniform([heads * (2 * sizes[0] + sizes[1])], -0.5, 0.5)
    if layout == "by-head":
        biases[heads * sizes[0] :] = 0
    given += [biases if added else None, _mask(site, mask, batch, queries, keys)]
    given.append(_bias(site, bias, (batch, heads, queries, keys)))
    given += [None if past is None else site.uniform((batch, heads, past, size), -1, 1) for size in sizes]
    count = outputs or (1 if past is None else 3)
    return Trial("", given, {"num_heads": heads, **attributes}, count, range(1, 8) if fixed else ())


def _projecting(
    site: Site,
    shape: Sequence[int] = (2, 2, 3),  # sequences, heads and tokens
    sizes: Sequence[int] = (8, 8),
    width: int = 8,
    added: bool = True,
    mask: str | None = None,
    bias: Sequence[bool] | None = None,
    past: int | None = None,
    fixed: bool = False,
    is_sized: bool = False,
    **attributes: Any,
) -> Trial:
    (batch, heads, length), dtype = shape, site.dtype if site.is_float else "float32"
    hidden, keys = [heads * size for size in (sizes[0], *sizes)], length + (past or 0)
    given = [
        site.uniform((batch, length, width), -1, 1, dtype),
        site.uniform((width, sum(hidden)), -1.5 / width**0.5, 1.5 / width**0.5, dtype),
        site.uniform([sum(hidden)], -0.5, 0.5, dtype) if added else None,
        _mask(site, mask, batch, length, keys),
        None if past is None else site.uniform((2, batch, heads, past, sizes[0]), -1, 1, dtype),
        _bias(site, bias, (batch, heads, length, keys)),
    ]
    attributes |= {"num_heads": heads, "qkv_hidden_sizes": hidden if is_sized or len({*sizes}) > 1 else None}
    return Trial("", given, attributes, 1 if past is None else 2, (1, 2) if fixed else ())


def _trials(site: Site, *words: str, **factors: Sequence[Any]) -> Iterator[Trial]:
    make = _multi_head if site.operator == "MultiHeadAttention" else _projecting
    return (replace(make(site, **each), label=label(*words, **each)) for each in pairwise(**factors))


@forms(MULTI_HEAD)
def projected_inputs(site: Site) -> Iterator[Trial]:
    same, crossed = [(2, 2, 3, 3), (1, 1, 1, 1), (3, 2, 1, 1)], [(2, 3, 2, 5), (1, 2, 1, 4), (2, 1, 4, 1)]
    common: dict[str, Any] = {"added": [False, True], "scale": [None, 0.25], "fixed": [False, True]}
    yield from _trials(site, shape=[same[0], *crossed], sizes=_SIZES + _UNLIKE_SIZES, **common)
    cached: dict[str, Any] = {"past": [2, 0, None], "outputs": [3], "unidirectional": [None, 1]}
    yield from _trials(site, shape=same, sizes=_SIZES[::2], **cached, **common)
    yield from _trials(site, shape=crossed, past=[3], mask=[None, "keys"])
    yield from _trials(site, "output-alone", shape=crossed[:2], past=[3], outputs=[1])
    yield from _trials(
        site, layout=["by-head"], shape=crossed, mask=[None, "keys"], bias=_BIASES[:2], **common
    )
    yield from _trials(site, layout=["packed-kv", "packed-qkv"], added=[False, True])
    masks = ["ends", "ends-offsets", "keys", "left", "pairs"]
    yield from _trials(site, shape=[(2, 3, 2, 5), (1, 2, 1, 4)], mask=masks, bias=_BIASES[:2])
    yield from _trials(site, outputs=[4], mask=[None, "keys"], bias=_BIASES[:2], past=[None, 2])
    for trial in _trials(site, shape=[(1, 2, 70, 70), (2, 1, 3, 600)], sizes=[(16, 16)], mask=[None, "keys"]):
        yield replace(trial, is_for_threads=trial.inputs[4] is None)
    yield from _trials(site, shape=[(1, 1, 2, 530)], sizes=[(128, 128)])


@forms(PROJECTING)
def projections(site: Site) -> Iterator[Trial]:
    shapes = [(2, 2, 3), (1, 1, 1), (3, 3, 1), (1, 2, 17)]
    common: dict[str, Any] = {"fixed": [True, False], "scale": [None, 0.25], "unidirectional": [None, 1]}
    yield from _trials(site, shape=shapes, sizes=_SIZES[:6] + _UNLIKE_SIZES, width=[8, 1, 17, 33], **common)
    yield from _trials(site, shape=shapes, sizes=_SIZES[:3], past=[2, 0], is_sized=[False, True], **common)
    yield from _trials(site, added=[False], fixed=[True, False])
    yield from _trials(site, mask=["ends-starts"], past=[None, 2], unidirectional=[None, 1])
    yield from _trials(site, mask=["square"], past=[None, 2])
    for trial in _trials(site, shape=[(2, 4, 33)], sizes=[(16, 16)], width=[64], fixed=[True, False]):
        yield replace(trial, is_for_threads=True)


@forms(MULTI_HEAD, PROJECTING)
def masks_and_biases(site: Site) -> Iterator[Trial]:
    masks = [None, "ends", "ends-offsets", "keys", "left", "pairs"]
    yield from _trials(site, "masked", mask=masks, bias=_BIASES, past=[None, 2], unidirectional=[None, 1])
    yield from _trials(site, mask=["keys", "pairs"], mask_filter_value=[-2.0, -30000.0], past=[None, 2])
    yield from (replace(each, has_dynamic_shapes=True) for each in _trials(site, "dynamic", past=[None, 2]))


@values(MULTI_HEAD, PROJECTING)
def extreme_biases(site: Site) -> Iterator[Trial]:
    for name, masked in (("infinite", -np.inf), ("near-lowest", limits(site.dtype)[0] / 2)):
        for trial in _trials(site, f"{name}-bias", bias=[(True, True)], unidirectional=[None, 1]):
            trial.inputs[5][..., 1::2] = masked
            yield trial


@forms(QUANTISED)
def quantised_projections(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        shape=[(2, 2, 3), (1, 1, 1), (3, 3, 1), (1, 2, 17)],
        sizes=_SIZES[:5],
        width=[8, 1, 17, 33, 64],
        weights=["int8", "uint8"],
        per_column=[False, True],
        zeros=["both", None, "input", "weight"],
        mask=[None, "ends"],
        past=[None, 2],
        unidirectional=[None, 1],
        scale=[None, 0.25],
        fixed=[True, False],
    ):
        yield _quantised(site, label(**chosen), **chosen)
    trial = _quantised(site, "float16", "int8", past=2)
    halved = [x if x is None or x.dtype != np.float32 else x.astype(np.float16) for x in trial.inputs]
    yield replace(trial, inputs=halved)


def _quantised(
    site: Site, name: str, weights: str, per_column: bool = False, zeros: str | None = None, **chosen: Any
) -> Trial:
    trial = _projecting(site, **chosen)
    x, w, added, mask, past, _ = trial.inputs
    columns = w.shape[1:] if per_column else ()
    most = 63 if weights == "int8" else 255  # processors without VNNI saturate on pairs of larger products
    given = [
        site.uniform(x.shape, -128, 255),
        site.uniform(w.shape, -most, most, weights),
        added,
        site.uniform((), 1 / 256, 1 / 128, "float32"),
        site.uniform(columns, 1 / most / len(w), 2 / most / len(w), "float32"),
        mask,
        site.uniform((), -20, 140) if zeros in ("both", "input") else None,
        site.uniform(columns, -most // 4, most // 2, weights) if zeros in ("both", "weight") else None,
        past,
    ]
    return replace(trial, label=name, inputs=given, constants=(1, 2, 4, 7) if trial.constants else ())
