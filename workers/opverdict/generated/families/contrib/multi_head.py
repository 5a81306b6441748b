"""MultiHeadAttention, and Attention and QAttention, which project their input first."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opverdict.generated.accuracy import EXACT, Allowance, accumulated, largest
from opverdict.generated.disputes import Dispute, one_of, whole
from opverdict.generated.families.attention import by_head, joined
from opverdict.generated.families.contrib.attending import Scoring, absolute, is_given, product, scale_of
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.numbers import Array, Undefined, rounded
from opverdict.generated.oracles import Answer, Call

_ATTRIBUTES = "mask_filter_value num_heads scale unidirectional"
MULTI_HEAD, PROJECTING, QUANTISED = (
    f"com.microsoft.{name}" for name in ("MultiHeadAttention", "Attention", "QAttention")
)
_UNUSED_PAST = "without present outputs, the runtime's own tests expect the past to be ignored"
_NORMALISED = "the docs do not say how Q * K is normalised, or whether the bias is in it"


def _is_kept(mask: Array | None, batch: int, queries: int, keys: int) -> Array:
    """(batch, query, key)"""
    key = np.arange(keys)
    if mask is None:
        is_kept = np.array(True)
    elif mask.shape == (2 * batch,):
        ends, starts = mask.reshape(2, batch, 1, 1)
        is_kept = (key >= starts) & (key < ends)
    elif mask.shape in ((batch,), (3 * batch + 2,)):  # the longer goes on with where each sequence starts
        is_kept = key < mask[:batch, None, None]
    elif mask.ndim == 4:
        is_kept = mask[:, 0, keys - queries : keys, :keys] != 0
    elif mask.shape in ((batch, keys), (batch, queries, keys)):
        is_kept = mask.reshape(batch, -1, keys) != 0
    else:
        raise Undefined("the mask has none of the shapes that the docs explain")
    return np.broadcast_to(is_kept, (batch, queries, keys))


def attended(
    call: Call, qkv: list[Array], past: Any, mask: Array | None, bias: Array, error: Allowance
) -> Answer:
    """Its outputs are the result, all keys, all values and the scores. `error` is that of `qkv`."""
    q, k, v = qkv
    (batch, _, queries, size), is_causal = q.shape, call.attribute("unidirectional")
    if is_causal and k.shape[2] != queries:
        raise Undefined("the docs do not say which of another sequence's keys come before a query")
    if past is not None:
        k, v = np.concatenate([past[0], k], axis=2), np.concatenate([past[1], v], axis=2)
    if bias.shape[3] not in (1, k.shape[2]):
        raise Undefined("the bias is not as long as the keys")
    keys, filler = k.shape[2], call.attribute("mask_filter_value", -10000.0)
    is_kept = _is_kept(mask, batch, queries, keys)
    is_earlier = np.tri(queries, keys, keys - queries if is_causal else keys, dtype=bool)
    is_blind = ~(is_kept & is_earlier).any(axis=2, keepdims=True)  # such a row is padding itself
    scoring = Scoring(scale_of(call, size), call.may_use_blas, keeps_scores=call.output_count > 3)
    found, allowance = [], EXACT
    for at in range(batch):
        added = bias[at % len(bias)] + np.where(is_kept[at], 0, filler)
        found.append(scoring.attend(q[at], k[at], v[at], is_earlier & ~is_blind[at], added))
        allowance |= found[-1].allowance
    # The errors of a query's features meet a key like a random walk, and the other way round.
    lengths = sum(largest(np.sqrt((x * x).sum(axis=3))) for x in (q, k))
    allowance += absolute(error) * max(1, abs(scoring.scale) * lengths * largest(v) / 2)
    y, scores, weights = map(np.stack, zip(*(each[:3] for each in found), strict=True))
    outputs, disputed = [joined(y), k, v], None
    if scoring.keeps_scores:
        disputed = Dispute(_NORMALISED, lambda: [whole(*outputs, x) for x in (scores - bias, weights)])
    unspecified = {0: is_blind, 3: ~(is_kept & is_earlier)[:, None]}
    return Answer([*outputs, scores], allowance, disputed, unspecified=unspecified)


NO_BIAS = np.zeros((1, 1, 1, 1))


def with_biases(qkv: list[Array], added: Array | None, is_cached: bool) -> tuple[list[Array], Allowance]:
    """Those of the projection. `is_cached` says that the keys and values have been through it before."""
    if added is None:
        return qkv, EXACT
    _, heads, _, size = qkv[0].shape
    biases = np.split(added, [heads * size, 2 * heads * size])
    if is_cached and (biases[1].any() or biases[2].any()):
        raise Undefined("the docs do not say whether cached keys and values get the bias again")
    qkv = [x + bias.reshape(heads, 1, -1) for x, bias in zip(qkv, biases, strict=True)]
    return qkv, Allowance(absolute_steps=max(map(largest, qkv)))


@modelling("MultiHeadAttention", 10, _ATTRIBUTES)
def multi_head_attention(call: Call) -> Answer:
    if is_given(call, 8) or is_given(call, 9):
        raise NotImplementedError("the oracle does not model a cache that the caller binds to an output")
    heads, qkv = call.attribute("num_heads"), []
    for x in call.inputs[:3]:
        if x is not None:
            qkv += list(x.transpose(3, 0, 2, 1, 4)) if x.ndim == 5 else [by_head(x, heads)]
    qkv, error = with_biases(qkv, call.input(3), is_given(call, 1) and call.typed[1].ndim == 4)
    past = (call.input(6), call.input(7)) if is_given(call, 6) else None
    given = partial(attended, call, qkv, mask=call.input(4), bias=call.input(5, NO_BIAS), error=error)
    answer = given(past)
    if past and call.output_count == 1:
        answer = replace(answer, disputed=one_of(_UNUSED_PAST, lambda: given(None).outputs[:1], True))
    y, k, v, scores = answer.outputs
    # The schema leaves the type of the scores free, and they follow the query.
    return replace(answer, outputs=[y, k, v, rounded(scores, call.dtype)])


def _projected(call: Call, x: Array, w: Array, mask: Array | None, past: Array | None, bias: Array) -> Answer:
    added = call.input(2, 0.0)
    sizes = call.attribute("qkv_hidden_sizes") or [w.shape[1] // 3] * 3
    parts = np.split(product(x, w, call.may_use_blas) + added, np.cumsum(sizes[:2]), axis=2)
    error = accumulated(product(np.abs(x), np.abs(w), call.may_use_blas) + np.abs(added), len(w))
    answer = attended(
        call, [by_head(each, call.attribute("num_heads")) for each in parts], past, mask, bias, error
    )
    return replace(
        answer, outputs=[answer.outputs[0], np.stack(answer.outputs[1:3]) if call.output_count > 1 else None]
    )


# Rotation has no frequencies in the docs, and a shared buffer is one that the caller binds to an output.
@modelling("Attention", 7, f"{_ATTRIBUTES} qkv_hidden_sizes rotary_embedding_dim")
def attention(call: Call) -> Answer:
    return _projected(
        call, call.input(0), call.input(1), call.input(3), call.input(4), call.input(5, NO_BIAS)
    )


@modelling("QAttention", 9, _ATTRIBUTES)
def quantised_attention(call: Call) -> Answer:
    x, w = ((call.typed[at].astype(np.float64) - call.input(6 + at, 0)) * call.input(3 + at) for at in (0, 1))
    return _projected(call, x, w, call.input(5), call.input(8), NO_BIAS)
