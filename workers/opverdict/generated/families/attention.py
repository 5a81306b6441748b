"""Attention."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.accuracy import accumulated, approximated, largest
from opverdict.generated.disputes import Dispute, whole
from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Array, Undefined, dtype_of, kind_of, limits
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site, ints, onnx_type

_PRECISIONS = {onnx_type(dtype): dtype for dtype in ("float32", "float16", "bfloat16", "float64")}
_CAUSAL_BIAS = "the spec does not say whether a future key's score is -inf or the lowest finite value"


def by_head(x: Array, heads: int) -> Array:
    """As (batch, head, position, feature)."""
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def joined(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


@oracle("Attention")
def attention(call: Call) -> Answer:
    q = by_head(call.input(0), call.attribute("q_num_heads"))
    k, v = (by_head(call.input(at), call.attribute("kv_num_heads")) for at in (1, 2))
    if call.input(4) is not None:
        k, v = np.concatenate([call.input(4), k], axis=2), np.concatenate([call.input(5), v], axis=2)
    shared = np.arange(q.shape[1]) // (q.shape[1] // k.shape[1])
    keys = k[:, shared].swapaxes(2, 3) * call.attribute("scale", 1 / math.sqrt(q.shape[3]))
    scores, cap = q @ keys, call.attribute("softcap")
    capped = cap * np.tanh(scores / cap) if cap else scores
    biased = capped + _bias(call, q.shape[2], k.shape[2])
    peaks = biased.max(axis=-1, keepdims=True)
    weights = np.exp(biased - np.where(np.isneginf(peaks), 0, peaks))
    weights /= np.maximum(weights.sum(axis=-1, keepdims=True), 1)  # a fully masked row stays zero
    y = weights @ v[:, shared]
    stage = (scores, capped, biased, weights)[call.attribute("qk_matmul_output_mode")]
    # An error in a score moves its weight by the same fraction.
    allowance = accumulated(np.abs(q) @ np.abs(keys), q.shape[3]) * max(1.0, largest(v))
    allowance += accumulated(weights @ np.abs(v[:, shared]), k.shape[2]) + approximated(
        max(cap, largest(y)) / 4
    )
    allowance = replace(allowance, at_best=_PRECISIONS.get(call.attribute("softmax_precision")))
    outputs, disputed = [joined(y) if call.typed[0].ndim == 3 else y, k, v], None
    if stage is biased and call.output_count > 3 and call.attribute("is_causal"):
        finite = np.maximum(biased, limits(call.dtype)[0])
        disputed = Dispute(_CAUSAL_BIAS, lambda: [whole(*outputs, finite)])
    return Answer([*outputs, stage], allowance, disputed)


def _bias(call: Call, queries: int, keys: int) -> Array:
    key, valid, past = np.arange(keys), call.input(6), call.input(4)
    offset = 0 if past is None else past.shape[2]
    is_seen = np.ones((queries, keys), dtype=bool)
    if valid is not None:
        valid = valid.reshape(-1, 1, 1, 1)
        offset, is_seen = valid - queries, is_seen & (key < valid)
    ahead = key - (np.arange(queries)[:, None] + offset)
    if call.attribute("is_causal"):
        is_seen &= ahead <= 0
    for side, sign in (("left", -1), ("right", 1)):
        if (reach := call.attribute(f"{side}_window_size", -1)) >= 0:
            is_seen &= sign * ahead <= reach
    return np.asarray(np.where(is_seen, 0, -np.inf) + _mask(call, keys))


def _mask(call: Call, keys: int) -> Array:
    mask: Array = call.input(3, np.zeros(keys))
    if kind_of(dtype_of(mask)) == "int":
        raise Undefined("the spec describes only boolean and float masks")
    mask = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    if call.version < 24:
        return mask
    if mask.shape[-1] == 1 < keys:
        raise Undefined("a last dimension of 1 may be broadcast or padded")
    return np.pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])], constant_values=-np.inf)


def _trial(
    site: Site,
    name: str,
    heads: Sequence[int] = (2, 2),
    lengths: Sequence[int] = (3, 4),
    sizes: Sequence[int] = (4, 4),
    rank: int = 4,
    past: int | None = None,
    mask: Array | None = None,
    valid: Sequence[int] | None = None,
    **attributes: Any,
) -> Trial:
    """`heads` and `lengths` are of the queries and the keys, `sizes` of the keys and the values."""
    q = site.uniform((2, heads[0], lengths[0], sizes[0]), -1.5, 1.5)
    fresh = [q, *(site.uniform((2, heads[1], lengths[1], size), -1, 1) for size in sizes)]
    cache = [None if past is None else site.uniform((2, heads[1], past, size), -1, 1) for size in sizes]
    if rank == 3:
        fresh = [joined(x) for x in fresh]
        attributes |= {"q_num_heads": heads[0], "kv_num_heads": heads[1]}
    outputs = [True] if past is None else [True] * 3
    if "qk_matmul_output_mode" in attributes:
        outputs = [True, past is not None, past is not None, True]
    return Trial(name, [*fresh, mask, *cache, None if valid is None else ints(valid)], attributes, outputs)


def _some_mask(site: Site, kind: str, shape: Sequence[int]) -> Array:
    """The first key is always seen, so that no row is fully masked."""
    is_seen = site.uniform(shape, dtype="bool") | (np.arange(shape[-1]) == 0)
    if kind == "bool":
        return np.asarray(is_seen)
    return site.of(np.where(is_seen | (kind == "float"), site.random.uniform(-1, 1, tuple(shape)), -np.inf))


@forms("Attention")
def heads_and_caches(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        heads=[(2, 2), (4, 2), (3, 1)],
        lengths=[(3, 4), (1, 1), (3, 3), (4, 2)],
        sizes=[(4, 4), (3, 5), (8, 1)],
        rank=[4, 3],
        past=[None, 2, 0],
        is_causal=[None, 1],
        scale=[None, 0.25],
        softcap=[None, 0.5],
    ):
        yield _trial(site, label(**chosen), **chosen)
    yield _trial(site, "long", (1, 1), (17, 33), (2, 2))
    yield _trial(site, "wide", (1, 1), (1, 3), (33, 17), past=2)
    yield replace(_trial(site, "dynamic", rank=3), has_dynamic_shapes=True)
    for code, dtype in _PRECISIONS.items():
        yield _trial(site, label(softmax_precision=dtype), softmax_precision=code)


@forms("Attention")
def masks(site: Site) -> Iterator[Trial]:
    leading = [(3,), (1,), (2, 3), (1, 3), (2, 1, 3), (1, 2, 3), (2, 2, 3), (2, 1, 1)]
    for chosen in pairwise(
        rows=leading, mask=["bool", "float", "infinite"], is_causal=[None, 1], past=[None, 2]
    ):
        name, shape = label(**chosen), (*chosen.pop("rows"), 4 + (chosen["past"] or 0))
        yield _trial(site, name, (2, 1), mask=_some_mask(site, chosen.pop("mask"), shape), **chosen)
    for kind in ("bool", "infinite"):
        mask = _some_mask(site, kind, (3, 4))
        mask[1] = False if kind == "bool" else -np.inf
        yield _trial(site, label("masked-row", mask=kind), mask=mask)
        yield _trial(site, label("masked-row", mask=kind, mode=3), mask=mask, qk_matmul_output_mode=3)
        if site.version >= 24:
            yield _trial(site, label("short", mask=kind), mask=_some_mask(site, kind, (3, 2)))
    for mode in range(4):
        for softcap in (None, 0.5):
            mask = _some_mask(site, "float", (3, 4))
            name = label(mode=mode, softcap=softcap)
            yield _trial(site, name, (4, 2), mask=mask, softcap=softcap, qk_matmul_output_mode=mode)
        yield _trial(site, label("causal", mode=mode), past=2, is_causal=1, qk_matmul_output_mode=mode)


@forms("Attention")
def padding_and_windows(site: Site) -> Iterator[Trial]:
    if site.input_types(6):
        for chosen in pairwise(valid=[(5, 5), (3, 4), (1, 5), (0, 2)], is_causal=[None, 1], rank=[4, 3]):
            yield _trial(site, label(**chosen), (2, 1), (3, 5), **chosen)
        yield _trial(
            site, "padded,short-mask", lengths=(3, 5), valid=(3, 4), mask=_some_mask(site, "bool", (3, 4))
        )
    if site.has_attribute("left_window_size"):
        caches: dict[str, dict[str, Any]] = {"none": {}, "past": {"past": 2}, "padded": {"valid": (4, 5)}}
        for chosen in pairwise(
            left=[1, None, 0, 9], right=[None, 0, 2], cache=list(caches), causal=[None, 1]
        ):
            window = {"left_window_size": chosen["left"], "right_window_size": chosen["right"]}
            window["is_causal"] = None if chosen["right"] else chosen["causal"]
            yield _trial(site, label(**chosen), lengths=(4, 5), **window, **caches[chosen["cache"]])


@values("Attention")
def extreme_scores(site: Site) -> Iterator[Trial]:
    lowest = site.of(np.where(_some_mask(site, "bool", (3, 4)), 0, limits(site.dtype)[0] / 2))
    yield _trial(site, "mask-near-lowest", mask=lowest)
    yield _trial(site, "mask-past-exp", mask=site.of(np.eye(3, 4) * 1000))
    yield _trial(site, "mask-below-exp", mask=site.of(np.eye(3, 4) * 1000 - 2000))
    trial = _trial(site, "nan-in-query")
    trial.inputs[0][0, 0, 1, 0] = np.nan
    yield trial
