"""GroupedMatMul, LinearAttention and CausalConvWithState."""

import math
from collections.abc import Iterator

import numpy as np

from opverdict.generated.accuracy import accumulated, approximated, largest
from opverdict.generated.drafts import Trial
from opverdict.generated.families.attention import by_head, joined
from opverdict.generated.families.matrix_products import factor, summed_products
from opverdict.generated.numbers import Undefined, dtype_of, rounded
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms
from opverdict.generated.sites import Site


@oracle("GroupedMatMul")
def grouped_matmul(call: Call) -> Answer:
    tokens, weights, groups = call.inputs[:3]
    if ((groups < 0) | (groups >= len(weights))).any():
        raise Undefined("there is no such group")
    weights = weights if call.attribute("transB") else weights.swapaxes(1, 2)
    products = tokens[:, None, None] * weights[groups]
    bias = call.input(3, np.zeros(weights.shape[:2]))[groups]
    magnitude = np.abs(products).sum(axis=-1) + np.abs(bias)
    return summed_products(products.sum(axis=-1) + bias, magnitude, tokens.shape[1] + 1, call.dtype)


@forms("GroupedMatMul")
def selections(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        groups=[3, 1],
        picks=[(4, 2), (1, 1), (2, 5), (0, 2), (2, 0)],
        kn=[(4, 5), (3, 3), (17, 1), (1, 17)],
        transB=[None, 1],
        bias=[True, False],
        index=["int64", "int32"],
    ):
        groups, (k, n) = chosen["groups"], chosen["kn"]
        inputs = [
            factor(site, (chosen["picks"][0], k)),
            factor(site, (groups, n, k) if chosen["transB"] else (groups, k, n)),
            site.uniform(chosen["picks"], 0, groups - 1, chosen["index"]),
            site.uniform((groups, n)) if chosen["bias"] else None,
        ]
        yield Trial(label(**chosen), inputs, {"transB": chosen["transB"]}, constants=[1, 3])


@oracle("LinearAttention")
def linear_attention(call: Call) -> Answer:
    heads = call.attribute("v_num_heads") or call.attribute("kv_num_heads")
    q, k = by_head(call.input(0), call.attribute("q_num_heads")), call.input(1)
    k = by_head(k, call.attribute("kv_num_heads")).repeat(heads // call.attribute("kv_num_heads"), axis=1)
    q = q.repeat(max(1, heads // q.shape[1]), axis=1) * (call.attribute("scale") or 1 / math.sqrt(q.shape[3]))
    v = by_head(call.input(2), heads)
    batch, _, steps, size = v.shape
    state = call.input(3, np.zeros((batch, heads, k.shape[3], size)))
    kept = np.exp(by_head(call.input(4, np.zeros((batch, steps, heads))), heads))
    states = np.zeros((batch, steps, *state.shape[1:]))
    for step in range(steps):
        state, key, update = state * kept[:, :, step, :, None], k[:, :, step, :, None], v[:, :, step]
        if call.attribute("update_rule").endswith("delta"):
            update = call.input(5)[:, step, :, None] * (update - (state * key).sum(axis=2))
        states[:, step] = state = state + key * update[:, :, None]
    products = q[..., None] * states.swapaxes(1, 2).repeat(q.shape[1] // heads, axis=1)
    magnitude = max(largest(np.abs(products).sum(axis=3)), largest(states))
    allowance = accumulated(magnitude, steps + k.shape[3]) + approximated(magnitude / 4)
    stored = call.dtype if call.input(3) is None else dtype_of(call.typed[3])
    return Answer([joined(products.sum(axis=3)), rounded(state, stored), rounded(states, stored)], allowance)


@forms("LinearAttention")
def update_rules(site: Site) -> Iterator[Trial]:
    has_value_heads = site.has_attribute("v_num_heads")
    for chosen in pairwise(
        rule=["gated_delta", "linear", "gated", "delta"],
        heads=[(2, 2, 2), (4, 2, 2), (2, 1, 1), *([(2, 2, 4)] if has_value_heads else [])],
        steps=[3, 1, 5, *([0] if has_value_heads else [])],
        state=["same", None, "float32"],
        fine=[False, True],
        chunk=[None, 2],
        scale=[None, 0.75],
    ):
        (queries, keys, heads), rule, tokens = chosen["heads"], chosen["rule"], (2, chosen["steps"])
        stored = site.dtype if chosen["state"] == "same" else chosen["state"]
        inputs = [
            site.uniform((*tokens, queries * 3), -1, 1),
            site.uniform((*tokens, keys * 3), -0.5, 0.5),
            site.uniform((*tokens, heads * 2), -2, 2),
            site.uniform((2, heads, 3, 2), -1, 1, stored) if stored else None,
            site.uniform((*tokens, heads * (3 if chosen["fine"] else 1)), -1, 0) if "gated" in rule else None,
            site.uniform((*tokens, heads if chosen["fine"] else 1), 0.25, 1) if "delta" in rule else None,
        ]
        attributes = {
            "q_num_heads": queries,
            "kv_num_heads": keys,
            "v_num_heads": heads if heads != keys else None,
            "update_rule": rule,
            "chunk_size": chosen["chunk"],
            "scale": chosen["scale"],
        }
        yield Trial(label(**chosen), inputs, attributes, len(site.schema.outputs) if chosen["chunk"] else 2)


@oracle("CausalConvWithState")
def causal_conv_with_state(call: Call) -> Answer:
    x, weights, dilation = call.input(0), call.input(1), call.attribute("dilation", 1)
    (batch, channels, length), taps = x.shape, weights.shape[2]
    past = call.input(3, np.zeros((batch, channels, (taps - 1) * dilation)))
    history, bias = np.concatenate([past, x], axis=2), call.input(2, np.zeros(channels))[:, None]
    products = history[:, :, np.arange(length)[:, None] + dilation * np.arange(taps)] * weights
    y = products.sum(axis=-1) + bias
    allowance = accumulated(np.abs(products).sum(axis=-1) + np.abs(bias), taps + 1)
    if call.attribute("activation") != "none":
        y, allowance = y / (1 + np.exp(-y)), allowance + approximated(1.0)
    return Answer([y, history[:, :, length:]], allowance)


@forms("CausalConvWithState")
def histories(site: Site) -> Iterator[Trial]:
    is_dilated = site.has_attribute("dilation")
    for chosen in pairwise(
        length=[5, 1, 2, 17, *([0] if is_dilated else [])],
        taps=[4, 1, 2],
        dilation=[None, 3] if is_dilated else [None],
        activation=[None, "silu", "swish"],
        bias=[True, False],
        past=[True, False],
    ):
        held = (chosen["taps"] - 1) * (chosen["dilation"] or 1)
        inputs = [
            factor(site, (2, 3, chosen["length"])),
            factor(site, (3, 1, chosen["taps"])),
            factor(site, (3,)) if chosen["bias"] else None,
            factor(site, (2, 3, held)) if chosen["past"] else None,
        ]
        attributes = {name: chosen[name] for name in ("dilation", "activation")}
        yield Trial(label(**chosen), inputs, attributes, outputs=2, constants=[1, 2])
